"""The triples that documents hold, as N-Triples."""

import re
from collections.abc import Iterator
from typing import Any

from stageline.core import codec
from stageline.store.documents import Document, parse_xml

SEMANTICS = "http://marklogic.com/semantics"
XSD = "http://www.w3.org/2001/XMLSchema#"
XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_BLANK = f"{SEMANTICS}/blank/"
_PARTS = ("subject", "predicate", "object")
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})
_NUMBERS = {bool: "boolean", int: "integer"}


def n_triples(document: Document) -> Iterator[str]:
    """One line for each triple, wherever it is in the document. A subject or predicate is always written as an IRI."""
    for subject, predicate, object_ in _triples(document):
        names = (codec.to_text(part.get("value") if isinstance(part, dict) else part) for part in (subject, predicate))
        yield f"{' '.join(map(_iri, names))} {_term(object_)} .\n"


def _triples(document: Document) -> Iterator[list[Any]]:
    if document.format == "json" and b'"triple"' in document.content:
        yield from _in_json(document.value())
    elif document.format == "xml" and SEMANTICS.encode() in document.content:
        for triple in parse_xml(document.content).iter(f"{{{SEMANTICS}}}triple"):
            parts = [triple.find(f"{{{SEMANTICS}}}{name}") for name in _PARTS]
            if all(part is not None for part in parts):
                yield [_from_xml(part) for part in parts]


def _from_xml(part: Any) -> Any:
    datatype, language, text = part.get("datatype"), part.get(XML_LANG), part.text or ""
    return {"value": text, "datatype": datatype, "lang": language} if datatype or language else text


def _in_json(value: Any) -> Iterator[list[Any]]:
    if isinstance(value, dict):
        triple = value.get("triple")
        if isinstance(triple, dict) and all(triple.get(name) is not None for name in _PARTS):
            yield [triple[name] for name in _PARTS]
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _in_json(item)


def _iri(text: str) -> str:
    if text.startswith(_BLANK):
        return "_:b" + re.sub(r"[^A-Za-z0-9]", lambda found: f"_{ord(found[0]):x}_", text.removeprefix(_BLANK))
    return "<" + re.sub(r'[\x00-\x20<>"{}|^`\\]', lambda found: f"%{ord(found[0]):02X}", text) + ">"


def _term(part: Any) -> str:
    if isinstance(part, str):
        return _iri(part)
    if not isinstance(part, dict):
        part = {"value": part, "datatype": XSD + _NUMBERS.get(type(part), "double")}
    text = '"' + codec.to_text(part.get("value", "")).translate(_ESCAPES) + '"'
    if part.get("lang"):
        return f"{text}@{re.sub(r'[^A-Za-z0-9]+', '-', str(part['lang']))}"
    datatype = part.get("datatype")
    return text if datatype in (None, XSD + "string") else f"{text}^^{_iri(str(datatype))}"
