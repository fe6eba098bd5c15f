import json
from contextlib import closing

from stageline.store.database import Store
from stageline.store.documents import Write
from stageline.testing import SinkContract, SourceContract

DOCUMENTS = [
    {"uri": "/a.json", "collections": ["A"], "format": "json", "content": {"n": 2**70, "k": "Ann"}},
    {"uri": "/b.xml", "collections": ["A", "B"], "format": "xml", "content": "<a>é</a>"},
    {"uri": "/c/d.txt", "collections": [], "format": "text", "content": "two\nlines"},
    {"uri": "/e.bin", "collections": [], "format": "binary", "content": "AP8="},
]


class TestStoreSink(SinkContract):
    type = "store"

    def sink(self, folder):
        return {"type": "store", "path": "hub.db"}

    def stored(self, folder):
        with closing(Store(folder / "hub.db")) as store:
            return [document.value() for document in store.documents("staging")]


class TestStoreSource(SourceContract):
    type = "store"

    def source(self, folder, records):
        with closing(Store(folder / "hub.db", create=True)) as store, store.transaction():
            store.apply(Write("final", f"/{n:06}", "json", json.dumps(r).encode()) for n, r in enumerate(records))
        return {"type": "store", "path": "hub.db"}

    def comparable(self, record):
        return super().comparable(record.get("content", record))


def load(p, records):
    p.pipeline(records=records, sinks=[{"type": "store", "path": "hub.db", "database": "final"}])
    return p.run()


def test_every_format_comes_back_as_it_went_in(p):
    assert load(p, DOCUMENTS).written == 4
    assert [json.loads(line) for line in p.cli("store", "export").stdout.splitlines()] == DOCUMENTS
    p.write(
        "p.yaml",
        {
            "source": {"type": "store", "path": "hub.db", "where": {"k": "Ann"}},
            "sinks": [{"type": "file", "path": "out.jsonl"}],
        },
    )
    p.run()
    assert p.read() == DOCUMENTS[:1]
    assert p.cli("store", "list", "--database", "final", "--directory", "/c").stdout == "/c/d.txt\n"
    assert json.loads(p.cli("store", "list", "--json").stdout)["collections"] == {"A": 2, "B": 1}
    assert p.cli("store", "show", "/b.xml").stdout == "<a>é</a>\n"
    assert "--database final" in p.cli("store", "show", "/b.xml", "--database", "staging", status=2).stderr


def test_a_bad_document_fails_alone_and_takes_its_transaction_along(p):
    broken = {"uri": "/bad", "format": "xml", "content": "<a>"}
    with_more = {"id": 7, "uri": "u", "content": "c", "more": 1}
    summary = load(p, [{"writes": [DOCUMENTS[0], broken]}, {"no": "key"}, with_more])
    assert (summary.written, summary.failed) == (1, 2)
    with closing(Store("hub.db")) as store:
        assert [(document.uri, document.value()) for document in store.documents("final")] == [("7", with_more)]


def test_triples_export_as_n_triples(p):
    text = {"datatype": "http://www.w3.org/2001/XMLSchema#string", "value": 'say "hi"\n'}
    xml = '<t:triple xmlns:t="http://marklogic.com/semantics"><t:subject>urn:s</t:subject><t:predicate>urn:p</t:predicate><t:object xml:lang="de">Tag</t:object></t:triple>'
    triples = [{"triple": {"subject": "urn:a b", "predicate": "urn:p", "object": o}} for o in (text, "urn:o", 3)]
    load(p, [{"uri": "/1", "content": {"triples": triples}}, {"uri": "/2", "format": "xml", "content": xml}])
    assert p.cli("store", "export", "--format", "ntriples").stdout.splitlines() == [
        r'<urn:a%20b> <urn:p> "say \"hi\"\n" .',
        "<urn:a%20b> <urn:p> <urn:o> .",
        '<urn:a%20b> <urn:p> "3"^^<http://www.w3.org/2001/XMLSchema#integer> .',
        '<urn:s> <urn:p> "Tag"@de .',
    ]
