"""Kills a run's processes at seeded random moments, resumes it, and checks that every record is there exactly once.

The referee shares no code with the engine: it knows each id from the input, and reads only the output files and what
`stageline errors --json` prints.
"""

import argparse
import csv
import json
import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
from harness import STAGELINE, pipeline, scratch, write_lines

RECORDS = 30_000
SCRIPT = """function transform(record, emitter) {
  for (const end = performance.now() + 0.15; performance.now() < end;);
  if (record.id % 97 === 0) throw new Error("on purpose");
  emitter.emit(record);
}"""
TARGETS = ("coordinator", "worker", "javascript")


def victims(coordinator: psutil.Process, target: str) -> list[psutil.Process]:
    """The running processes of one kind."""
    if target == "coordinator":
        return [coordinator]
    return [
        each for each in coordinator.children(recursive=True) if (each.name() == "deno") == (target == "javascript")
    ]


def run_with_kills(command: list[str], chance: random.Random, kills: Counter[str]) -> None:
    """Run to the end, killing something every now and then, and resuming whenever that was the coordinator."""
    while True:
        process = psutil.Popen([*command, "--workers", "2", "--resume"], stderr=subprocess.PIPE)
        children: set[psutil.Process] = set()
        while process.poll() is None:
            time.sleep(chance.uniform(0.05, 1.5))
            target = chance.choice(TARGETS)
            with suppress(psutil.Error, IndexError):
                children.update(process.children(recursive=True))
                victim = chance.choice(victims(process, target))
                if victim.status() != psutil.STATUS_ZOMBIE:
                    victim.kill()
                    kills[target] += 1
        said = process.communicate()[1].decode()
        if [each for each in psutil.wait_procs(children, 10)[1] if each.status() != psutil.STATUS_ZOMBIE]:
            sys.exit("a child process outlived its run")
        if process.returncode == 3:
            return
        if process.returncode != -9:
            sys.exit(f"the run ended with status {process.returncode}:\n{said}")


def referee() -> None:
    """Both outputs have every id that should pass, in order, and the dead letters have each of the others once."""
    passing = [number for number in range(RECORDS) if number % 97]
    listed = subprocess.run([STAGELINE, "errors", "pipeline.yaml", "--json"], capture_output=True, check=True).stdout
    with open("out.csv", newline="") as table:
        found = {
            "out.jsonl": ([json.loads(line)["id"] for line in Path("out.jsonl").read_text().splitlines()], passing),
            "out.csv": ([int(row["id"]) for row in csv.DictReader(table)], passing),
            "dead letters": (
                [json.loads(line)["record"]["id"] for line in listed.splitlines()],
                [*range(0, RECORDS, 97)],
            ),
        }
    causes = {json.loads(line)["message"] for line in listed.splitlines()}
    for name, (actual, expected) in found.items():
        if actual != expected:
            lost, extra = Counter(expected) - Counter(actual), Counter(actual) - Counter(expected)
            sys.exit(f"{name}: lost {list(lost)[:10]}, extra {list(extra)[:10]}, or out of order; causes {causes}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200, help="go on until at least this many")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    chance, kills, runs = random.Random(options.seed), Counter[str](), 0
    while kills.total() < options.kills:
        with scratch():
            write_lines("in.jsonl", ({"id": number, "pad": "x" * 100} for number in range(RECORDS)))
            sinks = [{"type": "file", "path": name} for name in ("out.jsonl", "out.csv")]
            command = pipeline([{"type": "javascript", "script": SCRIPT}], sinks=sinks)
            run_with_kills(list(map(str, command)), chance, kills)
            referee()
        runs += 1
    print(f"{kills.total()} kills {dict(kills)} in {runs} runs of {RECORDS:,} records: none lost, none twice")


if __name__ == "__main__":
    main()
