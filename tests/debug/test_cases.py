import datetime as dt
from decimal import Decimal
from xml.etree import ElementTree

import pytest

from stageline.core import codec
from stageline.debug.case_file import read_cases, save_letter
from stageline.debug.cases import run_cases
from stageline.engine.letter import Letter


def faults(p, *cases, **defaults):
    path = p.write("p.test.yaml", {"tests": [{"name": "case"} | case for case in cases]} | defaults)
    return [result.faults for result in run_cases(path)]


def test_differences_are_named(p):
    p.pipeline(
        [p.js("context.getMetrics().count('seen', 1); emitter.emit({a: {b: input.s.length}, c: true});", id="s")]
    )
    assert faults(
        p,
        {"input": [{"s": "x"}], "expect": [{"a": {"b": 1.0}}], "match": "partial", "expect_metrics": {"seen": 1}},
        {"input": [{"s": "x"}], "expect": [{"a": {"b": 2}, "c": 1}, {}], "expect_metrics": {"s": {"seen": 2}}},
        {"input": [{}], "expect_errors": [{"stage": "s", "message": "undefined"}]},
        {"input": [{"s": ""}], "expect_errors": [{"code": 1}]},
    ) == [
        [],
        [
            "expected 2 records, got 1",
            "record 1, a.b: expected 2, got 1",
            "record 1, c: expected 1, got true",
            "missing: {}",
            "metric seen: expected 2, got 1",
        ],
        [],
        ['expected the error {"code":1}, got none'],
    ]
    assert "input 1 failed" in faults(p, {"input": [{}]})[0][0]


def test_stand_in_lookups_one_stage_and_a_fixed_clock(p):
    stages = [
        p.js("emitter.emit({v: context.getLookup('t').lookup('k'), js: new Date().toISOString()});"),
        p.py("import datetime; emitter.emit(record | {'py': datetime.datetime.now(datetime.UTC)})", id="py"),
    ]
    p.pipeline(stages, resources={"t": {"type": "lookup", "path": "${env:UNSET}", "key": "k"}})
    late = {"py": "2024-05-06T07:08:09Z"}
    cases = [
        {"input": [{}], "expect": [{"v": "${x}", "js": "2024-05-06T07:08:09.000Z"} | late]},
        {"input": [{}], "stage": "py", "expect": [late]},
    ]
    assert faults(p, *cases, now="2024-05-06T07:08:09", lookups={"t": {"k": "${x}"}}) == [[], []]


def test_no_state_goes_from_one_case_to_the_next(p):
    p.pipeline([{"type": "javascript", "script": "var n = 0; function transform(r, out) { out.emit({n: ++n}); }"}])
    assert faults(p, *[{"input": [{}, {}], "expect": [{"n": 1}, {"n": 2}]}] * 3) == [[], [], []]


def test_update_keeps_comments_and_junit_has_the_failure(p):
    p.pipeline([p.js("emitter.emit({s: input.s.trim(), long: 2n ** 70n});")])
    p.write("p.test.yaml", "# why\ntests:\n  - name: a <b>  # note\n    input: [{s: ' no'}, {}]\n    expect: []\n")
    assert "p.test.yaml:3:5: FAILED a <b>" in p.cli("test", "--junit", "r.xml", status=1).stdout
    assert ElementTree.parse("r.xml").find(".//testcase[@name='a <b>']/failure") is not None
    p.cli("test", "p.yaml", "--update")
    assert "1 passed" in p.cli("test", "p.test.yaml").stdout
    assert all(part in (p.root / "p.test.yaml").read_text() for part in ("# why", "# note", "[{s: ' no'}, {}]"))


def test_a_saved_letter_fails_until_it_is_fixed(p):
    p.pipeline([p.js("input.s.trim();")], [{"n": 1}])
    p.run()
    p.cli("errors", "p.yaml", "--save-test", 1)
    p.cli("test", status=1)
    p.pipeline([p.js("emitter.emit(input);")])
    assert "1 passed" in p.cli("test").stdout


def test_saved_records_keep_their_types(p):
    record = {
        "n": Decimal("1.10"),
        "b": b"\xff",
        "d": dt.date(2024, 1, 2),
        "t": dt.time(1),
        "s": "2024-01-02",
        "x": "${a}\x00",
    }
    record |= {"at": dt.datetime(2024, 1, 2, 3, tzinfo=dt.UTC), "no": "null", "f": 1e22, "1": 2**70}
    path = save_letter(p.pipeline(), 1, Letter("s", "why", record=codec.encode(record)), {})
    assert repr(read_cases(path)[1][0].input) == repr([record])


@pytest.mark.parametrize(
    "text, said",
    [("tests: [{name: a, input: [], expcet: []}]", 'did you mean "expect"'), ("tests: []", "no test case")],
)
def test_a_test_file_that_checks_nothing_is_an_error(p, text, said):
    p.pipeline()
    p.write("p.test.yaml", text)
    assert said in p.cli("test", status=2).stderr


def test_http_is_answered_by_stand_ins_alone(p):
    body = "emitter.emit({name: context.getResource('api').get('https://api.example/users/' + input.id).json.name});"
    p.pipeline([p.js(body)], resources={"api": {"type": "http", "allow_hosts": ["api.example"]}})
    cases = [
        {"input": [{"id": 1}], "expect": [{"name": "Ann"}], "http": [{"url": "*/users/1", "json": {"name": "Ann"}}]},
        {"input": [{"id": 2}], "expect_errors": [{"message": "no live calls"}]},
    ]
    assert faults(p, *cases) == [[], []]


def test_long_numbers_are_read_and_rewritten_exactly(p):
    p.pipeline()
    path = p.write("p.test.yaml", "tests:\n  - {name: a, input: [{f: 12345678901234567.89, g: 1.50}]}\n")
    assert run_cases(path, update=True)[0].records == [{"f": Decimal("12345678901234567.89"), "g": 1.5}]
    assert "[{f: 12345678901234567.89, g: 1.50}]" in path.read_text() and not run_cases(path)[0].faults
