"""Reference pages in Markdown, from the catalogue."""

import json
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from stageline.config.catalogue import SHARED_KEYS, Schema, schema_of
from stageline.core import registry

MARK = "<!-- Made from the declarations by `stageline components --pages`. Do not edit. -->"
_TYPES = {"string": "text", "object": "mapping", "array": "list"}
_EXAMPLE_PARTS = {
    "files": "With these files:",
    "resources": "With these resources:",
    "replies": "With these replies from the server:",
    "input": "Input:",
    "output": "Output:",
}
_PER_RECORD = {"parameters": " Per record.", "expressions": " Takes `{{ }}`."}

Entry = Mapping[str, Any]


def pages(entries: Sequence[Entry]) -> dict[str, str]:
    """Each page's text, by its path in the reference's folder."""
    made = {f"{entry['kind']}s/{entry['type']}.md": f"{MARK}\n{page(entry)}" for entry in entries}
    lines = [MARK, "# Components", "", "`stageline components TYPE` prints any of these pages."]
    for kind in registry.KINDS:
        lines += ["", f"## {kind.title()}s", "", "| Type | What it does | Tags |", "|---|---|---|"]
        lines += [
            _row(f"[`{entry['type']}`]({kind}s/{entry['type']}.md)", summary(entry), ", ".join(entry["tags"]))
            for entry in entries
            if entry["kind"] == kind
        ]
        if kind in SHARED_KEYS:
            lines += ["", f"Every {kind} also takes:", "", *_table(schema_of(SHARED_KEYS[kind]), {})]
    return made | {"README.md": "\n".join(lines) + "\n"}


def summary(entry: Entry) -> str:
    """The first sentence of a component's description."""
    return re.split(r"(?<=\.)\s", " ".join(entry["description"].split()), maxsplit=1)[0]


def page(entry: Entry) -> str:
    """One component's page."""
    schema, tags = entry["schema"], ", ".join(entry["tags"])
    lines = [f"# `{entry['type']}` {entry['kind']}", "", entry["description"], *(["", f"Tags: {tags}"] if tags else [])]
    definitions = schema.get("$defs", {})
    if schema["properties"] or "patternProperties" in schema:
        lines += ["", "## Properties", "", *_table(schema, definitions)]
    for name, inner in definitions.items():
        if "properties" in inner:
            lines += ["", f"### {name}", "", inner.get("description", ""), "", *_table(inner, definitions)]
    if entry["example"]:
        lines += ["", "## Example", *_example(entry)]
    return "\n".join(lines) + "\n"


def _example(entry: Entry) -> Iterator[str]:
    """The example's own text, cut at its top-level keys, with the component written as in a pipeline file."""
    kind, typed = entry["kind"], f"type: {entry['type']}"
    parts = re.split(r"^(\w+):", entry["example"], flags=re.MULTILINE)
    for key, text in zip(parts[1::2], parts[2::2], strict=True):
        text = textwrap.dedent(text).strip("\n").rstrip()
        if key == kind:
            if not re.search(rf"^(\{{\s*)?{typed}\b", text, re.MULTILINE):
                text = f"{{{typed}, {text[1:]}".replace(", }", "}") if text.startswith("{") else f"{typed}\n{text}"
            head = {"source": "source:\n  ", "resource": f"resources:\n  my_{entry['type']}:\n    "}
            indented = textwrap.indent(text, " " * (2 if kind == "source" else 4))
            text = head.get(kind, f"{kind}s:\n  - ") + indented.lstrip()
        else:
            yield from ("", _EXAMPLE_PARTS.get(key, f"`{key}`:"))
        yield from ("", "```yaml", text, "```")


def _table(schema: Schema, definitions: Schema) -> list[str]:
    lines = ["| Property | Type | Default | Description |", "|---|---|---|---|"]
    dynamic = {f"/{inner.get('title', key)}/": inner for key, inner in schema.get("patternProperties", {}).items()}
    for name, inner in (schema["properties"] | dynamic).items():
        default = inner.get("default")
        shown = "" if default in (None, [], {}) else f"`{_as_yaml(default)}`"
        text = inner.get("description", "") + _PER_RECORD.get(inner.get("x-per-record"), "")
        for option in (inner, *inner.get("anyOf", ())):
            meanings = zip(option.get("enum", ()), option.get("enumDescriptions", ()), strict=False)
            text += "".join(f"<br>`{value}`: {meaning}" for value, meaning in meanings)
        required = name in schema.get("required", ())
        lines.append(_row(f"`{name}`", _type(inner, definitions), "required" if required else shown, text))
    return lines


def _type(schema: Schema, definitions: Schema) -> str:
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        inner = definitions.get(name, {})
        return _type(inner, {}) if "enum" in inner else f"[{name}](#{name.lower()})" if "properties" in inner else "any"
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(dict.fromkeys(_type(one, definitions) for one in options if one.get("type") != "null"))
    if "enum" in schema or "const" in schema:
        return ", ".join(f"`{value}`" for value in schema.get("enum") or [schema["const"]])
    if schema.get("writeOnly"):
        return "secret"
    kind = str(schema.get("x-component") or schema.get("type", "any"))
    inner = schema.get("items") or schema.get("additionalProperties")
    of = _type(inner, definitions) if isinstance(inner, dict) else "any"
    return _TYPES.get(kind, kind) + ("" if of == "any" else f" of ({of})" if " or " in of else f" of {of}")


def _as_yaml(value: Any) -> str:
    is_word = isinstance(value, str) and re.fullmatch(r"[A-Za-z_][\w-]*", value)
    return str(value) if is_word else json.dumps(value, ensure_ascii=False)


def _row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"
