"""`stageline query`."""

import sys
from contextlib import redirect_stdout
from typing import Annotated

import msgspec
import typer

from stageline.cli import options
from stageline.cli.failures import failure_lines
from stageline.cli.output import print_json, report_problems, say, styled
from stageline.config.loader import load
from stageline.core import codec
from stageline.core.errors import UsageError
from stageline.engine.query import answer
from stageline.engine.session import Session


def command(
    pipeline: options.PipelinePath,
    request: Annotated[
        list[str] | None, typer.Argument(metavar="K=V...", help="Solr's parameters, such as q=oak. May be repeated.")
    ] = None,
    header: Annotated[
        list[str] | None, typer.Option("--header", "-H", metavar="K=V", help="A header of the request.")
    ] = None,
    param: options.Params = None,
    log_level: options.LogLevel = "info",
    as_json: Annotated[bool, typer.Option("--json", help="Print the response on one line.")] = False,
) -> None:
    """Send one request through a query pipeline, and print the response."""
    plan = load(pipeline, options.overrides(param))
    if plan.kind != "query":
        raise UsageError(f'{pipeline} is not a query pipeline; one has "kind: query"')
    report_problems(problem for problem in plan.problems if problem.severity == "warning")
    params, headers = _pairs(request, "a request"), _pairs(header, "--header")
    with redirect_stdout(sys.stderr), Session(plan, log_level=log_level) as session:
        status, body, ledger = answer(session, params, headers)
    for log in ledger.logs:
        say(styled(f"{log.level} {log.stage}: ", "dim") + styled(log.message))
    for letter in (*ledger.passed, *ledger.letters):
        letter.origin = {}
        say(*failure_lines(letter))
    if as_json:
        print_json(body)
    else:
        sys.stdout.buffer.write(msgspec.json.format(codec.to_json(body).encode()) + b"\n")
    raise typer.Exit(0 if status == 200 else 1)


def _pairs(texts: list[str] | None, what: str) -> list[tuple[str, str]]:
    return [pair for text in texts or () for pair in options.pairs([text], what).items()]
