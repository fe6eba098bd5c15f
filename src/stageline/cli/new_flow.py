"""`stageline new flow`."""

import os
import re
import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from stageline.cli.output import say
from stageline.core.errors import UsageError
from stageline.core.properties import shown


def command(
    entity: Annotated[str, typer.Argument(help="The entity's name, such as Order.")],
    project: Annotated[Path, typer.Option(metavar="FOLDER", help="The project's folder.")] = Path(),
    language: Annotated[Literal["sjs", "xqy", "py"], typer.Option(help="JavaScript, XQuery or Python.")] = "sjs",
    data_format: Annotated[Literal["json", "xml"], typer.Option("--format", help="The envelopes' format.")] = "json",
) -> None:
    """Make a Data Hub entity with an input flow, a harmonize flow and a sample to load."""
    from stageline.compat.datahub.starters import starter

    if not re.fullmatch(r"[^\W\d][\w-]*", entity):
        raise UsageError(f'name the entity with one word, such as Order, not "{entity}"')
    root = Path(os.path.abspath(project))
    files = {root / name: text for name, text in starter(entity, language, data_format).items()}
    flows = root / "plugins" / "entities" / entity
    for path in (flows / "input" / "Load", flows / "harmonize" / "Harmonize", *files):
        if path.exists():
            raise UsageError(f"{shown(path)} is there already")
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    commands = (
        ["flow", "run", shown(flows / "input" / "Load"), "--input", shown(root / "input" / entity)],
        ["preview", shown(flows / "harmonize" / "Harmonize")],
        ["flow", "run", shown(flows / "harmonize" / "Harmonize")],
        ["store", "export", "--store", shown(root / "hub.db")],
    )
    say(f"Made {shown(flows)}. Try it:", *(f"  stageline {shlex.join(words)}" for words in commands))
