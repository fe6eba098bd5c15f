import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from stageline import InvalidPipeline, Pipeline
from stageline.config.loader import load
from stageline.config.plan import Overrides
from stageline.engine.run import Run, RunOptions
from stageline.engine.state import State

settings.register_profile(
    "seeded", derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

os.environ |= {"DENO_NO_UPDATE_CHECK": "1", "AWS_EC2_METADATA_DISABLED": "true"}
os.environ.pop("STAGELINE_STATE", None)


class Project:
    """A scratch folder, which is also the working directory, with a pipeline p.yaml."""

    def __init__(self, root):
        self.root = root

    def write(self, name, content):
        """A list is written as JSON lines, a dict as JSON, and text that starts with a newline is dedented."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, list):
            content = "".join(json.dumps(record) + "\n" for record in content)
        elif isinstance(content, dict):
            content = json.dumps(content, indent=1)
        elif isinstance(content, str) and content.startswith("\n "):
            content = textwrap.dedent(content[1:])
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def read(self, name="out.jsonl"):
        return [json.loads(line) for line in (self.root / name).read_bytes().splitlines()]

    def pipeline(self, stages=(), records=None, source="in.jsonl", **keys):
        """Write p.yaml, from `source` (a path, or a file source's properties) into out.jsonl."""
        source = {"type": "file"} | ({"path": source} if isinstance(source, str) else source)
        if records is not None:
            self.write(source["path"], records)
        sinks = [{"type": "file", "path": "out.jsonl"}]
        return self.write("p.yaml", {"source": source, "stages": list(stages), "sinks": sinks} | keys)

    def run(self, params=None, **options):
        """Run p.yaml in this process, with `RunOptions`. Gives the summary."""
        return Run(load(self.root / "p.yaml", Overrides(params or {})), RunOptions(**options)).execute()

    def letters(self):
        """The open dead letters, as `errors --json` gives them."""
        state = State(self.root / "p.yaml", create=False)
        try:
            return [stored.as_record() for stored in state.letters()]
        finally:
            state.close()

    def problems(self, name="p.yaml"):
        """What `check` says, a line each."""
        try:
            return [str(problem) for problem in load(self.root / name, thorough=True).problems]
        except InvalidPipeline as error:
            return [str(problem) for problem in error.problems]

    def start(self, *arguments, **options):
        return subprocess.Popen([sys.executable, "-m", "stageline", *map(str, arguments)], cwd=self.root, **options)

    def cli(self, *arguments, status=0, stdin=None):
        """Run the command, and check its exit status and that it shows no traceback."""
        command = [sys.executable, "-m", "stageline", *map(str, arguments)]
        done = subprocess.run(command, cwd=self.root, input=stdin, capture_output=True, text=True, timeout=300)
        assert "Traceback (most recent" not in done.stderr, done.stderr
        assert done.returncode == status, done.stdout + done.stderr
        return done

    @staticmethod
    def js(body, **keys):
        return {"type": "javascript", "script": f"function transform(input, emitter, context) {{\n{body}\n}}"} | keys

    @staticmethod
    def py(body, **keys):
        script = "def transform(record, emitter, context):\n" + textwrap.indent(textwrap.dedent(body).strip(), "    ")
        return {"type": "python", "script": script} | keys

    @staticmethod
    def process(stages, records, **keys):
        """The records that come out of `stages`, and the errors."""
        errors = []
        return list(Pipeline(stages, **keys).process(records, errors.append)), errors


@pytest.fixture
def p(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).resolve().parent.parent
