"""Harmonizes documents of 1 KB in XQuery, with the store's commits, against a hand-written Python loop on SQLite."""

import json
import shutil
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path
from statistics import median
from typing import Any

from harness import STAGELINE, arguments, report, scratch, seconds

from stageline.store.database import Store
from stageline.store.documents import Format, Write

SCRIPTS = Path(__file__).resolve().parent / "scripts" / "xquery"
FLOW = Path("plugins/entities/Order/harmonize/Orders")
FORMATS: dict[str, Format] = {"json": "json", "xml": "xml"}


def as_xml(name: str, value: Any) -> str:
    if isinstance(value, list):
        return "".join(as_xml(name, member) for member in value)
    text = "".join(as_xml(*member) for member in value.items()) if isinstance(value, dict) else value
    return f"<{name}>{text}</{name}>"


def documents(count: int, data_format: Format) -> Iterator[tuple[str, bytes]]:
    for n in range(count):
        order = {
            "id": n,
            "customer": {
                "first": f"Ann{n % 97}",
                "last": f"Lee{n % 89}",
                "email": f"Ann{n}@Example.com",
                "city": "Oslo",
            },
            "placed": str(date(2020, 1, 1) + timedelta(n % 1500)),
            "status": "SO"[n % 2],
            "line": [{"sku": f"S{n % 1000 + k}", "cents": 199 + k, "quantity": 1 + n % 4} for k in range(3)],
            "note": "Leave it at the door. " * (28 if data_format == "json" else 19),
        }
        if data_format == "json":
            text = json.dumps({"envelope": {"headers": {}, "triples": [], "instance": {"order": order}}})
        else:
            instance = f"<es:instance>{as_xml('order', order)}</es:instance>"
            text = f'<es:envelope xmlns:es="http://marklogic.com/entity-services">{instance}</es:envelope>'
        yield f"/orders/{n:08}", text.encode()


def prepare(count: int, data_format: Format) -> None:
    """Write the flow, and the same documents into a store and into a plain table."""
    shutil.copytree(SCRIPTS, FLOW, ignore=shutil.ignore_patterns("*.py"))
    settings = f"codeFormat=xqy\ndataFormat={data_format}\nmainModule=main.xqy\ncollectorModule=parts.xqy\n"
    (FLOW / "Orders.properties").write_text(settings)
    with closing(Store(Path("loaded-hub.db"), create=True)) as store, store.transaction():
        store.apply(Write("staging", uri, data_format, text, ["orders"]) for uri, text in documents(count, data_format))
    with closing(sqlite3.connect("loaded-loop.db")) as database, database:
        for table in ("staging", "final"):
            database.execute(f"create table {table} (uri text primary key, content blob)")
        database.executemany("insert into staging values (?, ?)", documents(count, data_format))


def require_same_results(count: int) -> None:
    with closing(Store(Path("hub.db"), create=False)) as store, closing(sqlite3.connect("loop.db")) as database:
        rows = database.execute("select uri, content from final")
        same = sum((found := store.get("final", uri)) is not None and found.content == text for uri, text in rows)
    if same != count:
        sys.exit(f"only {same} of {count} documents are the same in both results")


def main() -> None:
    given = arguments(__doc__, 200_000, list(FORMATS))
    for case in given.cases:
        with scratch():
            prepare(given.records, FORMATS[case])
            commands = {
                "stageline": [STAGELINE, "flow", "run", str(FLOW), "--store", "hub.db"],
                "python loop": [sys.executable, str(SCRIPTS / "loop.py"), "loop.db", case],
            }
            times: dict[str, list[float]] = {name: [] for name in commands}
            for _ in range(given.repeat):
                for name in ("hub.db", "loop.db"):
                    shutil.copy(f"loaded-{name}", name)
                for name, command in commands.items():
                    times[name].append(seconds(command, statuses=(0,)))
            require_same_results(given.records)
            report(case, {name: median(found) for name, found in times.items()})


if __name__ == "__main__":
    main()
