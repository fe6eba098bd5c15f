"""MarkLogic's maps, objects and arrays, which change in place."""

from typing import Any

from stageline.compat.datahub.items import Item
from stageline.compat.datahub.xquery.errors import XQueryError
from stageline.compat.datahub.xquery.functions.registry import builtin, define
from stageline.compat.datahub.xquery.model.atomics import LONGEST_RANGE, Items, Map

Mapping = dict[str, Any]


def _stored(value: Items) -> Item:
    return value[0] if len(value) == 1 else value or None


@builtin("map:with(map:map, xs:string, item()*)")
def with_entry(target: Mapping, key: str, value: Items) -> Mapping:
    if len(value) == 1:
        target[key] = value[0]
    elif value or type(target) is not Map:
        target[key] = value or None
    else:
        target.pop(key, None)
    return target


@builtin("map:put(map:map, xs:string, item()*)")
def _put(target: Mapping, key: str, value: Items) -> None:
    with_entry(target, key, value)


@builtin("map:delete(map:map, xs:string)")
def _delete(target: Mapping, key: str) -> None:
    target.pop(key, None)


@builtin("map:new(map:map*)")
def _new(maps: Items = ()) -> Map:
    return Map({key: value for source in maps for key, value in source.items()})


def _sized(size: int) -> int:
    if not 0 <= size <= LONGEST_RANGE:
        raise XQueryError("XDMP-ARRAYINDEXOUTOFBOUNDS", f"an array's size must be from 0 to {LONGEST_RANGE:,}")
    return size


@builtin("json:array-resize(json:array, xs:integer, item()*)")
def _resize(array: list[Item], size: int, filler: Items = ()) -> None:
    array[:] = array[: _sized(size)] + [_stored(filler)] * (size - len(array))


@builtin("json:to-array(item()*, xs:integer?, item()*)")
def _to_array(values: Items = (), size: int | None = None, filler: Items = ()) -> list[Item]:
    array = list(values)
    if size is not None:
        _resize(array, size, filler)
    return array


@builtin("json:set-item-at(json:array, xs:double, item()*)")
def _set_item_at(array: list[Item], position: float, value: Items) -> None:
    if not 1 <= position <= len(array):
        raise XQueryError("XDMP-ARRAYINDEXOUTOFBOUNDS", f"an array of {len(array)} has no position {position:g}")
    array[int(position) - 1] = _stored(value)


@builtin("json:array-values(json:array, xs:boolean?)")
def _array_values(array: list[Item], flatten: bool | None = False) -> Items:
    found: list[Item] = []
    for member in array:
        if type(member) is tuple or (flatten and isinstance(member, list)):
            found += _array_values(list(member), flatten)
        elif member is not None:
            found.append(member)
    return tuple(found)


@builtin("json:array-with(json:array, item()*)")
def _array_with(array: list[Item], value: Items) -> list[Item]:
    array.append(_stored(value))
    return array


define(
    {
        "map:map()": Map,
        "map:entry(xs:string, item()*)": lambda key, value: with_entry(Map(), key, value),
        "map:get(map:map, xs:string)": lambda source, key: source.get(key),
        "map:contains(map:map, xs:string)": lambda source, key: key in source,
        "map:keys(map:map)": lambda source: tuple(source),
        "map:count(map:map)": len,
        "map:clear(map:map)": lambda target: target.clear(),
        "json:object()": dict,
        "json:object-define(xs:string*)": lambda keys=(): dict.fromkeys(keys),
        "json:array()": list,
        "json:array-size(json:array?)": lambda array: None if array is None else len(array),
        "json:array-push(json:array, item()*)": lambda array, value: array.append(_stored(value)),
        "json:array-pop(json:array)": lambda array: array.pop() if array else None,
        "json:null()": lambda: None,
    }
)
