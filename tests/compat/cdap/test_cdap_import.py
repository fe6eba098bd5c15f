import json
import sqlite3
from itertools import pairwise

import pytest

from stageline.core.errors import UsageError


def schema(**fields):
    return json.dumps({"type": "record", "name": "r", "fields": [{"name": k, "type": v} for k, v in fields.items()]})


def stage(id_, plugin, kind="transform", **properties):
    return {"name": id_, "plugin": {"name": plugin, "type": kind, "properties": properties}}


def script(id_, body, **properties):
    return stage(id_, "JavaScript", script=f"function transform(input, emitter, context) {{ {body} }}", **properties)


def export(*stages, links=None):
    pairs = [link.split(">") for link in links.split()] if links else pairwise(each["name"] for each in stages)
    return {"name": "c", "config": {"stages": stages, "connections": [{"from": a, "to": b} for a, b in pairs]}}


SOURCE = stage("in", "File", "batchsource", path="${dir}/in.csv", format="csv", schema=schema(a="int", b="string"))


def sink(id_, **properties):
    return stage(id_, "File", "batchsink", path=f"${{dir}}/{id_}", **properties)


def test_forks_share_what_comes_before_them(p, imported):
    stages = (
        SOURCE,
        script("double", "input.a *= 2; input.extra = 1; emitter.emit(input);"),
        stage("swap", "Projection", rename="a:b,b:a"),
    )
    made = imported(
        "c.json",
        export(*stages, sink("x"), sink("y", format="csv"), links="in>double double>x double>swap swap>y swap>x"),
    )
    p.write("in.csv", "2,p\n")
    made.run(dir=str(p.root))
    assert [each["id"] for each in made.data()["stages"]] == ["double"]
    assert p.read("x/c.jsonl") + p.read("x/c-3.jsonl") == [{"a": 4, "b": "p"}, {"b": 4, "a": "p"}]
    assert (p.root / "y/c.csv").read_text() == "4,p\n"


def test_errors_reach_the_collector_and_its_sink(p, imported):
    check = script(
        "Check It",
        "if (input.a > 1) emitter.emitError({errorCode: 31, errorMsg: 'big', invalidRecord: input}); else emitter.emit(input);",
    )
    collector = stage(
        "collect", "ErrorCollector", "errortransform", messageField="msg", codeField="code", stageField="node"
    )
    config = export(SOURCE, check, sink("good"))
    config["config"]["stages"] += (collector, sink("bad", format="csv"))
    config["config"]["connections"] += [{"from": "Check It", "to": "collect"}, {"from": "collect", "to": "bad"}]
    p.write("in.csv", "1,p\n2,q\n")
    imported("c.json", config["config"] | {"name": "c"})
    p.cli("run", "new/c.yaml", "--param", f"dir={p.root}", status=3)
    assert p.read("good/c.jsonl") == [{"a": 1, "b": "p"}]
    assert (p.root / "bad/c.csv").read_text() == "2,q,big,31,Check It\n"


def test_text_is_parsed_by_position_and_projected(p, imported):
    source = stage(
        "in", "File", "batchsource", path="${dir}/in.txt", format="text", schema=schema(offset="long", body="string")
    )
    parser = stage(
        "parse",
        "CSVParser",
        field="body",
        format="Pipe Delimited",
        schema=schema(offset="long", n=["int", "null"], s="string", t="string"),
    )
    projection = stage("project", "Projection", drop="t", convert="offset:string", rename="offset:line")
    p.write("in.txt", "5|a,b|x\n||x\n")
    imported("c.json", export(source, parser, projection, sink("out"))).run(dir=str(p.root))
    assert p.read("out/c.jsonl") == [{"line": "1", "n": 5, "s": "a,b"}, {"line": "2", "n": None, "s": ""}]


def test_a_script_sees_a_date_as_cdap_shows_it(p, imported):
    source = stage(
        "in",
        "File",
        "batchsource",
        path="${dir}/in.csv",
        format="csv",
        skipHeader="true",
        schema=schema(d={"type": "int", "logicalType": "date"}),
    )
    p.write("in.csv", "day\n1970-01-03\n")
    imported(
        "c.json", export(source, script("js", "emitter.emit({n: input.d});", schema=schema(n="int")), sink("out"))
    ).run(dir=str(p.root))
    assert p.read("out/c.jsonl") == [{"n": 2}]


@pytest.mark.parametrize(
    ("plugin", "properties", "out", "errors"),
    [
        (
            "Script",
            {"script": "function transform(input, context) { return {v: input.v + '!'}; } // end"},
            ["a@b.org!", "x!"],
            [],
        ),
        ("ScriptFilter", {"script": "function shouldFilter(input) { return input.v === 'x'; }"}, ["a@b.org"], []),
        (
            "Validator",
            {
                "validators": "core",
                "validationScript": "function isValid(input, context) { var core = context.getValidator('coreValidator'); return {isValid: core.isEmail(input.v) && core.isCreditCard('4111111111111111') && !core.isInt('2147483648'), errorCode: 5, errorMsg: 'bad'}; }",
            },
            ["a@b.org"],
            ["bad"],
        ),
        (
            "PythonEvaluator",
            {"script": "def transform(record, emitter, context):\n  emitter.emit({'v': record['v'] + '${x}'})"},
            ["a@b.org${x}", "x${x}"],
            [],
        ),
    ],
)
def test_one_plugin_alone(imported, plugin, properties, out, errors):
    made = imported("c.json", {"name": plugin, "type": "transform", "properties": properties})
    assert [record["v"] for record in made.process([{"v": "a@b.org"}, {"v": "x"}])] == out
    assert (made.errors, made.faults()) == (errors, [])


def test_databases_bind_macros_as_values(p, imported):
    with sqlite3.connect(p.root / "d.db") as database:
        database.executescript("create table t (a, b); insert into t values (1, 'x'), (2, 'y'); create table u (a)")
    url = f"jdbc:sqlite:{p.root}/d.db"
    source = stage(
        "in",
        "Database",
        "batchsource",
        connectionString=url,
        importQuery="select * from t where b = '${b}' and $CONDITIONS",
        numSplits="1",
    )
    imported(
        "c.json",
        export(source, stage("out", "Database", "batchsink", connectionString=url, tableName="u", columns="a")),
    ).run(b="y")
    assert database.execute("select * from u").fetchall() == [(2,)]
    database.close()


def test_connectors_pass_check_and_keep_no_password(imported, monkeypatch):
    source = stage(
        "in",
        "Kafka",
        "streamingsource",
        brokers="${brokers}",
        topic="t",
        format="csv",
        keyField="k",
        schema=schema(k="bytes", a="int"),
    )
    sinks = [
        stage(
            "db",
            "Database",
            "batchsink",
            connectionString="jdbc:postgresql://h/${db}?password=hunter1",
            user="u",
            password="hunter2",
            tableName="t",
        ),
        stage(
            "s3",
            "S3",
            "batchsink",
            path="s3a://b/p",
            format="parquet",
            accessID="hunter3",
            accessKey="${secure(s3-key)}",
        ),
        stage("gcs", "GCS", "batchsink", path="gs://b/p", project="auto-detect", serviceFilePath="auto-detect"),
        stage("topic", "Kafka", "batchsink", brokers="b:1", topic="o", key="a", format="JSON"),
    ]
    made = imported("c.json", export(source, *sinks, links="in>db in>s3 in>gcs in>topic"))
    assert "hunter" not in made.text
    assert (made.left, made.faults(), made.data()["params"]) == ([], [], {"brokers": None, "db": None})
    assert made.translation.passwords.variables == ["DB_PASSWORD", "DB_PASSWORD_2", "S3_ACCESS_ID", "S3_KEY"]


def test_each_source_is_a_pipeline_and_a_join_is_held(imported):
    other = SOURCE | {"name": "in2"}
    made = imported(
        "c.json",
        export(
            SOURCE,
            other,
            stage("join", "Joiner", "batchjoiner", joinKeys="a"),
            sink("out"),
            links="in>join in2>join join>out",
        ),
    )
    assert [made.data(n)["stages"][0]["settings"] for n in (0, 1)] == [{"joinKeys": "a"}] * 2


def test_a_suffix_keeps_runs_apart(p, imported):
    made = imported("c.json", export(SOURCE, sink("out", suffix="yyyy-MM-dd")))
    p.write("in.csv", "2,p\n")
    for day in ("2020-01-01", "2020-01-02"):
        made.run(dir=str(p.root), start_time_yyyy_MM_dd=day)
    assert p.read("out/2020-01-01/c.jsonl") == p.read("out/2020-01-02/c.jsonl") == [{"a": 2, "b": "p"}]


def test_a_cycle_is_refused(imported):
    with pytest.raises(UsageError, match="cycle"):
        imported("c.json", export(SOURCE, script("a", ""), script("b", ""), links="in>a a>b b>a"))
