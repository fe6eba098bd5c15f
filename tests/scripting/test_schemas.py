import datetime as dt
from decimal import Decimal

import pytest

DECIMAL = {"type": "bytes", "logicalType": "decimal", "precision": 3, "scale": 2}
MOMENT = dt.datetime(2024, 1, 2, 3, 4, 5, 678000, dt.UTC)


def avro(**fields):
    return {"type": "record", "name": "r", "fields": [{"name": name, "type": kind} for name, kind in fields.items()]}


def logical(name, base="long"):
    return {"type": base, "logicalType": name}


FITS = [
    ("int", "2.9", 2),
    ("long", "9007199254740993n", 9007199254740993),
    ("double", "1", 1.0),
    ("float", "2.71", 2.71),
    (["int", "double"], "2.5", 2.5),
    (["null", "string"], "'x'", "x"),
    (["string", "null"], "undefined", None),
    ("bytes", "[104, 105, -1, 200]", b"hi\xff\xc8"),
    ([DECIMAL, "null"], "2.665", Decimal("2.66")),
    (DECIMAL, "2.675", Decimal("2.68")),
    (DECIMAL, "[1, 58]", Decimal("3.14")),
    ({"type": "enum", "name": "e", "symbols": ["A"]}, "'A'", "A"),
    ({"type": "fixed", "name": "f", "size": 1}, "new Uint8Array([7])", b"\x07"),
    ({"type": "array", "items": "double"}, "[1, 2.5]", [1.0, 2.5]),
    ({"type": "map", "keys": "int", "values": "long"}, "{1: 2}", {"1": 2}),
    (avro(a="int"), "{a: 1, other: 2}", {"a": 1}),
    (logical("date", "int"), "19782", dt.date(2024, 2, 29)),
    (logical("time-millis", "int"), "1500", dt.time(0, 0, 1, 500000)),
    (logical("timestamp-micros"), "1704164645678000", MOMENT),
    (logical("timestamp-millis"), "new Date(1704164645678)", MOMENT),
    (logical("local-timestamp-millis"), "1704164645678", MOMENT.replace(tzinfo=None)),
    (logical("datetime", "string"), "'2024-01-02T03:04:05.678'", MOMENT.replace(tzinfo=None)),
]
MISFITS = [
    (["int", "null"], "'5'"),
    (["string", "null"], "5"),
    ("int", "3e9"),
    ("long", "1e19"),
    ("float", "1e39"),
    ("boolean", "1"),
    ("string", "null"),
    ("bytes", "'text'"),
    ("bytes", "[256]"),
    (DECIMAL, "12.5"),
    (DECIMAL, "'1.5'"),
    ({"type": "enum", "name": "e", "symbols": ["A"]}, "'B'"),
    ([{"type": "array", "items": "int"}, "null"], "[1, 'x']"),
    (logical("uuid", "string"), "'nope'"),
    (logical("datetime", "string"), "'yesterday'"),
]


@pytest.mark.parametrize("kind, code, expected", FITS)
def test_output_takes_the_schemas_type(p, kind, code, expected):
    out, errors = p.process([p.js(f"emitter.emit({{v: {code}, extra: 1}});", schema=avro(v=kind))], [{}])
    assert (repr(out), errors) == (repr([{"v": expected}]), [])


@pytest.mark.parametrize("kind, code", MISFITS)
def test_a_misfit_fails_the_whole_record_and_names_the_field(p, kind, code):
    out, (error,) = p.process([p.js(f"emitter.emit({{v: {code}}});", schema=avro(v=kind))], [{}])
    assert out == [] and 'field "v' in error.message


def test_one_bad_output_takes_the_records_others_with_it(p):
    stage = p.js("emitter.emit({n: 1}); emitter.emit(input);", schema={"n": "int"})
    out, errors = p.process([stage], [{"n": 2}, {"n": "x"}, {"n": 3}])
    assert ([r["n"] for r in out], len(errors)) == ([1, 2, 1, 3], 1)


def test_python_needs_a_real_integer(p):
    out, (error,) = p.process([p.py("emitter.emit(record)", schema={"n": "int"})], [{"n": 2.5}, {"n": 2}])
    assert out == [{"n": 2}] and "not whole" in error.message


def test_recursive_schema(p):
    schema = avro(n="double", next=["r", "null"])
    out, _ = p.process([p.js("emitter.emit(input);", schema=schema)], [{"n": 1, "next": {"n": 2}}])
    assert repr(out) == repr([{"n": 1.0, "next": {"n": 2.0, "next": None}}])


def test_input_schema_shows_values_as_cdap_does_and_is_the_default_output(p):
    schema = avro(b="bytes", p=DECIMAL, d=logical("date", "int"), t=logical("timestamp-millis"), s=["string", "null"])
    record = {"b": b"hi\xff", "p": Decimal("-1.28"), "d": dt.date(1970, 1, 3), "t": MOMENT}
    stage = p.js("input.s = JSON.stringify(input); emitter.emit(input);", input_schema=schema)
    out, (error,) = p.process([stage], [record | {"d": "soon"}, record])
    assert out == [record | {"s": '{"b":[104,105,-1],"p":[-128],"d":2,"t":1704164645678,"s":null}'}]
    assert "input_schema" in error.message and error.record["d"] == "soon"


@pytest.mark.parametrize(
    "schema, said", [({"a": "doubel"}, '"double"'), ("{", "not valid JSON"), (avro(a={"type": "array"}), "items")]
)
def test_a_bad_schema_is_explained(p, schema, said):
    p.pipeline([p.js("", schema=schema)])
    assert said in p.problems()[0]
