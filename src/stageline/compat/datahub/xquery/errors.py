"""The errors of XQuery code, and their places in its text."""

from bisect import bisect_right
from decimal import DecimalException
from functools import cached_property
from itertools import accumulate
from typing import Any

from stageline.core.errors import FatalError, Position, RecordError, StagelineError, TransientError, describe
from stageline.scripting.python.guard import Timeout

FAULTS = (Exception, Timeout)
"""What compiled code passes to `located`."""


class Source:
    """The text of a module, and the name that messages give it."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.text = text.replace("\r\n", "\n").replace("\r", "\n")

    @cached_property
    def _starts(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self.text.split("\n")), initial=0))

    def position(self, offset: int) -> Position:
        line = bisect_right(self._starts, min(offset, len(self.text)))
        start = self._starts[line - 1]
        return Position(self.path, line, offset - start + 1, self.text[start : self._starts[line] - 1])


class XQueryError(RecordError):
    """An error with MarkLogic's code for it, such as `XDMP-CAST`. `qname` and `data` are those of `fn:error`."""

    def __init__(self, kind: str, detail: str, script: Position | None = None) -> None:
        super().__init__(f"{kind}: {detail}" if kind and detail else kind or detail, script=script)
        self.kind = kind
        self.detail = detail
        self.qname: Any = None
        self.data: tuple[Any, ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.kind, self.detail, self.script)


class Uncatchable(XQueryError):
    """Something that MarkLogic would have done and Stageline cannot. A `catch` that hid it would make up a result."""

    catchable = False


def located(error: BaseException, source: Source, offset: int) -> BaseException:
    """The error as users see it, at the innermost expression that it passed through."""
    if isinstance(error, FatalError | TransientError):
        return error
    if isinstance(error, Timeout | MemoryError):
        vars(error).setdefault("script", source.position(offset))
        return error
    if isinstance(error, RecursionError):
        error = Uncatchable("XDMP-STACKOVERFLOW", "calls or values nest too deeply")
    elif isinstance(error, ZeroDivisionError):
        error = XQueryError("XDMP-DIVBYZERO", "division by zero")
    elif isinstance(error, OverflowError | DecimalException):
        error = XQueryError("XDMP-OVERFLOW", "a number is out of range")
    elif not isinstance(error, RecordError):
        known = isinstance(error, StagelineError | ValueError)
        error = XQueryError("XDMP-ARG", str(error) if known else describe(error))
    if error.script is None:
        error.script = source.position(offset)
    return error
