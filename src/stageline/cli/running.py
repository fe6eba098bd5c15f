"""Carries out a run for a command: signals, the view, the JSON summary and the exit status."""

import os
import shlex
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import NoReturn

import typer

from stageline.cli.output import print_json, report_problems, say, styled
from stageline.cli.run_view import RunView
from stageline.config.plan import Plan
from stageline.core.properties import shown
from stageline.engine.letter import StageFailed
from stageline.engine.run import Observer, Run, RunOptions
from stageline.engine.summary import Summary
from stageline.engine.tuning import tune_process

_EXIT_STATUS = {"succeeded": 0, "partial": 3}


def execute(plan: Plan, options: RunOptions, kind: str = "run", also: Observer | None = None) -> Summary:
    """Run a plan, showing its warnings, progress, failures and summary. `also` hears of its progress too."""
    report_problems(problem for problem in plan.problems if problem.severity == "warning")
    state = ["--state", str(options.state)] if options.state else []
    view = RunView(shlex.join(["stageline", "errors", shown(plan.path), *state]), also)
    run = Run(plan, options, view, kind)
    tune_process()
    # What a plugin prints must not mix with records or JSON.
    with _signals_drain(options.stopping), redirect_stdout(sys.stderr):
        summary = run.execute()
    if isinstance(run.cause, BrokenPipeError):
        return summary
    view.close(summary)
    if run.cause and os.environ.get("STAGELINE_DEBUG"):
        traceback.print_exception(run.cause)
    if summary.error:
        why = (
            f'stage "{run.cause.letter.stage}" has on_error: fail'
            if isinstance(run.cause, StageFailed)
            else summary.error
        )
        say(styled("error: " if summary.status == "failed" else "stopped: ", "red") + styled(why))
    if isinstance(run.cause, KeyboardInterrupt) and kind == "run":
        say("Go on from here by running the same command with --resume.")
    return summary


def conclude(summary: Summary, as_json: bool) -> NoReturn:
    """Print the summary as JSON if that was asked for, and exit with the run's status."""
    if as_json:
        print_json(summary.as_dict())
    raise typer.Exit(_EXIT_STATUS.get(summary.status, 1))


@contextmanager
def _signals_drain(stopping: threading.Event) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM has the run commit what is under way; the second stops it at once."""

    def handle(number: int, frame: object) -> None:
        if stopping.is_set():
            raise KeyboardInterrupt
        stopping.set()
        os.write(2, b"\nFinishing the records under way. Press Ctrl-C again to stop at once.\n")

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
