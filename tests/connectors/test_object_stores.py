import io
import json

import fsspec
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stageline.testing import SinkContract, SourceContract

integration = pytest.mark.integration
OUT = [{"type": "file", "path": "out.jsonl"}]


class Bucket:
    """A prefix of its own in the test server's bucket."""

    def __init__(self, server, name):
        self.storage, self.prefix = server.storage, f"data/{name}"
        self.store = fsspec.filesystem(
            "s3", key="tester", secret=server.storage["secret_key"], endpoint_url=server.url, use_listings_cache=False
        )

    def put(self, key, content):
        data = (
            content if isinstance(content, bytes) else "".join(json.dumps(record) + "\n" for record in content).encode()
        )
        self.store.pipe(f"{self.prefix}/{key}", data)

    def records(self, pattern):
        found = []
        for key in sorted(self.store.glob(f"{self.prefix}/{pattern}")):
            data = self.store.cat(key)
            found += (
                pq.read_table(io.BytesIO(data)).to_pylist()
                if key.endswith(".parquet")
                else map(json.loads, data.splitlines())
            )
        return found

    def end(self, key, **properties):
        return {"type": "file", "path": f"s3://{self.prefix}/{key}", "storage": self.storage} | properties


@pytest.fixture
def bucket(s3, name):
    return Bucket(s3, name)


def test_lines_are_cut_without_looking_and_each_is_read_once(p, name):
    @given(
        st.lists(
            st.tuples(st.text("ab¿", max_size=20), st.sampled_from(["\n", "\r\n", "\r"])), min_size=1, max_size=12
        ),
        st.booleans(),
        st.integers(1, 3),
    )
    def check(lines, with_mark, split_bytes):
        text = "\ufeff" * with_mark + "".join(line + ending for line, ending in lines)
        fsspec.filesystem("memory").pipe(f"/{name}/in.txt", text.encode())
        p.pipeline(source=f"memory://{name}/in.txt")
        summary = p.run(split_bytes=split_bytes, workers=1)
        assert summary.status == "succeeded", summary.error
        assert p.read() == [{"line": line} for line, _ in lines if line]

    check()


@integration
def test_a_prefix_a_glob_and_a_missing_key(p, bucket):
    bucket.put("in/b.csv", b"n\n2\n")
    bucket.put("in/a/x.jsonl", b'{"n": 1}\nbroken\n')
    bucket.put("in/_SUCCESS", b"")
    bucket.put("in-other/c.jsonl", [{"n": 3}])
    for key, expected in [
        ("in", [{"n": 1}, {"n": "2"}]),
        ("in/*.csv", [{"n": "2"}]),
        ("**/*.jsonl", [{"n": 3}, {"n": 1}]),
    ]:
        p.write("p.yaml", {"source": bucket.end(key), "sinks": OUT})
        p.run()
        assert p.read() == expected
    assert p.letters()[-1]["origin"] == {"path": f"s3://{bucket.prefix}/in/a/x.jsonl", "line": 2}
    p.write("p.yaml", {"source": bucket.end("nothing.csv"), "sinks": OUT})
    assert "no file matches" in p.run().error


@integration
def test_parquet_goes_there_and_back_through_workers(p, bucket):
    records = [{"n": n, "text": f"row {n}"} for n in range(20_000)]
    p.pipeline([], records, sinks=[bucket.end("out.parquet")])
    p.run()
    p.write("p.yaml", {"source": bucket.end("out.parquet"), "sinks": OUT})
    assert p.run(workers=2, small_input=0).status == "succeeded"
    assert p.read() == records


@integration
def test_an_incremental_crawl(p, bucket):
    bucket.put("docs/a.txt", b"one")
    bucket.put("docs/b.txt", b"two")
    p.write("p.yaml", {"source": bucket.end("docs", type="crawl", incremental=True), "sinks": OUT})
    assert [p.run().read, p.run().read] == [2, 0]
    bucket.put("docs/b.txt", b"six")
    assert p.run().read == 1
    assert [record["_raw_content_"] for record in p.read()] == ["b25l", "dHdv", "c2l4"]


@integration
def test_a_wrong_key_stops_the_run_and_is_shown_nowhere(p, bucket):
    bucket.put("in.jsonl", [{"n": 1}])
    p.write(
        "p.yaml",
        {"source": bucket.end("in.jsonl", storage=bucket.storage | {"secret_key": "wr0ng-word"}), "sinks": OUT},
    )
    said = p.cli("run", "p.yaml", status=1).stderr
    assert ("trying again" in said, "wr0ng" in said, "no file matches" in said) == (False, False, False), said
    assert not any(b"wr0ng" in path.read_bytes() for path in (p.root / ".stageline").rglob("*") if path.is_file())


@integration
@pytest.mark.parametrize("way", ["source", "sink"])
def test_nothing_is_lost_when_the_server_restarts(p, s3, bucket, outage, way):
    records = [{"n": n} for n in range(20_000 if way == "source" else 3000)]
    if way == "source":
        bucket.put("in.jsonl", records)
        p.write("p.yaml", {"source": bucket.end("in.jsonl"), "sinks": OUT})
    else:
        p.pipeline([], records, sinks=[bucket.end("out.jsonl", roll={"size": 8000})])
    outage(p, s3, after=1 if way == "source" else 1500)
    assert (p.read() if way == "source" else bucket.records("out.jsonl/part-*")) == records


class Contract:
    @pytest.fixture(autouse=True)
    def _bucket(self, bucket):
        self.bucket = bucket


@integration
class TestSource(Contract, SourceContract):
    def source(self, folder, records):
        self.bucket.put("in/a.jsonl", records[:30])
        self.bucket.put("in/b.jsonl", records[30:])
        return self.bucket.end("in")


@integration
class TestObjectSink(Contract, SinkContract):
    key, pattern, properties = "out.jsonl", "out.jsonl", ()

    def sink(self, folder):
        return self.bucket.end(self.key, **dict(self.properties))

    def stored(self, folder):
        return self.bucket.records(self.pattern)


class TestParquetObjectSink(TestObjectSink):
    key = pattern = "out.parquet"


class TestPartsSink(TestObjectSink):
    key, pattern, properties = "out.parquet", "out.parquet/part-*", (("roll", {"size": 2000}),)
