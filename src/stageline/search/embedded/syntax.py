"""Parses Lucene's query syntax, with Lucene's own reading of AND and OR, which have no precedence."""

import re
from dataclasses import dataclass, field
from typing import Literal

from stageline.search.request import BadQuery

Occurs = Literal["must", "should", "not"]

MOST_CLAUSES = 1024
_DEEPEST = 50

_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_WORD = r'(?:[^\s+\-!():^\[\]"{}~/\\]|\\.)(?:[^\s!():^\[\]"{}~\\]|\\.)*+'
_BOUND = rf"{_QUOTED}|[^\s\]}}]++"
_SPACE = re.compile(r"\s*")
_CONJUNCTION = re.compile(r'(AND|OR)(?![^\s("])|&&|\|\|')
_MODIFIER = re.compile(r'[-+!](?=\S)|NOT(?![^\s("])')
_FIELD = re.compile(rf"({_WORD})\s*:", re.S)
_VALUE = re.compile(
    rf"(?P<phrase>{_QUOTED})|(?P<regex>/(?:[^/\\]|\\.)*+/)|(?P<word>{_WORD}|[-+!](?!\S))"
    rf"|(?P<opens>[\[{{])\s*(?P<low>{_BOUND})\s+TO\s+(?P<high>{_BOUND})\s*(?P<closes>[\]}}])",
    re.S,
)
_SUFFIX = re.compile(r"~(?P<distance>\d{1,9}(?:\.\d+)?)?|\^(?P<constant>=)?(?P<boost>\d{1,9}(?:\.\d+)?|\.\d+)")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.S)
_LOCAL = re.compile(rf"""\s*(?:([\w.]+)=)?({_QUOTED}|'(?:[^'\\]|\\.)*+'|[^\s}}]++)""")


class BadSyntax(BadQuery):
    """The text is not in Lucene's syntax."""


@dataclass
class Node:
    """What every part of a query has. With no `field`, it searches the default ones."""

    field_name: str | None = None
    boost: float | None = None
    constant: bool = False


@dataclass
class Value(Node):
    """A wildcard's `text` keeps its escapes. `distance` is a word's edits, or a phrase's slop."""

    form: Literal["word", "phrase", "wildcard", "regex"] = "word"
    text: str = ""
    distance: int = 0


@dataclass
class Range(Node):
    """A missing bound is open."""

    low: str | None = None
    high: str | None = None
    with_low: bool = True
    with_high: bool = True


@dataclass
class Group(Node):
    """Clauses side by side."""

    clauses: list[tuple[Occurs, Node]] = field(default_factory=list)


def parse(text: str, *, require_all: bool = False) -> Group:
    """The query's tree. `require_all` is `q.op=AND`."""
    return _Parser(text, require_all).group(None, 0)


def parse_plainly(text: str, *, require_all: bool = False) -> Group:
    """As `dismax` reads it: words and phrases, with `+` and `-`. Nothing is an error."""
    group = Group()
    for sign, phrase, word in re.findall(r'([-+]?)(?:"([^"]*)"|([^\s"]+))', text)[:MOST_CLAUSES]:
        occurs: Occurs = "not" if sign == "-" else "must" if sign or require_all else "should"
        group.clauses.append((occurs, Value(form="word" if word else "phrase", text=word or phrase)))
    return group


def local_params(text: str) -> tuple[dict[str, str], str]:
    """The `{!...}` at the start of a parameter, and what follows it."""
    if not text.startswith("{!"):
        return {}, text
    found, at = {}, 2
    while match := _LOCAL.match(text, at):
        found[match[1] or "type"] = unescaped(match[2][1:-1]) if match[2][0] in "'\"" else match[2]
        at = match.end()
    rest = text[at:].lstrip()
    if not rest.startswith("}"):
        raise BadQuery(f'the "{{!" in "{text}" is never closed')
    return found, rest[1:]


def unescaped(text: str) -> str:
    """Without Lucene's backslashes."""
    plain = _ESCAPE.sub(lambda found: chr(int(found[1][1:], 16)) if len(found[1]) > 1 else found[1], text)
    return plain if plain.isascii() else plain.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class _Parser:
    def __init__(self, text: str, require_all: bool) -> None:
        self.text, self.require_all = text, require_all
        self.at = self.values = 0

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        self.peek()
        if found := pattern.match(self.text, self.at):
            self.at = found.end()
        return found

    def peek(self) -> str:
        self.at = _SPACE.match(self.text, self.at).end()  # type: ignore[union-attr]
        return self.text[self.at : self.at + 1]

    def error(self, expected: str) -> BadSyntax:
        found = f'"{self.text[self.at : self.at + 20]}"' if self.peek() else "the end"
        return BadSyntax(f'cannot parse "{self.text[:200]}": expected {expected} at column {self.at + 1}, not {found}')

    def group(self, field_name: str | None, depth: int) -> Group:
        if depth > _DEEPEST:
            raise BadQuery(f"the query nests more than {_DEEPEST} brackets deep")
        clauses: list[tuple[Occurs, Node]] = []
        while not clauses or self.peek() not in ("", ")"):
            joined = self.take(_CONJUNCTION) if clauses else None
            conjunction = joined and ("AND" if joined[0] in ("AND", "&&") else "OR")
            modifier = self.take(_MODIFIER)
            node = self.clause(field_name, depth)
            if conjunction and clauses[-1][0] != "not" and (conjunction == "AND" or self.require_all):
                clauses[-1] = ("must" if conjunction == "AND" else "should", clauses[-1][1])
            if modifier:
                clauses.append(("must" if modifier[0] == "+" else "not", node))
            else:
                required = conjunction == "AND" or (self.require_all and not conjunction)
                clauses.append(("must" if required else "should", node))
        if self.peek() != (")" if depth else ""):
            raise self.error('")"' if depth else "a term")
        self.at += 1
        return Group(clauses=clauses)

    def clause(self, field_name: str | None, depth: int) -> Node:
        if named := self.take(_FIELD):
            field_name = unescaped(named[1])
        node: Node
        if self.text.startswith("filter(", self.at):
            self.at += len("filter(")
            node = self.group(field_name, depth + 1)
            node.boost, node.constant = 0, True
        elif self.peek() == "(":
            self.at += 1
            node = self.group(field_name, depth + 1)
        else:
            node = self.value()
            node.field_name = field_name
        while suffix := self.take(_SUFFIX):
            if suffix["boost"]:
                node.boost, node.constant = float(suffix["boost"]), bool(suffix["constant"])
            elif isinstance(node, Value):
                distance = float(suffix["distance"] or (2 if node.form == "word" else 0))
                node.distance = (
                    int(distance) if distance >= 1 else int(len(node.text) * (1 - distance) * (distance > 0))
                )
        return node

    def value(self) -> Node:
        self.values += 1
        if self.values > MOST_CLAUSES:
            raise BadQuery(f"the query has more than {MOST_CLAUSES:,} clauses; use {{!terms f=FIELD}}a,b,c")
        found = None if _CONJUNCTION.match(self.text, self.at) else self.take(_VALUE)
        if not found:
            raise self.error('a word, a "phrase" or a [low TO high] range')
        if found["opens"]:
            low, high = (
                None if bound == "*" else unescaped(bound[1:-1] if bound[0] == '"' else bound)
                for bound in found.group("low", "high")
            )
            return Range(low=low, high=high, with_low=found["opens"] == "[", with_high=found["closes"] == "]")
        if found["phrase"]:
            return Value(form="phrase", text=unescaped(found[0][1:-1]))
        if found["regex"]:
            return Value(form="regex", text=found[0][1:-1].replace("\\/", "/"))
        if re.search(r"[*?]", _ESCAPE.sub("", found[0])):
            return Value(form="wildcard", text=found[0])
        return Value(text=unescaped(found[0]))
