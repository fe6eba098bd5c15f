"""Parses direct constructors, the XML that is written inside XQuery. Space and `(:` are text here."""

import re
from collections.abc import Callable

from stageline.compat.datahub.xquery.syntax import tree
from stageline.compat.datahub.xquery.syntax.scanner import NCNAME, QNAME, Scanner

_ATTRIBUTE = re.compile(rf"""\s+({QNAME.pattern})\s*=\s*(["'])""")
_TAG_END = re.compile(r"\s*/?>")
_CLOSING_TAG = re.compile(rf"</({QNAME.pattern})\s*>")
_INSTRUCTION = re.compile(rf"<\?({NCNAME})\s*(.*?)\?>", re.DOTALL)
_TEXT = re.compile(r"(?:[^<{}]|\{\{|\}\})++")
_VALUE = {quote: re.compile(rf"(?:[^<{{}}{quote}]|\{{\{{|\}}\}}|{quote}{quote})++") for quote in "\"'"}


class Markup:
    """Each method takes an offset, and returns what it read with the offset after it."""

    def __init__(self, scanner: Scanner, expression: Callable[[], tree.Expr]) -> None:
        self.s = scanner
        self.expression = expression
        self.preserve_space = False

    def node(self, at: int) -> tuple[tree.Expr, int]:
        s = self.s
        if s.text.startswith("<!--", at):
            end = self._closing("-->", at)
            return tree.Constructor(at, "comment", None, tree.Literal(at, s.text[at + 4 : end])), end + 3
        if found := _INSTRUCTION.match(s.text, at):
            return tree.Constructor(at, "processing-instruction", found[1], tree.Literal(at, found[2])), found.end()
        if not (name := s.match(QNAME, at + 1)):
            s.fail("expected an element's name after <", at)
        element = tree.DirectElement(at, name, [], [])
        offset = at + 1 + len(name)
        while found := _ATTRIBUTE.match(s.text, offset):
            value, offset = self._value(found.end(), found[2])
            element.attributes.append((found[1], value))
        if not (tag_end := s.match(_TAG_END, offset)):
            s.fail(f"expected an attribute or > in <{name}>", offset)
        offset += len(tag_end)
        return element, offset if tag_end.endswith("/>") else self._content(element, offset)

    def _value(self, offset: int, quote: str) -> tuple[list[str | tree.Expr], int]:
        parts: list[str | tree.Expr] = []
        while True:
            if text := self.s.match(_VALUE[quote], offset):
                parts.append(self._literal(re.sub("[\t\n]", " ", text).replace(quote * 2, quote), offset))
                offset += len(text)
            elif self.s.text.startswith("{", offset):
                offset = self._enclosed(parts, offset)
            elif self.s.text.startswith(quote, offset):
                return parts, offset + 1
            else:
                self.s.fail(f"expected the {quote} that ends the attribute's value", offset)

    def _content(self, element: tree.DirectElement, offset: int) -> int:
        s = self.s
        while True:
            if text := s.match(_TEXT, offset):
                end = offset + len(text)
                by_cdata = s.text.startswith("<![CDATA[", end) or s.text.endswith("]]>", 0, offset)
                if self.preserve_space or by_cdata or text.strip(" \t\n"):
                    element.content.append(self._literal(text, offset))
                offset = end
            elif s.text.startswith("{", offset):
                offset = self._enclosed(element.content, offset)
            elif s.text.startswith("<![CDATA[", offset):
                end = self._closing("]]>", offset)
                element.content.append(s.text[offset + 9 : end])
                offset = end + 3
            elif s.text.startswith("</", offset):
                found = _CLOSING_TAG.match(s.text, offset)
                if not found or found[1] != element.name:
                    s.fail(f"expected </{element.name}>", offset)
                return found.end()
            elif s.text.startswith("<", offset):
                child, offset = self.node(offset)
                element.content.append(child)
            elif s.text.startswith("}", offset):
                s.fail("write } as }} in an element's text", offset)
            else:
                s.fail(f"<{element.name}> has no closing tag", element.at)

    def _enclosed(self, parts: list[str | tree.Expr], offset: int) -> int:
        self.s.move(offset + 1)
        if self.s.token != "}":
            parts.append(self.expression())
        if self.s.token != "}":
            self.s.expected('"}"')
        return self.s.at + 1

    def _literal(self, text: str, offset: int) -> str:
        return self.s.unescape(text.replace("{{", "{").replace("}}", "}"), offset)

    def _closing(self, mark: str, offset: int) -> int:
        end = self.s.text.find(mark, offset + 4)
        if end < 0:
            self.s.fail(f"this has no closing {mark}", offset)
        return end
