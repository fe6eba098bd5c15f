"""One spelling for values that are equal, for ids and for finding duplicates."""

import datetime as dt
import re
from decimal import Decimal
from typing import Any

import orjson

from stageline.core import codec

_may_have_fraction = re.compile(rb"[0-9](?:\.0[,\]}]|e)").search


def canonical(value: Any) -> bytes:
    """JSON with sorted keys, in which `1`, `1.0` and `1.00` are one number, and a moment is in UTC."""
    try:
        text = orjson.dumps([value], None, orjson.OPT_SORT_KEYS | orjson.OPT_PASSTHROUGH_DATETIME)
        if not _may_have_fraction(text):
            return text[1:-1]
    except TypeError:
        pass
    return codec.encode_valid(_normal(value))[:-1]


def _normal(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _normal(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return list(map(_normal, value))
    if isinstance(value, Decimal):
        if value.adjusted() < 400 and value == value.to_integral_value():
            return int(value)
        if Decimal(repr(float(value))) == value:
            return float(value)
        digits, mark, exponent = f"{value:e}".partition("e")
        return orjson.Fragment((digits.rstrip("0").rstrip(".") if "." in digits else digits) + mark + exponent)
    if isinstance(value, float) and value.is_integer():
        return int(Decimal(repr(value)))
    if isinstance(value, dt.datetime) and value.tzinfo:
        return value.astimezone(dt.UTC)
    return value
