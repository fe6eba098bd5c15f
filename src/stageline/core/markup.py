"""What every reader of HTML and XML needs: the lines that a reader sees, and a parser that loads nothing."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser

BREAK = "\u2029"
_BLOCKS = (
    "address article aside blockquote br caption dd details div dl dt fieldset figcaption figure footer form "
    "h1 h2 h3 h4 h5 h6 header hr legend li main nav ol option p pre section summary table title tr ul"
)
_GAPS = dict.fromkeys(_BLOCKS.split(), BREAK) | dict.fromkeys(("td", "th", "button", "label"), " ")


def mark_blocks(page: "LexborHTMLParser") -> None:
    """Put `BREAK` where a browser starts a new line, and a space between cells."""
    marked = [(node, tag) for node in (page.root.traverse() if page.root else ()) if (tag := node.tag) in _GAPS]
    for node, tag in marked:
        for inner in list(node.traverse(include_text=True)) if tag == "pre" else ():
            if inner.is_text_node and "\n" in (text := inner.text_content or ""):
                inner.replace_with(text.replace("\n", BREAK))
        node.insert_before(_GAPS[tag or ""])
        node.insert_after(_GAPS[tag or ""])


def lines_of(marked: str) -> list[str]:
    """The lines between each `BREAK` and the next, with white space collapsed, and none empty."""
    return list(filter(None, [" ".join(line.split()) for line in marked.split(BREAK)]))


def xml_parser(encoding: str | None = None) -> Any:
    """An lxml parser that reads nothing outside its input. `encoding` overrides the document's own declaration."""
    from lxml import etree

    options = {"resolve_entities": "internal", "no_network": True, "remove_comments": True, "remove_pis": True}
    return etree.XMLParser(encoding=encoding, **options)
