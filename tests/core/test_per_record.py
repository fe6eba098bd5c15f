from typing import ClassVar, Literal

import pytest
from pydantic import Field, SecretStr, model_validator

from stageline import Computed, DynamicConfig, PerRecord, PerRecordStage, StageConfig, ValueConfig, ValueStage
from stageline.config.catalogue import schema_of
from stageline.core.per_record import split_template
from stageline.testing import StageRunner


class Show(PerRecordStage):
    class Config(StageConfig):
        low: PerRecord[int] = Field(1, ge=0)
        high: PerRecord[int] = 9
        note: Computed[str] = "n"
        fixed: str = "f"

        @model_validator(mode="after")
        def _in_order(self):
            if isinstance(self.low, int) and isinstance(self.high, int) and self.low > self.high:
                raise ValueError("low is above high")
            return self

    def process(self, record):
        return dict(self.config)


class Typed(PerRecordStage):
    class Config(DynamicConfig):
        size: int = 1
        dynamic: ClassVar = {r".+\.type": Literal["int", "text"], r".+\.key": SecretStr, r"[a-z]+": Computed[int]}

    def process(self, record):
        return {name: value for name, value in self.config.model_extra.items() if not name.endswith(".key")}


@pytest.mark.parametrize(
    "text, parts",
    [
        ("a {{ x }}{{y}} }}", ["a ", "x", "", "y", " }}"]),
        ("{{ {a: {b: 1}} }}", ["", "{a: {b: 1}}", ""]),
        ("""{{ "}}" + s.replace(/'/g, "") }}!""", ["", """"}}" + s.replace(/'/g, "")""", "!"]),
    ],
)
def test_an_expression_ends_where_javascript_says(text, parts):
    assert split_template(text) == parts


def test_parameters_come_first_then_the_configuration_then_the_default():
    records = [{"a": {"n": 2}}, {"_parameters": {"low": "3", "note": "x", "fixed": "x"}}]
    outcome = StageRunner(Show, {"low": "{{ record.a.n }}"}).run(records)
    assert outcome.records == [{"low": low, "high": 9, "note": "n", "fixed": "f"} for low in (2, 3)]


def test_a_records_values_are_validated_like_the_files():
    outcome = StageRunner(Show, {"low": "{{ record.n }}"}).run([{"n": -1}, {"n": 10}, {"n": "{{ 1 }}"}, {"n": 5}])
    assert [record["low"] for record in outcome.records] == [5]
    for message, reason in zip(outcome.messages, ["greater than or equal", "above high", "valid integer"], strict=True):
        assert reason in message


def test_expressions_are_checked_before_a_run():
    assert 'cannot see "n"' in StageRunner(Show, {"low": "{{ n }}"}).problems()[0]
    assert "no closing" in StageRunner(Show, {"note": "{{ record.n"}).problems()[0]


def test_a_param_is_never_evaluated():
    runner = StageRunner(Show, {"note": "${text}"}, params={"text": "{{ 1 + 1 }}"})
    assert runner.run([{}]).records[0]["note"] == "{{ 1 + 1 }}"


def test_dynamic_properties_have_a_type_for_each_pattern():
    outcome = StageRunner(Typed, {"b": "{{ record.n }}", "b.type": "int", "b.key": "s", "a": "2"}).run([{"n": "1"}, {"n": "x"}])  # fmt: skip
    assert outcome.records == [{"b": 1, "b.type": "int", "a": 2}]
    assert "valid integer" in outcome.messages[0]
    assert len(schema_of(Typed.Config)["patternProperties"]) == 3


def test_all_problems_come_at_once_with_positions(p):
    plugin = """
        import stageline
        class T(stageline.Stage):
            class Config(stageline.DynamicConfig):
                size: int = 1
                dynamic = {".+[.]size": int}
    """
    p.write("mine.py", plugin)
    p.write("p.yaml", "plugins: [mine.py]\nstages:\n  - type: t\n    size: x\n    a.size: no\n    other: 1\n")
    assert [problem.split(": ")[0] for problem in p.problems()] == ["p.yaml:4:11", "p.yaml:5:13", "p.yaml:6:5"]


def test_a_value_stage_takes_each_value_and_can_vary_by_record():
    class Times(ValueStage):
        class Config(ValueConfig):
            by: PerRecord[int] = 2

        def change(self, value):
            return value * self.config.by

    runner = StageRunner(Times, {"field": "a.b"})
    assert runner.run([{"a": {"b": [1, None]}}, {}]).records == [{"a": {"b": [2, None]}}, {}]
    assert runner.run([{"a": {"b": 1}, "_parameters": {"by": 5}}]).records[0]["a"] == {"b": 5}
