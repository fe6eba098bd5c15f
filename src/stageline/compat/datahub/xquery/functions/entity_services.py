"""The functions of Entity Services that generated content plugins call."""

from lxml import etree

from stageline.compat.datahub import items
from stageline.compat.datahub.items import DocumentNode, Element, Item, JsonNode
from stageline.compat.datahub.xquery import names
from stageline.compat.datahub.xquery.errors import XQueryError
from stageline.compat.datahub.xquery.functions.maps import Mapping, with_entry
from stageline.compat.datahub.xquery.functions.registry import builtin
from stageline.compat.datahub.xquery.model import axes, building
from stageline.compat.datahub.xquery.model.atomics import Items, atomize
from stageline.compat.datahub.xquery.model.function_items import apply
from stageline.compat.datahub.xquery.model.selecting import NodeTest, selector

_ES = names.BUILT_IN["es"]


def _below(nodes: Items, *tests: NodeTest, axis: str = "child") -> Items:
    for test in tests:
        select = selector(axis, test)
        nodes = tuple([found for node in nodes for found in select(node)])
    return nodes


@builtin("es:optional(map:map, xs:string, item()*)")
def _optional(instance: Mapping, key: str, value: Items) -> Mapping:
    empty_reference = len(value) == 1 and isinstance(value[0], dict) and value[0].get("$ref", "") is None
    return with_entry(instance, key, value) if value and not empty_reference else instance


@builtin("es:extract-array(item()*, function(*))")
def _extract_array(source: Items, function: Item) -> list[Item] | None:
    return [item for node in source for item in apply(function, [(node,)])] if source else None


@builtin("es:init-source(item()*, xs:string)")
def _init_source(source: Items, type_name: str) -> Items:
    if len(source) == 1 and type(source[0]) is DocumentNode:
        return tuple(axes.children(source[0]))
    return _below(source, NodeTest("name")) if _below(source, NodeTest("element", None, type_name)) else source


@builtin("es:init-instance(item()*, xs:string)")
def _init_instance(source: Items, type_name: str) -> Mapping:
    source, instance = _init_source(source, type_name), {"$type": type_name}
    return instance if _below(source, NodeTest("name")) else with_entry(instance, "$ref", atomize(source))


@builtin("es:init-translation-source(item()*, xs:string)")
def _init_translation_source(source: Items, type_name: str) -> Items:
    instances = _below(source, NodeTest("name", _ES, "instance"), axis="descendant")
    return _below(instances, NodeTest("element", None, type_name)) or source


@builtin("es:with-namespace(map:map, xs:string?, xs:string?)")
def _with_namespace(instance: Mapping, namespace: str | None, prefix: str | None) -> Mapping:
    if prefix:
        instance |= {"$namespace": namespace, "$namespacePrefix": prefix}
    return instance


@builtin("es:add-attachments(map:map, item()*, item()*)")
def _add_attachments(instance: Mapping, source: Items, original: Items | None = None) -> Mapping:
    """MarkLogic 9.0-1 has a third parameter, and attaches that."""
    return with_entry(instance, "$attachments", source if original is None else original)


@builtin("es:copy-attachments(map:map, item()*)")
def _copy_attachments(instance: Mapping, source: Items) -> Mapping:
    path = NodeTest("name", _ES, "envelope"), NodeTest("name", _ES, "attachments"), NodeTest("node")
    return _optional(instance, "$attachments", _below(tuple(map(axes.root, source)), *path))


@builtin("es:serialize-attachments(map:map, xs:string)")
def _serialize_attachments(instance: Mapping, envelope_format: str) -> Item:
    """An attachment in the envelope's format stays a node, and any other is quoted."""
    attached = [
        item.root if type(item) is DocumentNode else item for item in items.sequence(instance.get("$attachments"))
    ]
    if envelope_format == "json":
        inline = ("object", "array")
        return JsonNode(
            {"attachments": [a.value if items.node_kind(a) in inline else items.quote(a) for a in attached]}
        )
    if envelope_format != "xml":
        raise XQueryError("XDMP-ARG", f'an envelope\'s format is "xml" or "json", not "{envelope_format}"')
    element = etree.Element(f"{{{_ES}}}attachments", nsmap={"es": _ES})
    building.fill(element, tuple([item if type(item) is Element else items.quote(item) for item in attached]))
    return element
