"""The one place where sinks are written to: in order, with retries, and with every refusal made a dead letter."""

import time
from collections.abc import Callable, Mapping
from typing import Any

from stageline.config.plan import Plan
from stageline.core.batch import NO_ROOT, Batch, Intake
from stageline.core.context import Environment
from stageline.core.errors import FatalError
from stageline.core.results import Failure, Results
from stageline.core.sink import Sink
from stageline.engine.chain import Chain
from stageline.engine.ledger import Ledger
from stageline.engine.letter import Letter
from stageline.engine.processor import Delivery, Report

ERROR_SINK = "errors"

Tokens = dict[str, Any]


class Writer:
    """A plan's sinks, and its `errors.sink`, opened in the coordinator."""

    def __init__(self, plan: Plan, environment: Environment) -> None:
        self.plan = plan
        declared = {outlet.path: outlet.sink for outlet in plan.outlets}
        if plan.error_sink:
            declared[ERROR_SINK] = plan.error_sink
        self.sinks = {path: environment.open(sink, path) for path, sink in declared.items()}
        self._error_chain = Chain(plan.error_steps, environment)

    def begin(self, *, append: bool) -> None:
        """Start every sink's output."""
        self._each(lambda sink: sink.begin(append=append))

    def recover(self, tokens: Mapping[str, Any]) -> None:
        """Return every sink to a checkpoint. One that the checkpoint does not know adds to its output."""
        self._each(
            lambda sink: sink.recover(tokens[sink.context.id]) if sink.context.id in tokens else sink.begin(append=True)
        )

    def abandon(self, tokens: Mapping[str, Any]) -> None:
        """Clear up after a run that will not go on."""
        self._each(lambda sink: sink.abandon(tokens[sink.context.id]) if sink.context.id in tokens else None)

    def ready(self) -> bool:
        """Whether every sink would commit now."""
        return all(sink.ready() for sink in self.sinks.values())

    def commit(self, *, last: bool = False) -> Tokens:
        """Make everything durable."""
        return self._each(lambda sink: sink.finish() if last else sink.commit())

    def publish(self) -> None:
        """Make the finished output visible."""
        self._each(lambda sink: sink.publish())

    def write(self, report: Report, read_again: Callable[[], Intake]) -> int:
        """Write a report's payloads, and return how many records reached a sink.

        The report's ledger gains the rejections, and each of its letters learns where a replay must send it in.
        """
        ledger, intake = report.ledger, None
        arrived: list[tuple[Delivery, frozenset[int]]] = []
        for delivery in report.deliveries:
            path = self.plan.outlets[delivery.outlet].path
            sink, counts, started = self.sinks[path], ledger.of(path), time.perf_counter()
            rejections = sink.context.retry(lambda: list(sink.write(delivery.payload) or ()))  # noqa: B023
            if rejections:
                intake = intake or read_again()
                batch = Batch(intake, len(delivery.roots), data=delivery.data)
                batch.roots, batch.added = delivery.roots, delivery.added
                for row, message, code in rejections:
                    letter = Letter.of(path, Failure(self.plan.secrets.mask(message), code), batch, row)
                    letter.past_stages = True
                    ledger.letters.append(letter)
            lost = delivery.failed.union(rejection.row for rejection in rejections)
            counts.failed += len(lost) - len(delivery.failed)
            counts.out += len(delivery.roots) - len(lost)
            counts.seconds += time.perf_counter() - started
            arrived.append((delivery, lost))
        if ledger.letters:
            self._place(ledger.letters, arrived)
        if len(arrived) == 1 and not arrived[0][1] and isinstance(arrived[0][0].parents, range):
            return len(arrived[0][0].parents)
        return len(_reached(arrived, lambda delivery: delivery.parents))

    def _place(self, letters: list[Letter], arrived: list[tuple[Delivery, frozenset[int]]]) -> None:
        delivered = _reached(arrived, lambda delivery: delivery.roots)
        for letter in letters:
            if letter.reentry == "source" and letter.root != NO_ROOT and letter.root in delivered:
                letter.reentry = "stage"
        # By source record, so that the order does not depend on where batches end.
        letters.sort(key=lambda letter: (letter.origin.get("line") or 0, letter.root))
        if sink := self.sinks.get(ERROR_SINK):
            limits = self.plan.limits.model_copy(update={"record_size": 2**40, "depth": 252})
            batch = Batch.of((letter.as_record() for letter in letters), lambda row: {}, limits)
            ledger = Ledger()
            batch = self._error_chain.run(batch, ledger).batch
            if ledger.letters:
                raise FatalError(f"errors.stages failed on a dead letter: {ledger.letters[0].message}")
            if not batch.size:
                return
            results = Results(batch, limits)
            payload = sink.encode(batch, results)
            refused = [failure.message for failure in results.failures.values()]
            refused += [rejection.message for rejection in sink.context.retry(lambda: list(sink.write(payload) or ()))]
            if refused:
                raise FatalError(f"errors.sink refused a dead letter: {refused[0]}")

    def _each(self, call: Callable[[Sink], Any]) -> Tokens:
        return {path: sink.context.retry(lambda: call(sink)) for path, sink in self.sinks.items()}  # noqa: B023


def _reached(arrived: list[tuple[Delivery, frozenset[int]]], column: Callable[[Delivery], Any]) -> set[int]:
    reached: set[int] = set()
    for delivery, lost in arrived:
        values = column(delivery)
        reached.update((value for row, value in enumerate(values) if row not in lost) if lost else values)
    return reached
