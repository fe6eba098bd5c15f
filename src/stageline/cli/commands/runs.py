"""`stageline runs`."""

import datetime as dt
import sys
from contextlib import closing
from itertools import islice
from typing import Annotated

import typer

from stageline.cli import options
from stageline.cli.output import print_json, say, table
from stageline.core import codec
from stageline.engine.state import State


def command(
    pipeline: options.PipelinePath,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, help="How many to list.")] = 20,
    state: options.StateFolder = None,
    as_json: options.Json = False,
) -> None:
    """List a pipeline's runs, newest first."""
    with closing(State(pipeline, state, create=False)) as stored:
        runs = list(islice(stored.history(), limit))
    rows: list[list[object]] = [["run", "kind", "started (UTC)", "status", "read", "written", "failed", "seconds", ""]]
    for run in runs:
        if as_json:
            print_json(run)
        started: dt.datetime = run["started"]
        notes = [f"{name}={codec.to_text(value)}" for name, value in run["params"].items()] + [run["error"] or ""]
        counts = [run["read"], run["written"], run["failed"], f"{run['seconds']:.1f}"]
        rows.append([run["run"], run["kind"], f"{started:%Y-%m-%d %H:%M:%S}", run["status"], *counts, " ".join(notes)])
    if not runs:
        say("This pipeline has not been run.")
    elif not as_json:
        print(*table(rows, left=(1, 2, 3, 8), stream=sys.stdout), sep="\n")
