"""The `parse_xml` stage."""

import math
from typing import Any

from lxml import etree
from pydantic import Field

from stageline.core import component
from stageline.core.checking import Checker
from stageline.core.columns import Store, values_of, write_found
from stageline.core.declarations import Name
from stageline.core.errors import RecordError
from stageline.core.properties import Code
from stageline.core.records import FieldPath, Record
from stageline.core.value_stage import ParserConfig, ParserStage
from stageline.core.xpaths import document_of, select


class Rule(component.Config):
    """One thing to take from the document."""

    xpath: Code = Field(description="An XPath 1.0 expression, from the document. An element gives its text.")
    target: Name = Field(description="The field to write: one value, a list if there are several, or nothing.")
    all: bool = Field(False, description="Make it a list even for one value.")


class ParseXml(ParserStage):
    """Read XML from text or bytes: parts of it by XPath, or all of it as an object. Nothing external is ever loaded.

    In the object, attributes start with `@`, repeated elements make a list, and text beside them is under `#text`.
    """

    tags = ("parse", "xml", "xpath")
    example = """
        stage:
          field: xml
          rules:
            - {xpath: /book/@isbn, target: isbn}
            - {xpath: //author, target: authors, all: true}
        input: [{xml: '<book isbn="0-19"><author>Ada</author></book>'}]
        output: [{xml: '<book isbn="0-19"><author>Ada</author></book>', isbn: 0-19, authors: [Ada]}]
    """
    mutates = "top_level"

    class Config(ParserConfig):
        rules: list[Rule] = Field([], description="What to take. Without rules, the whole document goes to `target`.")
        namespaces: dict[str, str] = Field(
            {}, description="The prefixes that the rules use. If there are none, names match in any namespace."
        )

    config: Config

    def check(self, checker: Checker) -> None:
        if self.config.rules and (self.config.target or self.config.merge):
            checker.report('with "rules", each rule has its own target', ("rules",))
        for index, rule in enumerate(self.config.rules):
            try:
                select(etree.Element("empty"), rule.xpath, self.config.namespaces)
            except (RecordError, ValueError) as error:
                advice = '; declare it under "namespaces"' if "prefix" in str(error) else ""
                checker.report(f"{error}{advice}", ("rules", index, "xpath"))

    def change(self, value: Any) -> Any:
        if isinstance(value, str | bytes) and not value.strip():
            return None
        try:
            root = document_of(value)
        except RecordError as error:
            advice = "; external entities are never loaded" if "Entity" in error.message else ""
            raise RecordError(error.message + advice) from None
        rules, namespaces = self.config.rules, self.config.namespaces
        if not rules:
            return {_local(root.tag): _as_value(root, (self.context.limits.depth - 3) // 2)}
        if not namespaces and (type(value) is bytes or "xmlns" in value):
            for element in root.iter(etree.Element):
                element.tag = _local(element.tag)
                for name in [name for name in element.attrib if name.startswith("{")]:
                    element.set(_local(name), element.get(_local(name), element.get(name)))
        return tuple(_found(select(root, rule.xpath, namespaces)) for rule in rules)

    def store(self) -> Store:
        rules = [(FieldPath(rule.target), rule.all) for rule in self.config.rules]

        def write(record: Record, made: Any) -> None:
            documents = list(filter(None, values_of(made)))
            for n, (path, as_list) in enumerate(rules):
                write_found(record, path, [item for found in documents for item in found[n]], as_list=as_list)

        return write if rules else super().store()


def _local(name: str) -> str:
    return name.rpartition("}")[2]


def _found(result: Any) -> list[Any]:
    if isinstance(result, float):
        return [int(result) if result.is_integer() else result] if math.isfinite(result) else []
    if isinstance(result, bool):
        return [result]
    return list(map(_text, result if isinstance(result, list) else [result]))


def _text(node: Any) -> str:
    if isinstance(node, tuple):
        return str(node[1])
    return str(node) if isinstance(node, str) else "".join(node.itertext())


def _as_value(element: Any, depth: int) -> Any:
    if not len(element) and not element.attrib:
        return element.text or ""
    if depth <= 0:
        raise RecordError("the XML nests too deeply to be an object; take parts of it with rules")
    groups: dict[str, list[Any]] = {}
    for name, text in element.attrib.items():
        groups.setdefault(f"@{_local(name)}", []).append(text)
    for child in element:
        groups.setdefault(_local(child.tag), []).append(_as_value(child, depth - 1))
    if texts := [text for text in (element.text, *(child.tail for child in element)) if text and not text.isspace()]:
        groups["#text"] = texts
    return {name: values[0] if len(values) == 1 else values for name, values in groups.items()}
