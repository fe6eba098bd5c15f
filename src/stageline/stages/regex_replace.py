"""The `regex_replace` stage."""

from collections.abc import Callable
from typing import Any, Self

from pydantic import Field, model_validator

from stageline.core import patterns
from stageline.core.batch import Batch
from stageline.core.columns import change_values, writer
from stageline.core.context import Context
from stageline.core.properties import Code
from stageline.core.records import FieldPath
from stageline.core.results import Results
from stageline.core.stage import Stage, StageConfig
from stageline.core.value_stage import ValueConfig


class Rule(ValueConfig):
    """One replacement. Values that are not text stay as they are."""

    pattern: patterns.Regex = Field(description="A regular expression, in Java's syntax.")
    replace: Code = Field("", description=r"The new text. `$1` and `${name}` are groups, and `\$` is a dollar sign.")
    all: bool = Field(True, description="Replace every match, and not only the first.")

    def change(self) -> Callable[[Any], Any]:
        """The function that makes the replacement in one value."""
        replace = patterns.compile(self.pattern).replacer(self.replace, 0 if self.all else 1)
        return lambda value: replace(value) if type(value) is str else value

    @model_validator(mode="after")
    def _has_its_groups(self) -> Self:
        self.change()
        return self


class RegexReplace(Stage):
    """Replace the parts of a field that match a pattern."""

    tags = ("text", "regex", "clean")
    example = r"""
        stage:
          rules:
            - {field: name, pattern: '(\w+), (\w+)', replace: $2 $1}
            - {field: phone, pattern: '\D', target: digits}
        input: [{name: "Lovelace, Ada", phone: (020) 7946-0000}]
        output: [{name: Ada Lovelace, phone: (020) 7946-0000, digits: "02079460000"}]
    """
    mutates = "top_level"

    class Config(StageConfig):
        rules: list[Rule] = Field(description="The replacements, in order.")

    config: Config

    def open(self, context: Context) -> None:
        self._steps = [
            (FieldPath(rule.field), rule.change(), writer(FieldPath(rule.target or rule.field), rule.on_conflict))
            for rule in self.config.rules
        ]

    def process_batch(self, batch: Batch, results: Results) -> None:
        for source, change, store in self._steps:
            change_values(batch.records, source, change, store, results)
