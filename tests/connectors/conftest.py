"""Real servers on loopback. OPENSEARCH_PREFIX and SEAWEEDFS_PREFIX name their conda-forge environments."""

import runpy
import threading
import uuid
from pathlib import Path

import pytest

servers = runpy.run_path(str(Path(__file__).resolve().parents[2] / "benchmarks" / "servers.py"))


@pytest.fixture(scope="session")
def postgres():
    with servers["postgres"]() as server:
        yield server


@pytest.fixture(scope="session")
def opensearch():
    with servers["opensearch"]() as server:
        yield server


@pytest.fixture(scope="session")
def s3():
    with servers["s3"]() as server:
        yield server


@pytest.fixture
def kafka():
    with servers["kafka"]() as cluster:
        yield cluster


@pytest.fixture
def name():
    """For a table, an index or a prefix of its own."""
    return f"t{uuid.uuid4().hex[:10]}"


@pytest.fixture
def outage():
    """`run(p, server)` runs p.yaml, and stops the server once records flow. It is back after a retry, or a while."""
    from stageline.config.loader import load
    from stageline.engine.run import Observer, Run, RunOptions

    class Outage(Observer):
        def __init__(self, server, after):
            self.server, self.after, self.retried = server, after, threading.Event()
            self.restart = threading.Thread(target=lambda: (self.retried.wait(6), server.start()))

        def progress(self, summary, done):
            if not self.restart.ident and summary.read >= self.after:
                self.server.stop()
                self.restart.start()

        def log(self, log):
            if "trying again" in log.message:
                self.retried.set()

    def run(p, server, after=1):
        observer = Outage(server, after)
        summary = Run(
            load(p.root / "p.yaml"), RunOptions(workers=1, split_bytes=4096, patience=300), observer
        ).execute()
        observer.restart.join()
        assert (summary.status, observer.retried.is_set()) == ("succeeded", True), summary.error
        return summary

    return run
