"""Turns records into tantivy's documents. It runs in the workers, and needs nothing from the index."""

import datetime as dt
from binascii import b2a_base64
from typing import Any

import orjson

from stageline.core import codec
from stageline.core.errors import RecordError
from stageline.core.records import Record
from stageline.search import dates
from stageline.search.embedded.columns import EXPECTED, HIGHEST, LOWEST, NUMBERS, STRINGS, Column, Kind, columns_for

SOURCE = "source"
"""The tantivy field that stores the record."""


class Encoder:
    """Each text column is left under its own key, for the writer to put in its place."""

    def __init__(self) -> None:
        self._columns: dict[tuple[str, type], tuple[Column, ...]] = {}

    def seen(self) -> list[tuple[str, Kind]]:
        """The name and kind of every column that was used."""
        return [(column.name, column.kind) for columns in self._columns.values() for column in columns]

    def document(self, key: str, record: Record, line: bytes) -> bytes:
        """One document as JSON. `line` is the record in the wire encoding."""
        if record.get("id") != key:
            if record.get("id") is None:
                line = codec.encode_valid(record | {"id": key})
            record = record | {"id": key}
        document: dict[str, Any] = {STRINGS: {}, NUMBERS: {}, SOURCE: b2a_base64(line, newline=False).decode()}
        self._add(record.items(), document)
        return orjson.dumps(document)

    def _add(self, fields: Any, document: dict[str, Any]) -> None:
        known = self._columns
        for name, value in fields:
            kind = type(value)
            if kind is str:
                if not value and name.rpartition("_")[2] not in ("s", "ss"):
                    continue
                if value[4:5] == "-" and _is_date(value):
                    kind = dt.datetime
            elif kind is list:
                self._add([(name, item) for item in value], document)
                continue
            elif kind is dict:
                self._add([(f"{name}.{key}", item) for key, item in value.items()], document)
                continue
            elif kind is int and not LOWEST <= value <= HIGHEST:
                kind = dt.time  # Which is to say, matched by its exact text.
            columns = known.get((name, kind))
            if columns is None:
                columns = known[name, kind] = columns_for(name, kind)
            for _, column_kind, key, group, _, encode in columns:
                try:
                    indexed = encode(value)
                except (ValueError, ArithmeticError):
                    shown = codec.to_json(value)[:80]
                    raise RecordError(f'field "{name}" must be {EXPECTED[column_kind]}, not {shown}') from None
                holder = document[group] if group else document
                if key in holder:
                    holder[key].append(indexed)
                else:
                    holder[key] = [indexed]


def _is_date(text: str) -> bool:
    try:
        return bool(dates.looks_like_date(text) and 1 < dt.datetime.fromisoformat(text).year < 9999)
    except ValueError:
        return False
