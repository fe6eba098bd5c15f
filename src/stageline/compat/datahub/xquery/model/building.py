"""Makes new nodes. Whatever is put into one is copied, unless nothing else can refer to it."""

from copy import copy

from lxml import etree

from stageline.compat.datahub import conversion, items
from stageline.compat.datahub.items import Attribute, DocumentNode, Element, Item, JsonNode, Text
from stageline.compat.datahub.xquery.errors import Uncatchable, XQueryError
from stageline.compat.datahub.xquery.model import axes
from stageline.compat.datahub.xquery.model.atomics import Items, atomize, shown, string
from stageline.compat.datahub.xquery.model.axes import Namespace


def joined(value: Items) -> str:
    """A value as the text of an attribute, a comment or a text node."""
    return string(value[0]) if len(value) == 1 else " ".join(map(string, atomize(value)))


def fill(element: Element, value: Items, fresh: bool = False) -> None:
    """Add the value of one enclosed expression to an element's content."""
    text: list[str] = []
    after_atom = False
    for item in value:
        kind = type(item)
        is_atom = False
        if isinstance(item, Element):
            add_text(element, text)
            _adopt(element, item if fresh else _detached(item))
        elif kind is Attribute:
            if item.name in element.attrib:
                raise XQueryError("XDMP-DUPATTR", f"the attribute {item.name} is given twice")
            if any(text) or element.text or len(element):
                raise XQueryError("XDMP-ATTRSEQ", f"the attribute {item.name} must come before the element's content")
            element.set(item.name, item.value)
        elif kind is DocumentNode:
            add_text(element, text)
            fill(element, tuple(axes.children(item)))
        elif kind is items.Triple:
            add_text(element, text)
            fill(element, conversion.nodes(conversion.markup(item)), fresh=True)
        elif kind is Text or (kind is JsonNode and not isinstance(item.value, dict | list)):
            text.append(string(item))
        elif kind in (JsonNode, bytes):
            raise XQueryError("XDMP-CHILDNODEKIND", f"an element cannot hold {shown((item,))}")
        elif isinstance(item, dict | list) or callable(item):
            raise Uncatchable("XDMP-CHILDNODEKIND", f"putting {shown((item,))} into an element is not supported")
        elif kind is not Namespace:
            is_atom = True
            text.append(" " + string(item) if after_atom else string(item))
        after_atom = is_atom
    add_text(element, text)


def add_text(element: Element, parts: list[str]) -> None:
    """Move text to the end of an element."""
    if text := "".join(parts):
        last = next(element.iterchildren(reversed=True), None)
        if last is None:
            element.text = (element.text or "") + text
        else:
            last.tail = (last.tail or "") + text
    parts.clear()


def _detached(element: Element) -> Element:
    twin = copy(element)
    twin.tail = None
    return twin


def _adopt(parent: Element, child: Element) -> None:
    """lxml does not write `xmlns=""` by itself, and a child with no namespace would come back in its parent's."""
    if parent.tag[0] == "{" and type(child) is Element and parent.nsmap.get(None):
        prefixes = child.nsmap
        if None not in prefixes and next(child.iter("{}*"), None) is not None:
            twin = etree.SubElement(parent, child.tag, child.attrib, {**prefixes, None: ""})
            twin.text = child.text
            twin.extend(child)
            return
    parent.append(child)


def document(value: Items) -> DocumentNode:
    nodes = [node for item in value for node in (axes.children(item) if type(item) is DocumentNode else [item])]
    if len(nodes) == 1 and isinstance(nodes[0], JsonNode | bytes | dict | list):
        return DocumentNode(nodes[0] if type(nodes[0]) is bytes else JsonNode(items.to_json(nodes[0])))
    holder = etree.Element("holder")
    fill(holder, tuple(nodes))
    if not len(holder):
        return DocumentNode(Text(holder.text) if holder.text else None)
    elements = list(holder.iterchildren("*"))
    if len(elements) != 1 or (holder.text or "").strip() or any((child.tail or "").strip() for child in holder):
        raise Uncatchable("XDMP-MULTIROOT", "a document with markup must have one top element and no text beside it")
    top = _detached(elements[0])
    for sibling in reversed(list(elements[0].itersiblings(preceding=True))):
        top.addprevious(_detached(sibling))
    for sibling in reversed(list(elements[0].itersiblings())):
        top.addnext(_detached(sibling))
    return DocumentNode(top)


def json_member(value: Items) -> Item:
    """The value of one property of `object-node`."""
    if len(value) > 1:
        raise XQueryError("XDMP-ARGTYPE", f"a property takes one item, not {len(value)}; use array-node {{ }}")
    return items.to_json(value[0]) if value else None
