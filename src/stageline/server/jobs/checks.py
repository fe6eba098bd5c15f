"""The thorough check of a version. It runs in a worker that stays warm, so that an edit need not wait for Deno."""

from pathlib import Path
from typing import Any

from stageline.core.drafts import read_text
from stageline.core.errors import InvalidPipeline, StagelineError
from stageline.core.properties import shown
from stageline.engine.session import Session
from stageline.server.jobs.inputs import editing, load_served
from stageline.server.refusal import Refusal, listed


def check(path: str, params: dict[str, str], drafts: dict[str, str], opens: bool) -> list[dict[str, Any]]:
    """A valid pipeline's warnings and notes. With `opens`, its stages must open too."""
    with editing(drafts):
        try:
            plan = load_served(path, params)
        except InvalidPipeline as error:
            files = list(map(str, error.files))
            raise Refusal(422, str(error), problems=listed(error.problems), files=files) from None
        if not read_text(Path(path)).strip():
            raise Refusal(422, f"{shown(path)} is empty; a pipeline with no stages is `stages: []`")
        try:
            if opens:
                Session(plan, dry_run=True, patience=1).close()
        except StagelineError as error:
            problems = listed(error.problems) if isinstance(error, InvalidPipeline) else []
            raise Refusal(
                422, plan.secrets.mask(str(error)), problems=problems, files=list(map(str, plan.files))
            ) from None
    return listed(plan.problems)
