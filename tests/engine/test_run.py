import sqlite3
from contextlib import closing

import pytest

from stageline import FatalError, Pipeline
from stageline.core.errors import UsageError

RECORDS = [{"n": n} for n in range(10)]
PLUGIN = """
from pathlib import Path
from stageline import Batch, Rejection, Sink, Source, Split, TransientError

class Fussy(Sink):
    calls = 0
    def write(self, records):
        self.calls += 1
        if self.calls == 1:
            raise TransientError("away", wait=0)
        return [Rejection(row, "too big", 400) for row, record in enumerate(records) if record["n"] > 7]

class Queue(Source):
    goes_on = True
    def splits(self, position):
        for n in range(position or 0, int(Path("end").read_text())):
            yield Split(n, n + 1)
    def read(self, n):
        return Batch.of([{"n": n}], lambda row: {"offset": n}, self.context.limits)
    def committed(self, position):
        Path("committed").write_text(str(position))
"""


def test_sinks_have_their_own_conditions_and_stages(p):
    sinks = [
        {
            "id": "big",
            "type": "file",
            "path": "big.jsonl",
            "when": "record.n > 7",
            "stages": [p.py("record['n'] *= 10\nemitter.emit(record)")],
        },
        {"type": "file", "path": "odd.jsonl", "when": "record.n % 2"},
    ]
    p.pipeline([p.js("emitter.emit(input);")], RECORDS, sinks=sinks)
    summary = p.run()
    assert (p.read("big.jsonl"), p.read("odd.jsonl")) == ([{"n": 80}, {"n": 90}], RECORDS[1::2])
    assert (summary.written, summary.dropped, [sink.out for sink in summary.sinks]) == (6, 4, [2, 5])


@pytest.mark.parametrize("workers", [1, 2])
def test_rejections_know_whether_anything_was_delivered(p, workers):
    p.write("mine.py", PLUGIN)
    sinks = [{"type": "fussy"}, {"type": "file", "path": "out.jsonl", "when": "record.n == 9"}]
    p.pipeline([p.js("input.seen = 1; emitter.emit(input);")], RECORDS, sinks=sinks, plugins=["mine.py"])
    assert p.run(workers=workers, small_input=0).written == 9
    assert [(e["stage"], e["code"], e["source_record"], e["replay"]) for e in p.letters()] == [
        ("fussy", 400, {"n": 8}, "source"),
        ("fussy", 400, {"n": 9}, "stage"),
    ]


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.json.gz"])
def test_a_source_that_goes_on_adds_to_its_file(p, name):
    p.write("mine.py", PLUGIN)
    p.write("p.yaml", {"plugins": ["mine.py"], "source": {"type": "queue"}, "sinks": [{"type": "file", "path": name}]})
    for end in ("3", "3", "5"):
        p.write("end", end)
        p.run()
        assert (p.root / "committed").read_text() == end
    Pipeline().run(input=name, output="copy.jsonl")
    assert [int(record["n"]) for record in p.read("copy.jsonl")] == list(range(5))
    assert not list(p.root.glob(".out*"))


@pytest.mark.parametrize(
    "policy, status",
    [
        ({}, "partial"),
        ({"tolerate": 2}, "succeeded"),
        ({"tolerate": "19%"}, "partial"),
        ({"abort": 1}, "failed"),
        ({"abort": "20%"}, "partial"),
    ],
)
def test_error_policy(p, policy, status):
    p.pipeline([p.py("emitter.emit({'x': 1 / (record['n'] // 2)})")], RECORDS, errors=policy)
    assert p.run(split_bytes=1).status == status
    assert ((p.root / "out.jsonl").exists(), len(p.letters())) == (status != "failed", 2)


def test_the_error_sink_gets_a_copy(p):
    p.pipeline(
        [p.js("throw new Error('no');")], '{"a": 1}\nbroken\n', errors={"sink": {"type": "file", "path": "bad.jsonl"}}
    )
    p.run()
    assert [(e["stage"], e["record"], e.get("raw")) for e in p.read("bad.jsonl")] == [
        ("javascript", {"a": 1}, None),
        ("source", None, "broken"),
    ]


def test_a_new_run_closes_only_the_letters_of_inputs_that_it_read(p):
    p.write("a.jsonl", "bad a\n")
    p.write("b.jsonl", "bad b\n")
    p.pipeline(source="*[ab].jsonl")
    p.run()
    p.pipeline(records=RECORDS, source="a.jsonl")
    p.run()
    assert [letter["raw"] for letter in p.letters()] == ["bad b"]


@pytest.mark.parametrize(
    "source, output", [("in.jsonl", "link.jsonl"), ("data", "data/new.jsonl"), ("*.jsonl", "new.jsonl")]
)
def test_output_may_not_be_input(p, source, output):
    (p.root / "link.jsonl").symlink_to(p.write("in.jsonl", RECORDS))
    p.write("data/a.jsonl", RECORDS)
    p.pipeline(source=source, sinks=[{"type": "file", "path": output}])
    with pytest.raises(UsageError, match="own input"):
        p.run()


def test_python_callers_get_a_summary_or_an_error(p):
    p.pipeline([p.js("emitter.emit(input);")], RECORDS)
    assert Pipeline.load("p.yaml").run().written == 10
    with pytest.raises(FatalError, match="no file matches"):
        Pipeline.load("p.yaml").run(input="none.csv")


def test_a_small_slow_input_moves_to_workers(p):
    p.pipeline([p.py("import time; time.sleep(0.1); emitter.emit(record)")], RECORDS)
    assert (p.run(workers=2, split_bytes=1).workers, p.read()) == (2, RECORDS)


def test_state_of_a_newer_format_is_refused(p):
    p.pipeline(records=RECORDS)
    p.run()
    with closing(sqlite3.connect(p.root / ".stageline/state.db")) as database:
        database.execute("pragma user_version = 99")
    with pytest.raises(UsageError, match="newer Stageline"):
        p.run()
