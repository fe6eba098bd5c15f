"""What every reader of HTML and XML needs: the lines that a reader sees, and a parser that loads nothing."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser

BREAK = "\u2029"
_BLOCKS = (
    "address,article,aside,blockquote,br,caption,dd,details,div,dl,dt,fieldset,figcaption,figure,footer,form,"
    "h1,h2,h3,h4,h5,h6,header,hr,legend,li,main,nav,ol,option,p,pre,section,summary,table,title,tr,ul"
)


def mark_blocks(page: "LexborHTMLParser") -> None:
    """Put `BREAK` where a browser starts a new line, and a space between cells."""
    for block in page.css("pre"):
        for node in [node for node in block.traverse(include_text=True) if node.is_text_node]:
            node.replace_with((node.text_content or "").replace("\n", BREAK))
    for selector, gap in ((_BLOCKS, BREAK), ("td,th,button,label", " ")):
        for node in page.css(selector):
            node.insert_before(gap)
            node.insert_after(gap)


def lines_of(marked: str) -> list[str]:
    """The lines between each `BREAK` and the next, with white space collapsed, and none empty."""
    return list(filter(None, [" ".join(line.split()) for line in marked.split(BREAK)]))


def xml_parser(encoding: str | None = None) -> Any:
    """An lxml parser that reads nothing outside its input. `encoding` overrides the document's own declaration."""
    from lxml import etree

    options = {"resolve_entities": "internal", "no_network": True, "remove_comments": True, "remove_pis": True}
    return etree.XMLParser(encoding=encoding, **options)
