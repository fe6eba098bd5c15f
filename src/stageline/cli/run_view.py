"""What a run shows on standard error: logs, a progress bar on a terminal, failures once each, and the summary."""

import shutil
import sys
import time
from collections.abc import Sequence

from stageline.cli.failures import failure_lines
from stageline.cli.output import plural, say, shortened, styled, table
from stageline.core import codec
from stageline.core.context import Log
from stageline.engine.causes import Cause, Causes
from stageline.engine.letter import Letter
from stageline.engine.run import Observer
from stageline.engine.summary import Counts, Summary

_SHOWN_CAUSES = 10
_SHORT_RUN_SECONDS = 10
_REDRAW_SECONDS = 0.1
_LOG_STYLES = {"warn": "yellow", "error": "red", "alert": "yellow"}


class RunView(Observer):
    """`errors_command` is what the user types to see the dead letters."""

    def __init__(self, errors_command: str, also: Observer | None = None) -> None:
        self._also = also or Observer()
        self._errors_command = errors_command
        self._causes = {True: Causes(), False: Causes()}
        self._shown: list[Cause] = []
        self._started = self._drawn_at = time.monotonic()
        self._has_bar = False

    def log(self, log: Log) -> None:
        self._say(styled(f"{log.level:5} {log.stage}: ", _LOG_STYLES.get(log.level, "dim")) + styled(log.message))

    def failed(self, letters: Sequence[Letter], *, kept: bool) -> None:
        for letter in letters:
            self._causes[kept].add(letter)

    def stopped_by(self, letter: Letter) -> None:
        record = [styled(f"  {shortened(codec.plain(letter.record).decode().strip())}", "dim")] if letter.record else []
        self._say(*failure_lines(letter), *record)

    def progress(self, summary: Summary, done: float | None) -> None:
        self._also.progress(summary, done)
        now = time.monotonic()
        if now - self._drawn_at < _REDRAW_SECONDS:
            return
        self._drawn_at = now
        if now - self._started > _SHORT_RUN_SECONDS:
            for cause in self._causes[True].by_count() + self._causes[False].by_count():
                if len(self._shown) < _SHOWN_CAUSES and cause not in self._shown:
                    self._shown.append(cause)
                    self._say(*failure_lines(cause.first))
        if sys.stderr.isatty():
            self._draw(summary, done)

    def close(self, summary: Summary) -> None:
        """Show each cause of failure with its count, and then the summary."""
        self._say()
        for kept, causes in self._causes.items():
            found = causes.by_count()
            fate = "kept" if kept else "passed on unchanged"
            for cause in found[:_SHOWN_CAUSES]:
                count = f"  {plural(cause.count, 'record')} {fate}."
                if cause in self._shown:
                    say(
                        styled(f'{cause.first.script or "failed"} in stage "{cause.first.stage}", as above:{count[1:]}')
                    )
                else:
                    hint = (
                        f" See {'it' if cause.count == 1 else 'them'} with: {self._errors_command}"
                        if kept and cause is found[0]
                        else ""
                    )
                    say(*failure_lines(cause.first), styled(count + hint), "")
            if rest := found[_SHOWN_CAUSES:]:
                say(f"{plural(sum(cause.count for cause in rest), 'more record')} {fate}, for other causes.", "")
        if summary.read or not summary.error:
            say(*summary_lines(summary))

    def _draw(self, summary: Summary, done: float | None) -> None:
        text = f"{summary.read:,} read  {summary.read / max(summary.seconds, 0.001):,.0f}/s"
        text += f"  {summary.failed:,} failed" if summary.failed else ""
        columns = shutil.get_terminal_size().columns - 1
        bar = ""
        if done:
            text = f" {done:4.0%}  {text}  {summary.seconds / done * (1 - done):,.0f} s left"
            width = max(min(30, columns - len(text)), 0)
            bar = styled("━" * round(width * done), "cyan") + styled("─" * (width - round(width * done)), "dim")
        sys.stderr.write(f"\r{bar}{text[:columns]}\x1b[K")
        sys.stderr.flush()
        self._has_bar = True

    def _say(self, *lines: str) -> None:
        if self._has_bar:
            sys.stderr.write("\r\x1b[K")
            self._has_bar = False
        if lines:
            say(*lines)


def summary_lines(summary: Summary) -> list[str]:
    """A table of the stages and sinks, and a line of totals."""
    rows: list[list[object]] = [["", "in", "out", "dropped", "failed", "seconds", ""]]
    for counts in (*summary.stages, *summary.sinks):
        name = f"→ {counts.id}" if any(counts is sink for sink in summary.sinks) else counts.id
        rows.append(
            [name, counts.in_, counts.out, counts.dropped, counts.failed, f"{counts.seconds:.2f}", _notes(counts)]
        )
    rows += [[counts.id, "", "", "", "", "", _notes(counts)] for counts in summary.resources]
    totals = (
        f"{summary.read:,} read, {summary.written:,} written, {summary.dropped:,} dropped, {summary.failed:,} failed"
    )
    totals += f", {plural(summary.alerts, 'alert')}" if summary.alerts else ""
    style = {"succeeded": "green", "partial": "yellow"}.get(summary.status, "red")
    word = "done" if summary.status in ("succeeded", "partial") else summary.status
    return [
        *(table(rows, left=(0, 6)) if rows[1:] else ()),
        f"{styled(word, style)} in {summary.seconds:.1f} s: {totals}",
    ]


def _notes(counts: Counts) -> str:
    notes = {"skipped": counts.skipped, "passed on after an error": counts.passed}
    shown = {name: count for name, count in notes.items() if count} | counts.metrics
    return ", ".join(f"{name} {value:,}" for name, value in shown.items())
