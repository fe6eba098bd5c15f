"""What happened to one batch, apart from its output."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Protocol

from stageline.config.plan import Step
from stageline.core.batch import Batch
from stageline.core.context import Environment, Log
from stageline.core.results import Flow
from stageline.engine.letter import Letter
from stageline.engine.summary import Counts


class Effect(NamedTuple):
    """What one step did. Indices are into the batch that it was given."""

    flow: Flow
    skipped: Sequence[int]
    failed: Collection[int]
    errors: Sequence[tuple[int, Letter]]
    """Dead letters, and errors that `on_error: pass` let by."""
    seconds: float


class Watcher(Protocol):
    """Sees inside a chain, as a preview does. Later steps change dicts in place, so copy what is to be kept."""

    def before(self, step: Step, batch: Batch) -> bool:
        """Called before a step. Return `False` to have every record pass it by."""

    def after(self, step: Step, batch: Batch, effect: Effect) -> None:
        """Called after it."""


class Ledger:
    """Filled in while a batch runs. It pickles, so that a worker can send it back."""

    def __init__(self) -> None:
        self.counts: dict[str, Counts] = {}
        self.gauges: dict[str, dict[str, float]] = {}
        self.letters: list[Letter] = []
        self.passed: list[Letter] = []
        self.logs: list[Log] = []
        self.dropped = 0

    def of(self, path: str) -> Counts:
        """The counts of the stage or sink at `path`."""
        if path not in self.counts:
            self.counts[path] = Counts(path)
        return self.counts[path]

    def take_metrics(self, environment: Environment) -> None:
        """Move in what the environment's components have counted since the last call."""
        for path, context in environment.contexts.items():
            if context.counters:
                self.of(path).add(Counts(path, metrics=context.counters))
                context.counters.clear()
            if context.gauges:
                self.gauges[path] = dict(context.gauges)
                context.gauges.clear()
