"""Reads users' source files, or the unsaved text that an editor has in their place."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_drafts: ContextVar[Mapping[Path, str]] = ContextVar("drafts")


@contextmanager
def drafted(files: Mapping[Path, str]) -> Iterator[None]:
    """Meanwhile, in this thread, these texts stand in for their files."""
    token = _drafts.set({path.resolve(): text for path, text in files.items()})
    try:
        yield
    finally:
        _drafts.reset(token)


def read_text(path: Path) -> str:
    """A pipeline's, script's or plugin's text."""
    drafts = _drafts.get({})
    return drafts[path.resolve()] if drafts and path.resolve() in drafts else path.read_text("utf-8-sig")
