"""The `regex_filter` stage."""

from pydantic import Field

from stageline.core import codec, component, patterns
from stageline.core.columns import values_of
from stageline.core.context import Context
from stageline.core.declarations import Name
from stageline.core.records import FieldPath, Record
from stageline.core.stage import Stage, StageConfig


class Rule(component.Config):
    """One field, and what it must not hold."""

    field: Name = Field(description="The field to look at.")
    pattern: patterns.Regex = Field(description="A regular expression, in Java's syntax.")
    match: patterns.Anchor = Field("anywhere", description="Where the pattern must match.")


class RegexFilter(Stage):
    """Remove a field if any of its values matches a pattern. The record goes on."""

    tags = ("fields", "clean", "regex")
    example = """
        stage: {rules: [{field: phone, pattern: "(?i)^(n/a|unknown)$"}]}
        input: [{name: Ada, phone: N/A}]
        output: [{name: Ada}]
    """
    mutates = "on_success"

    class Config(StageConfig):
        rules: list[Rule] = Field(description="The fields to filter.")

    config: Config

    def open(self, context: Context) -> None:
        rules = self.config.rules
        self._rules = [(FieldPath(rule.field), patterns.compile(rule.pattern).finder(rule.match)) for rule in rules]

    def process(self, record: Record) -> Record:
        matched = [
            path
            for path, find in self._rules
            for value in values_of(path.get(record))
            if value is not None and find(codec.to_text(value))
        ]
        for path in matched:
            path.pop(record)
        return record
