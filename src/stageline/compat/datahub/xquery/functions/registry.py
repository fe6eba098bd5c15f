"""How a built-in function is declared, and how its arguments and result are converted."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, TypeVar

from stageline.compat.datahub.items import Item
from stageline.compat.datahub.xquery.model.atomics import Items, evaluate
from stageline.compat.datahub.xquery.model.selecting import NodeTest
from stageline.compat.datahub.xquery.model.types import Type

F = TypeVar("F", bound=Callable[..., Any])
_Code = Callable[[list[Any]], Items]


@cache
def _converter(declared: str, subject: str) -> Callable[[Items], Any]:
    """From an argument's sequence to what the Python function takes."""
    if declared == "item()*":
        return tuple
    name = declared.rstrip("?*+")
    item = NodeTest(name[:-2]) if name in ("node()", "element()", "binary()") else name.partition("(")[0]
    wanted = Type(item, declared[len(name) :], declared)
    convert, classes = wanted.converter(subject, "XDMP-ARGTYPE"), wanted.classes
    if wanted.most > 1:
        return convert

    def one(value: Items) -> Item:
        if len(value) == 1 and type(value[0]) in classes:
            return value[0]
        value = convert(value)
        return value[0] if value else None

    return one


@dataclass
class Builtin:
    """A parameter that takes one item at most gets it or `None`, and any other a tuple. The result is read likewise.

    Parameters with defaults may be left out, and the type of a `*parameter` repeats.
    """

    name: str
    function: Callable[..., Item]
    types: Sequence[str]
    on_context: bool = False
    fewest: int | None = None

    @cached_property
    def arities(self) -> range:
        if self.fewest is not None or not self.types:
            return range(self.fewest or 0, len(self.types) + 1)
        parameters = inspect.signature(self.function).parameters.values()
        fewest = sum(p.default is p.empty and p.kind is not p.VAR_POSITIONAL for p in parameters)
        return range(fewest, 1000 if any(p.kind is p.VAR_POSITIONAL for p in parameters) else len(self.types) + 1)

    def _types(self, arity: int) -> list[str]:
        return [self.types[min(place, len(self.types) - 1)] for place in range(arity)]

    def _converters(self, arity: int) -> list[Callable[[Items], Any]]:
        return [_converter(kind, f"argument {n} of {self.name}") for n, kind in enumerate(self._types(arity), 1)]

    def singular(self, arity: int) -> list[bool]:
        return [kind[-1] not in "?*+" for kind in self._types(arity)]

    def invoker(self, arity: int) -> Callable[[list[Items]], Items]:
        function, converters = self.function, self._converters(arity)

        def invoke(arguments: list[Items]) -> Items:
            result = function(*[convert(value) for convert, value in zip(converters, arguments, strict=True)])
            return result if type(result) is tuple else () if result is None else (result,)

        return invoke

    def call(self, arguments: list[_Code], locate: Callable[[Exception], Exception]) -> _Code:
        """A call in compiled code. This is the interpreter's hottest path, so the usual arities build no list."""
        function, arity = self.function, len(arguments)
        pairs = list(zip(self._converters(arity), arguments, strict=True))
        (first, a), (second, b), (third, c) = (pairs + [(tuple, tuple)] * 3)[:3]

        def run(frame: list[Any]) -> Items:
            try:
                if arity == 1:
                    result = function(first(a(frame)))
                elif arity == 2:
                    result = function(first(a(frame)), second(b(frame)))
                elif arity == 3:
                    result = function(first(a(frame)), second(b(frame)), third(c(frame)))
                else:
                    result = function(*[convert(argument(frame)) for convert, argument in pairs])
            except Exception as error:
                raise locate(error) from None
            return result if type(result) is tuple else () if result is None else (result,)

        return run


BUILTINS: dict[str, Builtin] = {}


def builtin(signature: str, on_context: bool = False, fewest: int | None = None) -> Callable[[F], F]:
    """Declare a function, as in `fn:substring(xs:string?, xs:double)`.

    With `on_context`, a call with no argument takes the context item.
    """
    name, _, types = signature[:-1].partition("(")

    def register(function: F) -> F:
        BUILTINS[name] = Builtin(name, function, types.split(", ") if types else [], on_context, fewest)
        return function

    return register


def define(functions: dict[str, Callable[..., Item]], on_context: bool = False) -> None:
    """Declare several short functions, by signature."""
    for signature, function in functions.items():
        builtin(signature, on_context)(function)


def by_elementpath(*signatures: str) -> None:
    """Declare standard functions that elementpath evaluates. Parameters after a `|` may be left out."""
    for signature in signatures:
        name, required = signature.partition("(")[0], signature.partition("|")[0].count(",") + 1

        def call(*arguments: Item, name: str = name) -> Items:
            return evaluate(f"{name}({', '.join(f'$a{n}' for n in range(len(arguments)))})", *arguments)

        builtin(signature.replace(" |", ","), fewest=required)(call)
