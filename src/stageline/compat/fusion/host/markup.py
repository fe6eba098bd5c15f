"""Parses HTML and XML for the Java classes, and runs XPath. Nothing outside the text is ever read.

A tree goes to JavaScript as its nodes in document order, each `[index of its parent, name, attributes or text]`. The
document has the index 0 and is not listed.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from lxml import etree

from stageline.core.errors import RecordError

Row = tuple[int, str, Any]

_CONVERSIONS = {"STRING": "string", "NUMBER": "number", "BOOLEAN": "boolean"}


def parse_html(text: str, as_xml: bool) -> list[Row]:
    """The tree that a browser builds; or with `as_xml`, what can be saved of any XML."""
    if as_xml:
        body = re.sub(r"<\?xml.*?\?>|<!DOCTYPE[^>\[]*>", "", text, count=2)
        root = etree.fromstring(f"<document>{body}</document>", etree.XMLParser(recover=True, resolve_entities=False))
        return [(parent - 1, name, data) for parent, name, data in _XmlTree(root, namespaces=True).rows[1:]]
    from selectolax.lexbor import LexborHTMLParser

    rows: list[Row] = [(0, "#doctype", found[0]) for found in [re.match(r"(?i)\s*<!doctype[^>]*>", text)] if found]
    waiting: list[tuple[int, Any]] = [(0, LexborHTMLParser(text).root)]
    while waiting:
        parent, node = waiting.pop()
        if node.tag == "-text":
            rows.append((parent, "#text", node.text_content))
        elif node.tag == "-comment":
            rows.append((parent, "#comment", node.html[4:-3]))
        elif node.tag:
            rows.append((parent, node.tag, {name: value or "" for name, value in node.attributes.items()}))
            waiting += [(len(rows), child) for child in reversed(list(node.iter(include_text=True)))]
    return rows


class _XmlTree:
    def __init__(self, root: Any, *, namespaces: bool) -> None:
        self.root = root
        self.rows: list[Row] = []
        self.nodes: list[tuple[Any, str]] = [(root, "document")]
        """By index: an element, and whether the node is that element, its text or its tail."""
        self._add(root, 0)
        self.indexes = {node: index for index, node in enumerate(self.nodes)}
        for element in () if namespaces else root.iter(etree.Element):
            element.tag = etree.QName(element).localname

    def _add(self, element: Any, parent: int) -> None:
        self.nodes.append((element, "element"))
        if not isinstance(element.tag, str):
            self.rows.append((parent, "#comment", element.text or ""))
            return
        self.rows.append((parent, _qualified(element, element.tag, element.prefix), dict(_attributes(element))))
        index = len(self.rows)
        self._add_text(element, "text", index)
        for child in element:
            self._add(child, index)
            self._add_text(child, "tail", index)

    def _add_text(self, element: Any, part: str, parent: int) -> None:
        if text := getattr(element, part):
            self.rows.append((parent, "#text", text))
            self.nodes.append((element, part))

    def address(self, found: Any) -> list[Any]:
        """A node's index, and its name if it is an attribute of that node."""
        if not isinstance(found, str):
            return [self.indexes.get((found, "element"), 0)]
        node: Any = found
        if node.is_attribute:
            return [self.indexes[node.getparent(), "element"], _qualified(node.getparent(), node.attrname)]
        return [self.indexes[node.getparent(), "tail" if node.is_tail else "text"]]


def _attributes(element: Any) -> Iterator[tuple[str, str]]:
    return ((_qualified(element, name), value) for name, value in element.items())


def _qualified(element: Any, name: str, prefix: str | None = "") -> str:
    space, _, local = name[1:].partition("}")
    if not name.startswith("{"):
        return name
    if prefix == "":
        prefix = next((key for key, value in element.nsmap.items() if key and value == space), "xml")
    return f"{prefix}:{local}" if prefix else local


_recent: dict[str, _XmlTree] = {}


def parse_xml(key: str, source: str | bytes, namespaces: bool) -> list[Row]:
    """A well-formed document's tree. `xpath` knows it by `key` until a few more have been parsed."""
    parser = etree.XMLParser(resolve_entities="internal", encoding="utf-8" if isinstance(source, str) else None)
    try:
        root = etree.fromstring(source.encode() if isinstance(source, str) else source, parser)
    except etree.XMLSyntaxError as error:
        raise RecordError(error.msg) from None
    for old in list(_recent)[:-3]:
        _recent.pop(old, None)
    _recent[key] = tree = _XmlTree(root, namespaces=namespaces)
    return tree.rows


def xpath(key: str, expression: str, index: int, attribute: str | None, kind: str) -> Any:
    """An XPath 1.0 expression's value at a node, or `None` if the document must be parsed again."""
    if (tree := _recent.get(key)) is None:
        return None
    element, part = tree.nodes[index]
    steps = {"document": "/self::node()", "text": "node()[1]", "tail": "following-sibling::node()[1]"}
    step = "@*[name() = $attribute]" if attribute else steps.get(part, "self::node()")
    kept: list[Any] = []
    try:
        _check(expression)
        # lxml starts only at elements, so a predicate carries the expression to the node that is meant.
        element.xpath(
            f"{step}[keep({_CONVERSIONS.get(kind, '')}({expression}))]",
            extensions={(None, "keep"): lambda _, value: kept.append(value)},
            attribute=attribute or "",
        )
    except etree.XPathError as error:
        raise RecordError(f"{error}: {expression}") from None
    if kind == "NUMBER":
        return repr(kept[0]).replace("inf", "Infinity")
    if kind in _CONVERSIONS:
        return kept[0] if kind == "BOOLEAN" else str(kept[0])
    if not isinstance(kept[0], list):
        raise RecordError(f"{expression} does not give nodes")
    return list(map(tree.address, kept[0]))


@lru_cache(256)
def _check(expression: str) -> None:
    etree.XPath(expression)
