"""Rewrites Nashorn's and Rhino's own syntax into standard JavaScript, line for line.

It works on tokens, since no parser of standard JavaScript can read such a script. What it cannot make sense of, it
leaves for V8 to refuse. The names that it brings in start with `$`, and are defined in `runtime/nashorn.cjs`.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from stageline.scripting.javascript.syntax import Edit

MAIN = "$main"
"""The variable that is given the function which the stage calls."""

_TOKEN = re.compile(
    r"""(?P<blank>\s+|//[^\n]*|/\*.*?(?:\*/|\Z))
    |(?P<word>[\w$]+)
    |(?P<text>"(?:[^"\\\n]|\\\r?.)*+"?|'(?:[^'\\\n]|\\\r?.)*+'?|`(?:[^`\\]|\\.)*+`?)
    |\+\+|--|=>|.""",
    re.DOTALL | re.VERBOSE,
)
_REGEX = re.compile(r"(?P<text>/(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.)*+\]?)++/?\w*)")
_OPERATORS = frozenset("return typeof instanceof in of new delete void throw case do else default async".split())
_CLOSERS = {")": "(", "]": "[", "}": "{"}
_BOXES = ("String", "Integer", "Long", "Double", "Float", "Boolean")
_BOX_ALIAS = re.compile(
    rf"(?<![\w$])([\w$]+)\s*=\s*(?:Packages\.|Java\.type\(.)?java\.lang\.(?:{'|'.join(_BOXES)})\b(?!\.)"
)
_OWN_LENGTH = re.compile(r"\blength\s*[:=]\s*function\b|\blength\s*\(\s*\)\s*\{")


class _Token(NamedTuple):
    text: str
    kind: str | None
    start: int
    end: int
    starts_line: bool

    @property
    def ends_value(self) -> bool:
        return self.text not in _OPERATORS if self.kind else self.text in (")", "]", "++", "--")


def standard_edits(text: str) -> list[Edit]:
    """The edits, in order, with offsets in characters."""
    return sorted(_Rewriter(text).edits(), key=lambda edit: edit[:2])


class _Rewriter:
    def __init__(self, text: str) -> None:
        self.tokens: list[_Token] = []
        self.partner: dict[int, int] = {}
        self.has_own_length = bool(_OWN_LENGTH.search(text))
        self.boxes = {*_BOXES, *_BOX_ALIAS.findall(text)} if "java.lang" in text else set()
        self._read(text)

    def _read(self, text: str) -> None:
        tokens, opened, at, starts_line = self.tokens, list[int](), 0, True
        while found := _TOKEN.match(text, at):
            if found[0] == "/" and not self._after_value(len(tokens)):
                found = _REGEX.match(text, at) or found
            at = found.end()
            if found.lastgroup == "blank":
                starts_line = starts_line or "\n" in found[0]
                continue
            if found[0] in _CLOSERS.values():
                opened.append(len(tokens))
            elif opened and _CLOSERS.get(found[0]) == tokens[opened[-1]].text:
                self.partner |= {opened[-1]: len(tokens), len(tokens): opened.pop()}
            tokens.append(_Token(found[0], found.lastgroup, found.start(), at, starts_line))
            starts_line = False

    def _after_value(self, at: int) -> bool:
        if self._text(at - 1) == ")" and self._text(self.partner.get(at - 1, 0) - 1) in ("if", "while", "for", "with"):
            return False
        return at > 0 and self.tokens[at - 1].ends_value

    def _text(self, at: int) -> str:
        return self.tokens[at].text if 0 <= at < len(self.tokens) else ""

    def _closer(self, at: int, bracket: str) -> int | None:
        return self.partner.get(at) if self._text(at) == bracket else None

    def _before(self, at: int, text: str) -> Edit:
        return Edit(self.tokens[at].start, self.tokens[at].start, text)

    def _after(self, at: int, text: str) -> Edit:
        return Edit(self.tokens[at].end, self.tokens[at].end, text)

    def _instead(self, at: int, text: str) -> Edit:
        return Edit(self.tokens[at].start, self.tokens[at].end, text)

    def _starts_statement(self, at: int) -> bool:
        before = self._text(at - 1)
        return before in ("", ";", "{", "}") or (self.tokens[at].starts_line and self.tokens[at - 1].ends_value)

    def edits(self) -> Iterator[Edit]:
        keywords = {
            "for": self._for_each,
            "function": self._function,
            "try": self._catches,
            "new": self._new,
            "importClass": self._import_class,
        }
        for at, token in enumerate(self.tokens):
            if self._text(at - 1) == ".":
                yield from self._length(at) if token.text == "length" else ()
            elif token.text in keywords:
                yield from keywords[token.text](at)

    def _length(self, at: int) -> Iterator[Edit]:
        """`text.length()`. The runtime's classes have `length` as a property, as strings do."""
        if self._closer(at + 1, "(") == at + 2:
            if self.has_own_length:
                yield self._instead(at, "$length")
            else:
                yield from (self._instead(at + 1, " "), self._instead(at + 2, " "))

    def _for_each(self, at: int) -> Iterator[Edit]:
        """`for each (x in y)`."""
        if self._text(at + 1) == "each" and (end := self._closer(at + 2, "(")):
            for middle in (at + 4, at + 5):
                if self._text(middle) == "in":
                    yield from (self._instead(at + 1, ""), self._instead(middle, "of $each("), self._before(end, ")"))

    def _function(self, at: int) -> Iterator[Edit]:
        """`function (doc) {}` as a statement, and `function (x) x * x`."""
        is_anonymous = self._text(at + 1) == "("
        if not (head_end := self._closer(at + (1 if is_anonymous else 2), "(")) or head_end + 1 == len(self.tokens):
            return
        if self._text(head_end + 1) == "{":
            end = self.partner.get(head_end + 1)
        else:
            end = self._expression_end(head_end + 1)
            if self._text(head_end + 1) == ":" or end == head_end:
                return
            yield from (self._before(head_end + 1, "{return "), self._after(end, "}"))
        if is_anonymous and self._starts_statement(at):
            yield self._before(at, f"{MAIN}=")
            if end and self._text(end + 1) != ";":
                yield self._after(end, ";")

    def _expression_end(self, first: int) -> int:
        at = first
        while self._text(at) not in ("", ",", ";", *_CLOSERS):
            if at > first and self.tokens[at].kind and self._starts_statement(at):
                break
            at = max(at, self.partner.get(at, at)) + 1
        return at - 1

    def _catches(self, at: int) -> Iterator[Edit]:
        """Lets the runtime see what is caught, and joins `catch (e if test)` clauses into one."""
        end, clauses = self._closer(at + 1, "{"), []
        while end and self._text(end + 1) == "catch" and (head_end := self._closer(end + 2, "(")):
            name, is_guarded = end + 3, self._text(end + 4) == "if"
            if self.tokens[name].kind != "word" or not (end := self._closer(head_end + 1, "{")):
                return
            clauses.append((name, is_guarded, head_end, end))
        if not clauses:
            return
        first, is_guarded, head_end, _ = clauses[0]
        caught = self._text(first)
        if not is_guarded:
            yield self._after(head_end + 1, f"$caught({caught});")
            return
        others = "".join(f"let {name}={caught};" for name in {self._text(c[0]) for c in clauses} - {caught})
        yield self._instead(first + 1, f"){{$caught({caught});{others}if(")
        for name, is_guarded, head_end, _ in clauses[1:]:
            yield from (self._instead(name - 2, "else"), self._instead(name - 1, ""), self._instead(name, ""))
            yield self._instead(name + 1, " if(") if is_guarded else self._instead(head_end, "")
        yield self._after(clauses[-1][3], f"else throw {caught}}}" if clauses[-1][1] else "}")

    def _new(self, at: int) -> Iterator[Edit]:
        """`new java.lang.String(x)`, which gives a primitive, and `new Comparator() { compare: function () {} }`."""
        keyword, at = at, at + 2
        while self._text(at) == ".":
            at += 2
        if self._text(at) == "(" and self._text(at - 1) in self.boxes:
            yield self._instead(keyword, "")
        body = at + 2 if self._closer(at, "(") == at + 1 else at
        if (end := self._closer(body, "{")) and self._text(body + 2) == ":":
            yield self._before(body, "(") if body == at else self._instead(at + 1, "")
            yield self._after(end, ")")

    def _import_class(self, at: int) -> Iterator[Edit]:
        """An imported class hides a built-in of its name from the script, but must not hide it from the runtime."""
        if (end := self._closer(at + 1, "(")) and self._starts_statement(at):
            name = self._text(end - 1)
            if name in ("Boolean", "Date", "Iterator", "Map", "Math", "Set", "String"):
                yield self._before(at, f"var {name}=")
