"""HTML and XML: the words that a reader would see."""

import re
from typing import Any

from lxml import etree
from selectolax.lexbor import LexborHTMLParser

from stageline.documents.formats.content import Content, Extracted

_CHARSET = re.compile(rb"""<(?:meta[^>]+charset|\?xml[^>]+encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)
_AS_BROWSERS_READ = dict.fromkeys(("iso-8859-1", "latin1", "ascii", "us-ascii"), "windows-1252") | {"utf-16": "utf-8"}
_UNSEEN = ["script", "style", "noscript", "template", "svg", "title", "iframe"]
_BLOCKS = (
    "address,article,aside,blockquote,br,caption,dd,details,div,dt,fieldset,figcaption,footer,form,h1,h2,h3,h4,h5,h6,"
    "header,hr,legend,li,main,nav,option,p,pre,section,summary,table,tr"
)
_BREAK = "\u2029"


def read_html(content: Content) -> Extracted:
    """Each block is a line. Scripts, styles and comments are left out."""
    declared = _CHARSET.search(content.data, 0, 4096)
    charset = declared[1].decode().lower() if declared else ""
    page = LexborHTMLParser(content.text(_AS_BROWSERS_READ.get(charset, charset)))

    def named(name: str) -> str:
        node = page.css_first(f'meta[name="{name}" i]')
        return (node.attributes.get("content") or "").strip() if node else ""

    title, root = page.css_first("title:not(svg title)"), page.css_first("html")
    metadata = {
        "title": " ".join(title.text().split()) if title else "",
        "author_s": named("author"),
        "description": named("description"),
        "keywords_ss": [word.strip() for word in named("keywords").split(",") if word.strip()],
        "language_s": root.attributes.get("lang") if root else None,
    }
    page.strip_tags(_UNSEEN, recursive=True)
    for selector, mark in ((_BLOCKS, _BREAK), ("td,th,button,label", " ")):
        for node in page.css(selector):
            node.insert_before(mark)
            node.insert_after(mark)
    lines = (page.body.text() if page.body else "").split(_BREAK)
    return Extracted(content.joined(" ".join(line.split()) for line in lines), metadata)


def read_xml(content: Content) -> Extracted:
    """The text of each element is a line, except where elements sit inside running text."""
    root = parse_xml(content.text().encode(), "utf-8") if content.settled else parse_xml(content.data)
    for element in root.iter(etree.Element):
        if not any(text and text.strip() for text in (element.text, *(child.tail for child in element))):
            for child in element:
                child.tail = _BREAK
    lines = "".join(root.itertext()).split(_BREAK)
    return Extracted(content.joined(" ".join(line.split()) for line in lines), {})


def parse_xml(data: bytes, encoding: str | None = None) -> Any:
    """The root element. Nothing outside the bytes is ever read."""
    options = {"resolve_entities": "internal", "no_network": True, "remove_comments": True, "remove_pis": True}
    return etree.fromstring(data, etree.XMLParser(encoding=encoding, **options))
