import gzip

import pytest

RECORD = """<Record xmlns="http://www.eclipse.org/smila/record"><Val key="_recordid"> é </Val>
  <Seq key="s"><Val type="long">9007199254740993</Val><Val type="long">x</Val><Map><Val key="b" type="boolean">TRUE</Val></Map></Seq>
  <Val key="t" type="datetime">2008-06-11T16:08:00.000+0200</Val><Attachment>Content</Attachment></Record>"""
EXPECTED = {
    "_recordid": " é ",
    "s": [9007199254740993, "x", {"b": True}],
    "t": "2008-06-11T16:08:00+02:00",
    "_attachments": ["Content"],
}


def read(p, content, name="in.xml", **options):
    p.pipeline(source={"path": name, "format": "smila"} | options, records=content)
    p.run()
    return p.read()


@pytest.mark.parametrize(
    "content",
    [
        RECORD.encode(),
        f'\ufeff\r\n<?xml version="1.0"?>\r\n<RecordList>{RECORD}</RecordList>'.encode(),
        f'<?xml version="1.0" encoding="ISO-8859-1"?><RecordList>{RECORD}</RecordList>'.encode("latin-1"),
    ],
    ids=["one", "marked", "latin"],
)
def test_values_keep_their_types(p, content):
    assert read(p, content) == [EXPECTED]


def test_a_long_compressed_list_keeps_its_order(p):
    records = "".join(f'<Record><Val key="n" type="long">{n}</Val></Record>' for n in range(9000))
    assert read(p, gzip.compress(f"<RecordList>{records}</RecordList>".encode()), "in.xml.gz") == [
        {"n": n} for n in range(9000)
    ]


def test_a_value_without_a_key_costs_one_record(p):
    assert read(p, f"<RecordList>\n<Record><Val>x</Val></Record>{RECORD}</RecordList>") == [EXPECTED]
    assert [(letter["origin"]["line"], letter["message"]) for letter in p.letters()] == [
        (2, "a Val in a Record has no key")
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"<RecordList>{RECORD}", "not well-formed"),
        ("", "not well-formed"),
        ("<feed><entry/></feed>", "not in feed"),
        ('<!DOCTYPE Record [<!ENTITY x SYSTEM "p.yaml">]><Record><Val key="a">&x;</Val></Record>', "not well-formed"),
    ],
)
def test_other_xml_stops_the_run(p, content, message):
    p.pipeline(source={"path": "in.xml", "format": "smila"}, records=content)
    assert message in p.run().error
