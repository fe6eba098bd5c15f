"""What the two search sinks make of a batch: documents to add, and commands between them."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, Literal, NamedTuple

from pydantic import Field

from stageline.core import codec
from stageline.core.batch import Batch, pick
from stageline.core.component import Config
from stageline.core.errors import RecordError
from stageline.core.records import Record
from stageline.core.results import Results
from stageline.core.sink import Sink

Action = Literal["add", "delete", "delete_matching", "commit"]
Encode = Callable[[Sequence[str], Sequence[Record], Sequence[bytes]], list[bytes]]
"""From ids, records and their lines, to documents. Raises `RecordError` if any record is bad."""


class Updates(NamedTuple):
    """Neighbouring records with the same action. `keys` are ids, or queries; only `add` has `documents`."""

    action: Action
    rows: list[int]
    keys: list[str]
    documents: list[bytes]


class SearchSinkConfig(Config):
    """What both take."""

    id_field: str = Field("id", description="The field that identifies a document.")


class SearchSink(Sink):
    """Upserts and deletes by id. A delete that has no id takes its `query` instead."""

    operations = frozenset({"upsert", "delete", "commit"})
    config: SearchSinkConfig

    def identity(self, record: Record) -> Record | None:
        name = self.config.id_field
        return {name: self._id(record)} if record.get(name) is not None else None

    def updates(self, batch: Batch, results: Results, encode: Encode) -> list[Updates]:
        """The batch in order, without the records that fail."""
        operations, records, name = batch.operations(), batch.records, self.config.id_field
        actions: list[Action] = ["add"] * batch.size
        keys: list[Any] = [record.get(name) for record in records]
        for row, key in enumerate(keys):
            try:
                if row in operations:
                    actions[row], keys[row] = self._command(operations[row], records[row])
                elif type(key) is not str or not key:
                    keys[row] = self._id(records[row])
            except RecordError as error:
                results.fail(row, error)

        def encoded(rows: list[int]) -> list[Updates]:
            chosen = pick(keys, rows)
            try:
                return [Updates("add", rows, chosen, encode(chosen, pick(records, rows), pick(batch.lines, rows)))]
            except RecordError as error:
                if len(rows) > 1:
                    return encoded(rows[: len(rows) // 2]) + encoded(rows[len(rows) // 2 :])
                results.fail(rows[0], error)
                return []

        runs: list[Updates] = []
        for action, group in groupby(
            [row for row in range(batch.size) if row not in results.failures], actions.__getitem__
        ):
            rows = list(group)
            runs += encoded(rows) if action == "add" else [Updates(action, rows, pick(keys, rows), [])]
        return runs

    def _command(self, operation: str, record: Record) -> tuple[Action, str]:
        if operation == "commit":
            return "commit", ""
        if record.get(self.config.id_field) is None and (query := record.get("query")):
            return "delete_matching", str(query)
        return "delete", self._id(record)

    def _id(self, record: Record) -> str:
        name = self.config.id_field
        value = record.get(name)
        if type(value) is str and value:
            return value
        if value is None or value == "":
            raise RecordError(f'the record has no "{name}"; set one in a stage, or name another field in id_field')
        if isinstance(value, list) and len(value) == 1:
            return self._id({name: value[0]})
        if isinstance(value, list | dict):
            raise RecordError(f'"{name}" must be one value, not {codec.to_json(value)[:80]}')
        return codec.to_text(int(value) if isinstance(value, float) and value.is_integer() else value)
