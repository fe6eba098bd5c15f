import json
import shutil
import socket

import pytest

from stageline.config.loader import load
from stageline.engine.query import answer
from stageline.engine.session import Session

SEARCH = {"type": "search", "index": "ix"}


def ask(p, stages, params=None):
    p.write("q.yaml", {"kind": "query", "stages": stages})
    with Session(load("q.yaml")) as session:
        return answer(session, params or {})


def params_after(p, stage, params):
    return ask(p, [stage], params).body["responseHeader"]["params"]


@pytest.fixture
def woods(index):
    index.add(
        [
            {"id": wood, "title": f"{wood} table", "wood_s": wood, "price_i": len(wood)}
            for wood in ("oak", "pine", 'b"c')
        ]
    )


@pytest.mark.parametrize(
    "setting, expected",
    [
        ({"value": "c"}, "c"),
        ({"value": [True, 1.5], "policy": "append"}, ["a", "b", "true", "1.5"]),
        ({"value": "c", "policy": "default"}, ["a", "b"]),
        ({"value": "a", "policy": "remove"}, "b"),
        ({"policy": "remove"}, None),
    ],
)
def test_set_params(p, setting, expected):
    stage = {"type": "set_params", "params": [{"key": "fq"} | setting]}
    assert params_after(p, stage, {"fq": ["a", "b"]}).get("fq") == expected


def test_the_request_wins_over_search_fields_and_facet(p, woods):
    fields = {"type": "search_fields", "query_fields": ["title"], "return_fields": ["id"], "rows": 1, "sort": "id desc"}
    ranges = [{"field": "price_i", "start": 0, "end": 8, "gap": 4}]
    facet = {"type": "facet", "fields": [{"field": "wood_s", "limit": 1}], "ranges": ranges, "queries": ["wood_s:oak"]}
    body = ask(p, [fields, facet, SEARCH], {"q": "table", "rows": 2, "facet.field": "wood_s", "facet.limit": 2}).body
    assert body["response"]["docs"] == [{"id": "pine"}, {"id": "oak"}]
    counts = body["facet_counts"]
    assert (counts["facet_fields"], counts["facet_queries"]) == ({"wood_s": ['b"c', 1, "oak", 1]}, {"wood_s:oak": 1})
    assert counts["facet_ranges"]["price_i"]["counts"] == ["0", 2, "4", 1]


@pytest.mark.parametrize(
    "mode, keyword, query, holds",
    [
        ("exact", "Oak table", "oak  TABLE", True),
        ("exact", "oak", "oak table", False),
        ("phrase", "oak table", "big oak table", True),
        ("phrase", "oak table", "table of oak", False),
        ("match", "oak table", "table of oak", True),
        ("match", "oak", "cloak", False),
        ("regex", "oak.*", "Oak table", True),
        ("regex", "oak", "oak table", False),
    ],
)
def test_boost_keywords(p, mode, keyword, query, holds):
    stage = {"type": "boost", "rules": [{"keyword": keyword, "mode": mode, "boosts": [{"value": 7, "boost": 2}]}]}
    assert params_after(p, stage, {"q": query}).get("bq") == ('id:"7"^2' if holds else None)


def test_a_boosted_value_stays_text_and_comes_first(p, woods):
    stage = {"type": "boost", "rules": [{"field": "wood_s", "boosts": [{"value": 'b"c', "boost": 10}]}]}
    found = ask(p, [stage, SEARCH], {"q": "table"}).body["response"]
    assert (found["numFound"], found["docs"][0]["id"]) == (3, 'b"c')


def test_a_script_reads_a_sub_query_and_changes_the_response(p, woods):
    sub_query = {
        "type": "sub_query",
        "key": "dearest",
        "index": "ix",
        "params": [{"key": "sort", "value": "price_i desc"}],
    }
    before = "request.addParam('fq', 'id:' + ctx.get('dearest').response.docs[0].id);"
    after = """var inner = response.getInnerResponse(), found = inner.getDocuments();
        found.get(0).putField('seen', true); inner.updateDocuments(found);"""
    scripts = [{"type": "javascript_query", "script": script} for script in (before, after)]
    body = ask(p, [sub_query, scripts[0], SEARCH, {"type": "log"}, scripts[1]], {"q": "table", "fl": "id"}).body
    assert body["response"]["docs"] == [{"id": "pine", "seen": True}]


def test_a_failure_is_an_answer_with_a_status(p):
    assert ask(p, [p.py("raise ValueError('no')")]).status == 500
    assert "gave 0" in ask(p, [p.py("pass")]).body["error"]["msg"]
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://reader:hunter22@127.0.0.1:{closed.getsockname()[1]}/solr/a"
        status, body, _ = ask(p, [{"type": "search", "solr": url}])
    assert status == 503 and "cannot reach Solr" in body["error"]["msg"] and "hunter22" not in str(body)


def test_check_wants_one_place_to_search(p):
    p.write("q.yaml", {"kind": "query", "stages": [{"type": "search"}]})
    assert "give either index or solr" in p.problems("q.yaml")[0]


def test_the_command(p, woods):
    p.write("inner.yaml", {"kind": "query", "stages": [SEARCH]})
    p.write("q.yaml", {"kind": "query", "stages": [{"type": "call", "pipeline": "inner.yaml"}]})
    body = json.loads(p.cli("query", "q.yaml", "fq=price_i:3", "fq=-id:oak", "fl=id").stdout)
    assert body["response"]["docs"] == [{"id": 'b"c'}]
    refused = p.cli("query", "q.yaml", "group=true", status=1)
    assert json.loads(refused.stdout)["error"]["code"] == 400 and "cannot honour" in refused.stderr
    assert "not a query pipeline" in p.cli("query", "p.yaml", status=2).stderr


def test_the_example_with_a_preview_and_its_tests(p, repository):
    ignore = shutil.ignore_patterns(".*", "*.index")
    shutil.copytree(repository / "examples/documents", p.root, dirs_exist_ok=True, ignore=ignore)
    assert "7 read, 7 written" in p.cli("run", "index.yaml").stderr
    body = json.loads(p.cli("query", "search.yaml", "q=oak").stdout)
    assert (body["response"]["numFound"], body["response"]["docs"][0]["title"]) == (5, "Caring for oak")
    assert body["facet_counts"]["facet_fields"]["department_s"] == ["support", 2, "workshop", 2, "sales", 1]
    p.write("requests.jsonl", [{"q": "pdf: oak"}])
    stages = json.loads(p.cli("preview", "search.yaml", "--input", "requests.jsonl", "--trace", "--json").stdout)[
        "stages"
    ]
    assert stages[0]["trace"] and stages[-1]["records"][0]["response"]["response"]["numFound"] == 1
    assert "2 passed" in p.cli("test", "search.test.yaml").stdout
