import csv
import gzip
import json

import pytest

from stageline.connectors.files.sink import FileSink
from stageline.core.batch import Batch
from stageline.core.context import Environment
from stageline.core.limits import Limits
from stageline.core.results import Results


def write(p, name, records, **properties):
    p.pipeline(records=records, sinks=[{"type": "file", "path": name, **properties}])
    return p.run(split_bytes=1)


def rows(path, encoding="utf-8"):
    with open(path, newline="", encoding=encoding) as file:
        return list(csv.reader(file))


def test_csv_keeps_late_fields_and_awkward_text(p):
    write(p, "out.csv", [{"a": "x\ry"}, {"b": [1, None], "a": True}, {"c": None, "a": 1.5}])
    assert rows("out.csv") == [["a", "b", "c"], ["x\ry", "", ""], ["true", "[1,null]", ""], ["1.5", "", ""]]


def test_formulas_stay_text_and_are_counted(p):
    formulas = ["=1+1", "+SUM(A1)", "-2+3", "@SUM(1)", "\t=cmd|' /C calc'!A0", "-A1"]
    harmless = ["+47 22 33 44 55", "+1 (555) 123-4567 x12", "-1.5", "-1e5", "-5%", "@ann", "@ann thanks!", "-", "a=b"]
    summary = write(p, "out.csv", [{"=h": text} for text in formulas + harmless])
    assert [row[0] for row in rows("out.csv")] == ["'" + text for text in ["=h", *formulas]] + harmless
    assert summary.sinks[0].metrics == {"formulas_escaped": 7}


def test_a_record_that_the_format_cannot_hold_fails_alone(p):
    write(p, "out.csv", [{"a": "é"}, {"a": "😀"}], encoding="cp1252")
    assert (rows("out.csv", "cp1252"), len(p.letters())) == ([["a"], ["é"]], 1)
    assert write(p, "out.txt", [{"a": "x"}, {"a": "y\nz"}, {"a": 1, "b": 2}]).failed == 2
    assert (p.root / "out.txt").read_text() == "x\n"


@pytest.mark.parametrize("records", [[], [{"a": 1}, {"a": "\n"}]])
def test_json_and_compression(p, records):
    write(p, "out.json.gz", records)
    write(p, "out.jsonl.gz", records)
    assert json.loads(gzip.decompress((p.root / "out.json.gz").read_bytes())) == records
    assert [
        json.loads(line) for line in gzip.decompress((p.root / "out.jsonl.gz").read_bytes()).splitlines()
    ] == records


def test_replacing_keeps_the_files_mode_and_links(p):
    p.write("real.jsonl", "old").chmod(0o600)
    (p.root / "out.jsonl").symlink_to("real.jsonl")
    write(p, "out.jsonl", [{"a": 1}])
    assert (p.read("real.jsonl"), (p.root / "real.jsonl").stat().st_mode & 0o777) == ([{"a": 1}], 0o600)


@pytest.mark.parametrize("name", ["out.txt", "out.csv"])
@pytest.mark.parametrize("append", [False, True])
def test_recovery_undoes_what_was_not_committed(p, name, append):
    def opened():
        return Environment(p.root, {}, Limits(), {}).open(FileSink(path=name), "out")

    def put(sink, text):
        batch = Batch.of([{"v": text}], lambda row: {}, Limits())
        sink.write(sink.encode(batch, Results(batch, Limits())))

    p.write(name, "v\nold")
    sink = opened()
    sink.begin(append=append)
    put(sink, "one")
    token = sink.commit()
    put(sink, "lost")
    sink.commit()
    sink.close()
    sink = opened()
    sink.recover(token)
    put(sink, "two")
    token = sink.finish()
    sink.close()
    for _ in range(2):
        sink = opened()
        sink.recover(token)
        sink.publish()
        sink.close()
    start = ["v", "old"] if append else ["v"] * (name == "out.csv")
    assert (p.root / name).read_text().split() == [*start, "one", "two"]
    assert not list(p.root.glob(".out*"))
