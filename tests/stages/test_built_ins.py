import datetime as dt
import io
import zipfile
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stageline.core import patterns
from stageline.core.identity import canonical
from stageline.testing import StageRunner

TABLE = {"t": {"type": "lookup", "entries": {"7": "seven", "row": {"x": 1}}}}


def rules(**rule):
    return {"rules": [rule]}


def zipped(name):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr(name, "x")
    return data.getvalue()


def moment(*parts):
    return dt.datetime(*parts, tzinfo=dt.UTC)


# fmt: off
GIVES = [
    ("make_id", {"method": "join", "fields": ["a", "b"]}, {"a": "x:y", "b": 1}, {"a": "x:y", "b": 1, "id": "x%3Ay:1"}),
    ("set_fields", {"fields": {1: "{{ 2 }}"}}, {}, {"1": 2}),
    ("set_fields", {"fields": {"a": "{{ record.b }}", "b": "{{ record.a }}"}}, {"a": 1, "b": Decimal("2.50")}, {"a": Decimal("2.50"), "b": 1}),
    ("set_fields", {"fields": {"a": {"b": ["{{ 1 + 1 }}", "x{{ record.no }}"]}}}, {}, {"a": {"b": [2, "x"]}}),
    ("add_values", {"field": "a", "values": 1, "parameter_names": {"field": "to"}}, {"_parameters": {"to": "b", "field": "c"}}, {"_parameters": {"to": "b", "field": "c"}, "b": [1]}),
    ("map_fields", rules(op="move", source="/x(\\d)/", target="all"), {"x1": 1, "x2": [2, 3]}, {"all": [1, 2, 3]}),
    ("map_fields", rules(op="move", source="/(.*)/", target="_$1"), {"a": 1, "_a": 2, "b.c": 3}, {"_a": 1, "__a": 2, "_b.c": 3}),
    ("map_fields", rules(op="move", source="a", target="a.b"), {"a": 1}, {"a": {"b": 1}}),
    ("map_fields", rules(op="move", source="A", target="b", ignore_case=True, on_conflict="append"), {"a": 1, "b": 0}, {"b": [0, 1]}),
    ("map_fields", rules(op="move", source="a", target="b", on_conflict="keep"), {"a": 1, "b": 0}, {"a": 1, "b": 0}),
    ("map_fields", rules(op="keep", source="a.b") | {"unmapped": "delete"}, {"a": {"b": 1, "c": 2}, "d": 3}, {"a": {"b": 1}}),
    ("short_field_filter", rules(field="a", min_length=2), {"a": [1, "x", None]}, {"a": [1, None]}),
    ("regex_filter", rules(field="a", pattern="^0$"), {"a": [1, 0], "b": 0}, {"b": 0}),
    ("regex_extract", rules(field="a", pattern=r"(?<n>\d)(?<s>x)?"), {"a": ["1", "b", "2"]}, {"a": ["1", "b", "2"], "n": ["1", "2"]}),
    ("regex_extract", rules(field="a", pattern=r"(?<n>\d*)(?<s>x)?"), {"a": "b"}, {"a": "b", "n": ""}),
    ("regex_extract", rules(field="a", pattern=r"\d", target="a", all=True), {"a": "1b2"}, {"a": ["1", "2"]}),
    ("regex_replace", rules(field="a", pattern="(?<v>[ae])", replace="<${v}>", all=False), {"a": ["tea", 1]}, {"a": ["t<e>a", 1]}),
    ("find_replace", rules(field="a.b", find="x", replace="\\1"), {"a": {"b": ["xx", None]}}, {"a": {"b": ["\\1\\1", None]}}),
    ("split", {"field": "a"}, {"a": []}, {"a": []}),
    ("convert", {"fields": {"a": "int", "b": "decimal", "c": "string", "d": "date"}}, {"a": " 007", "b": "0.10", "c": True, "d": "2024-01-02"}, {"a": 7, "b": Decimal("0.10"), "c": "true", "d": dt.date(2024, 1, 2)}),
    ("convert", {"fields": {"a": "double"}, "decimal": ",", "thousands": "."}, {"a": "1.234,5"}, {"a": 1234.5}),
    ("convert", {"fields": {"a": "double"}}, {"a": "2"}, {"a": 2.0}),
    ("convert", {"fields": {"a": "int"}, "truncate": True, "on_invalid": "keep"}, {"a": ["3.9", -3.9, "x"]}, {"a": [3, -3, "x"]}),
    ("parse_date", {"field": "a", "zone": "Asia/Tokyo"}, {"a": ["2024-01-01 09:00", ""]}, {"a": [moment(2024, 1, 1), None]}),
    ("parse_date", {"field": "a", "formats": "epoch_seconds", "output": "epoch_millis"}, {"a": 1700000000.123}, {"a": 1700000000123}),
    ("parse_date", {"field": "a", "formats": "yyyyMMdd", "zone": "Asia/Tokyo", "output": "date"}, {"a": 20240101}, {"a": dt.date(2024, 1, 1)}),
    ("parse_date", {"field": "a", "output": "d MMM HH:mm z", "output_zone": "Europe/Paris"}, {"a": moment(2024, 7, 1)}, {"a": "1 Jul 02:00 CEST"}),
    ("split_text", {"field": "a", "pattern": r"\s*(;)\s*", "limit": 2}, {"a": ["a ; b;c", None, "d"]}, {"a": ["a", "b;c", "d"]}),
    ("flatten", {"lists": "index", "separator": "_"}, {"a": [{"b": 1}, []], "c": {}}, {"a_0_b": 1, "a_1": [], "c": {}}),
    ("flatten", {"field": "a", "depth": 1}, {"a": {"b": {"c": 1}}, "d": {"e": 1}}, {"d": {"e": 1}, "a.b": {"c": 1}}),
    ("resolve_values", rules(field="a", op="last"), {"a": [1, 2, None]}, {"a": 2}),
    ("resolve_values", rules(field="a", op="unique"), {"a": [1, True, 1, "1"]}, {"a": [1, True, "1"]}),
    ("make_id", {"fields": ["a", "no"], "separator": "", "on_missing": "skip", "algorithm": "md5"}, {"a": "abc"}, {"a": "abc", "id": "900150983cd24fb0d6963f7d28e17f72"}),
    ("validate", {"schema": {"properties": {"a": {"format": "date", "type": "string"}}}}, {"a": dt.date(2024, 1, 1)}, {"a": dt.date(2024, 1, 1)}),
    ("parse_json", {"field": "a", "merge": True}, {"a": b'\xef\xbb\xbf{"a": 0.1000000000000000000001}'}, {"a": Decimal("0.1000000000000000000001")}),
    ("parse_csv", {"field": "a", "header": True, "rows": "list"}, {"a": '\ufeffx, y\r\n1,"2\n3"\r\n \r\n'}, {"a": [{"x": "1", "y": "2\n3"}]}),
    ("parse_csv", {"field": "a", "header": True, "rows": "records", "merge": True}, {"k": 0, "a": "x\n1\n2"}, [{"k": 0, "x": "1"}, {"k": 0, "x": "2"}]),
    ("parse_xml", {"field": "a"}, {"a": '<?xml version="1.0" encoding="latin1"?><r n="é"><i>1</i><i/>t</r>'}, {"a": {"r": {"@n": "é", "i": ["1", ""], "#text": "t"}}}),
    ("parse_xml", {"field": "a"} | rules(xpath="count(/r/i)", target="a"), {"a": '<r xmlns="urn:x"><i/><i/></r>'}, {"a": 2}),
    ("parse_xml", {"field": "a", "namespaces": {"x": "urn:x"}} | rules(xpath="//x:i", target="a"), {"a": b'<r><i>no</i><i xmlns="urn:x">y<b>es</b></i></r>'}, {"a": "yes"}),
    ("html_to_text", {"field": "a"}, {"a": "<div>a\n<b>b</b>c<style>x</style><p>d&amp;e<br>f<table><tr><td>1<td>2</table><pre>g\nh</pre>"}, {"a": "a bc\nd&e\nf\n1 2\ng\nh"}),
    ("html_to_text", {"field": "a", "selector": "div", "remove": ["i"]}, {"a": ["<meta charset=latin1>no<div>é<div>b<i>x<i>y</i></i></div></div>".encode("latin1"), None]}, {"a": ["é\nb", None]}),
    ("detect_mime_type", {"field": "a", "target": "a"}, {"a": [zipped("word/document.xml"), zipped("x"), b"GIF89a\x01\x00\x01\x00", "BMW", " <!-- x --><HTML>", "[1]", b"\x00\x01\x07\x03"]},
     {"a": ["application/vnd.openxmlformats-officedocument.wordprocessingml.document", "application/zip", "image/gif", "text/plain", "text/html", "application/json", "application/octet-stream"]}),
    ("enrich", {"lookup": "t", "field": "a", "target": "b", "on_miss": "keep"}, {"a": [7.0, "no"]}, {"a": [7.0, "no"], "b": ["seven", None]}),
    ("enrich", {"lookup": "t", "field": "a"}, {"a": "row"}, {"a": "row", "x": 1}),
    ("enrich", {"lookup": "t", "field": "a", "on_miss": "drop"}, {}, []),
]

FAILS = [
    ("parse_csv", {"field": "a", "header": True}, {"a": "x;y\n1;2"}, "set the delimiter"),
    ("parse_csv", {"field": "a", "header": True}, {"a": "Title,\nx,y"}, "an empty name"),
    ("convert", {"fields": {"a": "timestamp"}}, {"a": 1700000000}, "use parse_date"),
    ("html_to_text", {"field": "a"}, {"a": "<div>" * 200_000}, "nests more than"),
    ("parse_xml", {"field": "a"}, {"a": '<!DOCTYPE r [<!ENTITY a0 "xxxxxxxxxx">' + "".join(f'<!ENTITY a{n + 1} "{f"&a{n};" * 10}">' for n in range(6)) + "]><r>&a6;</r>"}, "amplification"),
    ("validate", {"schema": {"properties": {"a": {"pattern": "^\\${1}"}}}}, {"a": "a"}, "does not match"),
    ("set_fields", {"fields": {"b": 1, "c": "{{ record.x.y }}"}}, {"a": 1}, "{{ record.x.y }}: TypeError"),
    ("set_fields", {"fields": {"b": 1, "c": "{{ record.a / 0 }}"}}, {"a": 1}, "Infinity"),
    ("set_fields", {"fields": {"b": 1, "a.c": 2}}, {"a": 1}, '"a" is not an object'),
    ("map_fields", rules(op="move", source="a", target="b.c"), {"a": 1, "b": 2}, '"b" is not an object'),
    ("filter", {"keep": "record.x.y"}, {"a": 1}, "TypeError"),
    ("regex_extract", rules(field="a", pattern="x", target="b", on_miss="fail"), {"a": "y"}, "does not match x"),
    ("regex_replace", rules(field="a", pattern="(a|aa)+$"), {"a": "a" * 80 + "!"}, "ran too long"),
    *[("convert", {"fields": {"b": "int", "a": kind}}, {"a": text, "b": "1"}, 'field "a": it') for kind, text in
      [("int", "3.5"), ("int", "2147483648"), ("int", "1_0"), ("double", "NaN"), ("double", "1e999"), ("double", "1,5"), ("double", ""), ("boolean", "maybe")]],
    ("parse_date", {"field": "a"}, {"a": ["2024-01-01", "01/02/2024"]}, "not ISO 8601"),
    ("parse_date", {"field": "a"}, {"a": 1701011200000}, "epoch_millis"),
    ("flatten", {}, {"a.b": 1, "a": {"b": 2}}, 'two fields would be named "a.b"'),
    ("resolve_values", rules(field="a", op="max"), {"a": [1, "2"]}, "cannot be compared"),
    ("make_id", {"fields": ["a", "b"]}, {"a": 1}, 'field "b" has no value'),
    ("validate", {"schema": {"properties": {"a": {"items": {"minimum": 0}}}}}, {"a": [1, -1]}, 'field "a.1"'),
    ("parse_json", {"field": "a"}, {"a": "NaN"}, "not valid JSON"),
    ("parse_json", {"field": "a"}, {"a": "[" * 5000 + "]" * 5000}, "limits.depth"),
    ("parse_csv", {"field": "a", "columns": ["x"]}, {"a": "1,2"}, "2 cells"),
    ("parse_csv", {"field": "a"}, {"a": "1\n2"}, "2 rows"),
    ("parse_csv", {"field": "a"}, {"a": '"1'}, "not valid CSV"),
    ("parse_xml", {"field": "a"}, {"a": "<a><b></a>"}, "not well-formed XML"),
    ("html_to_text", {"field": "a"}, {"a": "<p>é".encode("latin1")}, "encoding"),
    ("enrich", {"lookup": "t", "field": "a", "target": "b"}, {"a": "8"}, '"8", which is not in the lookup "t"'),
]

REFUSED = [
    ("map_fields", rules(op="move", source="a"), 'needs a "target"'),
    ("map_fields", rules(op="move", source="/a/", target="$1"), "no such group"),
    ("regex_extract", rules(field="a", pattern="(a)"), 'give a "target"'),
    ("regex_filter", rules(field="a", pattern="("), "not a regular expression"),
    ("convert", {"fields": {"a": "dobule"}}, "double"),
    ("parse_date", {"field": "a", "formats": ["YYYY-MM-dd"]}, "the year is yyyy"),
    ("parse_date", {"field": "a", "zone": "Paris"}, "unknown time zone"),
    ("validate", {"schema": {"type": "text"}}, "not a usable JSON Schema"),
    ("validate", {"schema": {"$ref": "other.json"}}, "not a usable JSON Schema"),
    ("parse_xml", {"field": "a"} | rules(xpath="//x:a", target="b"), "namespaces"),
    ("html_to_text", {"field": "a", "selector": "a["}, "CSS"),
    ("enrich", {"lookup": "tt", "field": "a"}, 'did you mean "t"'),
]
# fmt: on


@pytest.mark.parametrize("stage, properties, record, expected", GIVES)
def test_gives(stage, properties, record, expected):
    outcome = StageRunner(stage, properties, resources=TABLE).run([record])
    assert outcome.messages == []
    assert repr(outcome.records) == repr(expected if isinstance(expected, list) else [expected])


@pytest.mark.parametrize("stage, properties, record, reason", FAILS)
def test_a_failed_record_is_kept_as_it_came_in(p, monkeypatch, stage, properties, record, reason):
    monkeypatch.setattr(patterns, "SECONDS", 0.02)
    # After a first stage, the engine can no longer get the record from the source.
    stages = [{"type": "set_fields", "fields": {"z": 0}}, {"type": stage, **properties}]
    records, (error,) = p.process(stages, [record], resources=TABLE)
    assert (records, error.record) == ([], record | {"z": 0})
    assert reason in error.message


@pytest.mark.parametrize("stage, properties, reason", REFUSED)
def test_check_refuses(stage, properties, reason):
    (problem,) = StageRunner(stage, properties, resources=TABLE).problems()
    assert reason in problem


def test_an_external_entity_is_not_loaded(tmp_path):
    (tmp_path / "private.txt").write_text("private")
    xml = f'<!DOCTYPE r [<!ENTITY x SYSTEM "{(tmp_path / "private.txt").as_uri()}">]><r>&x;</r>'
    outcome = StageRunner("parse_xml", {"field": "a"}).run([{"a": xml}])
    assert outcome.records == [] and "external entities" in outcome.messages[0]


def test_log_shows_the_chosen_fields():
    (log,) = StageRunner("log", {"fields": ["a.b"], "level": "warn"}).run([{"a": {"b": "x\ny"}, "c": 1}]).logs
    assert (log.level, log.message) == ("warn", '{"a.b":"x\\ny"}')


def test_ids_differ_only_when_the_values_do():
    records = [{"a": "x", "b": "yz"}, {"a": "xy", "b": "z"}, {"a": 1, "b": {"p": 1, "q": 2}}, {"b": {"q": 2.0, "p": 1}, "a": Decimal("1.00")}]  # fmt: skip
    ids = [record["id"] for record in StageRunner("make_id").run(records).records]
    assert len(set(ids)) == 3 and ids[2] == ids[3]


@given(st.lists(st.integers() | st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=2))
def test_numbers_have_one_spelling(numbers):
    one, other = (Decimal(repr(number)) for number in numbers)
    assert canonical(numbers[0]) == canonical(one)
    assert (canonical(numbers[0]) == canonical(numbers[1])) == (one == other)


@given(st.lists(st.text("01.,-e x[]", max_size=4), min_size=1, max_size=4), st.sampled_from(["int", "double"]))
def test_a_column_converts_as_its_values_do_one_by_one(texts, kind):
    runner = StageRunner("convert", {"fields": {"a": kind}})
    together, apart = runner.run({"a": text} for text in texts), runner.run({"a": [text]} for text in texts)
    assert [record["a"] for record in together.records] == [record["a"][0] for record in apart.records]
