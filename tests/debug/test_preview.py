import json
import subprocess

import pytest

from stageline.config.loader import load
from stageline.debug.preview import preview
from stageline.scripting.transform import METHODS

LOUD = """
from pathlib import Path
from stageline import Stage

class Loud(Stage):
    side_effects = True
    def process(self, record):
        Path("touched").touch()
        return record
"""


def test_every_effect_is_shown_against_its_own_record(p):
    body = "console.log('n', input.n); if (input.n == 2) throw new Error('no'); if (input.n == 3) return; delete input.x; input.n *= 10; input.y = 1; emitter.emit(input);"
    p.pipeline([p.js(body, id="s", when="record.n")], "".join(f'{{"n":{n},"x":0}}\n' for n in range(50)))
    (stage,) = json.loads(p.cli("preview", "p.yaml", "--limit", 4, "--json").stdout)["stages"]
    assert (stage["parents"], stage["skipped"], stage["dropped"], stage["errors"][0]["index"]) == ([0, 1], [0], [3], 2)
    assert [(log["record"], log["message"]) for log in stage["logs"]] == [(1, "n 1"), (2, "n 2"), (3, "n 3")]
    text = p.cli("preview", "p.yaml", "--limit", 4).stdout
    assert all(part in text for part in ("~ n: 1 → 10", "- x: 0", "+ y: 1", "#1 passed by", "#3 failed", "#4 dropped"))
    assert sorted(path.name for path in p.root.iterdir()) == ["in.jsonl", "p.yaml"]


def test_side_effects_wait_to_be_asked_for(p):
    p.write("mine.py", LOUD)
    plan = load(p.pipeline([{"type": "loud"}], [{"n": 1}], plugins=["mine.py"]))
    assert (preview(plan).output, (p.root / "touched").exists()) == ([{"n": 1}], False)
    assert preview(plan, side_effects=True).stages[0].ran and (p.root / "touched").exists()


def test_nested_stages_sinks_and_unreadable_input(p):
    switch = {"type": "switch", "branches": [{"when": "record.n", "stages": [p.js("emitter.emit({big: true});")]}]}
    sink = {"type": "file", "path": "o.csv", "when": "record.big", "stages": [p.js("emitter.emit({last: 1});")]}
    result = preview(load(p.pipeline([switch], '{"n":0}\nbad\n{"n":1}\n', sinks=[sink])))
    assert [(view.id, view.records) for view in result.stages] == [
        ("switch", [{"n": 0}, {"big": True}]),
        ("switch/javascript", [{"big": True}]),
        ("file/javascript", [{"last": 1}]),
    ]
    assert (result.sinks, result.errors[0]["raw"]) == ({"file": [{"last": 1}]}, "bad")


TRICKY = """function transform(r, out) {
  "use strict"
  let total = 0
  outer: for (let i = 0; i < 3; i++)
    for (const j of [1, 2]) { if (j == 2) continue outer; else if (i == 2) break outer; total += j }
  switch (total) { case 2: total++; break; default: total = -1 }
  do total++; while (total < 5)
  try { if (total) throw"x" } catch (e) { r.e = e } finally { r.f = 1 }
  class A { constructor() { this.v = (() => { return(1, 2) })() } }
  for (var k in r) if (k == 'f') delete r[k]
  const {a = 1} = r; while (false);
  out.emit({...r, total, v: new A().v, a})
}"""


def test_tracing_changes_no_result(p):
    plan = load(p.pipeline([{"type": "javascript", "script": TRICKY}]))
    traced = preview(plan, [{}], trace=True)
    assert traced.output == preview(plan, [{}]).output == [{"e": "x", "total": 5, "v": 2, "a": 1}]
    assert {step["line"] for step in traced.stages[0].trace} == set(range(2, 13))


@pytest.mark.parametrize("language", ["js", "py"])
def test_traces_are_bounded_and_belong_to_their_record(p, language):
    body = {
        "js": "var big = 'x'.repeat(1e6), all = Array(1e5).fill(0);\nfor (var i = 0; i < 1e5; i++) big.length;",
        "py": "big, all = 'x' * 10**6, [0] * 10**5\nfor i in range(10**5): len(big)",
    }
    stage = getattr(p, language)(body[language], when="record.n")
    trace = preview(load(p.pipeline([stage])), [{"n": 0}, {"n": 1}], trace=True).stages[0].trace
    assert (len(trace), trace[-1].get("truncated"), {step["record"] for step in trace}) == (501, True, {1})
    assert (len(trace[0]["variables"]["big"]), len(trace[0]["variables"]["all"])) == (201, 51)


def test_a_dead_letter_can_be_traced(p):
    p.pipeline([p.js("var s = input.s;\nemitter.emit({s: s.trim()});")], [{"s": "a"}, {"s": 7}])
    p.run()
    text = p.cli("preview", "p.yaml", "--error", 1, "--trace").stdout
    assert "s = 7" in text and "s.trim is not a function" in text and '"a"' not in text


def test_watch_follows_a_script_through_a_broken_edit(p):
    p.write("t.js", "function transform(r, out) { out.emit({v: 1}); }")
    p.pipeline([{"type": "javascript", "file": "t.js"}], [{}])
    with p.start("preview", "p.yaml", "--watch", "--json", stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        try:
            assert json.loads(child.stdout.readline())["output"] == [{"v": 1}]
            for script in ("function transform( {", "function transform(r, out) { out.emit({v: 22}); }"):
                while b"Watching" not in child.stderr.readline():
                    assert child.poll() is None
                p.write("t.js", script)
            assert json.loads(child.stdout.readline())["output"] == [{"v": 22}]
        finally:
            child.kill()


def test_the_declarations_cover_the_api(p):
    declared = p.cli("types").stdout
    assert all(f" {method}(" in declared for methods in METHODS.values() for method in methods)


def test_a_trace_shows_no_secret(p):
    api = {"type": "http", "allow_hosts": ["api.example"], "headers": {"Authorization": "Bearer ${t}"}}
    p.pipeline(
        [p.js("var all = [context.getArguments().get('t')];")], params={"t": "hunter2secret"}, resources={"api": api}
    )
    assert preview(load("p.yaml"), [{}], trace=True).stages[0].trace[0]["variables"]["all"] == ["****"]
