"""The `pick_values` stage."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from stageline.core import codec
from stageline.core.columns import values_of
from stageline.core.declarations import Meanings
from stageline.core.per_record import PerRecord, PerRecordConfig, PerRecordStage
from stageline.core.records import Record

_SMILA_NAMES = {"FIRST": "first", "LAST": "last", "ALL_AS_LIST": "list", "ALL_AS_ONE": "join"}


class PickValues(PerRecordStage):
    """Bring values from inside nested objects and lists up to a top-level field. Finding none changes nothing."""

    tags = ("fields", "nested")
    example = """
        stage: {path: authors/names, target: author, pick: join, separator: ", "}
        input: [{authors: [{names: [Ada, Lovelace]}]}]
        output: [{authors: [{names: [Ada, Lovelace]}], author: "Ada, Lovelace"}]
    """
    mutates = "on_success"

    class Config(PerRecordConfig):
        path: PerRecord[str] = Field(description="Keys with `/` between them. A list on the way gives its first item.")
        target: PerRecord[str] = Field(description="The top-level field to write.")
        pick: PerRecord[
            Annotated[
                Literal["first", "last", "list", "join"],
                Meanings(first="The first.", last="The last.", list="All, as a list.", join="All, as one text."),
                BeforeValidator(lambda word: _SMILA_NAMES.get(str(word), word)),
            ]
        ] = Field("first", description="Which of the plain values at the end of the path to take.")
        separator: PerRecord[str] = Field(" ", description="What `join` puts between them.")

    config: Config

    def process(self, record: Record) -> Record:
        config = self.config
        found: Any = record
        for key in config.path.split("/"):
            while type(found) is list and found:
                found = found[0]
            found = found.get(key) if type(found) is dict else None
        values = [value for value in values_of(found) if value is not None and not isinstance(value, dict | list)]
        if values and config.pick == "join":
            record[config.target] = config.separator.join(map(codec.to_text, values))
        elif values:
            record[config.target] = values if config.pick == "list" else values[0 if config.pick == "first" else -1]
        return record
