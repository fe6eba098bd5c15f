"""The `resolve_values` stage."""

from typing import Annotated, Any, Literal

from pydantic import Field

from stageline.core import codec, component
from stageline.core.columns import quoted, values_of
from stageline.core.context import Context
from stageline.core.declarations import Meanings, Name
from stageline.core.errors import RecordError
from stageline.core.identity import canonical
from stageline.core.records import MISSING, FieldPath, Record
from stageline.core.stage import Stage, StageConfig


class Rule(component.Config):
    """How one field gets a single value."""

    field: Name = Field(description="The field to read.")
    op: Annotated[
        Literal["first", "last", "min", "max", "join", "unique"],
        Meanings(
            first="The first value.",
            last="The last value.",
            min="The least. Text is compared as text, so convert numbers first.",
            max="The greatest.",
            join="All of them, as one text.",
            unique="All of them, as a list with no repeats.",
        ),
    ] = Field(description="Which value to keep.")
    separator: str = Field(" ", description="For `join`: the text between values.")
    target: Name | None = Field(None, description="The field to write. The default is `field` itself.")

    def resolve(self, values: list[Any]) -> Any:
        """The one value for several."""
        op = self.op
        if op == "join":
            return self.separator.join(map(codec.to_text, values))
        if op == "unique":
            return list({canonical(value): value for value in values}.values())
        if op in ("first", "last"):
            return values[0 if op == "first" else -1]
        try:
            return min(values) if op == "min" else max(values)
        except TypeError:
            name = FieldPath(self.field).name
            raise RecordError(f'field "{name}" has values that cannot be compared: {quoted(values)}') from None


class ResolveValues(Stage):
    """Turn multi-valued fields into single values. Nulls are left out, and a field with no other value becomes null."""

    tags = ("fields", "multi-valued")
    example = """
        stage:
          rules:
            - {field: prices, op: min, target: from_price}
            - {field: authors, op: join, separator: ", "}
        input: [{prices: [12, 9.5], authors: [Ada, Charles]}]
        output: [{prices: [12, 9.5], authors: "Ada, Charles", from_price: 9.5}]
    """
    mutates = "top_level"

    class Config(StageConfig):
        rules: list[Rule] = Field(description="The fields to resolve, in order.")

    config: Config

    def open(self, context: Context) -> None:
        self._rules = [
            (FieldPath(rule.field), FieldPath(rule.target or rule.field), rule) for rule in self.config.rules
        ]

    def process(self, record: Record) -> Record:
        for source, target, rule in self._rules:
            if (value := source.get(record)) is not MISSING:
                values = [item for item in values_of(value) if item is not None]
                target.set(record, rule.resolve(values) if values else [] if rule.op == "unique" else None)
        return record
