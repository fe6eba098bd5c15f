from stageline.config.loader import load
from stageline.engine.query import answer, query_record
from stageline.engine.session import Session


def test_an_export_indexes_and_searches_one_collection(imported):
    query = [
        {"type": "run-query-pipeline", "pipelineToRun": "base"},
        {
            "type": "search-fields",
            "rows": 5,
            "queryFields": [{"field": "title_t", "boost": 2}],
            "returnFields": ["id", "n_i"],
        },
        {"type": "facet", "fieldFacets": [{"field": "kind_s", "minCount": 1, "missing": False}]},
        {"type": "stop-filter-query-stage", "stopWords": "please"},
        {"type": "sub-query", "key": "all", "collection": "shop", "params": [{"key": "q", "value": "*:*"}]},
        {
            "type": "javascript-query",
            "script": "request.addParam('fq', 'n_i:[0 TO ' + ctx.get('all').response.numFound + ']');",
        },
        {"type": "solr-query", "httpMethod": "POST"},
        {"type": "result-doc-field-sorting", "sortField": "n_i", "sortOrder": "desc"},
    ]
    base = [{"type": "set-params", "params": [{"key": "fq", "value": "kind_s:book", "policy": "append"}]}]
    objects = {
        "indexPipelines": [{"id": "shop", "stages": [{"type": "solr-index"}]}],
        "queryPipelines": [{"id": "shop", "stages": query}, {"id": "base", "stages": base}],
        "collections": [{"id": "shop"}],
    }
    made = imported("objects.json", {"objects": objects})
    assert [draft.file for draft in made.drafts] == ["shop.yaml", "shop-query.yaml", "base.yaml"]
    kinds = {1: "book", 2: "book", 3: "film", 9: "book"}
    made.run([{"id": str(n), "title_t": "Dune", "kind_s": kind, "n_i": n} for n, kind in kinds.items()])
    with Session(load(made.folder / "shop-query.yaml")) as session:
        body = answer(session, {"q": "dune please"}).body
    assert body["response"]["docs"] == [{"id": "2", "n_i": 2}, {"id": "1", "n_i": 1}]
    assert body["facet_counts"]["facet_fields"] == {"kind_s": ["book", 2]}


def test_a_lone_pipeline_is_known_by_its_stages(imported):
    params = [{"key": "a", "value": "${b}", "policy": "default"}, {"key": "c", "value": "1", "policy": "replace"}]
    boosts = [{"keyword": "x:y", "mode": "exact", "field": "id", "boosts": [{"value": "7", "boost": 3.0}]}]
    stages = [
        {"type": "set-params", "params": params},
        {"type": "boosts", "rules": boosts},
        {"type": "query-escaping-query-stage"},
    ]
    made = imported("q.json", {"id": "q", "stages": stages})
    (out,) = made.process([query_record({"q": "x:y", "c": "0"})])
    assert made.data()["kind"] == "query"
    assert {key: out["request"]["params"][key] for key in ("q", "a", "c", "bq")} == {
        "q": ["x\\:y"],
        "a": ["${b}"],
        "c": ["1"],
        "bq": ['id:"7"^3'],
    }
