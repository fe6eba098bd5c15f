"""The `find_replace` stage."""

from typing import Any

from pydantic import Field

from stageline.core import component
from stageline.core.batch import Batch
from stageline.core.columns import change_values
from stageline.core.declarations import Name
from stageline.core.records import FieldPath
from stageline.core.results import Results
from stageline.core.stage import Stage, StageConfig


class Rule(component.Config):
    """One replacement."""

    field: Name = Field(description="The field to change. Values that are not text stay as they are.")
    find: str = Field(min_length=1, description="The exact text to find.")
    replace: str = Field("", description="The exact text to put in its place.")


class FindReplace(Stage):
    """Replace every occurrence of some exact text."""

    tags = ("text", "clean")
    example = """
        stage: {rules: [{field: address, find: St., replace: Street}]}
        input: [{address: 1 High St.}]
        output: [{address: 1 High Street}]
    """
    mutates = "on_success"

    class Config(StageConfig):
        rules: list[Rule] = Field(description="The replacements, in order.")

    config: Config

    def process_batch(self, batch: Batch, results: Results) -> None:
        for rule in self.config.rules:

            def replaced(value: Any, old: str = rule.find, new: str = rule.replace) -> Any:
                return value.replace(old, new) if type(value) is str else value

            path = FieldPath(rule.field)
            change_values(batch.records, path, replaced, path.set, results)
