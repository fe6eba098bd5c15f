"""Harmonizes XML documents of 1 KB through a full XQuery main, against a hand-written Python loop on SQLite.

datahub.py does the same for JSON.
"""

import os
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
from stageline.store.documents import Write

SCRIPTS = Path(__file__).resolve().parent / "scripts" / "xquery"
FLOW = Path("plugins/entities/Order/harmonize/Orders")


def as_xml(name: str, value: Any) -> str:
    if isinstance(value, list):
        return "".join(as_xml(name, member) for member in value)
    text = "".join(as_xml(*member) for member in value.items()) if isinstance(value, dict) else value
    return f"<{name}>{text}</{name}>"


def documents(count: int) -> Iterator[tuple[str, bytes]]:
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
            "note": "Leave it at the door. " * 21,
        }
        instance = f"<es:instance>{as_xml('order', order)}</es:instance>"
        text = f'<es:envelope xmlns:es="http://marklogic.com/entity-services">{instance}</es:envelope>'
        yield f"/orders/{n:08}", text.encode()


def prepare(count: int) -> None:
    """Write the flow, and the same documents into a store and into a plain table."""
    shutil.copytree(SCRIPTS, FLOW, ignore=shutil.ignore_patterns("*.py"))
    settings = "codeFormat=xqy\ndataFormat=xml\nmainModule=main.xqy\ncollectorModule=parts.xqy\n"
    (FLOW / "Orders.properties").write_text(settings)
    with closing(Store(Path("loaded-hub.db"), create=True)) as store, store.transaction():
        store.apply(Write("staging", uri, "xml", text, ["orders"]) for uri, text in documents(count))
    with closing(sqlite3.connect("loaded-loop.db")) as database, database:
        for table in ("staging", "final"):
            database.execute(f"create table {table} (uri text primary key, content blob)")
        database.executemany("insert into staging values (?, ?)", documents(count))


def require_same_results(count: int) -> None:
    with closing(Store(Path("hub.db"), create=False)) as store, closing(sqlite3.connect("loop.db")) as database:
        rows = database.execute("select uri, content from final")
        same = sum((found := store.get("final", uri)) is not None and found.content == text for uri, text in rows)
    if same != count:
        sys.exit(f"only {same} of {count} documents are the same in both results")


def main() -> None:
    given = arguments(__doc__, 200_000, ["xml"])
    commands = {
        "stageline": [STAGELINE, "flow", "run", str(FLOW), "--store", "hub.db"],
        "python loop": [sys.executable, str(SCRIPTS / "loop.py"), "loop.db"],
    }
    times: dict[str, list[float]] = {name: [] for name in commands}
    with scratch():
        prepare(given.records)
        for _ in range(given.repeat):
            for name in ("hub.db", "loop.db"):
                shutil.copy(f"loaded-{name}", name)
            os.sync()
            for name, command in commands.items():
                times[name].append(seconds(command, statuses=(0,)))
        require_same_results(given.records)
    report("xml", {name: median(found) for name, found in times.items()})


if __name__ == "__main__":
    main()
