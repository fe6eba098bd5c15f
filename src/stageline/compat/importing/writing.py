"""Puts a translation's files in the target folder, and checks them there."""

import os
from pathlib import Path

from stageline.compat.importing.draft import Draft, Translation
from stageline.compat.importing.rendering import render
from stageline.config.loader import load
from stageline.core.errors import InvalidPipeline, Problem, UsageError
from stageline.core.properties import shown


def write(translation: Translation, folder: Path) -> list[Path]:
    """Write every file, or none: nothing that exists is replaced, and nothing lands outside `folder`."""
    texts = {draft.file: render(draft) for draft in translation.drafts} | translation.files
    texts |= {skeleton.file: skeleton.text() for skeleton in translation.skeletons.values()}
    files = {folder / name: text.encode() for name, text in texts.items()}
    if existing := [shown(path) for path in files if os.path.lexists(path)]:
        more = f" and {len(existing) - 3} more" if len(existing) > 3 else ""
        raise UsageError(
            f"nothing was written, as it would replace {', '.join(existing[:3])}{more}; choose another --to"
        )
    for parent in {path.parent for path in files}:
        if not parent.resolve().is_relative_to(folder.resolve()):
            raise UsageError(f"nothing was written, as {shown(parent)} is a link that leads out of {shown(folder)}")
        if os.path.lexists(parent) and not parent.is_dir():
            raise UsageError(f"nothing was written, as {shown(parent)} is not a folder")
    written = []
    try:
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as stream:
                written.append(path)
                stream.write(content)
    except OSError:
        for path in written:
            path.unlink()
        raise
    return written


def faults(draft: Draft, folder: Path) -> list[Problem]:
    """What `check` has against a written pipeline, other than its placeholders and values that a run must give."""
    try:
        load(folder / draft.file, thorough=True)
    except InvalidPipeline as error:
        waiting = {(p.position.path, p.position.line) for p in error.problems if _wants_a_value(p)}
        return [
            problem
            for problem in error.problems
            if problem.severity == "error"
            and (problem.position.path, problem.position.line) not in waiting
            and not problem.message.endswith("this placeholder")
        ]
    return []


def _wants_a_value(problem: Problem) -> bool:
    return problem.message.startswith("the environment variable ") or " has no default; " in problem.message
