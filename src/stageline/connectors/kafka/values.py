"""The formats of messages' values. Others are registered under the kind `message_format`."""

from collections.abc import Callable, Sequence
from typing import Any

from stageline.connectors.decoded import batch_of
from stageline.connectors.kafka.client import KafkaOptions
from stageline.core import codec
from stageline.core.batch import Batch, Unreadable
from stageline.core.context import Context
from stageline.core.errors import RecordError
from stageline.core.json_lines import raw_content, read_lines, why_unreadable
from stageline.core.records import Meta, Record
from stageline.core.results import Results


class MessageFormat:
    """Turns one value into one record, and back. Both raise `RecordError` for what they cannot turn."""

    def __init__(self, options: KafkaOptions, context: Context) -> None:
        self.options, self.context = options, context

    def decode(self, value: bytes) -> Record:
        """The record in a value."""
        raise NotImplementedError

    def encode(self, record: Record) -> bytes:
        """The value for a record, which it must not change."""
        raise NotImplementedError

    def decode_all(self, values: Sequence[bytes], origin: Callable[[int], Meta], *, dicts: bool) -> Batch:
        """A batch of the values' records. `dicts` says that dicts will be asked for."""
        return batch_of(
            [self.decode_one(value, row, origin) for row, value in enumerate(values)], origin, self.context.limits
        )

    def decode_one(self, value: bytes, row: int, origin: Callable[[int], Meta]) -> Record | Unreadable:
        """The record in a value, or why there is none."""
        try:
            return self.decode(value)
        except RecordError as error:
            return Unreadable(error.message, raw_content(value), origin(row))

    def encode_all(self, batch: Batch, topics: Sequence[Any], results: Results) -> list[bytes | None]:
        """Each record's value, for its topic. One that cannot be encoded fails."""
        values: list[bytes | None] = []
        deletes = batch.operations()
        for row, record in enumerate(batch.records):
            try:
                values.append(None if row in deletes else self.encode(record))
            except RecordError as error:
                results.fail(row, error)
                values.append(None)
        return values


class Json(MessageFormat):
    """One JSON object a message. Without a schema, no Python object is built for a record."""

    def __init__(self, options: KafkaOptions, context: Context) -> None:
        super().__init__(options, context)
        self._conform: Callable[[Record], Record] | None = None
        if schema := options.record_schema:
            from stageline.core.schema.conform import conformer

            self._conform = conformer(schema, "data", keep_others=True)

    def decode(self, value: bytes) -> Record:
        value = value.removeprefix(b"\xef\xbb\xbf")
        if why := why_unreadable(value, self.context.limits):
            raise RecordError(why.partition("; if the file")[0] + ("" if value[:1] == b"{" else "; check `format`"))
        record = codec.parse_object(value)
        return self._conform(record) if self._conform else record

    def decode_all(self, values: Sequence[bytes], origin: Callable[[int], Meta], *, dicts: bool) -> Batch:
        data = b"\n".join([*values, b""])
        if not self._conform and data.count(b"\n") == len(values) and 13 not in data:
            batch = read_lines(data, origin, self.context.limits, decode=dicts)
            if batch.size == len(values):
                return batch
        batch = super().decode_all(values, origin, dicts=dicts)
        batch.typed = bool(self._conform)
        return batch

    def encode(self, record: Record) -> bytes:
        return codec.to_json(self._conform(record) if self._conform else record).encode()

    def encode_all(self, batch: Batch, topics: Sequence[Any], results: Results) -> list[bytes | None]:
        if self._conform or batch.operations():
            return super().encode_all(batch, topics, results)
        return list(codec.plain(batch.data).split(b"\n")[:-1])


class Bytes(MessageFormat):
    """The value as it is, in one field."""

    def decode(self, value: bytes) -> Record:
        return {self.options.field: value}

    def encode(self, record: Record) -> bytes:
        value = record.get(self.options.field)
        if value is None:
            raise RecordError(f'field "{self.options.field}" has no value; choose another with `field`')
        return as_bytes(value)


class Text(Bytes):
    """The value as UTF-8 text, in one field."""

    def decode(self, value: bytes) -> Record:
        if isinstance(text := raw_content(value), bytes):
            raise RecordError("the value is not UTF-8; to read it as it is, set `format: bytes`")
        return {self.options.field: text}


def as_bytes(value: Any) -> bytes:
    """Bytes as they are, and any other value as its text."""
    return value if type(value) is bytes else codec.to_text(value).encode()
