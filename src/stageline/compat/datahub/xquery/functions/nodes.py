"""Functions on nodes and their names."""

from stageline.compat.datahub.items import Attribute, DocumentNode, Element, Item
from stageline.compat.datahub.xquery import names
from stageline.compat.datahub.xquery.errors import XQueryError
from stageline.compat.datahub.xquery.functions.registry import builtin, define
from stageline.compat.datahub.xquery.model import axes
from stageline.compat.datahub.xquery.model.atomics import AnyUri, QName, cast, string
from stageline.compat.datahub.xquery.model.axes import Node
from stageline.compat.datahub.xquery.model.function_items import request
from stageline.compat.datahub.xquery.model.selecting import name_of


def _in_scope(element: Element | None) -> dict[str, str]:
    declared = {} if element is None else element.nsmap
    return {"xml": names.PREDEFINED["xml"]} | {prefix or "": name for prefix, name in declared.items() if name}


@builtin("fn:node-name(node()?)", on_context=True)
def _node_name(node: Node) -> QName | None:
    if (name := name_of(node)) is None:
        return None
    prefix = getattr(node, "prefix", None)
    if type(node) is Attribute and name[0]:
        prefix = next((p for p, namespace in _in_scope(node.parent).items() if p and namespace == name[0]), None)
    return QName.of(names.expanded(*name), prefix or "")


@builtin("xdmp:node-uri(node()?)")
@builtin("fn:base-uri(node()?)", on_context=True)
def _base_uri(node: Node) -> Item:
    top = axes.root(node)
    return AnyUri(top.uri) if isinstance(top, DocumentNode) and top.uri else None


@builtin("fn:generate-id(node()?)", on_context=True)
def _generate_id(node: Node) -> str:
    from uuid import uuid4

    return "" if node is None else str(request().setdefault(("id", axes.identity(node)), f"n{uuid4().hex[:16]}"))


@builtin("fn:QName(xs:string?, xs:string)")
def _qname(namespace: str | None, name: str) -> QName:
    prefix, _, local = name.rpartition(":")
    return QName.of(names.expanded(namespace, cast(local, "xs:NCName")), prefix)


@builtin("fn:resolve-QName(xs:string?, element())")
def _resolve_qname(name: str | None, element: Element) -> QName | None:
    if name is None:
        return None
    prefix = name.rpartition(":")[0]
    if prefix and prefix not in _in_scope(element):
        raise XQueryError("XDMP-UNBPRFX", f'the prefix "{prefix}" is not declared on the element')
    return _qname(_in_scope(element).get(prefix), name)


define(
    {
        "fn:name(node()?)": lambda node: string(_node_name(node)),
        "fn:local-name(node()?)": lambda node: (name_of(node) or ("", ""))[1],
        "fn:namespace-uri(node()?)": lambda node: AnyUri((name_of(node) or ("", ""))[0]),
        "fn:root(node()?)": axes.root,
        "fn:has-children(node()?)": lambda node: bool(axes.children(node)),
    },
    on_context=True,
)
define(
    {
        "fn:local-name-from-QName(xs:QName?)": lambda name: name and names.split(name.text)[1],
        "fn:namespace-uri-from-QName(xs:QName?)": lambda name: name and AnyUri(names.split(name.text)[0]),
        "fn:prefix-from-QName(xs:QName?)": lambda name: getattr(name, "prefix", None) or None,
        "fn:in-scope-prefixes(element())": lambda element: tuple(_in_scope(element)),
        "fn:namespace-uri-for-prefix(xs:string?, element())": lambda prefix, element: _in_scope(element).get(
            prefix or ""
        ),
        "xdmp:binary-size(binary())": len,
        "xdmp:key-from-QName(xs:QName)": lambda name: name.text,
        "xdmp:QName-from-key(xs:string)": lambda key: QName.of(key),
    }
)
