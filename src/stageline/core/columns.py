"""Reads and writes one field of a whole batch, and the base of stages that change each value of a field."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import repeat
from operator import itemgetter, setitem
from typing import Any, ClassVar

from pydantic import Field

from stageline.core import codec
from stageline.core.batch import Batch
from stageline.core.declarations import Name
from stageline.core.errors import FatalError, RecordError, TransientError
from stageline.core.records import MISSING, FieldPath, Record
from stageline.core.results import Results
from stageline.core.stage import Stage, StageConfig
from stageline.core.user_code import failure_in


def values_of(value: Any) -> list[Any]:
    """A field's values: none for a field that is absent or null, the items of a list, or else the one value."""
    return value if type(value) is list else [] if value is MISSING or value is None else [value]


def quoted(value: Any) -> str:
    """A value for a message: as JSON, and short."""
    text = codec.to_json(value[:80] if isinstance(value, str | bytes) else value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def text_of(value: Any) -> str:
    """Text as it is, or bytes read as UTF-8. Anything else fails the record."""
    if type(value) is str:
        return value
    if type(value) is not bytes:
        raise RecordError(f"{quoted(value)} is not text")
    try:
        return value.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise RecordError(f"the bytes are not UTF-8, from byte {error.start:,}") from None


def read_column(records: Sequence[Record], path: FieldPath) -> list[Any]:
    """Each record's value of a field, or `MISSING`."""
    try:
        return list(map(itemgetter(path.key), records))
    except KeyError:
        return list(map(path.get, records))


def write_column(records: Sequence[Record], path: FieldPath, values: Iterable[Any], results: Results) -> None:
    """Set a field in each record that has not failed."""
    if len(path.parts) == 1 and not results.failures:
        deque(map(setitem, records, repeat(path.name), values), 0)
        return
    for index, (record, value) in enumerate(zip(records, values, strict=False)):
        if index not in results.failures:
            try:
                path.set(record, value)
            except RecordError as error:
                results.fail(index, error)


def change_values(
    records: Sequence[Record],
    source: FieldPath,
    change: Callable[[Any], Any],
    store: Callable[[Record, Any], None],
    results: Results,
) -> None:
    """Store `change` of each value of a field. A list gives a list, and an absent or null field is passed over."""
    failures = results.failures
    for index, value in enumerate(read_column(records, source)):
        if value is MISSING or value is None or index in failures:
            continue
        try:
            if type(value) is list:
                store(records[index], [None if item is None else change(item) for item in value])
            else:
                store(records[index], change(value))
        except (FatalError, TransientError):
            raise
        except Exception as error:
            failure = failure_in(error, change)
            results.fail(index, RecordError(f'field "{source.name}": {failure.message}', failure.code, failure.script))


class ValueConfig(StageConfig):
    """The properties of a `ValueStage`."""

    field: Name = Field(description="The field to read. Each value of a list is taken in turn.")
    target: Name | None = Field(None, description="The field to write. The default is `field` itself.")


class ValueStage(Stage):
    """A stage that turns each value of one field into another. Define `change`."""

    Config: ClassVar[type[Any]] = ValueConfig

    def change(self, value: Any) -> Any:
        """The new value. It is not called for null."""
        raise NotImplementedError(f"{type(self).__name__} must define change")

    @cached_property
    def target(self) -> FieldPath:
        """Where the result goes."""
        return FieldPath(self.config.target or self.config.field)

    def process_batch(self, batch: Batch, results: Results) -> None:
        change_values(batch.records, FieldPath(self.config.field), self.change, self.target.set, results)


class ParserConfig(ValueConfig):
    """The properties of a `ParserStage`."""

    merge: bool = Field(False, description="Put the result's fields in the record itself, in place of `target`.")


class ParserStage(ValueStage):
    """A `ValueStage` whose result is an object, which can be merged into the record."""

    Config: ClassVar[type[Any]] = ParserConfig

    def process_batch(self, batch: Batch, results: Results) -> None:
        store = merge_into if self.config.merge else self.target.set
        change_values(batch.records, FieldPath(self.config.field), self.change, store, results)


def merge_into(record: Record, value: Any) -> None:
    """Put an object's fields in a record. Several objects give a list for each field."""
    if type(value) is dict:
        record.update(value)
        return
    merged: dict[str, list[Any]] = {}
    for item in values_of(value):
        if type(item) is not dict and item is not None:
            raise RecordError(f"{quoted(item)} is not an object, so it cannot be merged; give a target")
        for key, inner in (item or {}).items():
            merged.setdefault(key, []).append(inner)
    record.update(merged)
