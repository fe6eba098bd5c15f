"""A user's script: its text, and where that text is."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from stageline.core.checking import Checker
from stageline.core.drafts import read_text
from stageline.core.errors import InvalidPipeline, Position, Problem
from stageline.core.properties import Code, Duration, LocalPath, shown
from stageline.core.stage import StageConfig


@dataclass(frozen=True)
class Script:
    """`name` is what messages call it. An inline script has no `path`, and `declared` is its place in the pipeline."""

    name: str
    text: str
    path: Path | None = None
    declared: Position | None = None
    block: Position | None = None
    """Where its first line is, if its lines are those of the pipeline file."""

    @classmethod
    def read(cls, path: Path) -> Self:
        """The script in a file. Raises `OSError`, or `InvalidPipeline` if it is not UTF-8."""
        try:
            return cls(shown(path), read_text(path), path)
        except UnicodeDecodeError:
            raise InvalidPipeline([Problem("the file is not UTF-8; save it as UTF-8", Position(shown(path)))]) from None

    @cached_property
    def lines(self) -> list[str]:
        """Its lines, without their ends."""
        return self.text.split("\n")

    def position(self, line: int, column: int = 0) -> Position:
        """The place of one of its lines, in the file that the user edits."""
        text = self.lines[line - 1].rstrip() if 0 < line <= len(self.lines) else ""
        column = column if column <= len(text) + 1 else 0
        if self.block is None:
            return Position(self.name, line, column, text)
        indent = self.block.column - 1
        return Position(self.block.path, self.block.line + line - 1, column and column + indent, " " * indent + text)

    def problem(self, message: str, line: int = 0, column: int = 0) -> Problem:
        """An error at one of its lines, or about all of it, with a position in a real file."""
        if self.declared is not None and (self.block is None or not line):
            return Problem(f"{message} (line {line} of the script)" if line else message, self.declared)
        return Problem(message, self.position(line or 1, column or 1))


class ScriptConfig(StageConfig):
    """What every script stage takes."""

    script: Code | None = Field(None, description="The script's text.")
    file: LocalPath | None = Field(None, description="The script's file, in place of `script`.")
    timeout: Duration = Field(30, description="The seconds that one record may take.")
    parallel: bool | None = Field(
        None, description="Whether it may run in several workers. By default it does, unless it seems to keep state."
    )

    @model_validator(mode="after")
    def _has_one_script(self) -> Self:
        if (self.script is None) == (self.file is None):
            raise ValueError('give either "script" or "file"')
        return self

    def read(self, checker: Checker) -> Script:
        """The script, or `InvalidPipeline`."""
        if self.file is None:
            at = ("script",)
            return Script(f"<{checker.name}>", self.script or "", None, checker.position(at), checker.block(at))
        checker.depends_on(self.file)
        try:
            return Script.read(self.file)
        except OSError as error:
            problem = Problem(f"cannot read {shown(self.file)}: {error.strerror}", checker.position(("file",)))
            raise InvalidPipeline([problem]) from None

    def keeps_state(self, checker: Checker, sign: tuple[Position, str] | None) -> bool:
        """Whether the script must run in one worker, given what the state check found. `check` says why."""
        if self.parallel is not None or sign is None:
            return self.parallel is False
        checker.report(
            f'stage "{checker.name}" may keep state between records ({sign[1]}), so the pipeline runs in one worker.'
            " If it does not, set parallel: true",
            sign[0],
            "note",
        )
        return True
