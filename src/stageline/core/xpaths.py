"""XPath 1.0 as Java's DOM evaluates it, where a relative path starts at the document."""

import re
from functools import lru_cache
from typing import Annotated, Any

from lxml import etree
from pydantic import AfterValidator

from stageline.core.errors import RecordError
from stageline.core.markup import xml_parser

_NODE_TESTS = ("node", "text", "comment", "processing-instruction")
_TOKEN = re.compile(
    r"""\s*(?P<word>"[^"]*"|'[^']*'|\d*\.?\d+|\.\.|[!<>]=|[^\W\d][\w.-]*(?::(?:[\w.-]+|\*))?|\S)(?=(?P<call>\s*\()?)"""
)


@lru_cache(256)
def compiled(xpath: str, namespaces: tuple[tuple[str, str], ...] = ()) -> Any:
    """An XPath 1.0 expression, or a `ValueError`."""
    try:
        return etree.XPath(xpath, namespaces=dict(namespaces), regexp=False)
    except (etree.XPathError, TypeError) as error:
        raise ValueError(f"not an XPath expression: {error}") from None


XPath = Annotated[str, AfterValidator(lambda xpath: compiled(xpath).path)]


def document_of(value: Any) -> Any:
    """The root element of XML in text or bytes."""
    if not isinstance(value, str | bytes):
        raise RecordError("it is neither text nor bytes")
    try:
        if isinstance(value, bytes):
            return etree.fromstring(value.lstrip(), xml_parser())
        return etree.fromstring(value.lstrip("\ufeff \t\r\n").encode(), xml_parser("utf-8"))
    except etree.XMLSyntaxError as error:
        raise RecordError(f"not well-formed XML: {error.msg}") from None


def select(root: Any, xpath: str, namespaces: dict[str, str]) -> Any:
    """What an expression gives. As in the DOM, a relative path starts at the document, above its root element."""
    try:
        return _from_document(xpath, tuple(namespaces.items()))(root)
    except etree.XPathError as error:
        raise RecordError(f"{xpath}: {error}") from None


@lru_cache(256)
def _from_document(xpath: str, namespaces: tuple[tuple[str, str], ...]) -> Any:
    # lxml starts at the root element, so each relative path outside a predicate is made absolute.
    made, depth, starts_operand = "", 0, True
    for token in _TOKEN.finditer(xpath):
        word, is_call = token["word"], token["call"] is not None
        is_step = word in ("@", ".", "..", "*") or word[0].isalpha() or word[0] == "_"
        if starts_operand and is_step and not depth and (not is_call or word in _NODE_TESTS):
            made += " /"
        made += token[0]
        depth += (word == "[") - (word == "]")
        is_operator = (
            not starts_operand and word in ("and", "or", "div", "mod", "*") and made[-len(token[0]) - 1] not in "/@:"
        )
        starts_operand = is_operator or word in ("(", ",", "|", "=", "!=", "<", "<=", ">", ">=", "+", "-")
    return compiled(made, namespaces)
