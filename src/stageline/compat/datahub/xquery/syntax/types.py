"""Parses sequence types and node tests."""

import re

from stageline.compat.datahub.xquery.syntax import tree
from stageline.compat.datahub.xquery.syntax.scanner import NCNAME, QNAME, Scanner

JSON_KINDS = frozenset({"object-node", "array-node", "number-node", "boolean-node", "null-node"})
KINDS = JSON_KINDS | {
    *("node", "document-node", "element", "attribute", "text", "comment", "processing-instruction"),
    *("binary", "namespace-node"),
}
_NAME_TEST = re.compile(rf"\*:{NCNAME}|{NCNAME}:\*|Q\{{[^{{}}]*\}}\*|\*|{QNAME.pattern}")


def name_test(s: Scanner) -> str:
    if not (name := s.match(_NAME_TEST)):
        s.expected("an expression")
    s.move(s.at + len(name))
    return name


def node_test(s: Scanner) -> tree.ItemType:
    if s.token in KINDS and s.ahead() == "(":
        return _item_type(s)
    return tree.ItemType(s.at, "name", name_test(s))


def binding(s: Scanner) -> tree.Binding:
    """`$name`, and `as TYPE` if that follows."""
    return tree.Binding(s.at, s.variable(), sequence_type(s) if s.take("as") else None)


def sequence_type(s: Scanner, occurrences: tuple[str, ...] = ("?", "*", "+")) -> tree.SequenceType:
    start = s.at
    item = _item_type(s)
    occurrence = s.next() if s.token in occurrences and item.kind != "empty-sequence" else ""
    return tree.SequenceType(item, occurrence, s.text[start : s.end_of_last])


def _item_type(s: Scanner) -> tree.ItemType:
    if s.take("("):
        item = _item_type(s)
        s.expect(")")
        return item
    at, word = s.at, s.name()
    if word.startswith("schema-") and s.token == "(":
        s.fail(f"{word}() is not supported", at)
    if word not in KINDS | {"item", "empty-sequence", "function"} or not s.take("("):
        return tree.ItemType(at, "atomic", word)
    item = tree.ItemType(at, word)
    if word == "function":
        if s.take("*", ")"):
            return item
        while not s.take(")"):
            sequence_type(s)
            s.take(",")
        s.expect("as")
        sequence_type(s)
        return item
    if s.token in ('"', "'"):
        item.name = "Q{}" + s.string()
    elif word == "document-node" and s.token != ")":
        item.inner = _item_type(s)
    elif s.token != ")":
        item.name = name_test(s)
    s.expect(")")
    return item
