"""How a field is indexed: by Solr's suffix of its name, or else by the type of each value.

A field has one column for each kind of value that it has held. Numbers and dates are all kept as 64-bit integers that
sort as they do, so that no comparison rounds.
"""

import datetime as dt
import hashlib
import math
import re
import struct
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any, Literal, NamedTuple

from stageline.core import codec
from stageline.search import dates
from stageline.search.embedded.analysis import LANGUAGES, analysed

Kind = Literal["text", "string", "boolean", "long", "double", "date"]

STRINGS, NUMBERS = "strings", "numbers"
"""The tantivy fields that hold every column but text, each under its key."""
MARK = "="
"""Starts every string, or tantivy would index one that spells a date as a date."""
LOWEST, HIGHEST = -(2**63), 2**63 - 1
LONGEST_STRING = 32_766
LONGEST_GUESSED_STRING = 256

_SUFFIXES: dict[str, Kind] = {"s": "string", "i": "long", "l": "long", "f": "double", "d": "double", "b": "boolean"}
_SUFFIXES |= {"dt": "date"}
_SUFFIXES |= {f"{suffix}s": kind for suffix, kind in _SUFFIXES.items()} | {"str": "string", "t": "text", "txt": "text"}
_LANGUAGE = re.compile(r"_txt_([a-z]{2,3})$")
_BY_TYPE: dict[type, tuple[Kind, ...]] = {
    str: ("text", "string"),
    bool: ("boolean",),
    int: ("long",),
    float: ("double",),
    Decimal: ("double",),
    dt.date: ("date",),
    dt.datetime: ("date",),
    dt.time: ("string",),
}
_DOUBLE, _LONG = struct.Struct("d"), struct.Struct("q")

EXPECTED: dict[Kind, str] = {
    "text": "text",
    "string": f"text of at most {LONGEST_STRING:,} bytes",
    "boolean": "true or false",
    "long": "a whole number of at most 64 bits",
    "double": "a number",
    "date": "a date such as 2024-05-31T12:00:00Z",
}


class Column(NamedTuple):
    """One kind of value of one field. `encode` gives what is indexed, or raises `ValueError` or `ArithmeticError`."""

    name: str
    kind: Kind
    key: str
    group: str
    """`STRINGS`, `NUMBERS`, or nothing for text."""
    language: str
    encode: Callable[[Any], Any]

    @property
    def path(self) -> str:
        """What tantivy calls it, unless it is text."""
        return f"{self.group}.{self.key}"

    def decode(self, indexed: Any) -> Any:
        """A value that sorts as the original does. A date stays in milliseconds."""
        if self.group == STRINGS:
            return indexed[1:]
        return _DOUBLE.unpack(_LONG.pack(_flipped(int(indexed))))[0] if self.kind == "double" else int(indexed)

    def label(self, value: Any) -> str:
        """A decoded value as a facet shows it."""
        return dates.date_text(value) if self.kind == "date" else str(value)


@lru_cache(maxsize=4096)
def declared_kind(name: str) -> Kind | None:
    """The kind that a field's name gives it."""
    if name == "id":
        return "string"
    if _LANGUAGE.search(name):
        return "text"
    return _SUFFIXES.get(name.rpartition("_")[2]) if "_" in name else None


@lru_cache(maxsize=4096)
def columns_for(name: str, value_type: type) -> tuple[Column, ...]:
    """Where a value goes. Nulls and bytes are only stored."""
    if value_type not in _BY_TYPE:
        return ()
    declared = declared_kind(name)
    return tuple(column(name, kind) for kind in ((declared,) if declared else _BY_TYPE[value_type]))


@lru_cache(maxsize=4096)
def column(name: str, kind: Kind) -> Column:
    """The column of this field and kind."""
    key = kind[:2] + hashlib.blake2b(name.encode(errors="replace"), digest_size=8).hexdigest()
    if kind == "text":
        suffix = _LANGUAGE.search(name)
        language = suffix[1] if suffix and suffix[1] in LANGUAGES else ""
        return Column(name, kind, key, "", language, partial(_text, language) if language else _plain_text)
    encode = _guessed_string if kind == "string" and not declared_kind(name) else _ENCODERS[kind]
    return Column(name, kind, key, STRINGS if kind in ("string", "boolean") else NUMBERS, "", encode)


def _plain_text(value: Any) -> str:
    return analysed(value if type(value) is str else codec.to_text(value))


def _text(language: str, value: Any) -> str:
    return analysed(codec.to_text(value), language)


def _string(value: Any) -> str:
    text = value if type(value) is str else codec.to_text(value)
    if len(text) > LONGEST_STRING // 4 and len(text.encode()) > LONGEST_STRING:
        raise ValueError
    return MARK + text


def _guessed_string(value: Any) -> str:
    return MARK + (value if type(value) is str else codec.to_text(value))[:LONGEST_GUESSED_STRING]


def _boolean(value: Any) -> str:
    if type(value) is bool:
        return MARK + ("true" if value else "false")
    text = str(value).lower()
    if text not in ("true", "false", "t", "f", "1", "0"):
        raise ValueError
    return _boolean(text[0] in "t1")


def _long(value: Any) -> int:
    number = value if type(value) is int else Decimal(str(value))
    if not LOWEST <= number <= HIGHEST or number % 1:
        raise ValueError
    return int(number)


def _double(value: Any) -> int:
    number = value if type(value) is float else float(str(value))
    if not math.isfinite(number):
        raise ValueError
    return _flipped(_LONG.unpack(_DOUBLE.pack(number + 0.0))[0])


def _flipped(bits: int) -> int:
    """Between a double's bits and an integer that sorts as the double does."""
    return bits if bits >= 0 else bits ^ HIGHEST


def _date(value: Any) -> int:
    millis = dates.to_millis(value)
    if not -62_135_596_800_000 <= millis < 253_402_300_800_000:
        raise ValueError
    return millis


_ENCODERS: dict[Kind, Callable[[Any], Any]] = {
    "string": _string,
    "boolean": _boolean,
    "long": _long,
    "double": _double,
    "date": _date,
}
