"""What JavaScript can ask of Python while it runs."""

from collections.abc import Callable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from stageline.core import codec
from stageline.core.batch import Batch
from stageline.core.context import Context
from stageline.core.errors import FatalError, RecordError, describe
from stageline.core.resource import Lookup
from stageline.scripting import tracing
from stageline.scripting.javascript.library import Library

PACKAGE = Path(__file__).parent.parent.parent
_TABLE_PART = 20_000
_KEYS_PER_CALL = 40
"""About this many keys can be sent over in the time of one host call."""

HostFunction = Callable[..., Any]


def runtime_source(path: str) -> str:
    """The text of one of the package's own JavaScript modules."""
    file = (PACKAGE / path).resolve()
    if file.suffix != ".cjs" or not file.is_relative_to(PACKAGE.resolve()):
        raise RecordError(f"{path} is not a module of the runtime")
    return file.read_text("utf-8")


class HostCalls:
    """Answers one realm's calls. An exception is thrown in the script, except a fatal one, which stops the run."""

    def __init__(self, context: Context, library: Library, more: Mapping[str, HostFunction]) -> None:
        self.context, self.library = context, library
        self.batch: Batch | None = None
        self.lookup_calls: dict[str, int] = {}
        self.functions: dict[str, HostFunction] = {
            "runtime": runtime_source,
            "require": self._require,
            "meta": self._meta,
            "open_lookup": lambda name: self.lookup(name) and None,
            "lookup": self._look_up,
            "open_resource": lambda name: context.resource(name).script_methods,
            "resource": self._call_resource,
            "too_large": context.limits.too_large,
            "trace_bounds": lambda: tracing.BOUNDS,
            **more,
        }

    def answer(self, method: str, arguments: list[Any]) -> bytes:
        """The reply to one call."""
        try:
            return codec.encode({"value": self.context.retry(lambda: self.functions[method](*arguments))})
        except FatalError:
            raise
        except Exception as error:
            return codec.encode({"error": describe(error).encode(errors="replace").decode()})

    def lookup(self, name: str) -> Lookup:
        """The opened lookup with this name."""
        if not isinstance(found := self.context.resource(name), Lookup):
            raise RecordError(f'the resource "{name}" is not a lookup')
        return found

    def worth_sending(self, name: str) -> Mapping[str, Any] | None:
        """A lookup's table, once calls for single keys have cost as much as sending it would."""
        table = self.lookup(name).table()
        return table if table is not None and self.lookup_calls[name] * _KEYS_PER_CALL >= len(table) else None

    def _require(self, importer: str, specifier: str) -> dict[str, Any]:
        script = self.library.resolve(self.library.scripts[importer], specifier)
        return self.library.prepared(script, trace=self.context.environment.trace)

    def _meta(self, first: int, count: int) -> list[dict[str, Any]]:
        return [] if self.batch is None else [self.batch.meta(index) for index in range(first, first + count)]

    def _look_up(self, name: str, keys: list[Any]) -> Any:
        self.lookup_calls[name] = self.lookup_calls.get(name, 0) + 1
        return self.lookup(name).lookup(*keys)

    def _call_resource(self, name: str, method: str, arguments: list[Any]) -> Any:
        resource = self.context.resource(name)
        if method not in resource.script_methods:
            raise RecordError(f'the resource "{name}" has no method {method}')
        return getattr(resource, method)(*arguments)


def table_parts(table: Mapping[str, Any]) -> Any:
    """A table in parts, as the runtime's `lookups.load` takes them. There is always at least one."""
    keys, values = iter(table), iter(table.values())
    while True:
        some = list(islice(keys, _TABLE_PART))
        entries = [v if type(v) is str else [codec.encode_valid([v]).decode()] for v in islice(values, _TABLE_PART)]
        yield codec.encode_valid([some, entries])
        if len(some) < _TABLE_PART:
            return
