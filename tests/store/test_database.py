import json
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stageline.core.errors import UsageError
from stageline.store.database import Store
from stageline.store.documents import Write
from stageline.store.queries import And, Collection, Directory, Field, Not, Or, Range, Uris, Value, Word

NAME = Field("property", "name")


def put(store, documents, *collections, database="staging"):
    with store.transaction():
        store.apply(
            Write(database, uri, "xml", value.encode(), list(collections))
            if isinstance(value, str)
            else Write(database, uri, "json", value and json.dumps(value).encode(), list(collections))
            for uri, value in documents.items()
        )


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path / "hub.db", create=True)) as opened:
        put(opened, {"/a/1": {"name": "Ann", "n": 1}, "/a/b/2": {"deep": [{"name": ["José", "x"]}], "n": "1"}}, "A")
        put(opened, {"/c": {"name": "O'Neil", "n": True}, "/d": {"name": "ann", "n": 10.5}}, "A", "B")
        put(opened, {"/x": '<p xmlns:k="urn:k" id="7"><k:name>Ann</k:name><n>3</n></p>'})
        put(opened, {"/other": {"name": "Ann"}}, "A", database="final")
        yield opened


@pytest.mark.parametrize(
    "query, expected",
    [
        (Collection(("B", "none")), "/c /d"),
        (Directory(("/a/",)), "/a/1 /a/b/2"),
        (Directory(("/a/",), deep=False), "/a/1"),
        (Uris(("/c", "/other")), "/c"),
        (Value(NAME, ("ann",)), "/a/1 /d"),
        (Value(NAME, ("Ann",)), "/a/1"),
        (Value(NAME, ("ann",), heeds=7), "/d"),
        (Value(NAME, ("jose",)), "/a/b/2"),
        (Value(NAME, ("josè",)), ""),
        (Value(NAME, ("o neil",)), "/c"),
        (Value(NAME, ("o-neil",)), ""),
        (Value(NAME, (*map(str, range(1200)), "x")), "/a/b/2"),
        (Value(Field("property", "n"), (1,)), "/a/1"),
        (Value(Field("property", "n"), ("1",)), "/a/b/2"),
        (Value(Field("property", "n"), (True,)), "/c"),
        (Value(Field("element", "{urn:k}name"), ("ann",)), "/x"),
        (Value(Field("element", "name"), ("ann",)), ""),
        (Value(Field("attribute", "p", "id"), ("7",)), "/x"),
        (Range(Field("property", "n"), ">", 2), "/d"),
        (Range(Field("element", "n"), "<", 20), "/x"),
        (Word(Field("text"), ("neil",)), "/c"),
        (And((Collection(("A",)), Not(Collection(("B",))))), "/a/1 /a/b/2"),
        (And((Collection(("B",)), Value(NAME, ("ann",)))), "/d"),
        (Or((Uris(("/x",)), Value(NAME, ("x",)))), "/a/b/2 /x"),
        (Or(), ""),
    ],
)
def test_queries(store, query, expected):
    assert list(store.uris("staging", query)) == expected.split()
    assert store.count("staging", query) == len(expected.split())


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from([None, 1, 2, 3])), max_size=12))
def test_the_index_follows_every_replacement_and_deletion(steps):
    with closing(Store(":memory:", create=True)) as store:
        model = {}
        for uri, value in steps:
            put(store, {uri: value and {"name": value}})
            model[uri] = value
            assert list(store.uris("staging", Value(NAME, (2,)))) == sorted(key for key in model if model[key] == 2)


@pytest.mark.parametrize("query", [Value(NAME, ("n7",)), And((Collection(("A",)), Value(NAME, ("n7",))))])
def test_a_join_does_not_scan(store, query):
    put(store, {f"/n/{number}": {"name": f"n{number}"} for number in range(5000)}, "A")
    assert list(store.uris("staging", query)) == ["/n/7"]
    steps = []
    store._db.set_progress_handler(lambda: steps.append(1), 10)
    assert list(store.uris("staging", query)) == ["/n/7"]
    assert store.count("staging", query) == 1
    assert len(steps) < 60


def test_long_results_come_in_order_while_the_store_is_written(store):
    uris = sorted(f"/n/{number}" for number in range(700))
    put(store, {uri: {"n": 1} for uri in uris}, "N")
    found = []
    for uri in store.uris("staging", Collection(("N",))):
        found.append(uri)
        put(store, {uri: {"n": 2}}, database="final")
    assert found == uris


def test_a_transaction_that_fails_leaves_nothing(store):
    with pytest.raises(ZeroDivisionError), store.transaction():
        store.apply([Write("staging", "/new", "text", b"x", ["New"])])
        raise ZeroDivisionError
    assert store.get("staging", "/new") is None
    put(store, {"/newer": {"a": 1}}, "New")
    assert store.collections("staging") == {"A": 4, "B": 2, "New": 1}


def test_other_files_are_refused_and_left_alone(tmp_path, store):
    (tmp_path / "notes.txt").write_text("not a database " * 20)
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("create table mine (a)")
    store._db.execute("pragma user_version = 99")
    for name, message in [("notes.txt", "not a database"), ("other.db", "another program"), ("hub.db", "format 99")]:
        with pytest.raises(UsageError, match=message):
            Store(tmp_path / name, create=True)
    with pytest.raises(UsageError, match="there is no store"):
        Store(tmp_path / "missing.db")
