"""What the engine relies on in every source and sink, as tests for pytest to collect from a subclass."""

import pickle
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from stageline.config.plan import Plan
from stageline.core import codec
from stageline.core.batch import Batch
from stageline.core.component import Component
from stageline.core.errors import FatalError
from stageline.core.identity import canonical
from stageline.core.records import Record
from stageline.core.results import Results
from stageline.core.sink import Sink
from stageline.core.source import Source, Split
from stageline.engine.run import Run, RunOptions
from stageline.engine.summary import Summary
from stageline.testing.declarations import check_declarations, check_example
from stageline.testing.runner import plan_of

_SPLIT_BYTES = 1024
_ROWS_IN_A_SPLIT = 16


class _Contract:
    def records(self) -> list[Record]:
        """The records to test with. Each needs its own `id`."""
        texts = ["plain", "naïve 日本語 🙂", 'a "quote", a \\ and a comma', "two\nlines", "<b>&amp;</b> '; --"]
        return [{"id": f"r{n:03}", "text": f"{texts[n % len(texts)]} {n}"} for n in range(80)]

    def comparable(self, record: Record) -> Any:
        """The part of a record that must survive. Override it to leave out what the component adds."""
        return record

    def _assert_same(self, found: Sequence[Record], expected: Sequence[Record], *, ordered: bool = False) -> None:
        got, wanted = ([self.comparable(record) for record in records] for records in (found, expected))
        if not ordered:
            got, wanted = sorted(got, key=canonical), sorted(wanted, key=canonical)
        assert len(got) == len(wanted), f"there are {len(got)} records, not {len(wanted)}"
        for one, other in zip(got, wanted, strict=True):
            assert one == other, f"found {one!r} in place of {other!r}"


class SourceContract(_Contract):
    """Subclass it as `TestMySource`, and define `source`. One that waits for more must be set to stop at the end."""

    ordered = True
    """Whether records come in the order in which they were put in place."""

    def source(self, folder: Path, records: list[Record]) -> Mapping[str, Any] | Source:
        """Put the records in a new place, and give the source that reads them, as in a pipeline file in `folder`."""
        raise NotImplementedError

    def _plan(self, folder: Path) -> Plan:
        return plan_of({"source": self.source(folder, self.records()), "sinks": [_Kept()]}, folder)

    def test_is_declared(self, tmp_path: Path) -> None:
        _check_declared(self._plan(tmp_path).source)

    def test_a_run_reads_every_record_once(self, tmp_path: Path) -> None:
        self._run_in(tmp_path, workers=1)

    def test_workers_read_every_record_once(self, tmp_path: Path) -> None:
        self._run_in(tmp_path, workers=2)

    def _run_in(self, folder: Path, workers: int) -> None:
        plan = self._plan(folder)
        assert _run(plan, workers=workers).read == len(self.records()), "the run counted another number of records"
        kept = plan.outlets[0].sink
        assert isinstance(kept, _Kept)
        self._assert_same(kept.records, self.records(), ordered=self.ordered)

    def test_a_split_can_be_read_elsewhere_and_again(self, tmp_path: Path) -> None:
        plan, found = self._plan(tmp_path), []
        with _opened(plan, plan.source) as lister, _opened(plan, plan.source) as reader:
            for split in _splits(lister, None):
                batch = reader.read(pickle.loads(pickle.dumps(split.content)))
                assert batch.records == reader.read(split.content).records, "a split gave other records when read again"
                assert not batch.intake.unreadable, f"it could not read {batch.intake.unreadable[0]}"
                for row, record in enumerate(batch.records):
                    assert codec.decode(batch.intake.line(batch.roots[row])) == record, (
                        "intake.line gives another record"
                    )
                    codec.encode(batch.meta(row))
                found += batch.records
        self._assert_same(found, self.records(), ordered=self.ordered)

    def test_it_goes_on_from_a_position_with_nothing_lost_or_repeated(self, tmp_path: Path) -> None:
        plan = self._plan(tmp_path)
        with _opened(plan, plan.source) as source:
            parts = [(split.position, source.read(split.content).records) for split in _splits(source, None)]
        places = [at for at, (position, _) in enumerate(parts) if position is not None]
        assert places or not source.resumable, "no split has a position; give them one, or set resumable = False"
        tried = {places[0], places[len(places) // 2], places[-1]} if source.resumable else set()
        for at in sorted(tried, reverse=True):
            before = [record for _, records in parts[: at + 1] for record in records]
            with _opened(plan, plan.source) as source:
                stored = codec.decode(codec.encode(parts[at][0]))
                after = [record for split in _splits(source, stored) for record in source.read(split.content).records]
            self._assert_same(before + after, self.records(), ordered=self.ordered)

    def test_it_names_its_input_the_same_way_each_time(self, tmp_path: Path) -> None:
        plan = self._plan(tmp_path)
        with _opened(plan, plan.source) as one, _opened(plan, plan.source) as other:
            assert list(one.inputs()) == list(other.inputs()), "inputs() changed while the input did not"
            assert codec.encode(one.fingerprint()) == codec.encode(other.fingerprint()), "so did fingerprint()"


class SinkContract(_Contract):
    """Subclass it as `TestMySink`, and define `sink` and `stored`."""

    exactly_once = True
    """Whether records that are written again after a crash appear once, because it undoes them or upserts."""

    def sink(self, folder: Path) -> Mapping[str, Any] | Sink:
        """A sink into a new, empty place, as in a pipeline file in `folder`. It is called once in each test."""
        raise NotImplementedError

    def stored(self, folder: Path) -> list[Record]:
        """The records that a reader of that place sees now, in any order."""
        raise NotImplementedError

    def _plan(self, folder: Path) -> Plan:
        return plan_of({"source": _Listed(self.records()), "sinks": [self.sink(folder)]}, folder)

    def _assert_delivered(self, folder: Path) -> None:
        found = self.stored(folder)
        if not self.exactly_once:
            found = list({canonical(self.comparable(record)): record for record in found}.values())
        self._assert_same(found, self.records())

    def test_is_declared(self, tmp_path: Path) -> None:
        _check_declared(self._plan(tmp_path).outlets[0].sink)

    def test_a_run_writes_every_record_once(self, tmp_path: Path) -> None:
        assert _run(self._plan(tmp_path), workers=1).written == len(self.records()), "some records were refused"
        self._assert_same(self.stored(tmp_path), self.records())

    def test_workers_write_every_record_once(self, tmp_path: Path) -> None:
        assert _run(self._plan(tmp_path), workers=2).written == len(self.records()), "some records were refused"
        self._assert_same(self.stored(tmp_path), self.records())

    def test_a_run_that_stops_can_be_resumed(self, tmp_path: Path) -> None:
        plan = self._plan(tmp_path)
        assert isinstance(plan.source, _Listed)
        plan.source.stop_at = len(self.records()) // 2
        assert Run(plan, RunOptions(workers=1, commit_seconds=0)).execute().error == "stopped on purpose"
        plan.source.stop_at = None
        _run(plan, workers=1, resume=True)
        self._assert_delivered(tmp_path)

    def test_recover_returns_to_the_last_commit(self, tmp_path: Path) -> None:
        plan, records = self._plan(tmp_path), self.records()
        third = len(records) // 3
        with _opened(plan, plan.outlets[0].sink) as sink:
            sink.begin(append=False)
            _write(sink, records[:third])
            token = codec.decode(codec.encode(sink.commit()))
            _write(sink, records[third : 2 * third])
            # A crash between a sink's commit and the checkpoint that would have stored its token.
            sink.commit()
        with _opened(plan, plan.outlets[0].sink) as sink:
            sink.recover(token)
            _write(sink, records[third:])
            sink.finish()
            sink.publish()
        self._assert_delivered(tmp_path)

    def test_publishing_again_changes_nothing(self, tmp_path: Path) -> None:
        plan = self._plan(tmp_path)
        token = _write_whole(plan, self.records(), append=False)
        with _opened(plan, plan.outlets[0].sink) as sink:
            sink.recover(token)
            sink.publish()
        self._assert_same(self.stored(tmp_path), self.records())

    def test_appending_keeps_what_is_there(self, tmp_path: Path) -> None:
        plan, records = self._plan(tmp_path), self.records()
        _write_whole(plan, records[:10], append=False)
        _write_whole(plan, [], append=True)
        _write_whole(plan, records[10:], append=True)
        self._assert_same(self.stored(tmp_path), records)


class _Listed(Source):
    """Gives records from a list, and can stop the run part of the way through."""

    stop_at: int | None = None

    def __init__(self, records: list[Record]) -> None:
        super().__init__()
        self._records = records

    def splits(self, position: Any) -> Iterator[Split]:
        for start in range(position or 0, len(self._records), _ROWS_IN_A_SPLIT):
            if self.stop_at is not None and start >= self.stop_at:
                raise FatalError("stopped on purpose")
            yield Split(start, start + _ROWS_IN_A_SPLIT)

    def read(self, content: int) -> Batch:
        some = self._records[content : content + _ROWS_IN_A_SPLIT]
        return Batch.of(some, lambda row: {"index": content + row}, self.context.limits)


class _Kept(Sink):
    """Adds records to a list, which its opened copies share."""

    def __init__(self) -> None:
        super().__init__()
        self.records: list[Record] = []

    def write(self, payload: list[Record]) -> None:
        self.records.extend(payload)


def _check_declared(component: Component | None) -> None:
    assert component is not None
    check_declarations(type(component))
    check_example(type(component))


@contextmanager
def _opened(plan: Plan, component: Any) -> Iterator[Any]:
    state = plan.folder / ".stageline"
    state.mkdir(exist_ok=True)
    with closing(plan.environment(state_folder=state, patience=20)) as environment:
        yield environment.open(component, component.type_name)


def _splits(source: Source, position: Any) -> Iterator[Split]:
    source.split_bytes = _SPLIT_BYTES
    return filter(None, source.splits(position))


def _run(plan: Plan, **options: Any) -> Summary:
    summary = Run(plan, RunOptions(small_input=0, split_bytes=_SPLIT_BYTES, patience=20, **options)).execute()
    assert summary.status == "succeeded", f"the run ended as {summary.status}: {summary.error}"
    return summary


def _write(sink: Sink, records: list[Record]) -> None:
    batch = Batch.of(records, lambda row: {"index": row}, sink.context.limits)
    results = Results(batch, sink.context.limits)
    payload = pickle.loads(pickle.dumps(sink.encode(batch, results)))
    assert batch.records == records, "encode changed the records, which other sinks also see"
    refused = [*results.failures.values(), *(sink.context.retry(lambda: list(sink.write(payload) or ())))]
    assert not refused, f"it refused a record: {refused[0]}"


def _write_whole(plan: Plan, records: list[Record], *, append: bool) -> Any:
    with _opened(plan, plan.outlets[0].sink) as sink:
        sink.begin(append=append)
        sink.commit()
        if records:
            _write(sink, records)
        token = codec.decode(codec.encode(sink.finish()))
        sink.publish()
    return token
