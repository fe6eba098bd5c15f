"""Shows a failed record: the user's own line, the stage, and where the record came from."""

from typing import TextIO

from stageline.cli.output import excerpt, shortened, styled
from stageline.engine.causes import misspelling
from stageline.engine.letter import Letter


def failure_lines(letter: Letter, stream: TextIO | None = None) -> list[str]:
    """The message, the line that failed, and the record's origin."""
    code = "" if letter.code is None else f" (code {letter.code})"
    where = letter.script or (letter.place() if letter.stage == "source" else "")
    lines = [styled(f"{f'{where}: ' if where else ''}{shortened(letter.message, 600)}{code}", "red", stream)]
    guess = misspelling(letter)
    if letter.script:
        lines += excerpt(letter.script, guess and guess[1], stream)
    if letter.stage == "source":
        raw = letter.raw if letter.raw_bytes is None else repr(letter.raw_bytes[:400])[2:-1]
        return lines + ([styled(f"  {shortened(raw, 160)}", "dim", stream)] if raw else [])
    origin = f", record {letter.place()}" if letter.place() else ""
    hint = f' The record has "{guess[0]}".' if guess else ""
    return [*lines, styled(f'  stage "{letter.stage}"{origin}.{hint}')]
