"""Functions that read and write documents, and that run code in other transactions."""

import getpass
import hashlib
from collections.abc import Callable
from typing import Any

from stageline.compat.datahub import items
from stageline.compat.datahub.conversion import markup
from stageline.compat.datahub.functions.searching import search
from stageline.compat.datahub.functions.table import function, options_of
from stageline.compat.datahub.hub import Hub, database_id
from stageline.compat.datahub.items import DocumentNode, Element, HubError, Item, JsonNode, Stream, string, strings
from stageline.scripting.script import Script
from stageline.store.documents import parse_xml
from stageline.store.queries import EVERYTHING, Collection, Directory
from stageline.store.triples import SEMANTICS

_ALL: Any = object()
_DEFAULT_GRAPH = f"{SEMANTICS}#default-graph"


@function("fn:doc", "cts:doc")
def doc(hub: Hub, uri: Item = _ALL) -> Item:
    if type(uri) is str:
        return hub.document(uri)
    if uri is _ALL:
        return search(hub, EVERYTHING)
    return items.single(tuple(filter(None, map(hub.document, strings(uri)))))


@function("fn:doc-available")
def doc_available(hub: Hub, uri: Item) -> bool:
    return hub.document(string(uri)) is not None


@function("fn:collection")
def collection(hub: Hub, names: Item = _ALL) -> Stream:
    return search(hub, EVERYTHING if names is _ALL else Collection(tuple(strings(names))))


@function("xdmp:directory")
def directory(hub: Hub, prefixes: Item, depth: Item = "1") -> Stream:
    return search(hub, Directory(tuple(strings(prefixes)), string(depth) == "infinity"))


@function("fn:document-uri")
def document_uri(hub: Hub, node: Item) -> Item:
    node = items.single(node)
    return node.uri if isinstance(node, DocumentNode) else None


@function("xdmp:node-uri")
def node_uri(hub: Hub, node: Item) -> Item:
    node = items.single(node)
    while isinstance(node, JsonNode | items.Text | items.Attribute) and node.parent is not None:
        node = node.parent
    if isinstance(node, Element):
        root = node.getroottree().getroot()
        read = (found for found in hub.transaction.documents.values() if found and found.stored)
        node = next(
            (found for found in read if found.stored and found.stored.format == "xml" and found.root is root), None
        )
    return document_uri(hub, node)


@function("xdmp:document-get-collections")
def get_collections(hub: Hub, uri: Item) -> Item:
    found = hub.document(string(uri))
    return tuple(found.stored.collections) if found and found.stored else ()


@function("xdmp:document-insert")
def insert(
    hub: Hub, uri: Item, root: Item, options: Item = None, collections: Item = None, quality: Item = None
) -> None:
    root = items.single(root)
    if root is None:
        raise HubError("XDMP-ARGTYPE", f"there is no content to insert at {string(uri)}")
    hub.put(string(uri), root, strings(collections) or strings(options_of(options).get("collections")))


@function("xdmp:document-delete")
def delete(hub: Hub, uri: Item) -> None:
    if hub.transaction.updating and not doc_available(hub, uri):
        raise HubError("XDMP-DOCNOTFOUND", f"there is no document {string(uri)}")
    hub.put(string(uri), None, [])


@function("xdmp:document-add-collections")
def add_collections(hub: Hub, uri: Item, names: Item) -> None:
    hub.relabel(string(uri), lambda old: old + strings(names))


@function("xdmp:document-set-collections")
def set_collections(hub: Hub, uri: Item, names: Item) -> None:
    hub.relabel(string(uri), lambda old: strings(names))


@function("xdmp:document-remove-collections")
def remove_collections(hub: Hub, uri: Item, names: Item) -> None:
    hub.relabel(string(uri), lambda old: [name for name in old if name not in strings(names)])


@function("sem:rdf-insert")
def rdf_insert(
    hub: Hub, triples: Item, options: Item = None, permissions: Item = None, collections: Item = None
) -> Item:
    text = f'<sem:triples xmlns:sem="{SEMANTICS}">{markup(tuple(items.flatten(triples)))}</sem:triples>'.encode()
    graphs = [option.partition("=")[2] for option in strings(options) if option.startswith("override-graph=")]
    names = (graphs or [_DEFAULT_GRAPH]) + strings(collections)
    # Named by its content, so that running a document again adds no second copy.
    uri = f"/triplestore/{hashlib.sha256(text + repr(names).encode()).hexdigest()[:24]}.xml"
    if (hub.transaction.database, uri) not in hub.transaction.inserted:
        hub.put(uri, parse_xml(text), names)
    return (uri,)


@function("xdmp:default-permissions", "xdmp:document-get-permissions", "xdmp:default-collections")
def no_permissions(hub: Hub, uri: Item = None, output: Item = None) -> Item:
    """The store has no roles, so no document has a permission, and no user has a default collection."""
    return ()


@function("xdmp:permission")
def permission(hub: Hub, role: Item, capability: Item, output: Item = None) -> Item:
    return {"role": string(role), "capability": string(capability)}


@function("xdmp:get-current-user")
def current_user(hub: Hub) -> str:
    return getpass.getuser()


@function("xdmp:database")
def database(hub: Hub, name: Item = None) -> int:
    return database_id(hub.transaction.database if name is None else hub.database_named(name))


@function("xdmp:database-name")
def database_name(hub: Hub, id_: Item) -> str:
    return hub.database_named(id_)


def isolation(hub: Hub, options: Item) -> tuple[str, bool] | None:
    """The database of the separate transaction that these options ask for, and whether it may write."""
    given = {key: string(value) for key, value in options_of(options).items() if not isinstance(value, tuple)}
    if given.get("isolation") == "same-statement":
        return None
    reads_only = given.get("update") == "false" or given.get("transactionmode", "").startswith("query")
    return hub.database_named(given.get("database", hub.transaction.database)), not reads_only


@function("xdmp:invoke-function")
def invoke_function(hub: Hub, call: Callable[[], Item], options: Item = None) -> Item:
    if (separate := isolation(hub, options)) is None:
        return call()
    with hub.separately(separate[0], updating=separate[1]):
        return items.single(call())


@function("xdmp:eval", "xdmp:xquery-eval")
def evaluate(hub: Hub, code: Item, variables: Item = None, options: Item = None) -> Item:
    given = items.single(variables)
    if not isinstance(given, dict):
        pairs = items.sequence(given)
        given = dict(zip(map(string, pairs[::2]), pairs[1::2], strict=False))
    return invoke_function(hub, lambda: hub.language("xqy").evaluate(string(code), given), options)


@function("xdmp:invoke")
def invoke(hub: Hub, path: Item, variables: Item = None, options: Item = None) -> Item:
    return evaluate(hub, Script.read(hub.project.resolve(None, string(path))).text, variables, options)
