"""Against a real Solr."""

import random
import threading
import time

import pytest

from stageline.core.errors import FatalError
from stageline.testing import SinkContract

pytestmark = pytest.mark.integration

WORDS = "oak elm ash pine table chair lamp Solid red wi-fi don't 3.14 e.g. foo_bar café 1,000 a:b running runs the 東京".split()

QUERIES = [
    "q=*:*",
    "fq=kind_s:oak",
    "q=body_t:oak",
    "q=body_t:(oak AND elm)",
    "q=oak elm&df=body_t&q.op=AND",
    "q=oak AND elm OR ash&df=body_t",
    "q=oak OR elm AND ash&df=body_t",
    "q=oak elm OR ash&df=body_t&q.op=AND",
    "q=+oak elm -ash&df=body_t",
    "q=oak || !elm&df=body_t",
    "q=(oak OR elm) AND NOT (ash pine)&df=body_t",
    "q=-body_t:oak",
    'q=body_t:"oak table"',
    'q=body_t:"oak table"~2',
    'q=body_t:"wi-fi solid"',
    "q=body_t:wi-fi",
    "q=body_t:don",
    "q=body_t:don't",
    "q=body_t:3.14 body_t:14",
    "q=body_t:foo body_t:000 body_t:b",
    "q=body_t:e.g",
    "q=body_t:CAFÉ",
    "q=body_t:cafe",
    "q=body_t:京",
    "q=body_t:Ta*",
    "q=body_t:?a?p",
    "q=body_t:/(el|as)[mh]/",
    "q=body_t:tabel~1",
    "q=body_t:[oak TO red}",
    "q=notes_txt_en:run",
    "q=notes_txt_en:(the AND chairs)",
    "q=title:oak",
    "q=kind_s:Solid",
    "q=kind_s:solid",
    "q=kind_s:[elm TO oak]",
    "q=kind_s:*a*",
    "q=tags_ss:(oak AND elm)",
    "q=-tags_ss:*",
    "q=price_d:[-10.5 TO 20}",
    "q=stock_i:{3 TO *]",
    "q=stock_i:\\-2",
    "q=sizes_is:[2 TO 3]",
    "q=weight:[0 TO 4]",
    "q=new_b:true",
    "q=added_dt:[2024-03-31T00:00:00Z-1MONTH TO NOW/YEAR+1YEAR}&NOW=1720000000000",
    "q=*:*&fq={!terms f=kind_s}oak,elm&fq=stock_i:[0 TO *]",
    "q=oak table&defType=edismax&qf=title^2 body_t",
    "q=oak table lamp&defType=edismax&qf=title body_t&mm=2",
    "q=oak table -lamp&defType=edismax&qf=title body_t&mm=100%",
    "q=oak table&defType=edismax&qf=title body_t&q.op=AND&pf=body_t&bq=kind_s:oak^3",
    'q=oak "red (lamp&defType=edismax&qf=body_t',
    "q=+oak lamp&defType=dismax&qf=body_t",
    "defType=edismax&qf=body_t",
]
FACETS = (
    "facet=true&facet.field=kind_s&facet.field=tags_ss&f.tags_ss.facet.limit=5&f.tags_ss.facet.missing=true"
    "&facet.field=new_b&facet.field=title_str&f.title_str.facet.prefix=oak&f.title_str.facet.sort=index"
    "&facet.field=stock_i&f.stock_i.facet.mincount=2&facet.field=sizes_is&f.sizes_is.facet.mincount=1"
    "&facet.query=price_d:[* TO 0]&facet.range=price_d&facet.range=stock_i&facet.range=added_dt&facet.range.other=all"
    "&facet.range.start=-20&facet.range.end=30&facet.range.gap=12.5&f.stock_i.facet.range.gap=4"
    "&f.stock_i.facet.range.include=upper&f.stock_i.facet.range.hardend=true"
    "&f.added_dt.facet.range.start=2024-01-31T00:00:00Z&f.added_dt.facet.range.end=2024-09-01T00:00:00Z"
    "&f.added_dt.facet.range.gap=+1MONTH"
)


def catalogue():
    draw = random.Random(7)
    for number in range(300):
        record = {
            "title": " ".join(draw.choices(WORDS[:7], k=2)),
            "body_t": " ".join(draw.choices(WORDS, k=8)) + ".",
            "notes_txt_en": " ".join(draw.choices(WORDS, k=3)),
            "kind_s": draw.choice(WORDS[:9]),
            "tags_ss": draw.choices(WORDS[:9], k=draw.randint(1, 4)),
            "price_d": draw.randint(-60, 80) / 2,
            "stock_i": draw.randint(-5, 12),
            "sizes_is": draw.choices(range(6), k=3),
            "weight": draw.randint(0, 9),
            "new_b": draw.random() < 0.3,
            "added_dt": f"2024-{draw.randint(1, 12):02}-{draw.randint(1, 29):02}T00:00:00Z",
        }
        yield {"id": f"{number:03}"} | {name: value for name, value in record.items() if draw.random() < 0.9}


@pytest.fixture(scope="module")
def both(solr, new_index, tmp_path_factory):
    pair = new_index(), solr.core(tmp_path_factory.mktemp("core"))
    for each in pair:
        assert each.add(catalogue()).written == 300
    yield pair
    pair[1].close()


@pytest.fixture
def core(solr, p):
    made = solr.core(p.root)
    yield made
    made.close()


@pytest.mark.parametrize("query", QUERIES)
def test_the_embedded_index_agrees_on_matches_and_facets(both, query):
    ours, theirs = (each.ask(*f"{query}&{FACETS}&fl=id&sort=id asc&rows=300".split("&")) for each in both)
    assert ours["response"] == theirs["response"]
    assert ours["facet_counts"] == theirs["facet_counts"]


@pytest.mark.parametrize(
    "sort", ["kind_s asc", "kind_s desc", "new_b desc, kind_s asc", "price_d desc", "added_dt asc"]
)
def test_the_embedded_index_agrees_on_order(both, sort):
    ours, theirs = (each.ids("fq=price_d:* AND added_dt:*", f"sort={sort}, id desc", "start=7") for each in both)
    assert ours == theirs


def test_the_embedded_index_agrees_on_highlights_and_excluded_filters(both):
    params = 'q=body_t:"oak table" body_t:lam*&fq={!tag=k}kind_s:oak&hl=true&hl.fl=body_t&hl.fragsize=0&rows=300'
    ours, theirs = (each.ask(*f"{params}&facet=on&facet.field={{!ex=k}}kind_s".split("&")) for each in both)
    for marked in theirs["highlighting"].values():
        marked["body_t"] = [
            text.replace("<em>oak table</em>", "<em>oak</em> <em>table</em>") for text in marked["body_t"]
        ]
    assert ours["highlighting"] == theirs["highlighting"] != {}
    assert ours["facet_counts"] == theirs["facet_counts"]


def test_a_bad_query_is_the_senders_fault(both):
    for each in both:
        error = each.ask("q=nosuch:x")["error"]
        assert error["code"] == 400 and "undefined field" in error["msg"]


def test_only_the_bad_documents_become_dead_letters(core, p):
    records = [{"id": str(n), "n_i": "many" if n in (0, 17, 18, 49) else n} for n in range(50)]
    summary = core.add([*records, {"id": "1", "n_i": 100}, {"n_i": 5}])
    assert (summary.written, summary.failed) == (47, 5)
    assert [letter["record"].get("id") for letter in p.letters()] == ["0", "17", "18", "49", None]
    assert "many" in p.letters()[0]["message"]
    assert len(core.ids()) == 46 and core.ids("q=n_i:100") == ["1"]


def test_an_atomic_update_beside_a_bad_document_is_applied_once(core):
    core.add([{"id": "a", "n_i": 1}, {"id": "b", "n_i": 1}])
    core.add([{"id": "a", "n_i": {"inc": 1}}, {"id": "c", "n_i": "x"}, {"id": "b", "n_i": {"inc": 1}}])
    assert sorted(core.ids("q=n_i:2")) == ["a", "b"]


def test_typed_values_arrive(core):
    record = {"id": 7, "day_dt": "2024-01-31", "at_dt": "2024-01-31T12:00:00+02:00", "n_l": 2**62 + 1}
    assert core.add([record], schema={"day_dt": "date", "at_dt": "timestamp"}).failed == 0
    assert core.ask("fl=id,*_dt,n_l")["response"]["docs"] == [
        {"id": "7", "day_dt": "2024-01-31T00:00:00Z", "at_dt": "2024-01-31T10:00:00Z", "n_l": 2**62 + 1}
    ]


def test_deletes_and_commits_keep_their_place(core, commands):
    assert core.add(*commands).failed == 1
    assert sorted(core.ids()) == ["a", "d"]


def test_a_core_that_is_not_there_stops_the_run(solr, core, p):
    core.sink["url"] = f"{solr.url}/absent"
    with pytest.raises(FatalError, match="has no core or collection"):
        core.add([{"id": "1"}])


def test_nothing_is_lost_when_solr_is_killed_and_started_again(solr, core, p):
    def restart():
        while not (p.root / "halfway").exists():
            time.sleep(0.02)
        solr.kill()
        p.write("killed", "")
        solr.start()

    pause = """
        import os, time
        if record["id"] == "2500":
            open("halfway", "w").close()
            while not os.path.exists("killed"):
                time.sleep(0.02)
        emitter.emit(record)
    """
    (restarter := threading.Thread(target=restart, daemon=True)).start()
    summary = core.add(({"id": str(n), "text_t": "oak " * 10} for n in range(5000)), [p.py(pause, timeout=120)])
    restarter.join()
    assert (summary.status, core.ask("rows=0")["response"]["numFound"]) == ("succeeded", 5000)


class TestSolrSink(SinkContract):
    @pytest.fixture(autouse=True)
    def _core(self, core):
        self.core = core

    def records(self):
        return [{"id": record["id"], "text_s": record["text"]} for record in super().records()]

    def sink(self, folder):
        return self.core.sink

    def stored(self, folder):
        return self.core.ask("rows=1000", "fl=id,text_s")["response"]["docs"]
