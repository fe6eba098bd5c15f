"""Drives one stage through the real engine."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stageline.config import loader
from stageline.config.document import Document
from stageline.config.plan import Overrides, Plan
from stageline.core.context import Log
from stageline.core.errors import InvalidPipeline, RecordError
from stageline.core.records import Record
from stageline.core.stage import Stage
from stageline.engine.session import Session
from stageline.resources.http import Http


def plan_of(keys: Mapping[str, Any], folder: Path, *, thorough: bool = False) -> Plan:
    """The plan of a pipeline file that would be in `folder` and have these keys."""
    return loader.build(Document(dict(keys), folder / "test.yaml", "test"), Overrides(), thorough=thorough)


@dataclass
class Outcome:
    """All that a stage did. Each error has the `record` as it went in."""

    records: list[Record] = field(default_factory=list)
    errors: list[RecordError] = field(default_factory=list)
    dropped: int = 0
    logs: list[Log] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)

    @property
    def messages(self) -> list[str]:
        """Why each record failed."""
        return [error.message for error in self.errors]


class StageRunner:
    """A stage, given as its class or its type, with the properties that it would have in a pipeline file.

    `keys` are the pipeline's other keys, such as `resources` and `params`. Paths are relative to `folder`. An httpx
    `transport` answers for every `http` resource.
    """

    def __init__(
        self,
        stage: type[Stage] | str,
        properties: Mapping[str, Any] | None = None,
        *,
        folder: Path | None = None,
        transport: Any = None,
        **keys: Any,
    ) -> None:
        self._keys = {"stages": [{**(properties or {}), "type": stage}], **keys}
        self._folder, self._transport = folder or Path.cwd(), transport

    def problems(self) -> list[str]:
        """The errors that `stageline check` would report."""
        try:
            plan_of(self._keys, self._folder, thorough=True)
        except InvalidPipeline as error:
            return [problem.message for problem in error.problems if problem.severity == "error"]
        return []

    def run(self, records: Iterable[Record], *, batch_size: int = 1000) -> Outcome:
        """Open the stage, send copies of the records through, flush and close it."""
        plan, given, outcome = plan_of(self._keys, self._folder), list(records), Outcome()
        for resource in plan.resources.values():
            if isinstance(resource, Http) and self._transport is not None:
                resource.transport = self._transport
        with Session(plan, log_level="trace", patience=5) as session:
            starts = range(0, len(given), batch_size)
            made = [session.process(given[start : start + batch_size], start) for start in starts]
            for batch, ledger in [*made, *session.flush()]:
                outcome.records += batch.fork().records
                outcome.errors += [letter.as_error() for letter in ledger.letters]
                outcome.dropped += ledger.dropped
                outcome.logs += ledger.logs
                for counts in ledger.counts.values():
                    for name, amount in counts.metrics.items():
                        outcome.metrics[name] = outcome.metrics.get(name, 0) + amount
                for gauges in ledger.gauges.values():
                    outcome.metrics.update(gauges)
        return outcome
