"""The bounds of a line trace, and the shape of its steps, for every language."""

from typing import Any

from stageline.scripting.script import Script

BOUNDS = {"steps": 500, "items": 50, "text": 200, "depth": 4}
"""Steps for one record; and the items, characters and levels that are shown of a value."""


def step(record: int, script: Script, line: int, variables: dict[str, Any] | None) -> dict[str, Any]:
    """One statement that ran. With no `variables`, it marks where the record's trace was cut short."""
    entry = {"record": record, "line": line, "variables": variables or {}, "path": script.name}
    entry["source"] = script.lines[line - 1] if 0 < line <= len(script.lines) else ""
    return entry if variables is not None else entry | {"truncated": True}
