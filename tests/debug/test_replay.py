import json
import shutil

import pytest

PASS = "emitter.emit(input);"


def replay(p, *arguments, status=0):
    return json.loads(p.cli("replay", "p.yaml", "--json", *arguments, status=status).stdout)


def test_a_record_goes_in_at_the_source_or_at_the_stage_and_never_twice(p):
    def stages(check, tag):
        return [p.js(f"input.parts.forEach(n => emitter.emit({{n, tag: '{tag}'}}));"), p.js(check + PASS, id="check")]

    p.pipeline(stages("if (input.n < 0) throw new Error('no');", "old"), [{"parts": [1, -1]}, {"parts": [-2, -3]}])
    p.run()
    assert [letter["replay"] for letter in p.letters()] == ["stage", "source", "source"]
    p.pipeline(stages("", "new"))
    assert replay(p, "--id", 3)["written"] == 2
    assert [letter["id"] for letter in p.letters()] == [1]
    assert (replay(p)["written"], replay(p)["written"]) == (1, 0)
    assert [(r["n"], r["tag"]) for r in p.read()] == [(1, "old"), (-2, "new"), (-3, "new"), (-1, "old")]


def test_only_the_sink_that_failed_gets_the_record_again(p):
    def sinks(body):
        return [
            {"type": "file", "path": "out.jsonl"},
            {"id": "b", "type": "file", "path": "b.csv", "stages": [p.js(body)]},
        ]

    p.pipeline(records=[{"n": 1}, {"n": 2}], sinks=sinks("if (input.n == 2) throw 1; " + PASS))
    p.run()
    p.pipeline(sinks=sinks("input.late = 'x'; " + PASS))
    replay(p)
    assert (p.read(), (p.root / "b.csv").read_text().split()) == ([{"n": 1}, {"n": 2}], ["n,late", "1,", "2,x"])


def test_each_letter_keeps_its_runs_params_and_output(p):
    p.pipeline([p.js("throw 1;")], [{}], params={"k": "none"})
    for name in "ab":
        p.cli("run", "p.yaml", "-p", f"k={name}", "-o", f"{name}.jsonl", status=3)
    p.pipeline([p.js("emitter.emit({k: context.getArguments().get('k')});")], params={"k": "none"})
    assert (replay(p, "--run", 2)["read"], replay(p, "--stage", "none")["read"], replay(p)["read"]) == (1, 0, 1)
    assert (p.read("a.jsonl"), p.read("b.jsonl")) == ([{"k": "a"}], [{"k": "b"}])


def test_unreadable_rows_are_read_again_with_new_settings(p):
    source = {"path": "in.csv", "schema": {"price": "double"}}
    p.pipeline(records=b"name;price\nJos\xe9;1\nAnn;2,5\nshort\n", source=source)
    p.run()
    p.pipeline(source=source | {"decimal": ",", "encoding": "cp1252"})
    replay(p, status=3)
    assert p.read() == [{"name": "José", "price": 1}, {"name": "Ann", "price": 2.5}]
    assert [(letter["raw"], letter["origin"]["line"]) for letter in p.letters()] == [("short", 4)]


@pytest.mark.parametrize("state_is_lost", [False, True])
def test_a_corrected_export_is_replayed_once(p, state_is_lost):
    p.pipeline([p.js("input.s = input.s.trim(); " + PASS)], '{"s": 1}\n{"s": "b\n')
    p.run()
    p.cli("errors", "p.yaml", "--export", "fix.jsonl")
    first, second = p.read("fix.jsonl")
    p.write("fix.jsonl", [first | {"record": {"s": " a"}}, second | {"raw": '{"s": "b"}'}])
    if state_is_lost:
        shutil.rmtree(p.root / ".stageline")
    for _ in range(2):
        replay(p, "--from", "fix.jsonl")
    assert (p.read(), p.letters()) == ([{"s": "a"}, {"s": "b"}], [])


def test_a_correction_after_an_earlier_stage_goes_in_at_the_stage(p):
    p.pipeline([p.js("input.n *= 2; " + PASS), p.js("input.s.trim(); " + PASS)], [{"n": 1}])
    p.run()
    p.write("fix.jsonl", [p.letters()[0] | {"record": {"n": 2, "s": "x"}}])
    replay(p, "--from", "fix.jsonl")
    assert p.read() == [{"n": 2, "s": "x"}]


def test_an_unfinished_run_must_be_finished_first(p):
    p.pipeline([p.js("throw 1;")], [{}], errors={"abort": 0})
    p.run()
    assert "did not finish" in p.cli("replay", "p.yaml", status=2).stderr


def test_errors_groups_shows_and_discards(p):
    p.pipeline([p.js("throw new Error(input.n % 3 ? `bad value ${input.n}` : 'zero');")], [{"n": n} for n in range(9)])
    p.run()
    listed = p.cli("errors", "p.yaml").stdout
    assert listed.index("6 records: id 2, 3, 5, 6, 8, …") < listed.index("3 records: id 1, 4, 7")
    assert '"n": 4' in p.cli("errors", "p.yaml", "--id", 5).stdout
    p.cli("errors", "p.yaml", "--discard", "--id", 5, "--id", 6)
    assert len(p.letters()) == 7 and "no open dead letter 5" in p.cli("errors", "p.yaml", "--id", 5, status=2).stderr


def test_a_run_into_a_renamed_output_leaves_nothing_to_duplicate(p):
    p.pipeline([p.js("throw 1;")], [{"n": 1}])
    p.run()
    p.pipeline([p.js(PASS)], sinks=[{"type": "file", "path": "new.jsonl"}])
    p.run()
    replay(p)
    assert (p.read("new.jsonl"), p.letters()) == ([{"n": 1}], [])


def test_tomorrows_input_does_not_close_todays_letters_where_the_sink_keeps_both_days(p):
    p.pipeline([p.js("input.s.trim(); " + PASS)], [{"id": 2}], sinks=[{"type": "index", "path": "ix"}])
    p.run()
    p.run()
    p.write("in.jsonl", [{"id": 9, "s": "next day"}])
    p.run()
    assert [letter["record"] for letter in p.letters()] == [{"id": 2}]


def test_a_letter_stays_while_one_of_its_outputs_lacks_the_record(p):
    sinks = [{"type": "file", "path": name} for name in ("o${k}.jsonl", "latest.jsonl")]
    p.pipeline([p.js("if (context.getArguments().get('k') == 1) throw 1;")], [{}], sinks=sinks, params={"k": 0})
    p.run({"k": "1"})
    p.run({"k": "2"})
    assert len(p.letters()) == 1


def test_renaming_a_file_in_the_sources_folder_leaves_nothing_to_duplicate(p):
    file = p.write("d/a.jsonl", [{"n": 1}])
    p.pipeline([p.js("throw 1;")], source="d")
    p.run()
    file.rename("d/b.jsonl")
    p.pipeline([p.js(PASS)], source="d")
    p.run()
    assert p.letters() == []


def test_a_corrected_date_is_still_a_date(p):
    stage = p.py("emitter.emit({'n': 1 / (record['d'].day - 2)})")
    p.pipeline([stage], "d\n2024-01-02\n", {"path": "in.csv", "schema": {"d": "date"}})
    p.run()
    p.write("fix.jsonl", [p.letters()[0] | {"record": {"d": "2024-01-03"}}])
    replay(p, "--from", "fix.jsonl")
    assert p.read() == [{"n": 1}]


def test_a_numbered_id_that_has_shifted_is_not_trusted(p):
    stages = [{"type": "split", "field": "x"}, p.js("input.x *= 10; " + PASS)]
    p.pipeline([*stages, p.js("if (input.x == 20) throw 1; " + PASS)], [{"x": [1, 2]}])
    p.run()
    p.pipeline([p.js(PASS), *stages, p.js(PASS)])
    assert "an id of its own" in p.cli("replay", "p.yaml", status=2).stderr
    p.pipeline([p.js(PASS, id="new"), *stages, p.js(PASS)])
    replay(p)
    assert p.read() == [{"x": 10}, {"x": 20}]
