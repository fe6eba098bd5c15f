"""Finds a field's values in a document, for the index."""

from collections.abc import Iterator
from typing import Any

from stageline.core import codec
from stageline.store.documents import Format, parse_xml
from stageline.store.queries import Field, key_of


def terms_of(field: Field, format_: Format, content: bytes) -> set[tuple[Any, Any]]:
    """The key and the value of each. A value that SQLite has no type for is kept as its key, which is JSON."""
    keyed = ((key_of(value), value) for value in _values(field, format_, content))
    return {(key, value if isinstance(value, str) else key) for key, value in keyed}


def _values(field: Field, format_: Format, content: bytes) -> list[Any]:
    everything = field.kind == "text"
    if format_ == "json" and field.kind in ("property", "text"):
        found: list[Any] = []
        _gather(codec.parse_json(content), field.name, everything, found)
        return found
    if format_ == "xml" and field.kind != "property":
        return list(_in_xml(parse_xml(content), field))
    return [content.decode()] if format_ == "text" and everything else []


def _gather(value: Any, name: str, wanted: bool, found: list[Any]) -> None:
    if type(value) is dict:
        for key, item in value.items():
            if key == name or not name or type(item) is dict or type(item) is list:
                _gather(item, name, key == name or not name, found)
    elif type(value) is list:
        for item in value:
            _gather(item, name, wanted, found)
    elif wanted:
        found.append(value)


def _in_xml(root: Any, field: Field) -> Iterator[str]:
    if field.kind == "text":
        yield " ".join(root.itertext())
        return
    for element in root.iter(field.name):
        value = element.get(field.attribute) if field.kind == "attribute" else "".join(element.itertext())
        if value is not None:
            yield value
