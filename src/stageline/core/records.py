"""What a record is, and how a field of one is named."""

from collections.abc import Sequence
from enum import Enum
from typing import Any, Final, Literal

from stageline.core.errors import RecordError

Record = dict[str, Any]
"""Values are JSON's, plus `bytes`, `Decimal`, `date`, `time` and `datetime`."""

Meta = dict[str, Any]
"""What the engine keeps beside a record: its origin, `source_id`, `op`, and whatever stages add."""

Operation = Literal["upsert", "delete", "commit"]

FieldName = str | Sequence[str]


class _Missing(Enum):
    MISSING = "missing"


MISSING: Final = _Missing.MISSING


class FieldPath:
    """A field's name: a dotted path unless the record has that exact key, or a list that is an exact path.

    Writes copy each nested object on the way down, so they change only the record's top level in place.
    """

    __slots__ = ("key", "name", "parts")

    def __init__(self, name: FieldName) -> None:
        self.parts = tuple(name.split(".") if isinstance(name, str) else name)
        self.name = ".".join(self.parts)
        self.key = self.name if isinstance(name, str) or len(self.parts) == 1 else None

    def get(self, record: Record, default: Any = MISSING) -> Any:
        """The field's value, or `default` if it is absent."""
        if self.key in record:
            return record[self.name]
        value: Any = record
        for part in self.parts:
            if type(value) is not dict or part not in value:
                return default
            value = value[part]
        return value

    def set(self, record: Record, value: Any) -> None:
        """Write the field, making the objects above it. Changes nothing if it fails."""
        if len(self.parts) == 1 or self.key in record:
            record[self.name] = value
        else:
            record[self.parts[0]] = self._with(record.get(self.parts[0]), 1, value)

    def pop(self, record: Record, default: Any = MISSING) -> Any:
        """Remove the field and return its value, or `default` if it is absent."""
        if self.key in record:
            return record.pop(self.name)
        value = self.get(record)
        if value is MISSING:
            return default
        self.set(record, MISSING)
        return value

    def _with(self, holder: Any, depth: int, value: Any) -> Record:
        if holder is not None and type(holder) is not dict:
            raise RecordError(f'cannot set "{self.name}": "{".".join(self.parts[:depth])}" is not an object')
        copy: Record = dict(holder or ())
        part = self.parts[depth]
        if depth + 1 < len(self.parts):
            copy[part] = self._with(copy.get(part), depth + 1, value)
        elif value is MISSING:
            del copy[part]
        else:
            copy[part] = value
        return copy
