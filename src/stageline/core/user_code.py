"""Finds the user's own line in a Python exception."""

import linecache
import sys
from collections.abc import Callable
from itertools import islice
from types import TracebackType

from stageline.core.errors import Position, RecordError, describe
from stageline.core.properties import shown


def position_in(error: BaseException, is_users: Callable[[str], bool]) -> Position | None:
    """The innermost place on the error's stack that is in a file of the user's. `path` is the code's file name."""
    found: TracebackType | None = None
    step = error.__traceback__
    while step:
        if is_users(step.tb_frame.f_code.co_filename):
            found = step
        step = step.tb_next
    if found is None:
        return None
    code = found.tb_frame.f_code
    line, _, offset, _ = next(islice(code.co_positions(), found.tb_lasti // 2, None))
    text = linecache.getline(code.co_filename, line or 0).rstrip()
    column = 0 if offset is None else len(text.encode()[:offset].decode(errors="ignore")) + 1
    return Position(code.co_filename, line or found.tb_lineno, column, text)


def failure_in(error: BaseException, owner: object) -> RecordError:
    """An exception from a plugin class or function, as a record's failure that points into the plugin's file."""
    failure = error if isinstance(error, RecordError) else RecordError(describe(error))
    module = getattr(owner, "__module__", None) or ""
    if failure.script is None and not module.startswith("stageline."):
        file = getattr(sys.modules.get(module), "__file__", None)
        if at := position_in(error, lambda name: name == file):
            failure.script = Position(shown(at.path), at.line, at.column, at.text)
    return failure
