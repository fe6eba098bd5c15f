"""Every stage's effect on a sample. Nothing is written, committed or stored."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any

import msgspec
from msgspec import Struct

from stageline.config.plan import Plan, Step
from stageline.core import codec
from stageline.core.batch import Batch
from stageline.core.errors import UsageError
from stageline.core.records import Record
from stageline.core.results import Failure
from stageline.engine.chain import Gate, choose, subset
from stageline.engine.ledger import Effect
from stageline.engine.letter import Letter, StageFailed
from stageline.engine.session import Session

_WAIT_FOR_FIRST, _WAIT_FOR_MORE = 60, 2
_SAMPLE_SPLIT = 2**14


class StageView(Struct):
    """What one stage did. Every index counts from 0 in its `input`."""

    id: str
    type: str
    label: str | None = None
    input: list[Record] = []
    records: list[Record] = []
    parents: list[int] = []
    """For each of `records`, the input that it was made from."""
    origins: list[dict[str, Any]] = []
    skipped: list[int] = []
    dropped: list[int] = []
    errors: list[dict[str, Any]] = []
    """Dead letters as `errors --json` has them, each with its `index`."""
    logs: list[dict[str, Any]] = []
    metrics: dict[str, float] = {}
    trace: list[dict[str, Any]] = []
    seconds: float = 0.0
    ran: bool = True
    """False if it has side effects, and so was passed by."""


class Preview(Struct):
    """`errors` are those outside the stages: unreadable input, and sinks' conditions."""

    input: list[Record] = []
    stages: list[StageView] = []
    output: list[Record] = []
    sinks: dict[str, list[Record]] = {}
    """What each sink would be given."""
    errors: list[dict[str, Any]] = []
    stopped: str | None = None
    """Why a run would have stopped, under `on_error: fail`."""
    letters: dict[str | None, dict[int | None, list[Letter]]] = {}
    """Every error again, as an object, by stage and index."""

    def note(self, letter: Letter, view: StageView | None = None, index: int | None = None) -> None:
        """Add an error."""
        self.letters.setdefault(view.id if view else None, {}).setdefault(index, []).append(letter)
        (view or self).errors.append(letter.as_record() | ({"index": index} if view else {}))

    def as_dict(self) -> dict[str, Any]:
        """What `--json` prints. Its values are record values: write it with `codec.to_json`."""
        fields = {name: value for name, value in msgspec.structs.asdict(self).items() if name != "letters"}
        return fields | {"stages": list(map(msgspec.structs.asdict, self.stages))}


def preview(
    plan: Plan,
    records: Iterable[Record] | Batch | None = None,
    *,
    limit: int = 10,
    trace: bool = False,
    side_effects: bool = False,
) -> Preview:
    """Run the stages on `records`, or else on the first `limit` records of the source."""
    recorder = _Recorder(plan, side_effects)
    result = recorder.result
    with Session(plan, recorder, dry_run=not side_effects, trace=trace, log_level="trace", patience=3) as session:
        recorder.session = session
        gates = {outlet.path: Gate(outlet.path, outlet.route, session.environment, recorder) for outlet in plan.outlets}
        if records is None:
            batches: Iterable[Batch] = _sample(session, limit)
            if plan.kind == "query":
                batches = (Batch.of(plan_input(plan, read.records), read.origin, plan.limits) for read in batches)
        elif isinstance(records, Batch):
            batches = [records]
        else:
            batches = [Batch.of(plan_input(plan, records), lambda row: {"index": row}, plan.limits)]
        try:
            for batch in batches:
                result.input += _copies(batch)
                for item in batch.intake.unreadable:
                    result.note(Letter.of_unreadable(item))
                _send(batch, session, gates, result)
            for link in session.chain.every_link():
                if link.stage.defines("flush") and recorder.views[link.step.path].ran:
                    batch = link.flushed()
                    recorder.flushed(link.step, batch)
                    _send(batch, session, gates, result)
        except StageFailed as failed:
            result.note(failed.letter, recorder.views[failed.letter.stage])
            result.stopped = str(failed)
        recorder.close()
    mask = plan.secrets.mask
    for entry in (*result.errors, *(item for view in result.stages for item in (*view.errors, *view.logs))):
        entry["message"] = mask(entry["message"])
    for letter in (letter for by_index in result.letters.values() for found in by_index.values() for letter in found):
        letter.message = mask(letter.message)
    for view in result.stages if plan.secrets.values else ():
        view.trace = plan.secrets.mask_all(view.trace)
    result.stopped = result.stopped and mask(result.stopped)
    return result


def plan_input(plan: Plan, records: Iterable[Record]) -> Iterable[Record]:
    """A query pipeline's input may be given as each request's parameters alone."""
    if plan.kind != "query":
        return records
    from stageline.engine.query import as_query

    return map(as_query, records)


def _send(batch: Batch, session: Session, gates: dict[str, Gate], result: Preview) -> None:
    last = session.enter(batch).batch
    result.output += _copies(last)
    for path, gate in gates.items():
        failures: dict[int, Failure] = {}
        chosen, _ = choose(gate.condition, last, range(last.size), failures)
        for index, failure in failures.items():
            result.note(Letter.of(path, failure, last, index))
        result.sinks[path] += _copies(gate.chain.run(subset(last, chosen).fork(), session.ledger).batch)


def _sample(session: Session, limit: int) -> Iterator[Batch]:
    if session.plan.source is None:
        raise UsageError("the pipeline has no source; add one, or give --input")
    source = session.environment.open(session.plan.source, "source")
    source.split_bytes = _SAMPLE_SPLIT
    deadline = time.monotonic() + _WAIT_FOR_FIRST
    with closing(split for split in source.splits(None)) as splits:
        for split in splits:
            if split is None:
                if time.monotonic() > deadline:
                    return
                continue
            batch = source.read(split.content)
            unreadable = batch.intake.unreadable
            if batch.size > limit:
                batch = batch.take(range(limit))
                last = batch.origin(limit - 1).get("line", 0)
                unreadable = [item for item in unreadable if item.origin.get("line", 0) <= last]
            batch.intake = batch.intake._replace(unreadable=unreadable[:limit])
            yield batch
            limit -= batch.size + len(unreadable)
            deadline = time.monotonic() + _WAIT_FOR_MORE
            if limit <= 0:
                return


class _Recorder:
    """A `Watcher` that fills in each stage's view."""

    session: Session

    def __init__(self, plan: Plan, side_effects: bool) -> None:
        self.views = {
            step.path: StageView(
                step.path, step.stage.type_name, step.label, ran=side_effects or not step.stage.side_effects
            )
            for step in plan.all_steps()
        }
        self.result = Preview(stages=list(self.views.values()), sinks={outlet.path: [] for outlet in plan.outlets})

    def before(self, step: Step, batch: Batch) -> bool:
        view = self.views[step.path]
        view.input += _copies(batch)
        view.origins += map(batch.origin, range(batch.size))
        return view.ran

    def after(self, step: Step, batch: Batch, effect: Effect) -> None:
        view = self.views[step.path]
        first = len(view.input) - batch.size
        parents: Sequence[int] = range(batch.size) if effect.flow.parents is None else effect.flow.parents
        view.records += _copies(effect.flow.batch)
        view.parents += [first + index for index in parents]
        view.skipped += [first + index for index in effect.skipped]
        view.dropped += [first + index for index in sorted(set(range(batch.size)).difference(parents, effect.failed))]
        for index, letter in effect.errors:
            self.result.note(letter, view, first + index)
        view.seconds += effect.seconds
        self._take_notes(view, first)

    def flushed(self, step: Step, batch: Batch) -> None:
        view = self.views[step.path]
        view.records += _copies(batch)
        view.parents += [-1] * batch.size

    def close(self) -> None:
        for view in self.views.values():
            self._take_notes(view, 0)
        ledger = self.session.settle()
        for path, view in self.views.items():
            view.metrics = ledger.of(path).metrics | ledger.gauges.get(path, {})

    def _take_notes(self, view: StageView, first: int) -> None:
        ledger, context = self.session.ledger, self.session.environment.context(view.id)
        view.logs += [
            {"level": log.level, "message": log.message, "record": None if log.record is None else first + log.record}
            for log in ledger.logs
            if log.stage == view.id
        ]
        ledger.logs[:] = [log for log in ledger.logs if log.stage != view.id]
        view.trace += [step | {"record": first + step["record"]} for step in context.trace]
        context.trace.clear()


def _copies(batch: Batch) -> list[Record]:
    return [codec.decode(batch.line(index)) for index in range(batch.size)]
