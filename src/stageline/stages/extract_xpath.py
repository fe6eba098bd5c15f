"""The `extract_xpath` stage."""

import math
from typing import Any

from lxml import etree
from pydantic import Field

from stageline.core.declarations import Name
from stageline.core.errors import RecordError
from stageline.core.per_record import PerRecord, PerRecordConfig
from stageline.core.value_stage import ValueConfig, ValueStage
from stageline.core.xpaths import XPath, document_of, select


class ExtractXpath(ValueStage):
    """Take one value from XML, by an XPath expression that may differ for each record.

    The value is a number, a boolean, or text: that of all the nodes that the expression selects, joined.
    """

    tags = ("xml", "xpath", "parse")
    example = """
        stage: {field: xml, target: title, xpath: page/title}
        input: [{xml: <page><title>Dune</title></page>}]
        output: [{xml: <page><title>Dune</title></page>, title: Dune}]
    """
    mutates = "on_success"

    class Config(ValueConfig, PerRecordConfig):
        field: PerRecord[Name] = Field(description="The XML, as text or bytes.")
        target: PerRecord[Name | None] = Field(None, description="The field to write. The default is `field` itself.")
        xpath: PerRecord[XPath] = Field(description="XPath 1.0. A relative path starts above the root element.")
        separator: PerRecord[str] = Field("", description="What goes between the texts of several nodes.")
        namespaces: dict[str, str] = Field({}, description="The prefixes that the expression uses.")

    config: Config

    def change(self, value: Any) -> Any:
        found = select(document_of(value), self.config.xpath, self.config.namespaces)
        if isinstance(found, list):
            texts = ("".join(node.itertext()) if etree.iselement(node) else str(node) for node in found)
            return self.config.separator.join(texts)
        if isinstance(found, float) and not math.isfinite(found):
            raise RecordError(f"{self.config.xpath} gives {found}")
        return str(found) if isinstance(found, str) else found
