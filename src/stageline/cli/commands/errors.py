"""`stageline errors`."""

import sys
from contextlib import closing

from stageline.cli import options
from stageline.cli.failures import failure_lines
from stageline.cli.output import plural, print_json, say
from stageline.core.errors import UsageError
from stageline.engine.causes import Causes
from stageline.engine.state import State


def command(pipeline: options.PipelinePath, state: options.StateFolder = None, as_json: options.Json = False) -> None:
    """List a pipeline's open dead letters, grouped by stage and cause."""
    if not pipeline.exists():
        raise UsageError(f"there is no pipeline {pipeline}")
    causes = Causes()
    with closing(State(pipeline, state, create=False)) as stored:
        for found in stored.letters():
            if as_json:
                print_json(found.as_record())
            else:
                causes.add(found.letter, found.id)
    for cause in causes.by_count():
        print(*failure_lines(cause.first, sys.stdout), f"  {plural(cause.count, 'record')}\n", sep="\n")
    if not as_json and not causes.by_count():
        say("There are no open dead letters.")
