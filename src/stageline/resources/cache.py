"""The `cache` resource."""

import math
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from time import monotonic
from typing import Any, ClassVar

from pydantic import Field

from stageline.core import codec, component
from stageline.core.checking import Checker
from stageline.core.context import Context
from stageline.core.properties import Duration
from stageline.core.records import MISSING
from stageline.core.resource import Lookup, key_text


class Cache(Lookup):
    """Remember values by key, in memory, for the length of a run. When it is full, the one used longest ago goes.

    Stages and scripts call `get(key)`, `set(key, value)` and `delete(key)`. It also answers as a lookup.
    """

    tags = ("cache", "lookup", "state")
    example = """
        resource: {size: 10000, ttl: 10m}
    """
    script_methods: ClassVar[Any] = ("get", "set", "delete", "lookup")

    class Config(component.Config):
        size: int = Field(16384, ge=1, description="The most entries that it holds.")
        ttl: Duration | None = Field(None, description="How long an entry lasts. The default is the whole run.")
        parallel: bool = Field(
            False, description="Give each worker its own cache. Set it if a miss changes only speed, never output."
        )

    config: Config

    def check(self, checker: Checker) -> None:
        self.keeps_state = not self.config.parallel
        if self.keeps_state:
            checker.report("a cache keeps state, so the pipeline runs in one worker; see `parallel`", severity="note")

    def open(self, context: Context) -> None:
        self._entries: OrderedDict[str, tuple[float, bytes]] = OrderedDict()

    def get(self, key: Any, default: Any = None) -> Any:
        """A copy of the value that was set, or `default`."""
        key = key_text(key)
        entry = self._entries.get(key)
        if entry is None or entry[0] <= monotonic():
            self.context.count("misses")
            return default
        self.context.count("hits")
        self._entries.move_to_end(key)
        return codec.decode(entry[1])

    def set(self, key: Any, value: Any) -> None:
        """Remember a copy of a record value."""
        key = key_text(key)
        self._entries[key] = monotonic() + (self.config.ttl or math.inf), codec.encode(value)
        self._entries.move_to_end(key)
        if len(self._entries) > self.config.size:
            self._entries.popitem(last=False)

    def delete(self, key: Any) -> None:
        """Forget a key, if it is there."""
        self._entries.pop(key_text(key), None)

    def get_many(self, keys: Sequence[str]) -> Mapping[str, Any]:
        return {key: value for key in keys if (value := self.get(key, MISSING)) is not MISSING}
