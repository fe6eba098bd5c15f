import pytest

RECORD = {"text": "The quick, Brown fox", "n": 5, "code": "404", "tags": ["red", "green"], "a": {"b": "deep"}}


@pytest.mark.parametrize(
    ("query", "matches"),
    [
        ("text:brown", True),
        ("text:bro", False),
        ("text:bro*", True),
        ('text:"quick brown"', True),
        ('text:"brown quick"', False),
        ("text:(cat|fox)", True),
        ("text:(+fox -quick)", False),
        ("text:cat tags:green", True),
        ("text:cat AND tags:green", False),
        ("tags:red AND NOT text:cat", True),
        ("n:[1 TO 5]", True),
        ("n:{1 TO 5}", False),
        ("code:[400 TO *]", True),
        ("code:404", True),
        ("code:/40./", True),
        ("a.b:deep", True),
        ("absent:*", False),
    ],
)
def test_queries(p, query, matches):
    out, errors = p.process([{"type": "match_query", "queries": {"q": query}}], [RECORD])
    assert (out, errors) == ([RECORD | {"match_name": "q"}] if matches else [], [])


@pytest.mark.parametrize(
    ("query", "message"), [("fox", "names no field"), ("a:(", "not a Lucene query"), ("a:b~2", "only terms")]
)
def test_check_reports_a_query_that_cannot_match(p, query, message):
    p.pipeline([{"type": "match_query", "queries": {"q": query}}], [])
    assert message in p.problems()[0]
