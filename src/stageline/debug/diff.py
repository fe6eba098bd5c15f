"""The fields in which two records differ."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from stageline.core import codec
from stageline.core.records import MISSING


class Change(NamedTuple):
    """`before` or `after` is `MISSING` for a field that was added or removed."""

    path: str
    before: Any
    after: Any


def changes(before: Any, after: Any, path: str = "") -> Iterator[Change]:
    """Each difference, at its deepest field. Values are compared as JSON writes them, so `1` equals `1.0`."""
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from changes(before.get(key, MISSING), after.get(key, MISSING), f"{path}.{key}" if path else str(key))
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for index, pair in enumerate(zip(before, after, strict=True)):
            yield from changes(*pair, f"{path}[{index}]")
    elif before is MISSING or after is MISSING or not _same(before, after):
        yield Change(path, before, after)


def _same(before: Any, after: Any) -> bool:
    one, other = (codec.parse_json(codec.to_json(value)) for value in (before, after))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)
