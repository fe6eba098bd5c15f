"""Components that hold the place of what an import could not translate."""

from typing import Annotated, Any

from pydantic import Field

from stageline.core.checking import Checker
from stageline.core.component import Component, Config
from stageline.core.properties import Code, Verbatim
from stageline.core.sink import Sink
from stageline.core.source import Source
from stageline.core.stage import Stage


class Original(Config):
    """What the other system's definition said."""

    original: Code = Field(description="The type or class in the imported file.")
    reason: Code = Field("", description="Why it was not translated.")
    settings: Annotated[Any, Verbatim()] = Field(None, description="Its settings in the imported file.")


class _Refusing(Component):
    config: Original

    def check(self, checker: Checker) -> None:
        reason = f": {self.config.reason}" if self.config.reason else ""
        checker.report(f'"{self.config.original}" was not translated{reason}. Replace or delete this placeholder')


class PlaceholderStage(_Refusing, Stage):
    """Stands for a stage that `stageline import` could not translate. `check` and `run` refuse until it is gone."""

    type_name = "placeholder"
    tags = ("import",)
    Config = Original
    example = """
        stage: {original: acme-redactor, settings: {level: 3}, skip: true}
        input: [{text: hi}]
        output: [{text: hi}]
    """


class PlaceholderSource(_Refusing, Source):
    """Stands for a source that `stageline import` could not translate. Replace it, or run with `--input`."""

    type_name = "placeholder"
    tags = ("import",)
    Config = Original
    example = "source: {original: Stream, settings: {name: events}}"


class PlaceholderSink(_Refusing, Sink):
    """Stands for a sink that `stageline import` could not translate. Replace it, or run with `--output`."""

    type_name = "placeholder"
    tags = ("import",)
    Config = Original
    example = "sink: {original: BigQueryTable, settings: {table: orders}}"
