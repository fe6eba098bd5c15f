import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from stageline.compat.datahub import items
from stageline.compat.datahub.envelopes import make_envelope
from stageline.compat.datahub.items import HubError, Iri, Triple

ORDER = {
    "$type": "Order",
    "$version": "1",
    "total": 0,
    "a b": 1,
    "buyer": {"$type": "Person", "name": "Ann"},
    "lines": [{"$type": "Product", "$ref": "p1"}, 2],
}


def xml(content, headers=None, triples=None, **options):
    return items.serialize(make_envelope(content, headers, triples, "xml", **options))[1].decode()


@pytest.mark.parametrize(
    "javascript, own",
    [(True, {"a b": 1, "buyer": {"$type": "Person", "name": "Ann"}}), (False, {"buyer": {"Person": {"name": "Ann"}}})],
)
def test_a_json_instance(javascript, own):
    envelope = make_envelope(ORDER, None, None, "json", javascript=javascript).to_object()["envelope"]
    order = {"total": 0, "lines": [{"Product": "p1"}, 2]} | own
    instance = {"Order": order, "info": {"title": "Order", "version": "1"}}
    assert list(envelope.items()) == [("headers", {}), ("triples", []), ("instance", instance), ("attachments", None)]


def test_an_xml_instance():
    assert xml(ORDER, {"h": [1, 2]}, Triple(Iri("s"), Iri("p"), 1)) == (
        '<envelope xmlns="http://marklogic.com/entity-services"><headers><h xmlns="">1</h><h xmlns="">2</h></headers>'
        '<triples><sem:triple xmlns:sem="http://marklogic.com/semantics"><sem:subject>s</sem:subject><sem:predicate>p</sem:predicate>'
        '<sem:object datatype="http://www.w3.org/2001/XMLSchema#integer">1</sem:object></sem:triple></triples>'
        '<instance><info><title>Order</title><version>1</version></info><Order xmlns=""><total>0</total>'
        '<buyer><Person xmlns=""><name>Ann</name></Person></buyer><lines datatype="array"><Product xmlns="">p1</Product></lines>'
        '<lines datatype="array">2</lines></Order></instance><attachments></attachments></envelope>'
    )


@pytest.mark.parametrize("kind", [list, tuple])
@pytest.mark.parametrize("javascript", [True, False])
def test_two_xml_attachments_both_arrive(kind, javascript):
    content = {"$type": "T", "$attachments": kind([etree.XML("<a>1</a>"), etree.XML('<b k="v"><c/><c/></b>')])}
    assert '<attachments><a xmlns="">1</a><b xmlns="" k="v">' in xml(content, javascript=javascript)
    made = make_envelope(content, None, None, "json", javascript=javascript).to_object()
    assert made["envelope"]["attachments"] == [{"a": "1"}, {"b": {"k": "v", "c": ["", ""]}}]


def test_elements_keep_their_namespaces():
    source = etree.XML('<k:a xmlns:k="urn:k"><plain/><d xmlns="urn:d"/></k:a>')
    assert [node.tag for node in etree.XML(xml(source))[2][0].iter()] == ["{urn:k}a", "plain", "{urn:d}d"]


@given(st.text(), st.text())
def test_any_key_and_text_stay_text_or_are_refused(key, text):
    try:
        made = xml({key: text})
    except HubError:
        assert any(letter < " " or letter in "\ufffe\uffff" for letter in text)
    else:
        assert [element.text or "" for element in etree.XML(made)[2]] == [text]
