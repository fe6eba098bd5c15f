"""Between JSON and XML, as MarkLogic's `json` library does it. XML is built as text, which is faster than as a tree."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any

from lxml import etree

from stageline.compat.datahub import items
from stageline.compat.datahub.items import DocumentNode, Element, HubError, Iri, Item, JsonNode, Stream, Triple
from stageline.store.documents import parse_xml
from stageline.store.triples import SEMANTICS

BASIC = "http://marklogic.com/xdmp/json/basic"
_START = "A-Za-z_À-ÖØ-öø-˿Ͱ-ͽͿ-\u1fff⁰-\u218fⰀ-\u2fef、-\ud7ff豈-\ufdcf"
_REST = _START + "0-9.·\u0300-\u036f-"
is_ncname = re.compile(f"[{_START}][{_REST}]*").fullmatch
_NOT_IN_NAME = re.compile(f"[^{_REST}]")
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_TAG_END = re.compile(r"[\s/>]")


def escape(text: str) -> str:
    """Text as the content of an element."""
    if not text.isprintable() and (found := _NOT_IN_XML.search(text)):
        raise HubError("XDMP-CODEPOINT", f"XML cannot hold the character U+{ord(found[0]):04X}")
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("\r", "&#13;")


def attribute(name: str, value: str) -> str:
    """An attribute, with the space before it."""
    return f' {name}="' + escape(value).replace('"', "&quot;").replace("\n", "&#10;").replace("\t", "&#9;") + '"'


@lru_cache(4096)
def element_name(key: str) -> str:
    """A JSON key or a CSV column as an element's name."""
    name = _NOT_IN_NAME.sub("_", key)
    return name if is_ncname(name) else f"_{name}"


def markup(value: Item) -> str:
    """Items as the content of an element, which may have any default namespace. JSON takes the `custom` strategy."""
    if isinstance(value, DocumentNode):
        value = value.root
    if isinstance(value, JsonNode):
        value = value.value
    if isinstance(value, Element):
        text = items.xml_text(value)
        if isinstance(value.tag, str) and None not in value.nsmap and (end := _TAG_END.search(text)):
            return f'{text[: end.start()]} xmlns=""{text[end.start() :]}'
        return text
    if isinstance(value, list | tuple | Stream):
        parts, after_atomic = [], False
        for item in value:
            atomic = not isinstance(item, (*items.NODES, dict, list, Triple))
            parts.append(" " * (atomic and after_atomic) + markup(item))
            after_atomic = atomic
        return "".join(parts)
    if isinstance(value, dict):
        return "".join(_member(element_name(key), item, ' xmlns=""') for key, item in value.items())
    if isinstance(value, Triple):
        terms = "".join(_term(name, part) for name, part in value.parts().items())
        return f'<sem:triple xmlns:sem="{SEMANTICS}">{terms}</sem:triple>'
    return escape(items.string(value))


def _member(name: str, value: Item, declaration: str = "") -> str:
    if isinstance(value, JsonNode):
        value = value.value
    if isinstance(value, list | tuple) and value:
        return "".join(_member(name, item, declaration) for item in value)
    if isinstance(value, dict):
        content = "".join(_member(element_name(key), item) for key, item in value.items())
    else:
        content = markup(value)
    return f"<{name}{declaration}>{content}</{name}>"


def _term(name: str, part: Item) -> str:
    if isinstance(part, Iri):
        return f"<sem:{name}>{escape(part)}</sem:{name}>"
    typed = items.literal(part)
    mark = attribute("xml:lang", typed.language) if typed.language else attribute("datatype", typed.datatype)
    return f"<sem:{name}{mark}>{escape(typed.text)}</sem:{name}>"


def basic_markup(value: Any, name: str = "json") -> str:
    """A JSON value by the `basic` strategy, which gives each element a `type`."""
    kind = {"text": "string"}.get(found := items.node_kind(JsonNode(value)) or "", found)
    if isinstance(value, dict):
        content = "".join(basic_markup(item, _basic_name(key)) for key, item in value.items())
    elif isinstance(value, list):
        content = "".join(basic_markup(item, "json" if isinstance(item, dict) else "item") for item in value)
    else:
        content = escape(items.string(value))
    declaration = f' xmlns="{BASIC}"' if name == "json" else ""
    return f'<{name} type="{kind}"{declaration}>{content}</{name}>'


def _basic_name(key: str) -> str:
    name = _NOT_IN_NAME.sub(lambda found: f"_{ord(found[0]):x}_", key.replace("_", "__"))
    return name if is_ncname(name) else f"_{name}"


def nodes(text: str) -> tuple[Item, ...]:
    """The nodes that some markup spells, each without a parent."""
    holder = parse_xml(f"<holder>{text}</holder>".encode())
    found: list[Item] = [items.Text(holder.text)] if holder.text else []
    for child in holder:
        found.append(parse_xml(items.xml_text(child).encode()) if isinstance(child.tag, str) else child)
        found += [items.Text(child.tail)] if child.tail else []
    return tuple(found)


def custom_json(element: Element, arrays: Collection[str] = ()) -> dict[str, Any]:
    """An element by the `custom` strategy. A name that repeats, or is among `arrays`, becomes an array."""
    return {etree.QName(element).localname: _custom_value(element, arrays)}


def _custom_value(element: Element, arrays: Collection[str]) -> Any:
    members: dict[str, list[Any]] = {}
    for name, value in element.attrib.items():
        members.setdefault(etree.QName(name).localname, []).append(value)
    for child in element.iterchildren(etree.Element):
        members.setdefault(etree.QName(child).localname, []).append(_custom_value(child, arrays))
    text = "".join([element.text or "", *(child.tail or "" for child in element)])
    if not members:
        return text
    found = {name: values if len(values) > 1 or name in arrays else values[0] for name, values in members.items()}
    return found | {"_value": text} if text.strip() else found


def printable(text: str) -> str:
    """Extracted text, with a space for each control character that XML cannot hold."""
    return _NOT_IN_XML.sub(" ", text)
