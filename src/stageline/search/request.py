"""A query as a record, and its parameters."""

from collections.abc import Iterable, Mapping
from typing import Any

from stageline.core import codec
from stageline.core.errors import RecordError
from stageline.core.records import Record

Params = dict[str, list[str]]
GivenParams = Mapping[str, Any] | Iterable[tuple[str, Any]]
"""By name or as pairs. Each value is one, or a list of several."""

_SWITCH = dict.fromkeys(("true", "on", "yes"), True) | dict.fromkeys(("false", "off", "no"), False)


class BadQuery(RecordError):
    """The request is at fault, and its sender can mend it."""

    def __init__(self, message: str) -> None:
        super().__init__(message, 400)


def as_params(given: GivenParams) -> Params:
    """Every parameter as a list of text. One with no value is left out."""
    params: Params = {}
    for name, values in given.items() if isinstance(given, Mapping) else given:
        for value in values if isinstance(values, list | tuple) else (values,):
            if value is not None:
                params.setdefault(name, []).append(codec.to_text(value))
    return params


def params_of(record: Record) -> Params:
    """A copy of a query's parameters."""
    request = record.get("request")
    if not isinstance(request, dict) or not isinstance(params := request.get("params", {}), dict):
        raise RecordError('this stage takes a query, {"request": {"params": {...}}}; use it with "kind: query"')
    return as_params(params)


def first(params: Params, name: str, default: str = "") -> str:
    """A parameter's first value, which is the one that Solr reads."""
    return params[name][0] if name in params else default


def integer(params: Params, name: str, default: int, least: int | None = 0) -> int:
    """A parameter that is a whole number."""
    text = first(params, name)
    try:
        number = int(text) if text else default
    except ValueError:
        raise BadQuery(f'{name} must be a whole number, not "{text}"') from None
    if least is not None and number < least:
        raise BadQuery(f"{name} cannot be less than {least}")
    return number


def switch(params: Params, name: str, default: bool = False) -> bool:
    """A parameter that is on or off."""
    text = first(params, name).lower()
    if text and text not in _SWITCH:
        raise BadQuery(f'{name} must be true or false, not "{text}"')
    return _SWITCH.get(text, default)


def choice(params: Params, name: str, *allowed: str) -> str:
    """A parameter with a few values, of which the first is the default."""
    text = first(params, name) or allowed[0]
    if text not in allowed:
        raise BadQuery(f'the embedded index takes {name}={" or ".join(allowed)}, not "{text}"')
    return text


def for_field(params: Params, field: str) -> Params:
    """The parameters as they hold for one field: `f.FIELD.name` takes the place of `name`."""
    prefix = f"f.{field}."
    return params | {name.removeprefix(prefix): values for name, values in params.items() if name.startswith(prefix)}


def quoted(text: str) -> str:
    """Text as one phrase of Lucene's syntax, whatever it holds."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
