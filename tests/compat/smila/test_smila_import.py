import json

import pytest

from stageline.config.plugins import load_plugin

STANDARD = "org.eclipse.smila.processing.pipelets."
MIME = '$request.records/rec:Record[1]/rec:Val[@key="MimeType"]'


def process(body, name="P", reply="request"):
    return f"""<process name="{name}" xmlns="http://docs.oasis-open.org/wsbpel/2.0/process/executable"
      xmlns:proc="http://www.eclipse.org/smila/processor" xmlns:rec="http://www.eclipse.org/smila/record">
      <sequence><receive variable="request"/>{body}<reply variable="{reply}"/><exit/></sequence></process>"""


def pipelet(name, xml="", variables='input="request"', **values):
    java_class = name if name.startswith(("com.", "org.")) else f"{STANDARD}{name}Pipelet"
    xml += "".join(f'<rec:Val key="{key}">{value}</rec:Val>' for key, value in values.items())
    return f"""<extensionActivity><proc:invokePipelet name="step"><proc:pipelet class="{java_class}"/>
      <proc:variables {variables}/><proc:configuration>{xml}</proc:configuration></proc:invokePipelet></extensionActivity>"""


def tag(value, **options):
    return pipelet("AddValues", outputAttribute="out", valuesToAdd=value, **options)


def ends(source, target, output="ATTRIBUTE"):
    return {"inputType": "ATTRIBUTE", "inputName": source, "outputType": output, "outputName": target}


def test_each_record_takes_its_own_branch(imported):
    body = f"""<if><condition>{MIME} = "a"</condition>{tag("if")}
      <elseif><condition>starts-with({MIME}, "a")</condition><sequence>{tag("elseif")}{tag("twice")}</sequence></elseif>
      <else>{tag("else")}</else></if>"""
    out = imported("P.bpel", process(body)).process([{"MimeType": "a"}, {"MimeType": "ab"}, {}])
    assert [record["out"] for record in out] == [["if"], ["elseif", "twice"], ["else"]]


def test_configuration_keeps_its_types(imported):
    values = '<rec:Seq key="valuesToAdd"><rec:Val type="long">1</rec:Val><rec:Val type="boolean">true</rec:Val><rec:Val>${x} {{ 1 }}</rec:Val></rec:Seq>'
    assert imported("P.bpel", process(pipelet("AddValues", values, outputAttribute="a.b"))).process([{}]) == [
        {"a.b": [1, True, "${x} {{ 1 }}"]}
    ]


@pytest.mark.parametrize(
    ("activity", "record", "plain", "parameters", "overridden"),
    [
        (tag("v"), {}, {"out": ["v"]}, {"outputAttribute": "o", "valuesToAdd": [1], "field": "no"}, {"o": [1]}),
        (
            pipelet("Copy", **ends("a", "b", "ATTACHMENT")),
            {"a": "é"},
            {"a": "é", "b": "é".encode()},
            {"mode": "MOVE", "outputType": "ATTRIBUTE"},
            {"b": "é"},
        ),
        (
            pipelet("SubAttributeExtractor", inputPath="a/b", outputPath="c", mode="LAST"),
            {"a": [{"b": [1, 2]}]},
            {"a": [{"b": [1, 2]}], "c": 2},
            {"mode": "ALL_AS_ONE", "separator": "+"},
            {"a": [{"b": [1, 2]}], "c": "1+2"},
        ),
        (
            pipelet("HtmlToText", '<rec:Val key="meta:author">by</rec:Val>', **ends("h", "h")),
            {"h": b'<meta name="Author" content="Ada"><style>x</style>Hi'},
            {"h": ["Hi"], "by": ["Ada"]},
            {"inputName": "h"},
            {"h": ["Hi"], "by": ["Ada"]},
        ),
        (
            pipelet("xmlprocessing.XPathExtractor", xpath="p/t", separator="-", **ends("x", "x")),
            {"x": "<p><t>a</t><t>b</t></p>"},
            {"x": "a-b"},
            {"xpath": "count(p/t[. = 'a']) * 2 + count(p/*)", "outputName": "n"},
            {"x": "<p><t>a</t><t>b</t></p>", "n": 4},
        ),
        (
            pipelet("xmlprocessing.XPathFilter", xpath="//t", rootElement="r", **ends("x", "x")),
            {"x": "<p><t>a</t>b</p>"},
            {"x": "<r><t>a</t></r>"},
            {"outputName": "y"},
            {"x": "<p><t>a</t>b</p>", "y": "<r><t>a</t></r>"},
        ),
        (
            pipelet("MimeTypeIdentify", FileExtensionAttribute="e", MetaDataAttribute="m", MimeTypeAttribute="t"),
            {"f": "pdf", "m": ["content-type: text/x; charset=a"]},
            {"f": "pdf", "m": ["content-type: text/x; charset=a"], "t": "text/x"},
            {"FileExtensionAttribute": "f"},
            {"f": "pdf", "m": ["content-type: text/x; charset=a"], "t": "application/pdf"},
        ),
    ],
    ids=["add", "copy", "sub", "html", "xpath", "filter", "mime"],
)
def test_standard_pipelets_take_overrides_under_smilas_names(imported, activity, record, plain, parameters, overridden):
    out = imported("P.bpel", process(activity)).process([record, record | {"_parameters": parameters}])
    assert out == [plain, overridden | {"_parameters": parameters}]


def test_sub_pipelines_come_along(p, imported):
    p.write("other.bpel", process(tag("sub", variables='input="request" output="result"'), "Sub", "result"))
    greet = f"<assign><copy><from>concat('Hello ', {MIME})</from><to>{MIME}/text()</to></copy></assign>"
    made = imported(
        "P.bpel",
        process(
            f'<invoke partnerLink="Sub" operation="process" inputVariable="request" outputVariable="request"/>{greet}'
        ),
    )
    assert made.process([{"MimeType": "x"}]) == [{"MimeType": "Hello x", "out": ["sub"]}]


def test_an_index_inside_a_branch_gets_only_that_branchs_records(imported):
    index = pipelet("org.eclipse.smila.lucene.pipelets.LuceneIndexPipelet", indexname="docs")
    made = imported(
        "P.bpel",
        process(
            f'<if><condition>{MIME} = "a"</condition><empty/><else><sequence>{tag("x")}{index}</sequence></else></if>'
        ),
    )
    assert made.run([{"_recordid": "1", "MimeType": "a"}, {"_recordid": "2"}, {"_recordid": "3"}]).written == 2


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("<while><condition>true()</condition><empty/></while>", "no counterpart"),
        (
            f"<if><condition>$request.records/rec:Record[2]/rec:Val[@key='a']</condition>{tag('x')}</if>",
            "the record in hand",
        ),
        (tag("x", variables='input="earlier"') + tag("y", variables='input="earlier"'), "$earlier"),
        ('<invoke partnerLink="Nowhere" operation="process"/>', "Nowhere"),
        ('<invoke partnerLink="P" operation="process"/>', "in its turn"),
        (tag("x", colour="red"), "colour"),
    ],
)
def test_what_has_no_translation_is_held(p, imported, body, reason):
    (left,) = imported("P.bpel", process(body)).left
    assert reason in left
    assert reason in "".join(p.problems("new/P.yaml"))


def test_a_custom_pipelet_gets_a_skeleton_with_its_described_properties(p, imported):
    parameters = [
        {"name": "maxSize", "type": "long", "description": 'The "limit".'},
        {"name": "tags", "multi": True, "optional": True},
    ]
    p.write(
        "SMILA-INF/x.json",
        json.dumps({"class": "com.acme.Trim", "description": 'Trims """ text', "parameters": parameters}),
    )
    made = imported(
        "pipelines/P.bpel", process(pipelet("com.acme.Trim", maxSize="2", tags="a", id="x", password="hunter2"))
    )
    (stage,) = load_plugin(made.folder / "plugins/trim.py")
    assert stage.__doc__ == 'Trims """ text.'
    assert [(name, field.is_required()) for name, field in stage.Config.model_fields.items()] == [
        ("max_size", True),
        ("tags", False),
        ("its_id", False),
        ("password", False),
    ]
    assert "hunter2" not in made.text
    assert made.faults() == []
    assert any("plugins/trim.py" in problem for problem in p.problems("new/P.yaml"))
