"""The base of stages that turn each value of one field into another."""

from typing import Any, ClassVar

from pydantic import Field

from stageline.core.batch import Batch
from stageline.core.columns import OnConflict, Store, change_values, failure_of_field, quoted, values_of, writer
from stageline.core.declarations import Name
from stageline.core.errors import RecordError
from stageline.core.per_record import PerRecordStage
from stageline.core.records import FieldPath, Record
from stageline.core.results import Results
from stageline.core.stage import StageConfig


class ValueConfig(StageConfig):
    """The properties of a `ValueStage`."""

    field: Name = Field(description="The field to read. Each value of a list is taken in turn.")
    target: Name | None = Field(None, description="The field to write. The default is `field` itself.")
    on_conflict: OnConflict = Field("overwrite", description="What to do with a target that has a value already.")


class ValueStage(PerRecordStage):
    """Define `change`. A list gives a list, and a record whose field is absent or null goes on as it is."""

    Config: ClassVar[type[Any]] = ValueConfig

    def change(self, value: Any) -> Any:
        """The new value. It is not called for null."""
        raise NotImplementedError(f"{type(self).__name__} must define change")

    def store(self) -> Store:
        """The function that puts a result in its record."""
        return writer(FieldPath(self.config.target or self.config.field), self.config.on_conflict)

    def process_batch(self, batch: Batch, results: Results) -> None:
        if self.varies(batch):
            super().process_batch(batch, results)
        else:
            change_values(batch.records, FieldPath(self.config.field), self.change, self.store(), results)

    def process(self, record: Record) -> Record:
        source = FieldPath(self.config.field)
        value = source.get(record, None)
        try:
            if type(value) is list:
                self.store()(record, [None if item is None else self.change(item) for item in value])
            elif value is not None:
                self.store()(record, self.change(value))
        except RecordError as error:
            raise failure_of_field(source, error, self.change) from None
        return record


class ParserConfig(ValueConfig):
    """The properties of a `ParserStage`."""

    merge: bool = Field(False, description="Put the result's fields in the record itself, in place of `target`.")


class ParserStage(ValueStage):
    """A `ValueStage` whose result is an object, which can be merged into the record."""

    Config: ClassVar[type[Any]] = ParserConfig

    def store(self) -> Store:
        return merger(self.config.on_conflict) if self.config.merge else super().store()


def merger(on_conflict: str) -> Store:
    """A function that puts an object's fields in a record. Several objects give a list for each field."""

    def merge(record: Record, value: Any) -> None:
        merged: dict[str, Any] = value if type(value) is dict else {}
        for item in () if merged is value else values_of(value):
            if type(item) is not dict and item is not None:
                raise RecordError(f"{quoted(item)} is not an object, so it cannot be merged; give a target")
            for key, inner in (item or {}).items():
                merged.setdefault(key, []).append(inner)
        if on_conflict == "overwrite":
            record.update(merged)
        else:
            for key, inner in merged.items():
                writer(FieldPath([key]), on_conflict)(record, inner)

    return merge
