import datetime as dt
import multiprocessing
import shutil
import signal
import threading
from contextlib import closing, contextmanager

import pytest

from stageline.config.loader import load
from stageline.core.batch import Batch
from stageline.core.errors import FatalError, UsageError
from stageline.core.results import Results
from stageline.engine.ingest import ingest
from stageline.search.embedded import folder
from stageline.testing import SinkContract


class TestIndexSink(SinkContract):
    @pytest.fixture(autouse=True)
    def _index(self, index):
        self.index = index

    def sink(self, folder):
        return self.index.sink

    def stored(self, folder):
        return self.index.ask("rows=1000")["response"]["docs"]


@contextmanager
def writing(record):
    """p.yaml's sink, after a write that it has not committed."""
    plan = load("p.yaml")
    with closing(plan.environment()) as environment:
        sink, batch = environment.open(plan.outlets[0].sink, "other"), Batch.of([record], lambda row: {}, plan.limits)
        sink.begin(append=True)
        sink.write(sink.encode(batch, Results(batch, plan.limits)))
        yield sink


def test_the_last_write_of_an_id_wins(index):
    index.add([{"id": 1, "v_s": "a"}, {"id": "2", "v_s": "a"}, {"id": "1", "v_s": "b"}])
    index.add([{"id": 2.0, "v_s": "c"}])
    assert index.ask("sort=id asc")["response"]["docs"] == [{"id": "1", "v_s": "b"}, {"id": 2.0, "v_s": "c"}]


def test_deletes_and_commits_keep_their_place(index, commands, p):
    assert index.add(*commands).failed == 1
    assert sorted(index.ids()) == ["a", "d"] and "cannot parse" in p.letters()[0]["message"]


def test_a_value_that_does_not_suit_its_suffix_fails_only_its_record(index, p):
    bad = [
        {"n_i": "many"},
        {"n_is": [1, 2.5]},
        {"x_d": "NaN"},
        {"at_dt": "31/01/2024"},
        {"ok_b": "perhaps"},
        {"v_s": "x" * 40_000},
    ]
    good = [{"n_i": ""}, {"n_i": None}, {"n_i": " 7"}, {"n_is": []}, {"at_dt": "2024-01-31"}, {"ok_b": "TRUE"}]
    records = [
        {"id": str(n)} | fields
        for n, fields in enumerate(each for pair in zip(bad, good, strict=True) for each in pair)
    ]
    index.add([*records, {"name": "no id"}, {"id": ["a", "b"]}])
    assert index.ids() == ["1", "3", "5", "7", "9", "11"]
    messages = [letter["message"] for letter in p.letters()]
    assert messages[0] == 'field "n_i" must be a whole number of at most 64 bits, not "many"'
    assert len(messages) == 8 and 'has no "id"' in messages[6] and "one value" in messages[7]


def test_a_field_with_no_suffix_takes_any_value(index):
    values = [
        "Oak tree",
        7,
        7.0,
        7.5,
        True,
        10**30,
        ["elm", 8, [9]],
        {"a": "ash"},
        [{"a": "yew"}, {"a": "ash"}],
        "2024-01-31",
    ]
    assert index.add({"id": str(n), "v": value} for n, value in enumerate(values)).failed == 0
    found = {
        q: sorted(index.ids(f"q={q}"))
        for q in ("v:oak", "v:7", "v:true", f"v:{10**30}", "v:9", "v.a:ash", "v:2024-01-31")
    }
    assert list(found.values()) == [["0"], ["1", "2"], ["4"], ["5"], ["6"], ["7", "8"], ["9"]]
    assert index.ask("facet=on", "facet.field=v", "facet.limit=1")["facet_counts"]["facet_fields"] == {"v": ["7", 2]}


def test_types_that_json_lacks_come_back(index):
    index.add([{"id": "1", "day": "2024-01-31", "raw": "aGk="}], schema={"day": "date", "raw": "bytes"})
    assert index.ask("q=day:[2024-01-01 TO NOW]")["response"]["docs"] == [
        {"id": "1", "day": dt.date(2024, 1, 31), "raw": b"hi"}
    ]


def test_another_field_can_be_the_id(index):
    index.sink["id_field"] = "sku"
    index.add([{"sku": "a", "n": 1}, {"sku": "a", "n": 2}])
    assert index.ask("q=id:a")["response"]["docs"] == [{"sku": "a", "n": 2, "id": "a"}]


def test_any_number_of_text_fields(index):
    names = [f"f{n}_t" for n in range(folder.TEXT_SLOTS + 3)]
    index.add(
        [{"id": "all"} | dict.fromkeys(names[:-1], "solid oak"), {"id": "last", names[-1]: ["elm", "solid pine"]}]
    )
    last, before = names[-1], names[-2]
    for query, expected in {
        f'{before}:"solid oak"': ["all"],
        f"{last}:oak": [],
        f"{last}:so*": ["last"],
        f"{last}:pime~1": ["last"],
    }.items():
        assert index.ids(f"q={query}") == expected


def test_a_warm_pipeline_sees_each_commit_at_once(index):
    assert index.ask()["error"]["code"] == 503
    index.add([])
    assert index.ids("q=word:w0") == []
    for number in range(5):
        ingest(load("p.yaml"), [{"id": "1", "word": f"w{number}", f"new{number}": 1}])
        assert index.ids(f"q=word:w{number} AND new{number}:1") == ["1"]
    shutil.rmtree("ix")
    index.add([{"id": "2", "other": "x"}])
    assert index.ids("q=x") == ["2"]


def test_what_is_not_committed_is_never_seen(index):
    index.add([{"id": "kept"}])
    with writing({"id": "dropped"}):
        assert index.ids() == ["kept"]
    index.add([{"id": "later"}])
    assert sorted(index.ids()) == ["kept", "later"]


def test_a_second_writer_waits_and_then_says_who_holds_the_index(index):
    index.add([])
    with writing({"id": "first"}) as holder:
        index.sink["lock_timeout"] = 0.1
        with pytest.raises(
            FatalError, match=r'ix is being written by sink "other" of a pipeline in .* \(process \d+ on'
        ):
            index.add([{"id": "refused"}])
        index.sink["lock_timeout"] = 60
        (committer := threading.Timer(0.2, holder.commit)).start()
        index.add([{"id": "second"}])
        committer.join()
    assert sorted(index.ids()) == ["first", "second"]


def test_another_programs_writer_is_waited_for_too(index, p):
    index.add([])
    index.sink["lock_timeout"] = 0.1
    with folder.open_index(p.root / "ix").writer(), pytest.raises(FatalError, match="written by another program"):
        index.add([{"id": "refused"}])


def test_a_worker_forked_during_a_write_does_not_keep_the_index_locked(index):
    index.add([])
    index.sink["lock_timeout"] = 5
    with writing({"id": "first"}) as holder:
        (worker := multiprocessing.get_context("fork").Process(target=signal.pause)).start()
        try:
            holder.commit()
            index.add([{"id": "second"}])
        finally:
            worker.kill()
            worker.join()
    assert sorted(index.ids()) == ["first", "second"]


def test_two_sinks_of_one_pipeline_share_an_index(index, p):
    sinks = [index.sink | {"when": f"record.n == {n}", "lock_timeout": 1} for n in (1, 2)]
    p.pipeline(records=[{"id": "a", "n": 1}, {"id": "b", "n": 2}], sinks=sinks)
    assert p.run().written == 2 and sorted(index.ids()) == ["a", "b"]


def test_a_folder_of_other_files_is_left_alone(index, p):
    p.write("ix/notes.txt", "mine")
    with pytest.raises(UsageError, match="holds other files"):
        index.add([{"id": "1"}])


def test_another_format_is_refused(index, p):
    index.add([{"id": "1"}])
    p.write(f"ix/{folder.CATALOGUE}", {"format": folder.FORMAT + 1})
    assert f"has format {folder.FORMAT + 1}" in index.ask()["error"]["msg"]
    with pytest.raises(FatalError, match="has format"):
        index.add([{"id": "2"}])
