"""Fits whole records to a schema."""

from collections.abc import Callable
from typing import Any

from stageline.core import codec
from stageline.core.errors import RecordError, nearest
from stageline.core.records import Record
from stageline.core.schema.model import Schema, Type
from stageline.core.schema.scalars import Converter, Mismatch, Mode, mismatch, scalar


def conformer(schema: Schema, mode: Mode, *, keep_others: bool) -> Callable[[Record], Record]:
    """A function that gives a record with the schema's types, or raises a `RecordError` that names the field.

    Fields outside the schema are left out, unless `keep_others`.
    """
    convert = _Builder(mode, keep_others).build(schema.record)

    def conform(record: Record) -> Record:
        try:
            fitted: Record = convert(record)
        except Mismatch as error:
            raise RecordError(str(error)) from None
        return fitted

    return conform


def converter(type_: Type, mode: Mode) -> Converter:
    """A function that fits one value to a type, or raises `Mismatch`."""
    return _Builder(mode, keep_others=False).build(type_)


class _Builder:
    def __init__(self, mode: Mode, keep_others: bool) -> None:
        self.mode = mode
        self.keep_others = keep_others
        self.records: dict[Type, Converter] = {}

    def build(self, type_: Type) -> Converter:
        if type_.kind == "record":
            return self.records.get(type_) or self._record(type_)
        if type_.kind == "union":
            return self._union(type_)
        if type_.kind in ("array", "map"):
            return self._collection(type_)
        return scalar(type_, self.mode)

    def _record(self, type_: Type) -> Converter:
        fields: list[tuple[str, Converter]] = []

        def convert(value: Any) -> Record:
            if type(value) is not dict:
                raise mismatch(value, "a record")
            fitted = dict(value) if self.keep_others else {}
            for name, convert_field in fields:
                try:
                    fitted[name] = convert_field(value[name] if name in value else absent(name, value))
                except Mismatch as error:
                    raise error.inside(name) from None
            return fitted

        def absent(name: str, value: Record) -> Any:
            if name not in type_.defaults and not type_.fields[name].nullable:
                close = nearest(name, value.keys() - type_.fields.keys())
                raise Mismatch("is missing" + (f'; the record has "{close}"' if close else ""))
            return type_.defaults.get(name)

        self.records[type_] = convert
        fields += [(name, self.build(item)) for name, item in type_.fields.items()]
        return convert

    def _collection(self, type_: Type) -> Converter:
        convert_item = self.build(type_.members[-1])
        is_map = type_.kind == "map"
        convert_key = self.build(type_.members[0])

        def check_key(key: str) -> None:
            try:
                convert_key(key)
            except Mismatch:
                try:
                    convert_key(codec.parse_json(key))
                except ValueError:
                    raise mismatch(key, f"keyed by {type_.members[0]}") from None

        def convert(value: Any) -> Any:
            if type(value) is not (dict if is_map else list):
                raise mismatch(value, f"a {'map' if is_map else 'list'}")
            fitted = value.copy()
            entries: Any = value.items() if type(value) is dict else enumerate(value)
            for key, item in entries:
                try:
                    if is_map:
                        check_key(key)
                    fitted[key] = convert_item(item)
                except Mismatch as error:
                    raise error.inside(key) from None
            return fitted

        return convert

    def _union(self, type_: Type) -> Converter:
        branches = [self.build(member) for member in type_.members if member.kind != "null"]
        nullable = type_.nullable
        if len(branches) == 1:
            (only,) = branches
            return lambda value: None if value is None and nullable else only(value)

        def convert(value: Any) -> Any:
            if value is None and nullable:
                return None
            fitting = []
            for branch in branches:
                try:
                    fitted = branch(value)
                except Mismatch:
                    continue
                # A branch that keeps the value wins over an earlier one that would cut it.
                if fitted == value:
                    return fitted
                fitting.append(fitted)
            if not fitting:
                raise mismatch(value, type_)
            return max(fitting, key=lambda fitted: len(fitted.keys() & value.keys()) if type(fitted) is dict else 0)

        return convert
