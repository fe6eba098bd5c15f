"""Writes to the terminal. Text from records and scripts stays text: it can carry no escape sequence."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

from stageline.core import codec
from stageline.core.errors import InvalidPipeline, Position, Problem, describe

_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34, "cyan": 36}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_WIDTH = 110


def styled(text: object, style: str | None = None, stream: TextIO | None = None) -> str:
    """Text that is safe to print, in colour if `stream` (by default standard error) is a terminal."""
    safe = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(text))
    if style and (stream or sys.stderr).isatty() and not os.environ.get("NO_COLOR"):
        return f"\x1b[{_STYLES[style]}m{safe}\x1b[0m"
    return safe


def say(*lines: str) -> None:
    """Print to standard error."""
    print(*lines, sep="\n", file=sys.stderr, flush=True)


def print_json(value: Any) -> None:
    """Print one line of JSON to standard output, in UTF-8 whatever the locale."""
    sys.stdout.buffer.write(codec.plain(codec.encode_valid(value)))


def plural(count: int, noun: str) -> str:
    """`1 record`, `1,200 records`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shortened(text: str, length: int = 300) -> str:
    """The start of a long text."""
    return text if len(text) <= length else f"{text[:length]}… ({len(text):,} characters)"


def table(rows: Sequence[Sequence[object]], *, left: Iterable[int] = (0,), stream: TextIO | None = None) -> list[str]:
    """Aligned lines under a dim first row. Columns are aligned right, except those in `left`."""
    cells = [[f"{cell:,}" if type(cell) is int else styled(cell) for cell in row] for row in rows]
    widths, lefts = [max(map(len, column)) for column in zip(*cells, strict=True)], set(left)
    lines = [
        "  ".join(cell.ljust(widths[n]) if n in lefts else cell.rjust(widths[n]) for n, cell in enumerate(row)).rstrip()
        for row in cells
    ]
    return [styled(lines[0], "dim", stream), *lines[1:]]


def excerpt(position: Position, span: tuple[int, int] | None = None, stream: TextIO | None = None) -> list[str]:
    """A position's line, with marks under `span`, or else under the word at its column."""
    if not position.text.strip():
        return []
    text = position.text.replace("\t", " ")
    if span is None and position.column:
        word = re.compile(r"[\w$]+|.?").match(text, position.column - 1)
        span = word.span() if word else None
    first = max(0, span[0] - _WIDTH // 2) if span and len(text) > _WIDTH else 0
    margin = f"  {position.line} | "
    lines = [styled(margin, "dim", stream) + styled(text[first : first + _WIDTH])]
    if span:
        marks = " " * (span[0] - first) + "^" * max(span[1] - span[0], 1)
        lines.append(styled("| ".rjust(len(margin)), "dim", stream) + styled(marks, "red", stream))
    return lines


def report_problems(problems: Iterable[Problem]) -> None:
    """Print each problem as `file:line:column: message`, with its line."""
    for problem in problems:
        style = {"error": "red", "warning": "yellow", "note": "dim"}[problem.severity]
        say(styled(problem, style), *(excerpt(problem.position) if problem.severity != "note" else ()))


def report_error(error: BaseException) -> None:
    """Print an error that ends a command."""
    if isinstance(error, InvalidPipeline):
        report_problems(error.problems)
    else:
        say(styled("error: ", "red") + styled(describe(error)))
