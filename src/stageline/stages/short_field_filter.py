"""The `short_field_filter` stage."""

from pydantic import Field

from stageline.core import component
from stageline.core.columns import values_of
from stageline.core.context import Context
from stageline.core.declarations import Name
from stageline.core.records import FieldPath, Record
from stageline.core.stage import Stage, StageConfig


class Rule(component.Config):
    """One field's least length."""

    field: Name = Field(description="The field to look at.")
    min_length: int = Field(ge=0, description="The fewest characters that a value may have.")


class ShortFieldFilter(Stage):
    """Remove text values that are too short, and the field if none is left. Values that are not text stay."""

    tags = ("fields", "clean")
    example = """
        stage: {rules: [{field: words, min_length: 3}]}
        input: [{words: [a, the, of, search]}, {words: an}]
        output: [{words: [the, search]}, {}]
    """
    mutates = "on_success"

    class Config(StageConfig):
        rules: list[Rule] = Field(description="The fields to filter.")

    config: Config

    def open(self, context: Context) -> None:
        self._rules = [(FieldPath(rule.field), rule.min_length) for rule in self.config.rules]

    def process(self, record: Record) -> Record:
        for path, least in self._rules:
            values = values_of(path.get(record))
            kept = [value for value in values if type(value) is not str or len(value) >= least]
            if len(kept) == len(values):
                continue
            if kept:
                path.set(record, kept)
            else:
                path.pop(record)
        return record
