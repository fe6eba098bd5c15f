"""Times whole commands against each other, in turn, and checks that they give the same records."""

import argparse
import hashlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import orjson
import psutil

Command = Sequence[str | Path]

STAGELINE = str(Path(sys.executable).with_name("stageline"))


def arguments(description: str | None, records: int, cases: Sequence[str]) -> argparse.Namespace:
    """The options that every benchmark takes."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("cases", nargs="*", help=f"which of {', '.join(cases)}; the default is all")
    parser.add_argument("--records", type=int, default=records)
    parser.add_argument("--repeat", type=int, default=3, help="rounds; the median is reported")
    parsed = parser.parse_args()
    if unknown := set(parsed.cases) - set(cases):
        parser.error(f"unknown case {unknown.pop()}")
    parsed.cases = parsed.cases or list(cases)
    return parsed


@contextmanager
def scratch() -> Iterator[Path]:
    """A temporary folder, which is the working directory meanwhile."""
    before = Path.cwd()
    with tempfile.TemporaryDirectory(prefix="stageline-benchmark-") as folder:
        os.chdir(folder)
        try:
            yield Path(folder)
        finally:
            os.chdir(before)


def find_peer(name: str) -> str | None:
    """A peer's program, from the variable of its name in capitals or from the PATH. Says so if it is missing."""
    found = os.environ.get(name.upper()) or shutil.which(name)
    if not found:
        print(f"({name} is not installed, so it is left out)")
    return found


def write_lines(path: str | Path, records: Iterable[Any]) -> None:
    """Write JSON lines, and wait for the disk, so that no timed command pays for it."""
    with open(path, "wb") as file:
        file.writelines(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE) for record in records)
    os.sync()


def seconds(command: Command, statuses: Sequence[int] = (0, 3)) -> float:
    """The wall time of a command, from start to exit."""
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    elapsed = time.perf_counter() - started
    if done.returncode not in statuses:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr[-2000:]}")
    return elapsed


def race(commands: Mapping[str, Command], repeat: int, output: str | None = "out.jsonl") -> dict[str, float]:
    """Each command's median time. They take turns, and must leave the same records in `output`."""
    times: dict[str, list[float]] = {name: [] for name in commands}
    digests = {}
    for _ in range(repeat):
        for name, command in commands.items():
            shutil.rmtree(".stageline", ignore_errors=True)
            if output:
                Path(output).unlink(missing_ok=True)
            os.sync()
            times[name].append(seconds(command))
            if output and name not in digests:
                digests[name] = digest(output)
    if len(set(digests.values())) > 1:
        sys.exit(f"the outputs differ: {digests}")
    return {name: statistics.median(values) for name, values in times.items()}


def digest(path: str | Path) -> str:
    """A hash of a JSON lines file's records, in which spacing and `1.0` against `1` play no part."""
    hashed, count = hashlib.sha256(), 0
    with open(path, "rb") as file:
        for count, line in enumerate(file, 1):  # noqa: B007
            hashed.update(orjson.dumps(orjson.loads(line)).replace(b".0,", b",").replace(b".0}", b"}"))
    return f"{count} records, {hashed.hexdigest()[:16]}"


def peak_memory(command: Command) -> float:
    """The most megabytes that a command and its children had resident together. Shared pages count each time."""
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
        time.sleep(0.05)
    if process.returncode not in (0, 3):
        sys.exit(f"{' '.join(map(str, command))} failed")
    return peak / 1e6


def report(case: str, times: Mapping[str, float], ours: str = "stageline") -> None:
    """Print each peer's time, and how many times faster Stageline is."""
    peers = [f"{name} {value:.2f} s ({value / times[ours]:.2f}x)" for name, value in times.items() if name != ours]
    print(f"{case:14} {ours} {times[ours]:.2f} s   {'   '.join(peers)}", flush=True)


def pipeline(stages: Sequence[Any], source: str | Mapping[str, Any] = "in.jsonl", **more: Any) -> Command:
    """Write a pipeline from a file into out.jsonl, and give the command that runs it with default settings."""
    source = {"type": "file", **({"path": source} if isinstance(source, str) else source)}
    definition = {"source": source, "stages": stages, "sinks": [{"type": "file", "path": "out.jsonl"}], **more}
    Path("pipeline.yaml").write_text(json.dumps(definition))
    return [STAGELINE, "run", "pipeline.yaml"]
