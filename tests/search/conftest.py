import os
import shutil
import socket
import subprocess
import time
import uuid
from pathlib import Path

import httpx
import pytest

from stageline import Pipeline
from stageline.config.loader import load
from stageline.core import codec
from stageline.engine.query import answer
from stageline.engine.session import Session


class Searchable:
    """An index or a Solr core, with a way in and a warm query pipeline."""

    def __init__(self, folder, sink, target):
        self.folder, self.sink, self.target = folder, sink, target
        self._session = None

    def add(self, records, stages=(), **keys):
        """Run the records into it, and give the summary."""
        (self.folder / "in.jsonl").write_bytes(b"".join(map(_line, records)))
        source = {"type": "file", "path": "in.jsonl"} | keys
        plugins = [path.name for path in self.folder.glob("*.py")]
        pipeline = {"plugins": plugins, "source": source, "stages": list(stages), "sinks": [self.sink]}
        (self.folder / "p.yaml").write_bytes(_line(pipeline))
        return Pipeline.load(self.folder / "p.yaml").run()

    def ask(self, *params):
        if self._session is None:
            (self.folder / "q.yaml").write_bytes(_line({"kind": "query", "stages": [{"type": "search"} | self.target]}))
            self._session = Session(load(self.folder / "q.yaml"))
        return answer(self._session, [param.split("=", 1) for param in params]).body

    def ids(self, *params):
        body = self.ask(*params, "rows=1000")
        assert "error" not in body, body
        return [document["id"] for document in body["response"]["docs"]]

    def close(self):
        if self._session:
            self._session.close()


def _line(value):
    return codec.to_json(value).encode() + b"\n"


@pytest.fixture(scope="session")
def new_index(tmp_path_factory):
    made = []

    def make(folder=None):
        folder = folder or tmp_path_factory.mktemp("index")
        made.append(Searchable(folder, {"type": "index", "path": "ix"}, {"index": "ix"}))
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture
def index(p, new_index):
    return new_index(p.root)


class Solr:
    """A real Solr on loopback, from the conda-forge package installed at SOLR_PREFIX."""

    def __init__(self, prefix, data):
        self.prefix, self.data, self.installed = prefix, data, prefix / "libexec/apache-solr"
        shutil.copytree(self.installed / "server/solr/configsets", data / "home/configsets")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/solr"

    def start(self):
        settings = {
            "SOLR_JAVA_HOME": str(self.prefix / "lib/jvm"),
            "SOLR_HOST_BIND": "127.0.0.1",
            "SOLR_LOGS_DIR": str(self.data / "logs"),
            "SOLR_PID_DIR": str(self.data),
            "SOLR_OPTS": "-XX:TieredStopAtLevel=1",
            "STOP_PORT": "0",
        }
        command = [self.installed / "bin/solr", "start", "-f", "--user-managed", "--force", "-p", str(self.port)]
        with open(self.data / "out", "ab") as out:
            self.process = subprocess.Popen(
                [*command, "--solr-home", self.data / "home"], env=os.environ | settings, stdout=out, stderr=out
            )
        deadline = time.monotonic() + 180
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                if httpx.get(f"{self.url}/admin/info/system", timeout=30).status_code == 200:
                    return
            except httpx.TransportError:
                pass
            time.sleep(0.2)
        self.kill()
        pytest.fail((self.data / "out").read_text())

    def kill(self):
        self.process.kill()
        self.process.wait()

    def core(self, folder):
        name = uuid.uuid4().hex
        shutil.copytree(self.data / "home/configsets/_default", self.data / "home" / name)
        httpx.get(f"{self.url}/admin/cores", params={"action": "CREATE", "name": name}, timeout=120).raise_for_status()
        return Searchable(folder, {"type": "solr", "url": f"{self.url}/{name}"}, {"solr": f"{self.url}/{name}"})


@pytest.fixture(scope="session")
def solr(tmp_path_factory):
    if "SOLR_PREFIX" not in os.environ:
        pytest.fail("set SOLR_PREFIX to where conda-forge's apache-solr is installed; see .ci/steps/50-solr.sh")
    server = Solr(Path(os.environ["SOLR_PREFIX"]), tmp_path_factory.mktemp("solr"))
    server.start()
    yield server
    server.kill()


@pytest.fixture
def commands(p):
    """Records and a stage that turns some of them into deletes and a commit. One delete is of a bad query."""
    records = [
        *({"id": name, "kind_s": "old" if name == "c" else "new"} for name in "abcd"),
        {"id": "a", "op": "delete"},
        {"id": "b", "op": "delete"},
        {"id": "never there", "op": "delete"},
        {"op": "commit"},
        {"query": "kind_s:(", "op": "delete"},
        {"query": "kind_s:old", "op": "delete"},
        {"id": "a"},
    ]
    p.write(
        "operate.py",
        """
        from stageline import Stage

        class Operate(Stage):
            def process_batch(self, batch, results):
                for row, record in enumerate(batch.records):
                    results.set_meta(row, {"op": record.pop("op", "upsert")})
        """,
    )
    return records, [{"type": "operate"}]
