import csv
import json

import pytest

from stageline.connectors.files.sink import FileSink
from stageline.connectors.files.source import FileSource
from stageline.testing import SinkContract, SourceContract


class TestJsonLinesSource(SourceContract):
    type = "file"

    def source(self, folder, records):
        (folder / "in.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
        return {"type": self.type, "path": "in.jsonl"}


class TestJsonLinesSink(SinkContract):
    type = "file"

    def sink(self, folder):
        return {"type": self.type, "path": "out.jsonl"}

    def stored(self, folder):
        return [json.loads(line) for line in (folder / "out.jsonl").read_bytes().splitlines()]


class TestCsvSink(SinkContract):
    def sink(self, folder):
        return {"type": "file", "path": "out.csv"}

    def stored(self, folder):
        with open(folder / "out.csv", newline="", encoding="utf-8-sig") as file:
            return list(csv.DictReader(file))


def test_a_source_that_ignores_its_position_fails_the_contract(tmp_path):
    class Forgetful(FileSource):
        def splits(self, position):
            return super().splits(None)

    contract = TestJsonLinesSource()
    contract.type = Forgetful
    with pytest.raises(AssertionError, match="records, not 80"):
        contract.test_it_goes_on_from_a_position_with_nothing_lost_or_repeated(tmp_path)


def test_a_sink_that_always_starts_afresh_fails_the_contract(tmp_path):
    class Clobbering(FileSink):
        def begin(self, *, append):
            super().begin(append=False)

    contract = TestJsonLinesSink()
    contract.type = Clobbering
    with pytest.raises(AssertionError, match="70 records, not 80"):
        contract.test_appending_keeps_what_is_there(tmp_path)
