"""Spells a draft as YAML that a person can go on with."""

import io
import textwrap
from collections.abc import Mapping
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from stageline.compat.importing.draft import Draft, Item
from stageline.compat.importing.values import Live, inert

_WIDTH = 110
_SHORT = 90
_SPELT_OUT = ("params", "resources", "errors", "settings")


def render(draft: Draft) -> str:
    """The text of a pipeline's file."""
    notes = [f"Imported from {draft.origin}.", *draft.notes, *(draft.source.comments if draft.source else ())]
    sections = {
        "description": inert(draft.description),
        "kind": draft.kind if draft.kind != "index" else None,
        "params": draft.params,
        "plugins": draft.plugins,
        "resources": draft.resources,
        "source": draft.source,
        "stages": draft.stages,
        "sinks": draft.sinks,
        "errors": draft.errors,
    }
    yaml = YAML()
    yaml.width = 2**20
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.representer.ignore_aliases = lambda _: True
    text = io.StringIO()
    text.writelines(f"# {line}\n" for line in _comment(notes))
    for key, value in sections.items():
        if value or (key == "stages" and not draft.source) or (key == "sinks" and value is not None):
            text.write("\n")
            yaml.dump(CommentedMap({key: _node(value, 0, key in _SPELT_OUT)}), text)
    return text.getvalue()


def _comment(notes: list[str]) -> list[str]:
    printable = ("".join(char if char.isprintable() else " " for char in note) for note in notes)
    return [line for note in printable for line in textwrap.wrap(note[:1].upper() + note[1:], _WIDTH)]


def _node(value: Any, indent: int, spelt_out: bool = False) -> Any:
    if isinstance(value, Item):
        return _node(value.body, indent, True)
    if isinstance(value, Live | str):
        return _scalar(value.text if isinstance(value, Live) else value)
    node: CommentedMap | CommentedSeq
    if isinstance(value, Mapping):
        node = CommentedMap((key, _node(item, indent + 2, key in _SPELT_OUT)) for key, item in value.items())
    elif isinstance(value, list | tuple):
        node = CommentedSeq(_node(item, indent + 2) for item in value)
        for index, item in enumerate(value):
            if isinstance(item, Item) and item.comments:
                node.yaml_set_comment_before_after_key(index, "\n".join(_comment(item.comments)), indent + 2)
    else:
        return value
    if not spelt_out and _width(value) < _SHORT:
        node.fa.set_flow_style()
    return node


def _scalar(text: str) -> Any:
    if text.isprintable():
        return text
    lines = text.rstrip("\n").split("\n")
    if len(lines) > 1 and all(line.isprintable() for line in lines) and lines[0][:1].strip() and text[-2:] != "\n\n":
        return LiteralScalarString(text)
    return DoubleQuotedScalarString(text)


def _width(value: Any) -> int:
    """About how long a value is on one line."""
    if isinstance(value, Mapping):
        return sum(len(str(key)) + _width(item) + 2 for key, item in value.items())
    if isinstance(value, list | tuple):
        return sum(map(_width, value)) + 2
    text = value.text if isinstance(value, Live) else str(value)
    return _SHORT if isinstance(value, Item) or "\n" in text else len(text) + 2
