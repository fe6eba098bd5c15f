"""The contract of a sink."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from stageline.core.batch import Batch
from stageline.core.component import Component
from stageline.core.records import Operation, Record
from stageline.core.results import Results


class Rejection(NamedTuple):
    """A record that the destination refused. `row` is its index in the batch that `encode` was given."""

    row: int
    message: str
    code: int | None = None


class Sink(Component):
    """Encodes in the workers, and writes in one place, in order.

    Workers call `open`, `encode` and `close`. The writer calls `open`, then `begin` or `recover`, then `write` and
    `commit` in turn, `finish`, `publish` and `close`. If `begin`, `write`, `commit`, `finish` or `publish` raises
    `TransientError`, the same call is made again after a pause, and must then lose nothing that was written since the
    last commit. Any other error stops the run. `close` drops whatever was not committed.

    After a crash, everything since the last stored token is written again. That is at-least-once, and exactly-once
    in effect if `recover` undoes the excess or if writes are upserts.
    """

    kind = "sink"

    operations: frozenset[Operation] = frozenset({"upsert"})
    """What it can carry out; see `Batch.operations`. Any other `delete` fails, and any other `commit` is left out."""
    may_reject: bool = True
    """Whether `write` can refuse records. If not, the writer needs no copy of them."""
    holds_output: bool = False
    """Whether nothing shows until `publish`. If so, a run that is abandoned has delivered nothing here."""
    is_new: bool = False
    """Whether `begin` had to make the destination. An incremental crawl then sends everything again."""

    def identity(self, record: Record) -> Record | None:
        """If it can `delete`: the record that would delete this one again, or `None` if there is none."""
        return None if record.get("id") is None else {"id": record["id"]}

    def encode(self, batch: Batch, results: Results) -> Any:
        """A payload for `write`; it must pickle. Leave out, and `results.fail`, a record that cannot be encoded.

        Other sinks see the same records, so change none.
        """
        return batch.records

    def begin(self, *, append: bool) -> None:
        """Start a run's output. With `append`, add to what is there; else a sink that can, replaces it."""

    def recover(self, token: Any) -> None:
        """Instead of `begin`: return to the state in which `commit` or `finish` gave `token`."""
        self.begin(append=True)

    def write(self, payload: Any) -> Iterable[Rejection] | None:
        """Write one payload, and return the records that the destination refused."""
        raise NotImplementedError

    def ready(self) -> bool:
        """Whether this is a good moment to commit. The checkpoint waits for every sink, until the input ends."""
        return True

    def commit(self) -> Any:
        """Make all that was written durable, and return a record value for `recover`."""
        return None

    def finish(self) -> Any:
        """The last commit. Its token is stored before `publish` is called."""
        return self.commit()

    def publish(self) -> None:
        """Make the finished output visible. After a crash it is called again, following `recover`."""

    def abandon(self, token: Any) -> None:
        """Clear up after an earlier run that will not be resumed. Needs neither `begin` nor `recover`."""

    def output(self) -> str | None:
        """A name for where it writes, as in `Source.inputs`."""
        return None
