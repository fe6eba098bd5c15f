"""The `copy_value` stage."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from stageline.core import codec
from stageline.core.columns import text_of
from stageline.core.declarations import Meanings, Name
from stageline.core.per_record import PerRecord, PerRecordConfig, PerRecordStage
from stageline.core.records import FieldPath, Record

_SMILA_NAMES = {"COPY": "copy", "MOVE": "move", "ATTRIBUTE": "text", "ATTACHMENT": "bytes"}
_smila_too = BeforeValidator(lambda word: _SMILA_NAMES.get(str(word), word))


class CopyValue(PerRecordStage):
    """Copy or move one field, whose name may differ for each record, between text and bytes."""

    tags = ("fields", "bytes", "attachment")
    example = """
        stage: {field: "{{ record.language }}", target: text}
        input: [{language: de, de: Hallo}]
        output: [{language: de, de: Hallo, text: Hallo}]
    """
    mutates = "top_level"

    class Config(PerRecordConfig):
        field: PerRecord[Name] = Field(description="The field to read. A record that lacks it goes on as it is.")
        target: PerRecord[Name] = Field(description="The field to write.")
        op: PerRecord[Annotated[Literal["copy", "move"], _smila_too]] = Field(
            "copy", description="`move` removes `field`."
        )
        output: PerRecord[
            Annotated[
                Literal["text", "bytes"],
                Meanings(text="Bytes are read as UTF-8; any other value is copied as it is.", bytes="Text as UTF-8."),
                _smila_too,
            ]
        ] = Field("text", description="What the target holds.")

    config: Config

    def process(self, record: Record) -> Record:
        source = FieldPath(self.config.field)
        if (value := source.get(record, None)) is None:
            return record
        if type(value) is bytes:
            value = text_of(value) if self.config.output == "text" else value
        elif self.config.output == "bytes":
            value = codec.to_text(value).encode()
        if self.config.op == "move":
            source.pop(record)
        FieldPath(self.config.target).set(record, value)
        return record
