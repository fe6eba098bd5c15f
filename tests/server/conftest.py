import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import httpx
import pytest


class Server(httpx.Client):
    """`stageline serve` on a folder, and a client that has its token."""

    token, client_token = "t0ken", "cl1ent"

    def __init__(self, folder, *options):
        # CI points this at an installed wheel.
        python = os.environ.get("STAGELINE_TEST_PYTHON", sys.executable)
        self.folder, self.log = folder, folder.with_name(f"{folder.name}.log")
        with self.log.open("wb") as log:
            self.child = subprocess.Popen(
                [python, "-m", "stageline", "serve", ".", "--port", "0", *options],
                cwd=folder,
                env=os.environ | {"STAGELINE_TOKEN": self.token, "STAGELINE_CLIENT_TOKEN": self.client_token},
                stdout=log,
                stderr=log,
            )
        self.until(lambda: "http://" in self.log.read_text() or self.child.poll() is not None)
        self.url = re.search(r"http://[\d.:]+", self.log.read_text())[0]
        super().__init__(
            base_url=self.url, headers={"authorization": f"Bearer {self.token}"}, timeout=120, trust_env=False
        )

    @staticmethod
    def until(check):
        deadline = time.monotonic() + 120
        while not (found := check()):
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.05)
        return found

    def process(self, name, records):
        return self.post(f"/api/pipelines/{name}/process", json=records).raise_for_status().json()

    def finished(self, name, started):
        url = f"/api/pipelines/{name}/runs/{started.raise_for_status().json()['id']}"
        return self.until(lambda: not (run := self.get(url).json())["can_cancel"] and run)


@contextmanager
def serving(folder, *options):
    server = Server(folder, *options)
    try:
        yield server
    finally:
        server.close()
        server.child.terminate()
        server.child.wait(60)
    assert "Traceback" not in server.log.read_text(), server.log.read_text()


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("served"), "--max-body", "1MiB", "--max-waiting", "12") as server:
        yield server


@pytest.fixture
def api(shared_server, p):
    """One server for many tests. `p` writes into its folder, which starts with no files."""
    p.root = shared_server.folder
    yield shared_server
    for path in p.root.iterdir():
        if path.is_file() or path.is_symlink():
            path.unlink()
    shared_server.get("/api/pipelines")


@pytest.fixture
def serve(p):
    """Starts a server of the test's own, on `p`'s folder."""
    with ExitStack() as stack:
        yield lambda *options: stack.enter_context(serving(p.root, *options))
