"""What the two search sinks make of a batch: documents to add, and commands between them."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from pydantic import Field

from stageline.core import codec
from stageline.core.batch import Batch
from stageline.core.component import Config
from stageline.core.errors import RecordError
from stageline.core.records import Record
from stageline.core.results import Results
from stageline.core.sink import Sink

Action = Literal["add", "delete", "delete_matching", "commit"]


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

    def updates(self, batch: Batch, results: Results, document: Callable[[str, Record, bytes], bytes]) -> list[Updates]:
        """The batch in order. `document` encodes a record, given its id, itself and its line."""
        runs: list[Updates] = []
        operations = batch.operations()
        for row, (record, line) in enumerate(zip(batch.stream(), batch.lines, strict=True)):
            try:
                if row in operations:
                    (action, key), encoded = self._command(operations[row], record, batch.meta(row)), b""
                else:
                    action, key = "add", self._id(record)
                    encoded = document(key, record, line)
            except RecordError as error:
                results.fail(row, error)
                continue
            if not runs or runs[-1].action != action:
                runs.append(Updates(action, [], [], []))
            run = runs[-1]
            run.rows.append(row)
            run.keys.append(key)
            run.documents.append(encoded)
        return runs

    def _command(self, operation: str, record: Record, meta: dict[str, Any]) -> tuple[Action, str]:
        if operation == "commit":
            return "commit", ""
        if record.get(self.config.id_field) is None and (query := meta.get("query") or record.get("query")):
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
