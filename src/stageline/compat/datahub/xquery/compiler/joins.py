"""Paths that start at many stored documents, such as `fn:collection("people")/person[id = $id]`.

Where a predicate compares a named element or property with text from outside, the store's index picks the documents
that can match. The path then runs on those as written, so the index only has to miss none.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

from stageline.compat.datahub.items import Item, Stream, sequence
from stageline.compat.datahub.xquery import names
from stageline.compat.datahub.xquery.compiler.scope import Frame, Scope, compiled, streamed
from stageline.compat.datahub.xquery.functions import shared_functions
from stageline.compat.datahub.xquery.model.atomics import QName, Untyped, atomize
from stageline.compat.datahub.xquery.syntax import tree

_FN = names.PREDEFINED["fn"]


def every_document(at: int) -> tree.Expr:
    """What a leading `/` means where there is no context item."""
    return tree.Call(at, f"Q{{{_FN}}}collection", [])


def reads_many(start: tree.Expr, scope: Scope) -> bool:
    if isinstance(start, tree.Call):
        name = names.conventional(scope.expand(start.name, start.at, _FN))
        return name in ("fn:collection", "cts:search") or (name == "fn:doc" and not start.arguments)
    return isinstance(start, tree.Root) and scope.focus is None


def _is_fixed(expr: tree.Expr) -> bool:
    """Whether an expression has no effect, and one value for every node of the predicate that it stands in."""
    match expr:
        case tree.Comma():
            return all(map(_is_fixed, expr.items))
        case tree.Path():
            return _is_fixed(expr.start) and all(isinstance(s, tree.Step) and not s.predicates for s in expr.steps)
        case tree.Call():
            pure = expr.name in ("string", "fn:string", "xs:string", "data", "fn:data", "map:get")
            return pure and bool(expr.arguments) and all(map(_is_fixed, expr.arguments))
    return isinstance(expr, tree.Literal | tree.Variable)


def _comparisons(predicate: tree.Expr, step: tree.Step | None) -> Iterator[tuple[tree.Step, tree.Expr]]:
    """Each step whose value must equal a fixed expression for the predicate to hold."""
    if not isinstance(predicate, tree.Operation):
        return
    if predicate.operator == "and":
        yield from _comparisons(predicate.left, step)
        yield from _comparisons(predicate.right, step)
    elif predicate.operator in ("=", "eq"):
        for side, other in ((predicate.left, predicate.right), (predicate.right, predicate.left)):
            last: tree.Expr | None = step if isinstance(side, tree.ContextItem) else None
            if isinstance(side, tree.Path) and isinstance(side.start, tree.ContextItem):
                last = side.steps[-1] if all(isinstance(s, tree.Step) for s in side.steps) else None
            named = isinstance(last, tree.Step) and last.test.kind == "name" and "*" not in (last.test.name or "*")
            if isinstance(last, tree.Step) and named and last.axis in ("child", "descendant") and _is_fixed(other):
                yield last, other


def narrowed(
    start: tree.Expr, predicates: Sequence[tree.Expr], steps: Sequence[tree.Expr], scope: Scope
) -> Callable[[Frame], Iterable[Item]] | None:
    """The documents of `start` that the predicates and steps after it can select from, if the index can tell."""
    hub = scope.module.library.hub
    if hub is None or not isinstance(start, tree.Call) or not reads_many(start, scope) or len(start.arguments) > 1:
        return None
    found = [pair for predicate in predicates for pair in _comparisons(predicate, None)]
    for step in steps:
        if not isinstance(step, tree.Step):
            break
        found += [pair for predicate in step.predicates for pair in _comparisons(predicate, step)]
    if not found:
        return None
    test, wanted = scope.node_test(found[0][0].test), compiled(found[0][1], scope)
    name = QName.of(names.expanded(test.namespace, test.local or ""))
    everything, collections = streamed(start, scope), [compiled(argument, scope) for argument in start.arguments]
    functions = shared_functions()

    def call(function: str, *arguments: Item) -> Item:
        return functions[function](hub, *arguments)

    def documents(frame: Frame) -> Iterable[Item]:
        values = atomize(wanted(frame))
        if not all(isinstance(value, str) and value.strip() for value in values):
            return everything(frame)
        texts = tuple(map(str, values))
        either = call("cts:element-value-query", name, texts), call("cts:json-property-value-query", name.text, texts)
        queries = [call("cts:or-query", either), *(call("cts:collection-query", code(frame)) for code in collections)]
        uris = call("cts:uris", None, None, call("cts:and-query", tuple(queries)))
        return (call("fn:doc", uri) for uri in (uris if isinstance(uris, Stream) else sequence(uris)))

    return documents
