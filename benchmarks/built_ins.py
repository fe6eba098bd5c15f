"""Times every built-in stage alone, in this process: the start, many small records, and a few large ones."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import harness
import httpx

from stageline.core.batch import Batch
from stageline.core.records import Record
from stageline.engine.session import Session
from stageline.engine.tuning import tune_process
from stageline.resources.http import Http
from stageline.testing.runner import plan_of

BATCH, LARGE, LARGE_RECORDS = 1000, 2000, 10
Make = Callable[[int, int], Any]
"""The field `v` of the n-th record, with this many parts."""


def text(n: int, size: int) -> str:
    return f"write to user{n}@shop.example, " * size


def each(make: Callable[[int], Any]) -> Make:
    return lambda n, size: make(n) if size == 1 else [make(n + part) for part in range(size)]


def items(n: int, size: int) -> list[int]:
    return list(range(n, n + size + 2))


def wide(n: int, size: int) -> Record:
    return {f"k{part}": {"a": n, "b": "text"} for part in range(size)}


def rule(**keys: Any) -> Record:
    return {"rules": [{"field": "v", **keys}]}


def logged_at(n: int) -> str:
    return f"10/Oct/2024:{n // 3600 % 24:02}:{n // 60 % 60:02}:{n % 60:02} -0700"


def xml(n: int, size: int) -> str:
    return "<r>" + f'<i kind="item">{n}</i>' * size + "</r>"


def agent(n: int) -> str:
    return f"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/120.0.{n % 2000}.0 Safari/537.36"


SET = {"type": "set_fields", "fields": {"a": 1}}
CASES: dict[str, tuple[Record, Make]] = {
    "add_values": ({"field": "v", "values": ["a", "{{ record.n }}"]}, items),
    "call": ({"pipeline": "called.yaml"}, text),
    "convert": ({"fields": {"v": "double"}}, each(lambda n: f"{n}.5")),
    "dedupe": ({}, text),
    "detect_mime_type": ({"field": "v"}, lambda n, size: (b"GIF89a\x01\x00" if n % 2 else b"plain") + b"x" * 40 * size),
    "enrich": ({"lookup": "table", "field": "v", "target": "a"}, each(lambda n: str(n % 100))),
    "filter": ({"keep": "record.v.includes('7@')"}, text),
    "find_replace": (rule(find="shop", replace="store"), text),
    "flatten": ({}, wide),
    "html_to_text": ({"field": "v"}, lambda n, size: f"<div><p>Item <b>{n}</b> is in stock</p></div>" * size),
    "http": ({"resource": "api", "method": "POST", "url": "/{{ record.n }}", "json": "{{ record.v }}"}, text),
    "log": ({}, text),
    "make_id": ({"fields": ["n", "v"]}, text),
    "map_fields": ({"rules": [{"op": "move", "source": "/(v)/", "target": "$1_s"}]}, text),
    "parse_csv": ({"field": "v", "columns": ["a", "b"], "rows": "list"}, lambda n, size: f'{n},"x, y"\n' * size),
    "parse_date": ({"field": "v", "formats": "dd/MMM/yyyy:HH:mm:ss Z"}, each(logged_at)),
    "parse_json": ({"field": "v"}, lambda n, size: json.dumps(wide(n, size))),
    "parse_user_agent": ({"field": "v"}, each(agent)),
    "parse_xml": ({"field": "v", "rules": [{"xpath": "//i", "target": "a"}]}, xml),
    "regex_extract": (rule(pattern=r"(?<user>\w+)@(?<host>[\w.]+)", all=True), text),
    "regex_filter": (rule(pattern="(?i)unknown|n/a"), text),
    "regex_replace": (rule(pattern=r"user(\d+)", replace="u$1"), text),
    "resolve_values": (rule(op="max"), items),
    "set_fields": ({"fields": {"a": "{{ record.n * 2 }}", "b": "n={{ record.n }}"}}, text),
    "short_field_filter": (rule(min_length=3), lambda n, size: text(n, size).split()),
    "split": ({"field": "v"}, items),
    "split_text": ({"field": "v"}, text),
    "switch": ({"branches": [{"when": "record.n % 2 == 0", "stages": [SET]}, {"stages": [SET]}]}, text),
    "validate": ({"schema": {"properties": {"v": {"additionalProperties": {"required": ["a"]}}}}}, wide),
}
RESOURCES = {
    "enrich": {"table": {"type": "lookup", "entries": {str(n): f"value {n}" for n in range(100)}}},
    "http": {"api": {"type": "http", "base_url": "http://stand-in.test"}},
}


def seconds(session: Session, records: list[Record]) -> float:
    """The stage's time on these records, which reach it as dicts."""
    batch = Batch.of(records, lambda row: {}, session.plan.limits)
    batch = batch.derive(None, records=batch.records)
    started = time.perf_counter()
    letters = session.process_batch(batch).ledger.letters
    if letters:
        raise SystemExit(letters[0].message)
    return time.perf_counter() - started


def measure(name: str, count: int, folder: Path) -> tuple[float, float, float]:
    """Milliseconds to load and take one record, microseconds a small record, and megabytes a second of large ones."""
    properties, make = CASES[name]

    def records(first: int, number: int, size: int) -> list[Record]:
        return [{"n": n, "v": make(n, size)} for n in range(first, first + number)]

    started = time.perf_counter()
    plan = plan_of({"stages": [{"type": name, **properties}], "resources": RESOURCES.get(name, {})}, folder)
    if isinstance(api := plan.resources.get("api"), Http):
        api.transport = httpx.MockTransport(lambda request: httpx.Response(200, json={}))
        count = min(count, 2 * BATCH)
    with Session(plan) as session:
        seconds(session, records(0, 1, 1))
        start = time.perf_counter() - started
        firsts = range(0, count, BATCH)
        small = sum(seconds(session, records(first, BATCH, 1)) for first in firsts) / (len(firsts) * BATCH)
        large = records(0, LARGE_RECORDS, LARGE)
        return start * 1e3, small * 1e6, len(repr(large)) / 1e6 / seconds(session, large)


def main() -> None:
    options = harness.arguments(__doc__, 20_000, list(CASES))
    tune_process()
    with harness.scratch() as folder:
        (folder / "called.yaml").write_text(json.dumps({"stages": [SET]}))
        print(f"{'stage':20}{'start, ms':>12}{'small, µs':>12}{'large, MB/s':>14}")
        for name in options.cases:
            rounds = [measure(name, options.records, folder) for _ in range(options.repeat)]
            small, large = (sorted(each[column] for each in rounds)[len(rounds) // 2] for column in (1, 2))
            print(f"{name:20}{rounds[0][0]:12.0f}{small:12.2f}{large:14.1f}", flush=True)


if __name__ == "__main__":
    main()
