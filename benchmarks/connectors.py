"""Each connector against a hand-written loop on the same library, from or to JSON lines. The aim is 0.67x or more.

The cases `opensearch` and `s3` need the variables that servers.py names.
"""

import json
import sqlite3
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import orjson
import servers
from harness import STAGELINE, Command, arguments, digest, race, report, scratch, seconds, write_lines
from script_stages import orders

LOOPS = Path(__file__).resolve().parent / "scripts" / "connector_loops.py"
COLUMNS = {"id": "text", "name": "text", "email": "text", "subtotal": "float8", "quantity": "bigint", "note": "text"}
TABLE = ", ".join(f"{name} {kind}" for name, kind in COLUMNS.items())


def file(path: str, **more: Any) -> dict[str, Any]:
    """A file source or sink."""
    return {"type": "file", "path": path, **more}


def copying(source: Any = None, sink: Any = None) -> Command:
    """The command that runs a pipeline without stages."""
    ends = {"source": source or file("in.jsonl"), "sinks": [sink or file("out.jsonl")]}
    Path("pipeline.yaml").write_text(json.dumps(ends))
    return [STAGELINE, "run", "pipeline.yaml"]


def compare(case: str, ours: Command, repeat: int, *more: str, same: bool = True) -> None:
    """Race a pipeline against the loop of this name. Readers must give the same records."""
    output = "out.jsonl" if same and case.endswith("read") else None
    report(case, race({"stageline": ours, "loop": [sys.executable, LOOPS, case, *more]}, repeat, output))


def prepare(count: int) -> list[dict[str, Any]]:
    """Write in.jsonl."""
    records = [{name: order[name] for name in COLUMNS} for order in orders(count)]
    write_lines("in.jsonl", records)
    return records


def typed_file(kind: str) -> Callable[[int, int], None]:
    """Parquet or Avro."""

    def case(count: int, repeat: int) -> None:
        prepare(count * 2 if kind == "parquet" else count // 2)
        compare(f"{kind}_write", copying(sink=file(f"in.{kind}")), repeat)
        compare(f"{kind}_read", copying(file(f"in.{kind}")), repeat)
        assert digest("out.jsonl") == digest("in.jsonl")

    return case


def xml(count: int, repeat: int) -> None:
    with open("in.xml", "w") as out:
        out.write("<orders>\n")
        for record in prepare(count // 2):
            out.write(f"<order>{''.join(f'<{name}>{value}</{name}>' for name, value in record.items())}</order>\n")
        out.write("</orders>\n")
    compare("xml_read", copying(file("in.xml")), repeat)


def excel(count: int, repeat: int) -> None:
    import openpyxl  # type: ignore[import-untyped]

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in [list(COLUMNS), *(list(record.values()) for record in prepare(count // 4))]:
        sheet.append(row)
    book.save("in.xlsx")
    compare("excel_read", copying(file("in.xlsx")), repeat)


def postgres(count: int, repeat: int) -> None:
    import psycopg

    prepare(count * 2)
    with servers.postgres() as server, psycopg.connect(server.url, autocommit=True) as connection:
        for table in ("orders", "ours", "loop"):
            connection.execute(f"create table {table} ({TABLE})")
        end = {"type": "sql", "url": server.url}
        compare("postgres_write", copying(sink=end | {"table": "ours"}), repeat, server.url)
        assert connection.execute("select count(*) from ours").fetchone() == (count * 2 * repeat,)
        connection.execute(f"insert into orders select * from ours limit {count * 2}; set synchronize_seqscans = off")
        compare("postgres_read", copying(end | {"table": "orders"}), repeat, server.url)


def sqlite(count: int, repeat: int) -> None:
    prepare(count * 2)
    with closing(sqlite3.connect("orders.db")) as connection:
        connection.executescript(f"create table ours ({TABLE}); create table loop ({TABLE})")
        compare("sqlite_write", copying(sink={"type": "sql", "url": "sqlite:///orders.db", "table": "ours"}), repeat)
        assert connection.execute("select count(*) from ours").fetchone() == (count * 2 * repeat,)


def kafka(count: int, repeat: int) -> None:
    records = prepare(count)
    with servers.kafka() as cluster:
        end = {"type": "kafka", "brokers": cluster.brokers}
        compare("kafka_write", copying(sink=end | {"topic": "ours"}), repeat, *cluster.brokers)
        # The mock cluster keeps only 5 MB of each partition.
        partitions = count // 10_000 + 1
        cluster.create("orders", partitions)
        for number, record in enumerate(records):
            cluster.producer.produce("orders", orjson.dumps(record), partition=number // 10_000)
            if number % 10_000 == 0:
                cluster.producer.flush()
        cluster.producer.flush()
        command = copying(end | {"topic": "orders", "group": "${env:GROUP}", "stop_at_end": True})
        ours = ["sh", "-c", 'rm -f out.jsonl; GROUP=$$ exec "$@"', "sh", *command]
        compare("kafka_read", ours, repeat, *cluster.brokers, str(count), same=False)
        seconds(ours)
        assert Path("out.jsonl").read_bytes().count(b"\n") == count


def opensearch(count: int, repeat: int) -> None:
    prepare(count // 5)
    with servers.opensearch() as server:
        seconds(copying(sink={"type": "opensearch", "url": f"{server.url}/warm-up"}))
        compare(
            "opensearch_write", copying(sink={"type": "opensearch", "url": f"{server.url}/ours"}), repeat, server.url
        )


def s3(count: int, repeat: int) -> None:
    prepare(count * 2)
    with servers.s3() as server:
        end = file("s3://data/in.jsonl", storage=server.storage)
        compare("s3_write", copying(sink=end), repeat, server.url)
        compare("s3_read", copying(end), repeat, server.url)


CASES: dict[str, Callable[[int, int], None]] = {"parquet": typed_file("parquet"), "avro": typed_file("avro")}
CASES |= {case.__name__: case for case in (xml, excel, postgres, sqlite, kafka, opensearch, s3)}

if __name__ == "__main__":
    chosen = arguments(__doc__, 500_000, list(CASES))
    for name in chosen.cases:
        with scratch():
            CASES[name](chosen.records, chosen.repeat)
