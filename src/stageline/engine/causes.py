"""Groups failed records by their cause, and guesses at a misspelt field."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

from stageline.core import codec
from stageline.core.errors import nearest
from stageline.engine.letter import Letter

_PARTICULARS = re.compile(r"""(?<=field )("[^"]*")|"[^"]*"|\d[\d.,]*""")
_FIELD_USE = re.compile(r"""(?<=[\w\])])(?:\??\.([A-Za-z_$][\w$]*+)(?!\()|(?:\[|\.get\()["']([^"']+)["'])""")


@dataclass
class Cause:
    """Failures at one stage and line, whose messages differ at most in their values."""

    first: Letter
    count: int = 0
    ids: list[int] = field(default_factory=list)
    """The first few dead letters' ids, if they have any."""


class Causes:
    """Holds one example of each cause. Past `most` causes, the rest of a stage's are counted as one."""

    def __init__(self, most: int = 200) -> None:
        self._causes: dict[object, Cause] = {}
        self._most = most

    def add(self, letter: Letter, letter_id: int | None = None) -> Cause:
        """Count a failure."""
        key: object = (letter.stage, letter.code, letter.script, _pattern(letter.message))
        if key not in self._causes and len(self._causes) >= self._most:
            key = letter.stage
        cause = self._causes.get(key) or self._causes.setdefault(key, Cause(letter))
        cause.count += 1
        if letter_id is not None and len(cause.ids) < 5:
            cause.ids.append(letter_id)
        return cause

    def by_count(self) -> list[Cause]:
        """The most frequent first."""
        return sorted(self._causes.values(), key=lambda cause: -cause.count)


@lru_cache(maxsize=1024)
def _pattern(message: str) -> str:
    return _PARTICULARS.sub(r"\1", message[:200])


def misspelling(letter: Letter) -> tuple[str, tuple[int, int]] | None:
    """A field that the record has, if the failing line names one that is nearly it; and where the line names that."""
    if letter.script is None or letter.record is None:
        return None
    names = set(_keys(codec.decode(letter.record), 3))
    for use in _FIELD_USE.finditer(letter.script.text):
        group = 1 if use[1] else 2
        unused = (name for name in names if not re.search(rf"\b{re.escape(name)}\b", letter.script.text))
        if use[group] not in names and (close := nearest(use[group], unused, cutoff=0.8)):
            return close, use.span(group)
    return None


def _keys(value: object, depth: int) -> Iterable[str]:
    if isinstance(value, dict) and depth:
        for key, item in value.items():
            yield key
            yield from _keys(item, depth - 1)
