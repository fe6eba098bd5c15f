"""Avro schemas for fastavro: those that users declare, and those found from values."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from itertools import count
from typing import Any

from stageline.connectors.shapes import NULL, Conflict, Shape, merge, precision_of
from stageline.core.errors import RecordError
from stageline.core.extras import require
from stageline.core.records import Record
from stageline.core.schema import Schema, Type
from stageline.core.schema.conform import conformer

fastavro = require("fastavro", "avro")

is_name = re.compile(r"[A-Za-z_]\w*", re.ASCII).fullmatch
_LOGICAL = {"date": "date", "time": "time-micros", "timestamp": "timestamp-micros", "local": "local-timestamp-micros"}


def _logical(name: str) -> Any:
    return {"type": "int" if name in ("date", "time-millis") else "long", "logicalType": name}


def _decimal(precision: int, scale: int) -> Any:
    return {"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale}


def schema_of_shape(shape: Shape) -> Any:
    """A schema in which every value may be null."""
    numbers = count()

    def optional(item: Shape) -> Any:
        return "null" if item[0] == "null" else ["null", build(item)]

    def build(item: Shape) -> Any:
        kind = item[0]
        if kind == "record":
            name = f"record_{next(numbers)}"
            fields = [{"name": key, "type": optional(field), "default": None} for key, field in item[1].items()]
            return {"type": "record", "name": name, "fields": fields}
        if kind in ("array", "map"):
            return {"type": kind, "items" if kind == "array" else "values": optional(item[1])}
        if kind == "decimal":
            return _decimal(precision_of(item), item[2])
        return _logical(_LOGICAL[kind]) if kind in _LOGICAL else kind

    return build(shape)


def as_avro_allows(shape: Shape, *, top: bool = True) -> Shape:
    """A shape in which nested objects with keys that are no Avro names are maps. Raises `Conflict`."""
    if shape[0] in ("array", "map"):
        return [shape[0], as_avro_allows(shape[1], top=False)]
    if shape[0] != "record":
        return shape
    fields = {name: as_avro_allows(field, top=False) for name, field in shape[1].items()}
    odd = next((name for name in fields if not is_name(name)), None)
    if odd is None:
        return ["record", fields]
    if not top:
        with suppress(Conflict):
            return ["map", reduce(merge, fields.values(), NULL)]
    raise Conflict("has a name that Avro does not allow: only letters, digits and _; rename it").inside(odd)


def declared_schema(schema: Schema) -> Any:
    """A user's schema as Avro has it. Raises `ValueError` if Avro has no such type."""
    numbers = count()

    def build(type_: Type) -> Any:
        kind = type_.kind
        if kind == "record":
            fields = [{"name": name, "type": build(field)} for name, field in type_.fields.items()]
            return {"type": "record", "name": f"record_{next(numbers)}", "fields": fields}
        if kind == "union":
            return sorted(map(build, type_.members), key=lambda member: member != "null")
        if kind in ("array", "map"):
            return {"type": kind, "items" if kind == "array" else "values": build(type_.members[-1])}
        if kind == "decimal" and type_.size:
            return _decimal(type_.size, type_.scale or 0)
        if kind.startswith(("date", "time", "local")):
            return _logical(_LOGICAL["local"] if kind == "datetime" else kind)
        return "string" if kind == "uuid" else kind

    written = build(schema.record) if schema.short else schema.written
    try:
        fastavro.parse_schema(written)
    except (fastavro.schema.SchemaParseException, fastavro.schema.UnknownType, TypeError, KeyError) as error:
        raise ValueError(f"Avro cannot use this schema: {error}") from None
    return written


def strict_conformer(schema: Schema) -> Callable[[Record], Record]:
    """Fits a record to a schema, and fails one with anything that Avro would leave out or cut short."""
    conform = conformer(schema, "data", keep_others=True)

    def fit(record: Record) -> Record:
        fitted = conform(record)
        _refuse_loss(fitted, schema.record, "")
        return fitted

    return fit


def _refuse_loss(value: Any, type_: Type, path: str) -> None:
    kind = type_.kind
    if value is None or not (type_.fields or type_.members or kind.endswith("millis")):
        return
    if kind == "union":
        alike = [member for member in type_.members if member.kind != "null"]
        if len(alike) > 1:
            alike = [member for member in alike if member.kind in ("record", "map") and type(value) is dict]
            alike.sort(key=lambda member: member.kind == "record" and not value.keys() <= member.fields.keys())
        for member in alike[:1]:
            _refuse_loss(value, member, path)
    elif kind == "record":
        for name, item in value.items():
            if name in type_.fields:
                _refuse_loss(item, type_.fields[name], f"{path}{name}.")
            elif item is not None:
                raise RecordError(f'field "{path}{name}" is not in the schema; add it there, or remove it')
    elif kind in ("array", "map"):
        for item in value.values() if kind == "map" else value:
            _refuse_loss(item, type_.members[-1], path)
    elif value.microsecond % 1000:
        raise RecordError(f'field "{path[:-1]}" has microseconds, which {kind} cannot hold')
