"""`stageline test`."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from stageline.cli.output import report_error, styled
from stageline.core.errors import InvalidPipeline, Position, UsageError
from stageline.core.properties import shown
from stageline.debug.case_file import SUFFIXES, case_file_of
from stageline.debug.cases import CaseResult, run_cases
from stageline.scripting.javascript.spares import keeping_spares


def command(
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="PATH...", help="Test files, pipelines, or folders to search.")
    ] = None,
    only: Annotated[
        str | None, typer.Option("--only", "-k", metavar="TEXT", help="Run the cases whose name has this.")
    ] = None,
    update: Annotated[bool, typer.Option("--update", help="Record what each case gives as what it expects.")] = False,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the results as JUnit XML.")] = None,
) -> None:
    """Run each NAME.test.yaml against NAME.yaml. No source, sink or live HTTP call is used."""
    started, invalid = time.monotonic(), False
    suites: dict[str, list[CaseResult]] = {}
    with keeping_spares():
        for file in dict.fromkeys(file.absolute() for path in paths or [Path()] for file in _case_files(path)):
            try:
                with redirect_stdout(sys.stderr):
                    suites[shown(file)] = run_cases(file, update=update, only=only)
            except InvalidPipeline as error:
                report_error(error)
                invalid, suites[shown(file)] = True, [CaseResult("loading", Position(shown(file)), [str(error)])]
                continue
            for result in suites[shown(file)]:
                if result.faults:
                    print(styled(f"{result.position}: FAILED {result.name}", "red", sys.stdout))
                    print(*(f"  {styled(fault)}" for fault in result.faults), sep="\n")
    results = [result for suite in suites.values() for result in suite]
    if not results:
        raise UsageError(
            f'no case has "{only}" in its name'
            if suites and only
            else "no test case was found; cases go in NAME.test.yaml, beside NAME.yaml"
        )
    if junit:
        from stageline.debug.junit import write_junit

        write_junit(junit, suites)
    failed, updated = sum(bool(result.faults) for result in results), sum(result.updated for result in results)
    totals = f"{len(results) - failed} passed, {failed} failed" + (f", {updated} updated" if update else "")
    print(styled(totals, "red" if failed else "green", sys.stdout) + f" in {time.monotonic() - started:.1f} s")
    raise typer.Exit(2 if invalid else 1 if failed else 0)


def _case_files(path: Path) -> Iterator[Path]:
    if not path.exists():
        raise UsageError(f"there is no {path}")
    if path.name.endswith(SUFFIXES):
        yield path
    elif path.name and case_file_of(path).exists():
        yield case_file_of(path)
    for parent, folders, names in os.walk(path):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        yield from (Path(parent, name) for name in sorted(names) if name.endswith(SUFFIXES))
