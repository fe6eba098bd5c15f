"""Takes records from a caller into a pipeline's sinks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from stageline.config.plan import Plan
from stageline.core.batch import Batch
from stageline.core.context import Log
from stageline.core.records import Record
from stageline.core.source import Source, Split
from stageline.engine.letter import Letter
from stageline.engine.run import Observer, Run, RunOptions
from stageline.engine.summary import Summary

_PATIENCE_SECONDS = 10


class Ingested(NamedTuple):
    """If `summary.error` is set, nothing was committed and the caller should send the records again."""

    summary: Summary
    records: list[Record]
    """The last stage's."""
    letters: list[Letter]
    logs: list[Log]


class _Given(Source):
    resumable = False

    def __init__(self, records: Sequence[Record] | Batch) -> None:
        super().__init__()
        self._records = records

    def splits(self, position: Any) -> Iterator[Split]:
        yield Split(None, 1)

    def read(self, content: Any) -> Batch:
        if isinstance(self._records, Batch):
            return self._records
        return Batch.of(self._records, lambda row: {"index": row}, self.context.limits)


class _Collector(Observer):
    def __init__(self) -> None:
        self.records: list[Record] = []
        self.letters: list[Letter] = []
        self.logs: list[Log] = []

    def log(self, log: Log) -> None:
        self.logs.append(log)

    def failed(self, letters: Sequence[Letter], *, kept: bool) -> None:
        self.letters += letters if kept else ()

    def stopped_by(self, letter: Letter) -> None:
        self.letters.append(letter)


def ingest(plan: Plan, records: Sequence[Record] | Batch, state: str | Path | None = None) -> Ingested:
    """Add records to the sinks, and return once they and the dead letters are durable. Calls may not overlap."""
    seen = _Collector()
    options = RunOptions(workers=1, state=state, patience=_PATIENCE_SECONDS, commit_seconds=float("inf"))
    options.echo = lambda batch: seen.records.extend(batch.fork().records)
    summary = Run(replace(plan, source=_Given(records)), options, seen, "ingest").execute()
    return Ingested(summary, seen.records, seen.letters, seen.logs)
