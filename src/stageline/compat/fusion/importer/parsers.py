"""Fusion's index stages that parse a field's content."""

import re

from stageline.compat.fusion.importer.app import Scope
from stageline.compat.importing.draft import Part, rule
from stageline.compat.importing.recipes import script_around, set_flat_fields
from stageline.compat.importing.settings import Untranslatable
from stageline.compat.importing.values import flat, js_member

_RAW = "_raw_content_"
_JSON_PATH = re.compile(r"[$/]?(?:[./]?[\w-]+(?:\[\*\])?)*(?:\[\*\])?/?")
_CHILDREN = """
    const { _parsed, [SOURCE]: _, ...parent } = record;
    const leaves = (value, name) =>
      Array.isArray(value) ? value.flatMap((item) => leaves(item, name))
      : value?.constructor === Object
        ? Object.entries(value).flatMap(([key, item]) => leaves(item, name ? `${name}.${key}` : key))
        : value === null ? [] : [[name || SOURCE, value]];
    const found = PATH.reduce((values, key) => values.flatMap((value) => value?.[key] ?? []), [_parsed].flat());
    if (found.length === 0) throw new Error(`${SOURCE} holds no document`);
    found.forEach((item, index) => {
      const own = new Map();
      for (const [name, value] of leaves(item, "")) own.set(name, [...(own.get(name) ?? []), value]);
      const made = INHERIT ? { ...parent } : {};
      if (parent.id != null) made.id = Array.isArray(_parsed) || PATH.length ? `${parent.id}#${index}` : parent.id;
      for (const [name, values] of own) made[name] = values.length > 1 ? values : values[0];
      emitter.emit(made);
    });
"""


def tika(part: Part, scope: Scope) -> None:
    """Text and metadata from a file's bytes."""
    field = part.text(part.first("contentField", "sourceField"), _RAW)
    part.expect("sourceField", field)
    for key in ("returnXml", "keepOriginalStructure", "csvParsing", "extractOtherLinks"):
        part.expect(key, False)
    part.ignore("includeImages", "flattenCompound", "extractHtmlLinks")
    part.note("Metadata has the names that parse_document gives it, not Tika's. Links and embedded files are not read.")
    part.stage(
        "parse_document",
        on_error="pass" if part.flag("addFailedDocs") else None,
        field=None if field == _RAW else flat(field),
        required=False,
        keep_raw=part.flag("addOriginalContent") or None,
        base64=part.choice("contentEncoding", {"binary": None, "base64": True}, "binary"),
    )


def json(part: Part, scope: Scope) -> None:
    """One document for each object at a path, with nested names joined by dots."""
    source, path = part.text("sourceField", _RAW), part.text("splitPath", "").strip()
    if len(path) > 200 or not _JSON_PATH.fullmatch(re.sub(r"[\w-]+", "a", path)):
        raise Untranslatable(f"the splitPath {path} is more than a list of names")
    for each in part.each("mappingRules"):
        each.expect("path", "/*", "/**", "$", "$.*", "$..*")
    part.expect("sourceEncoding", "UTF-8", "UTF8")
    part.stage("parse_json", field=flat(source), target="_parsed")
    _children(part, source, re.findall(r"[\w-]+", path), part.flag("inheritFields", True))


def csv(part: Part, scope: Scope) -> None:
    """One document for each row."""
    source, columns = part.text("sourceField", _RAW), part.names("headers")
    has_header = part.choice("headersHandling", {"parse": True, "ignore": True, "none": False}, "parse")
    if not has_header and not columns:
        raise Untranslatable("it has no names for its columns")
    delimiter, quote = part.text("delimiter", ",").replace("\\t", "\t"), part.text("quote", '"')
    part.stage(
        "parse_csv",
        field=flat(source),
        target="_parsed",
        rows="list",
        header=has_header or None,
        columns=columns or None,
        delimiter=None if delimiter == "," else delimiter,
        quote=None if quote == '"' else quote,
    )
    _children(part, source, [], inherit=True)


def _children(part: Part, source: str, path: list[str], inherit: bool) -> None:
    script = script_around(_CHILDREN, SOURCE=source, PATH=path, INHERIT=inherit)
    part.script("javascript", script, when=f"{js_member(source)} != null")


def html(part: Part, scope: Scope) -> None:
    """Fields from the parts of a page that CSS selectors choose."""
    if part.text("recordSelector", "html").strip() not in ("html", "body"):
        raise Untranslatable("its recordSelector makes several documents of one page")
    rules, singles = [], []
    for each in part.each("mappings"):
        attribute, target = each.text("attribute", ".text"), flat(each.text("field"))
        if attribute.startswith(".") and attribute != ".text":
            raise Untranslatable(f"it takes {attribute}, and only text and attributes can be taken")
        attribute = "" if attribute == ".text" else attribute
        rules.append(rule(selector=each.code("selectRule"), attribute=attribute or None, target=target))
        singles += [] if each.flag("multivalue") else [{"field": target, "op": "first"}]
    part.expect("keepParent", False)
    part.stage("html_to_text", field=flat(part.text("bodyField", "body")), target="_text", rules=rules)
    part.stage("project", drop=["_text"])
    if singles:
        part.stage("resolve_values", rules=singles)
    if metadata := {each.text("field"): each.code("value", "") for each in part.each("metadata")}:
        set_flat_fields(part, metadata)
