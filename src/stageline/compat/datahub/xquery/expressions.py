"""XPath for the other languages' `.xpath()`, on the same compiler."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path

from stageline.compat.datahub.items import DocumentNode, Item, sequence
from stageline.compat.datahub.xquery.compiler.scope import compiled
from stageline.compat.datahub.xquery.errors import Source, XQueryError
from stageline.compat.datahub.xquery.model import axes
from stageline.compat.datahub.xquery.model.atomics import Items
from stageline.compat.datahub.xquery.model.function_items import in_request
from stageline.compat.datahub.xquery.modules import Library, Module, new_frame
from stageline.core.errors import RecordError


def xpath(
    expression: str,
    node: Item = None,
    namespaces: Mapping[str, str] | None = None,
    document: DocumentNode | None = None,
    variables: Mapping[str, Item] | None = None,
) -> Items:
    """The value of an expression at a node. With no `document`, a leading `/` is just above the node's top ancestor."""
    variables = variables or {}
    if document is not None:
        axes.top(document)
    try:
        run = _compile(expression, tuple((namespaces or {}).items()), tuple(variables), node is not None)
        return in_request(run, node, list(map(sequence, variables.values())))
    except RecordError as error:
        # The place that matters is the caller's line, which its language adds.
        error.script = None
        if expression not in error.message:
            error.message = f"{error.message}, in {expression}"
            error.args = (error.message,)
        raise


def _no_imports(importer: Path | None, path: str) -> Path:
    raise XQueryError("XDMP-MODNOTFOUND", "an XPath expression cannot import a module")


@lru_cache(1024)
def _compile(
    expression: str, namespaces: tuple[tuple[str, str], ...], variables: tuple[str, ...], has_node: bool
) -> Callable[[Item, list[Items]], Items]:
    module = Module(Library(_no_imports), Source("xpath", expression), None)
    module.tree.prefixes |= dict(namespaces)
    module.tree.mapping = False
    if module.faults or module.tree.body is None or module.functions or module.variables:
        raise module.faults[0] if module.faults else XQueryError("syntax error", "expected an XPath expression")
    outer, slots = module.new_scope(), []
    for name in variables:
        outer, slot = outer.bind(name, 0)
        slots.append(slot)
    inner, focus = outer.focused()
    code = compiled(module.tree.body, inner if has_node else outer)
    if module.faults:
        raise module.faults[0]

    def run(node: Item, values: list[Items]) -> Items:
        frame = new_frame(outer.layout)
        frame[focus.slot : focus.slot + 3] = node, 1, 1
        for slot, value in zip(slots, values, strict=True):
            frame[slot] = value
        return code(frame)

    return run
