import datetime as dt
from decimal import Decimal

import pytest
import sqlalchemy as sa

from stageline import Pipeline
from stageline.testing import SinkContract, SourceContract


class Database:
    def __init__(self, url, table):
        self.url, self.table = url, table
        self.engine = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool)

    def __call__(self, statement):
        """Run a statement in which T stands for the test's table."""
        with self.engine.begin() as connection:
            result = connection.execute(sa.text(statement.replace(" T", f" {self.table}")))
            return list(map(tuple, result)) if result.returns_rows else None

    def end(self, **properties):
        return {"type": "sql", "url": self.url} | ({} if "query" in properties else {"table": self.table}) | properties


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.integration)])
def db(request, tmp_path, name):
    url = f"sqlite:///{tmp_path}/a.db" if request.param == "sqlite" else request.getfixturevalue("postgres").url
    return Database(url, name)


@pytest.fixture
def pg(postgres, name):
    return Database(postgres.url, name)


def from_db(p, source, **options):
    p.write("p.yaml", {"source": source, "sinks": [{"type": "file", "path": "out.jsonl"}]})
    summary = p.run(**options)
    assert summary.status == "succeeded", summary.error
    return summary


@pytest.mark.parametrize("constraint", ["primary key", ""])
def test_upserts_leave_absent_fields_alone_and_the_last_wins(p, db, constraint):
    db(f"create table T (id integer {constraint}, a text not null, b text default 'new')")
    db("insert into T values (1, 'old', 'old')")
    records = [
        {"id": 1, "b": "one"},
        {"id": 2, "a": "x"},
        {"id": 3, "a": "y", "b": "z"},
        {"id": 3.0, "b": None},
        {"ID": 4},
        {"id": 2, "A": "last"},
        {"id": 5},
    ]
    p.pipeline([], records, sinks=[db.end(key="id")])
    assert p.run().written == 5
    assert db("select * from T order by id") == [(1, "old", "one"), (2, "last", "new"), (3, "y", None)]
    assert [letter["record"] for letter in p.letters()] == [{"ID": 4}, {"id": 5}]


def test_each_refused_row_is_one_dead_letter(p, db):
    db("create table T (n bigint check (n % 7 <> 0))")
    p.pipeline([], [*({"n": n} for n in range(1, 50)), {"n": 2**70}, {"m": 1}], sinks=[db.end()])
    p.run()
    assert db("select n from T") == [(n,) for n in range(1, 50) if n % 7]
    assert [letter["record"] for letter in p.letters()] == [
        *({"n": n} for n in range(7, 50, 7)),
        {"n": 2**70},
        {"m": 1},
    ]


def test_names_are_quoted_and_late_fields_get_columns(p, db):
    odd = 'a "b"; 100% :c ?'
    records = [{"id": 1, odd: "'); --", "later": None}, {"id": 2, "later": 2.5, "order": {"x": [1]}}]
    p.pipeline([], records, sinks=[db.end(table=f"{db.table} %s", key=["id"], create_table=True)])
    assert p.run(split_bytes=1).status == "succeeded"
    from_db(p, db.end(table=f"{db.table} %s"))
    first, second = p.read()
    assert (first[odd], first["later"], second["later"]) == ("'); --", None, 2.5)
    assert second["order"] in ({"x": [1]}, '{"x":[1]}')


def test_plain_rows_arrive_exactly(p, db):
    db("create table T (n bigint, x double precision, ok boolean, t text)")
    rows = [
        (2**62, 1e-300, True, "a\tb\r\nc\\N"),
        (None, None, None, None),
        (-1, 0.1, False, "\\."),
        (0, 1e22, True, ""),
        (1, 2.0, True, "null"),
    ]
    p.pipeline([], [dict(zip(["n", "x", "ok", "t"], row, strict=True)) for row in rows], sinks=[db.end()])
    p.run()
    assert db("select * from T") == rows


def test_a_missing_table_is_not_created_unasked(p, db):
    db("create table T_other (n integer)")
    p.pipeline([], [{"n": 1}], sinks=[db.end()])
    assert "set `create_table`" in p.run().error


def test_the_cursor_misses_no_row_that_shares_the_last_value(p, db):
    db("create table T (id integer, at timestamp)")
    db("insert into T values (5, '2026-01-01 10:00:00'), (6, '2026-01-02 10:00:00'), (7, null)")
    source = db.end(cursor="at")
    assert from_db(p, source).read == 3
    assert from_db(p, source).read == 0
    db("insert into T values (1, '2026-01-02 10:00:00'), (6, '2026-01-02 10:00:00'), (8, null)")
    assert from_db(p, source, split_bytes=1).read == 3
    db("insert into T values (9, '2026-01-03 10:00:00')")
    assert from_db(p, source).read == 1
    assert sorted(record["id"] for record in p.read()) == [1, 5, 6, 6, 7, 8, 9]


def test_parameters_are_bound(p, db):
    db("create table T (n integer, t text)")
    db("insert into T values (1, 'a'), (2, 'x'' or ''1''=''1')")
    query = f"select n, ' :colon 5%' as t from {db.table} where t = :t; "
    from_db(p, db.end(query=query, parameters={"t": "x' or '1'='1", "unused": 1}))
    assert p.read() == [{"n": 2, "t": " :colon 5%"}]


def test_a_lookup_asks_once_for_many_keys_and_remembers(p, db):
    from stageline.config.loader import load

    db("create table T (id integer primary key, name text)")
    db("insert into T values (1, 'one'), (2, 'two')")
    resources = {"names": db.end(key="id", value="name") | {"type": "lookup"}}
    p.pipeline([], [], resources=resources)
    environment = load(p.root / "p.yaml").environment()
    lookup = environment.context("test").resource("names")
    assert lookup.lookup([1, "2", 3, "x"]) == {"1": "one", "2": "two"}
    assert [lookup.lookup(key) for key in (2, 3)] == ["two", None]
    assert lookup.context.counters == {"queries": 1}
    environment.close()
    script = p.js("emitter.emit({name: context.getLookup('names').lookup(input.id)});")
    assert list(Pipeline([script], resources=resources).process([{"id": 2}, {"id": 9}])) == [
        {"name": "two"},
        {"name": None},
    ]


@pytest.mark.integration
def test_postgres_types_arrive_unchanged(p, pg):
    columns = "id uuid primary key, n numeric, at timestamptz, day date, raw bytea, doc jsonb, tags text[], took interval, r int4range"
    pg(f"create table T ({columns})")
    pg(f"create table T_copy ({columns})")
    pg("""insert into T values (gen_random_uuid(), 12345678901234567890.120, now(), '2024-02-29', '\\x00ff',
        '{"a": [0.12345678901234567890123]}', array['a"b', null, 'c\\d'], '1 month 2 seconds', '[1,5)')""")
    p.write(
        "p.yaml",
        {
            "source": pg.end(),
            "stages": [p.js("emitter.emit(input);")],
            "sinks": [pg.end(table=f"{pg.table}_copy", key="id")],
        },
    )
    assert p.run().written == 1, p.letters()
    assert pg("select t::text from T_copy t") == pg("select t::text from T t")


@pytest.mark.integration
def test_postgres_is_not_left_to_round_or_guess(p, pg):
    pg("create table T (n integer, price numeric(6, 2), day date, at timestamp)")
    good = {"n": 2.0, "price": 1.5, "day": "2024-02-29", "at": "2024-01-01T12:00:00+02:00"}
    p.pipeline(
        [],
        [good, {"n": 1.5}, {"price": 1.234}, {"day": "2024-01-01T10:00"}, {"day": "01/02/2024"}, {"day": "a\0"}],
        sinks=[pg.end()],
    )
    assert p.run().failed == 5
    assert pg("select * from T") == [(2, Decimal("1.50"), dt.date(2024, 2, 29), dt.datetime(2024, 1, 1, 10))]


@pytest.mark.integration
def test_a_wrong_password_stops_the_run_and_is_shown_nowhere(p, pg):
    url = pg.url.replace(":s3cr3t-word", "") + "?password=wr0ng-word"
    p.write("p.yaml", {"source": pg.end(url=url), "sinks": [{"type": "file", "path": "out.jsonl"}]})
    said = p.cli("run", "p.yaml", status=1).stderr
    assert "authentication failed" in said
    assert "wr0ng" not in said
    assert not any(b"wr0ng" in path.read_bytes() for path in (p.root / ".stageline").rglob("*") if path.is_file())


@pytest.mark.integration
@pytest.mark.parametrize("way", ["key", "query", "cursor", "sink"])
def test_nothing_is_lost_or_repeated_when_postgres_restarts(p, pg, postgres, outage, way):
    records = [{"n": n} for n in range(3000)]
    pg("create table T (n integer primary key)")
    if way == "sink":
        p.pipeline([], records, sinks=[pg.end()])
    else:
        pg("insert into T select generate_series(0, 2999)")
        source = pg.end(**{"key": {}, "query": {"query": f"select * from {pg.table}"}, "cursor": {"cursor": "n"}}[way])
        p.write("p.yaml", {"source": source, "sinks": [{"type": "file", "path": "out.jsonl"}]})
    outage(p, postgres)
    assert ([{"n": n} for (n,) in pg("select n from T order by n")] if way == "sink" else p.read()) == records


class Contract:
    @pytest.fixture(autouse=True)
    def _database(self, db):
        self.db = db


class TestTableSource(Contract, SourceContract):
    def properties(self):
        return {}

    def source(self, folder, records):
        self.db("create table T (id text primary key, text text)")
        with self.db.engine.begin() as connection:
            connection.execute(sa.text(f"insert into {self.db.table} values (:id, :text)"), records)
        return self.db.end(**self.properties())


class TestQuerySource(TestTableSource):
    def properties(self):
        return {"query": f"select * from {self.db.table}"}


class TestCursorSource(TestTableSource):
    ordered = False

    def properties(self):
        return {"query": f"select *, substr(id, 1, 3) as tens from {self.db.table}", "cursor": "tens"}

    def comparable(self, record):
        return [record["id"], record["text"]]


class TestSink(Contract, SinkContract):
    def sink(self, folder):
        return self.db.end(key="id", create_table=True)

    def stored(self, folder):
        return [{"id": key, "text": text} for key, text in self.db("select id, text from T")]
