"""Reads a module's text. What a word means depends on where it stands, so the parser asks for what it expects."""

import re
from typing import NoReturn

from stageline.compat.datahub.xquery.errors import Source, XQueryError

NCNAME = r"[^\W\d][\w.\-\u00b7\u0300-\u036f]*"
QNAME = re.compile(rf"Q\{{[^{{}}]*\}}{NCNAME}|{NCNAME}(?::{NCNAME})?")
_TOKEN = re.compile(rf"{QNAME.pattern}|:=|::|\|\||=>|!=|<=|>=|<<|>>|//|\.\.|.|", re.DOTALL)
_SPACE = re.compile(r"[ \t\n]*")
_COMMENT_MARK = re.compile(r"\(:|:\)")
_STRING = re.compile(r'"(?:[^"]|"")*+"' + r"|'(?:[^']|'')*+'")
_REFERENCE = re.compile(r"&(?:#([0-9]{1,7})|#x([0-9a-fA-F]{1,6})|(\w+));|&")


class Scanner:
    """`token` is what comes next, at `at`, after any space and comments. It is "" at the end."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.text = source.text
        self.at = self.end_of_last = 0
        self.token = ""
        self.move(0)

    def move(self, offset: int) -> None:
        self.end_of_last = offset
        self.at, self.token = self._token_from(offset)

    def _token_from(self, offset: int) -> tuple[int, str]:
        while True:
            offset += len(self.match(_SPACE, offset))
            if not self.text.startswith("(:", offset):
                return offset, self.match(_TOKEN, offset)
            depth = 0
            for mark in _COMMENT_MARK.finditer(self.text, offset):
                depth += 1 if mark[0] == "(:" else -1
                if not depth:
                    offset = mark.end()
                    break
            else:
                self.fail("this comment has no closing :)", offset)

    def match(self, pattern: re.Pattern[str], offset: int | None = None) -> str:
        found = pattern.match(self.text, self.at if offset is None else offset)
        return found[0] if found else ""

    def ahead(self, count: int = 1) -> str:
        """The token that is `count` after the next."""
        offset, token = self.at, self.token
        for _ in range(count):
            offset, token = self._token_from(offset + len(token))
        return token

    def next(self) -> str:
        token = self.token
        self.move(self.at + len(token))
        return token

    def sees(self, *tokens: str) -> bool:
        return all(self.ahead(count) == token for count, token in enumerate(tokens))

    def take(self, *tokens: str) -> bool:
        if self.token != tokens[0] or not self.sees(*tokens):
            return False
        for _ in tokens:
            self.next()
        return True

    def expect(self, *tokens: str) -> None:
        for token in tokens:
            if not self.take(token):
                self.expected(f'"{token}"')

    def one_of(self, *tokens: str) -> str:
        if self.token not in tokens:
            self.expected(" or ".join(f'"{token}"' for token in tokens))
        return self.next()

    def name(self) -> str:
        if not QNAME.fullmatch(self.token):
            self.expected("a name")
        return self.next()

    def variable(self) -> str:
        self.expect("$")
        return self.name()

    def string(self) -> str:
        if self.token not in ('"', "'"):
            self.expected("a string")
        start, quote = self.at, self.token
        if not (literal := self.match(_STRING)):
            self.fail(f"this string has no closing {quote}")
        self.move(start + len(literal))
        return self.unescape(literal[1:-1].replace(quote * 2, quote), start + 1)

    def unescape(self, text: str, offset: int) -> str:
        """Replace character references. `1.0-ml` knows HTML's names as well as XML's."""

        def character(found: re.Match[str]) -> str:
            from html.entities import html5

            if found[3] and f"{found[3]};" in html5:
                return html5[f"{found[3]};"]
            code = int(found[1]) if found[1] else int(found[2] or "0", 16)
            if not 0 < code <= 0x10FFFF or 0xD800 <= code <= 0xDFFF:
                self.fail(f'"{found[0]}" is not a character reference; write & as &amp;', offset + found.start())
            return chr(code)

        return _REFERENCE.sub(character, text)

    def expected(self, what: str) -> NoReturn:
        self.fail(f"expected {what}, found " + (f'"{self.token}"' if self.token else "the end of the text"))

    def fail(self, message: str, offset: int | None = None) -> NoReturn:
        raise XQueryError("syntax error", message, self.source.position(self.at if offset is None else offset))
