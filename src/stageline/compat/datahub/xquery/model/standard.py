"""The way into elementpath, which has XML Schema's types and XPath's functions over them. It is imported on first use.

It is given only atomic values and expressions written in this package, so users' code never reaches its functions that
read files, addresses or the environment.
"""

import re
from functools import cache, lru_cache
from typing import Any

from stageline.compat.datahub.xquery.errors import XQueryError

_FLAGS = {"i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": 0, "q": 0}
_SPACE_OUTSIDE_CLASS = re.compile(r"(\\.|\[(?:\\.|[^\]\\])*\])|\s")


@cache
def _class(name: str) -> Any:
    from elementpath.datatypes import builtin_atomic_types

    return builtin_atomic_types[f"xs:{name}"]


def parse(name: str, text: str) -> Any:
    """A value of the XML Schema type with this local name."""
    kind = _class(name)
    return kind.fromstring(text) if hasattr(kind, "fromstring") else kind(text)


@cache
def _compiled(expression: str) -> Any:
    from elementpath.xpath31 import XPath31Parser

    codepoints = "http://www.w3.org/2005/xpath-functions/collation/codepoint"
    return XPath31Parser(default_collation=codepoints).parse(expression)


def evaluate(expression: str, arguments: list[Any]) -> list[Any]:
    from elementpath import ElementPathError, XPathContext

    variables = {f"a{number}": value for number, value in enumerate(arguments)}
    try:
        result = _compiled(expression).evaluate(XPathContext(None, item=0, variables=variables, timezone="Z"))
    except ElementPathError as error:
        raise XQueryError(error.code or "XDMP-ARG", error.message) from None
    return result if isinstance(result, list) else [] if result is None else [result]


@lru_cache(512)
def regex(pattern: str, flags: str) -> re.Pattern[str]:
    """An XPath regular expression as Python's."""
    from elementpath.regex import RegexError, translate_pattern

    if not set(flags) <= _FLAGS.keys():
        raise XQueryError("XDMP-REGEXFLAGS", f'"{flags}" is not made of the flags i, m, s, x and q')
    options = sum({_FLAGS[flag] for flag in flags})
    if "q" in flags:
        return re.compile(re.escape(pattern), options)
    try:
        compact = _SPACE_OUTSIDE_CLASS.sub(r"\1", pattern) if "x" in flags else pattern
        return re.compile(translate_pattern(compact, options), options)
    except (RegexError, re.error) as error:
        raise XQueryError("XDMP-REGEX", f'"{pattern}" is not a regular expression: {error}') from None
