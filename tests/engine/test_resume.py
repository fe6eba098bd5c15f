import json
import resource
import signal
import subprocess
import time

import psutil
import pytest

from stageline.config.loader import load
from stageline.core.errors import UsageError
from stageline.engine.ingest import ingest
from stageline.engine.journal import Journal

RECORDS = [{"n": n} for n in range(20)]
PLUGIN = """
from pathlib import Path
from stageline import FatalError, Stage

class Trip(Stage):
    def process(self, record):
        with open("seen", "a") as seen:
            print(record["n"], file=seen)
        if record["n"] == 12 and Path("trip").exists():
            raise FatalError("tripped")
        return record if 1 / (record["n"] % 5) else None

class Number(Stage):
    keeps_state = True
    row = 0
    def process(self, record):
        self.row += 1
        return record | {"row": self.row}

class Saved(Number):
    def snapshot(self):
        return self.row
    def restore(self, state):
        self.row = state
"""


@pytest.fixture
def tripped(p):
    """Runs stages up to a fatal error, and gives what an unbroken run would have."""

    def trip(*more, output="out.jsonl"):
        p.write("mine.py", PLUGIN)
        p.pipeline([{"type": "trip"}, *more], RECORDS, plugins=["mine.py"], sinks=[{"type": "file", "path": output}])
        p.run(state="elsewhere")
        expected = (p.root / output).read_bytes()
        (p.root / output).unlink()
        p.write("trip", "")
        assert p.run(split_bytes=1, commit_seconds=0).error == "tripped" and not (p.root / output).exists()
        (p.root / "trip").unlink()
        (p.root / "seen").unlink()
        return expected

    return trip


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv"])
@pytest.mark.parametrize("more, redone", [([], False), ([{"type": "saved"}], False), ([{"type": "number"}], True)])
def test_resume_gives_an_unbroken_runs_result(p, tripped, more, redone, output):
    expected = tripped(*more, output=output)
    summary = p.run(resume=True)
    assert ((p.root / output).read_bytes(), summary.read, summary.failed) == (expected, 20, 4)
    assert [letter["record"]["n"] for letter in p.letters()] == [0, 5, 10, 15]
    assert ("0" in (p.root / "seen").read_text().split()) is redone
    assert not list(p.root.glob(".out*"))


@pytest.mark.parametrize("name, said", [("in.jsonl", "the input"), ("mine.py", "the pipeline")])
def test_resume_refuses_after_a_change(p, tripped, name, said):
    tripped()
    p.write(name, (p.root / name).read_text() + "\n")
    with pytest.raises(UsageError, match=f"cannot resume run 1: {said}"):
        p.run(resume=True)


def test_a_crash_just_before_publishing_is_finished_by_the_next_run(p, monkeypatch):
    p.pipeline(records=RECORDS)
    with monkeypatch.context() as patch:
        patch.setattr(Journal, "finish", lambda journal: (journal.checkpoint(last=True), 1 / 0))
        assert p.run().status == "failed"
    assert (p.run(resume=True).written, p.read()) == (20, RECORDS)


def test_resume_after_a_full_disk(p):
    records = [{"n": n, "pad": "x" * 1000} for n in range(3000)]
    p.pipeline(records=records)
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**21, 2**21))  # noqa: E731
    with p.start("run", "p.yaml", preexec_fn=limit, stderr=subprocess.PIPE) as child:
        assert b"File too large" in child.stderr.read() and child.wait() == 1
    p.cli("run", "p.yaml", "--resume")
    assert p.read() == records


def running(p, body, count):
    """A run in two workers, once one of its scripts is at work."""
    p.pipeline(
        [p.js("if (input.n == 0) console.log('going'); " + body)], [{"n": n, "pad": "x" * 2000} for n in range(count)]
    )
    child = p.start("run", "p.yaml", "--workers", 2, stderr=subprocess.PIPE, start_new_session=True)
    assert b"going" in child.stderr.readline()
    return child, psutil.Process(child.pid).children(recursive=True)


def gone(processes):
    deadline = time.monotonic() + 20
    while time.monotonic() < deadline:
        try:
            if not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in processes):
                return True
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.05)
    return False


def test_ctrl_c_drains_and_a_second_run_is_refused_meanwhile(p):
    slow = "for (var end = Date.now() + 20; Date.now() < end;); emitter.emit({n: input.n});"
    child, children = running(p, slow, 6000)
    with child:
        assert "already running" in p.cli("run", "p.yaml", status=2).stderr
        child.send_signal(signal.SIGINT)
        assert b"--resume" in child.stderr.read()
    (run,) = map(json.loads, p.cli("runs", "p.yaml", "--json").stdout.splitlines())
    assert (child.returncode, run["status"], run["read"] > 0, gone(children)) == (1, "stopped", True, True)


@pytest.mark.parametrize("signals", [[signal.SIGKILL], [signal.SIGINT, signal.SIGINT]])
def test_no_looping_child_outlives_the_run(p, signals):
    child, children = running(p, "while (input.n > 100);", 2000)
    with child:
        for number in signals:
            child.send_signal(number)
            time.sleep(0.5)
    assert len(children) >= 3 and gone(children)
    assert ("killed" if len(signals) == 1 else "stopped") in p.cli("runs", "p.yaml").stdout


def test_ingest_adds_to_the_sinks_and_keeps_dead_letters(p):
    plan = load(p.pipeline([p.js("emitter.emit({s: input.s.trim()});")]))
    assert ingest(plan, [{"s": " a"}]).records == [{"s": "a"}]
    assert len(ingest(plan, [{"s": "b"}, {}]).letters) == 1
    assert (p.read(), len(p.letters())) == ([{"s": "a"}, {"s": "b"}], 1)


def test_resuming_a_finished_run_does_nothing_unless_its_output_is_gone(p):
    p.pipeline(records=RECORDS)
    assert p.run().run == p.run(resume=True).run
    (p.root / "out.jsonl").unlink()
    assert (p.run(resume=True).run, p.read()) == (2, RECORDS)


def test_resume_refuses_other_params_and_a_run_that_was_overtaken_starts_over(p, tripped):
    tripped()
    with pytest.raises(UsageError, match="other params"):
        p.run({"k": "1"}, resume=True)
    p.run({"k": "1"})
    p.run(resume=True)
    assert [letter["record"]["n"] for letter in p.letters()] == [0, 5, 10, 15]
    assert not list(p.root.glob(".out*"))
