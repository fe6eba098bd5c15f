"""What a component's `check` is given."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal, Protocol

from stageline.core.context import Environment
from stageline.core.errors import Position
from stageline.core.resource import Resource

At = tuple[str | int, ...]
"""The way to a property inside a component's configuration, such as `("rules", 0, "pattern")`."""


class Checker(Protocol):
    """Collects one component's problems, each with its place in the pipeline file."""

    @property
    def folder(self) -> Path:
        """The folder of the file that declares the component."""

    @property
    def name(self) -> str:
        """The component's path in the pipeline."""

    @property
    def resources(self) -> Mapping[str, Resource]:
        """The declared resources, not opened."""

    @property
    def environment(self) -> Environment:
        """For sharing a helper process between checks. It has no resources."""

    @property
    def thorough(self) -> bool:
        """Set for `stageline check`. If not, `open` follows, so slow checks that it repeats can be left to it."""

    def report(
        self, message: str, at: At | Position = (), severity: Literal["error", "warning", "note"] = "error"
    ) -> None:
        """Report a problem at a property, or at a place in another file."""

    def position(self, at: At = ()) -> Position:
        """Where a property is."""

    def block(self, at: At) -> Position | None:
        """Where the text of a property starts, if it is a `|` block, whose lines are the file's own."""

    def expression(self, source: str, at: At) -> None:
        """Check a JavaScript expression."""

    def resource(self, name: str, at: At, expected: type[Resource] = Resource) -> None:
        """Check that a resource of this class is declared."""

    def depends_on(self, path: Path, *, code: bool = True) -> None:
        """Name a file that the component reads. If it is `code`, a change to it is a change to the pipeline."""
