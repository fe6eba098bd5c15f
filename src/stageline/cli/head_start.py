"""Starts Deno for a run that will want it, while Python is still importing the engine."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from stageline.core.memory import DEFAULT_SCRIPT_MEMORY
from stageline.scripting.javascript.spares import keeping_spares, warm_up


@contextmanager
def head_start(arguments: Sequence[str]) -> Iterator[None]:
    """A wrong guess costs a little time, and changes nothing else."""
    if arguments[:1] == ["run"] and any(map(_suggests_javascript, arguments[1:])):
        with keeping_spares():
            warm_up(DEFAULT_SCRIPT_MEMORY)
            yield
    else:
        yield


def _suggests_javascript(argument: str) -> bool:
    path = Path(argument)
    with suppress(OSError, ValueError):
        if path.suffix in (".yaml", ".yml") and path.is_file():
            return b"javascript" in path.read_bytes()
    return path.suffix in (".js", ".ts")
