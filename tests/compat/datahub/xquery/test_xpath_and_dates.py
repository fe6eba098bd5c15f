"""What the other languages call."""

import pytest
from lxml import etree

from stageline.compat.datahub.items import DocumentNode, JsonNode, string
from stageline.compat.datahub.xquery import xpath
from stageline.compat.datahub.xquery.dates import parse_datetime
from stageline.core.errors import RecordError


def test_a_leading_slash_starts_at_the_document():
    document = DocumentNode(etree.fromstring('<a xmlns:p="urn:p"><b/><p:c>1</p:c></a>'), "/a.xml")
    found = xpath("/a/q:c, base-uri(), $n + 1", document.root[0], {"q": "urn:p"}, document, {"n": 1})
    assert list(map(string, found)) == ["1", "/a.xml", "2"]


def test_a_detached_object_is_its_own_document():
    assert [node.value for node in xpath("/tags, //id", JsonNode({"tags": ["a", ["b"]], "x": [{"id": 1}]}))] == [
        "a",
        "b",
        1,
    ]


def test_an_error_quotes_the_expression_and_leaves_the_place_to_the_caller():
    with pytest.raises(RecordError, match=r'expected "\]", found the end of the text, in a\[1') as caught:
        xpath("a[1", JsonNode({}))
    assert caught.value.script is None


@pytest.mark.parametrize(
    "picture, text, expected",
    [
        ("[M01]/[D01]/[Y0001]", "5/9/1979", "1979-05-09T00:00:00"),
        ("[Y0001][M01][D01]", "20200229", "2020-02-29T00:00:00"),
        ("[FNn], [D1o] [MNn] [Y01] [h]:[m01] [P]", "Sunday, 1st Mar 20 12:05 AM", "2020-03-01T00:05:00"),
        (
            "[Y0001]-[M01]-[D01]T[H01]:[m01]:[s01].[f1][Z]",
            "2020-03-01T15:04:05.250-0730",
            "2020-03-01T15:04:05.25-07:30",
        ),
    ],
)
def test_parse_datetime(picture, text, expected):
    assert parse_datetime(picture, text) == expected


@pytest.mark.parametrize("text", ["02/30/2020", "2020-01-01", "1/1/20", ""])
def test_a_date_that_does_not_fit(text):
    with pytest.raises(RecordError, match="does not fit"):
        parse_datetime("[M01]/[D01]/[Y0001]", text)
