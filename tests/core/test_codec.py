import datetime as dt
import json
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stageline import Pipeline, RecordError
from stageline.core import codec
from stageline.core.limits import Limits
from stageline.core.records import MISSING, FieldPath

scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.integers(-(10**40), 10**40),
    st.floats(allow_nan=False, allow_infinity=False),
    st.text(),
    st.binary(max_size=9),
    st.decimals(allow_nan=False, allow_infinity=False),
    st.dates(),
    st.times(),
    st.datetimes(timezones=st.sampled_from([None, dt.UTC, dt.timezone(dt.timedelta(hours=-3.5))])),
)
keys = st.text(max_size=4) | st.sampled_from(["__proto__", "toJSON", "1", "length"])
values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3))
records = st.dictionaries(keys, values, max_size=5)


def typed(value):
    if isinstance(value, dict):
        return {key: typed(item) for key, item in value.items()}
    return [typed(item) for item in value] if isinstance(value, list) else (type(value), value)


@given(records)
def test_round_trip_keeps_values_and_types(record):
    assert typed(codec.decode(codec.encode(record))) == typed(record)


@pytest.mark.parametrize(
    "stage",
    [
        {"type": "javascript", "script": "function transform(r, out) { out.emit(r); }"},
        {"type": "python", "script": "def transform(r, out, context): out.emit(r)"},
    ],
)
def test_what_a_script_leaves_alone_is_unchanged(stage):
    with Pipeline([stage]) as pipeline:

        @given(st.lists(records, max_size=4))
        def check(batch):
            assert typed(list(pipeline.process(batch))) == typed(batch)

        check()


def test_plain_json_spells_typed_values():
    record = {"n": Decimal("1.10"), "b": b"hi\xff", "d": dt.date(2024, 2, 29), "s": '{"\x7fsl":"n1"}'}
    assert codec.to_json(record).startswith('{"n":1.10,"b":"aGn/","d":"2024-02-29",')
    assert json.loads(codec.to_json(record))["s"] == record["s"]


@pytest.mark.parametrize("value", [float("nan"), float("-inf"), Decimal("NaN"), {1}, object(), "\ud83d", {1: 2}])
def test_what_would_be_changed_is_refused_by_name(value):
    with pytest.raises(RecordError, match=r"a\.b\[1\]"):
        codec.encode({"none": None, "a": {"b": [0, value]}})


@pytest.mark.parametrize(
    "text, expected",
    [("0.1", 0.1), ("0.10000000000000001", 0.1), ("1e-400", Decimal("1e-400")), ("1e400", Decimal("1e400"))]
    + [(text, Decimal(text)) for text in ("0.12345678901234567890123", "12345678901234.567")],
)
def test_numbers_are_read_exactly(text, expected):
    assert typed(codec.parse_json(text)) == typed(expected)


@given(st.integers(1, 12), st.integers(0, 30))
def test_depth_limit_is_exact(depth, width):
    value = "[{"
    for _ in range(depth - 1):
        value = [[]] * width + [value] if isinstance(value, list) else [value]
    line = codec.encode({"a": value})
    if depth > 6:
        with pytest.raises(RecordError, match=r"limits\.depth"):
            codec.check_limits(line, Limits(depth=6))
    else:
        codec.check_limits(line, Limits(depth=6))


def test_field_paths():
    nested = {"b": 1}
    record = {"a": nested, "x.y": 2}
    assert [FieldPath(name).get(record) for name in ("a.b", "x.y", ["x", "y"], "a.b.c")] == [1, 2, MISSING, MISSING]
    FieldPath("a.c.d").set(record, 3)
    assert FieldPath("a.b").pop(record) == 1
    assert (record, nested) == ({"a": {"c": {"d": 3}}, "x.y": 2}, {"b": 1})
    with pytest.raises(RecordError, match="not an object"):
        FieldPath(["x.y", "z"]).set(record, 1)
