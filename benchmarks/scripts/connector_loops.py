"""Hand-written loops on each client library's bulk path: `connector_loops.py CASE [ADDRESS] [COUNT]`."""

import sys
import uuid
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import orjson

COLUMNS = {
    "id": "string",
    "name": "string",
    "email": "string",
    "subtotal": "double",
    "quantity": "long",
    "note": "string",
}


def batches(size: int = 10_000) -> Iterator[list[dict[str, Any]]]:
    with open("in.jsonl", "rb") as file:
        while lines := list(islice(file, size)):
            yield list(map(orjson.loads, lines))


def write(records: Iterable[Any]) -> None:
    with open("out.jsonl", "wb") as file:
        file.writelines(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE) for record in records)


def parquet_write() -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    schema = pa.Table.from_pylist(next(batches(1))).schema
    with pq.ParquetWriter("loop.parquet", schema) as writer:
        for records in batches(65_536):
            writer.write_table(pa.Table.from_pylist(records, schema))


def parquet_read() -> None:
    import pyarrow.parquet as pq

    write(row for batch in pq.ParquetFile("in.parquet").iter_batches(10_000) for row in batch.to_pylist())


def avro_write() -> None:
    import fastavro

    fields = [{"name": name, "type": ["null", kind]} for name, kind in COLUMNS.items()]
    with open("loop.avro", "wb") as file:
        records = (record for some in batches() for record in some)
        fastavro.writer(
            file, {"type": "record", "name": "r", "fields": fields}, records, "deflate", codec_compression_level=1
        )


def avro_read() -> None:
    import fastavro

    with open("in.avro", "rb") as file:
        write(fastavro.reader(file))


def xml_read() -> None:
    from lxml import etree

    def records() -> Iterator[dict[str, Any]]:
        for _, element in etree.iterparse("in.xml", tag="order"):
            yield {child.tag: child.text for child in element}
            element.getparent().remove(element)

    write(records())


def excel_read() -> None:
    from python_calamine import CalamineWorkbook

    rows = CalamineWorkbook.from_path("in.xlsx").get_sheet_by_index(0, load_merged_cells=False).iter_rows()
    names = next(rows)
    write(dict(zip(names, row, strict=True)) for row in rows)


def postgres_write(url: str) -> None:
    import psycopg

    with psycopg.connect(url) as connection, connection.cursor().copy("copy loop from stdin") as copy:
        for records in batches():
            for record in records:
                copy.write_row([record[name] for name in COLUMNS])


def postgres_read(url: str) -> None:
    import psycopg
    from psycopg.rows import dict_row

    with psycopg.connect(url) as connection, connection.cursor("rows", row_factory=dict_row) as cursor:
        cursor.itersize = 10_000
        write(cursor.execute("select * from orders"))


def sqlite_write() -> None:
    import sqlite3

    with sqlite3.connect("orders.db") as connection:
        for records in batches():
            connection.executemany(f"insert into loop values ({', '.join(':' + name for name in COLUMNS)})", records)


def opensearch_write(url: str) -> None:
    import httpx

    with httpx.Client(headers={"content-type": "application/x-ndjson"}, timeout=120) as client:
        for records in batches(2500):
            lines = (orjson.dumps(line) for record in records for line in ({"index": {"_id": record["id"]}}, record))
            assert not client.post(f"{url}/loop/_bulk", content=b"\n".join(lines) + b"\n").json()["errors"]
        client.post(f"{url}/loop/_refresh")


def kafka_write(broker: str) -> None:
    from confluent_kafka import Producer

    def delivered(error: Any, message: Any) -> None:
        assert error is None

    producer = Producer({"bootstrap.servers": broker, "enable.idempotence": True, "enable.metrics.push": False})
    for records in batches():
        for record in records:
            producer.produce("loop", orjson.dumps(record), on_delivery=delivered)
        producer.flush()


def kafka_read(broker: str, count: str) -> None:
    from confluent_kafka import Consumer

    settings = {"auto.offset.reset": "earliest", "enable.auto.commit": False, "enable.metrics.push": False}
    consumer = Consumer(
        {"bootstrap.servers": broker, "group.id": uuid.uuid4().hex, "fetch.queue.backoff.ms": 10, **settings}
    )
    consumer.subscribe(["orders"])

    def records() -> Iterator[Any]:
        left = int(count)
        while left:
            messages = consumer.consume(min(left, 10_000), 0.1)
            left -= len(messages)
            yield from (orjson.loads(message.value() or b"") for message in messages if not message.error())

    write(records())
    consumer.commit(asynchronous=False)
    consumer.close()


def _store(url: str) -> Any:
    import s3fs

    return s3fs.S3FileSystem(key="tester", secret="s3cr3t-word", endpoint_url=url)


def s3_write(url: str) -> None:
    with _store(url).open("data/loop.jsonl", "wb") as file:
        for records in batches():
            file.write(b"".join(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE) for record in records))


def s3_read(url: str) -> None:
    import io

    with _store(url).open("data/in.jsonl") as file:
        write(map(orjson.loads, io.BufferedReader(file, 2**23)))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
