"""Finds out whether a Python script may carry anything from one record to the next. When unsure, it says that it may.

It keeps state if a function rebinds a module-level name, or changes an object that outlives the call, or hands one to
code that might. A local name that may refer to a part of such an object counts as that object.
"""

import ast
from collections.abc import Iterable, Iterator, Mapping

from stageline.core.errors import Position
from stageline.scripting.script import Script

_DEEP = 9
_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_MAKE_CONSTANTS = frozenset(
    "compile Decimal Fraction date datetime time timedelta timezone ZoneInfo Path int float str bool bytes"
    " frozenset range len getenv maketrans namedtuple TypeVar Struct UUID getLogger".split()
)
_GIVE_CONSTANTS = _MAKE_CONSTANTS | frozenset(
    "index count keys join format dumps isinstance any all sum round repr print emit emit_error emitError"
    " emit_alert emitAlert lookup info debug warn error startswith endswith strip lower upper split replace"
    " translate issubset issuperset isdisjoint deepcopy".split()
)
_READ_ONLY = _GIVE_CONSTANTS | frozenset(
    "get items values copy sorted list tuple dict set min max enumerate zip".split()
)
_PURE_MODULES = frozenset(
    "base64 collections datetime decimal functools hashlib html itertools json math re stageline.script string typing"
    " unicodedata urllib.parse uuid zoneinfo".split()
)
_CHANGERS = frozenset(
    "append extend add update pop popitem setdefault insert remove discard clear sort seed write".split()
)


def sign_of_state(trees: Mapping[Script, ast.Module]) -> tuple[Position, str] | None:
    """The first place in a script or its helpers that may keep state, and what it does there."""
    shared: dict[str, int] = {}
    for tree in trees.values():
        for name, value in _module_level(tree):
            shared[name] = max(shared.get(name, 0), _depth(value))
    for script, tree in trees.items():
        imported = {
            alias.asname: alias.name
            for node in ast.walk(tree)
            if isinstance(node, ast.ImportFrom)
            for alias in node.names
        }
        visible = shared | {alias: shared[name] for alias, name in imported.items() if alias and name in shared}
        for node, why in _signs(tree, visible):
            return script.problem("", node.lineno, node.col_offset + 1).position, why
    return None


def only_computes(trees: Iterable[ast.Module]) -> bool:
    """Whether a script can touch nothing outside itself, so that running it twice on a record does no harm."""
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [node.module or ""] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
            if not _PURE_MODULES.issuperset(names):
                return False
        if _name(node) in ("open", "eval", "exec", "__import__", "get_meta", "getMeta"):
            return False
    return True


def _signs(tree: ast.Module, shared: dict[str, int]) -> Iterator[tuple[ast.stmt | ast.expr, str]]:
    functions = list(_outer_functions(tree))
    inside = {id(node) for function in functions for node in ast.walk(function)}
    own = {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
    at_top = [node for node in ast.walk(tree) if id(node) not in inside]
    for node in at_top:
        if isinstance(node, ast.Call) and _name(node.func) == "seed":
            yield node, "it seeds a random generator"
    for node in [*at_top, *(part for f in functions for part in getattr(f, "decorator_list", ()))]:
        called = _name(node.func) if isinstance(node, ast.Call) else _name(node) if id(node) in inside else ""
        makers = [f for f in functions if getattr(f, "name", None) == called and called in own]
        if any(isinstance(part, _Function) and part is not maker for maker in makers for part in ast.walk(maker)):
            yield node, f'"{called}" makes a function that may hold state'  # type: ignore[misc]
    for function in functions:
        decorators = [
            part.func if isinstance(part, ast.Call) else part for part in getattr(function, "decorator_list", ())
        ]
        returned = [node.value for node in ast.walk(function) if isinstance(node, ast.Return)]
        if any("cache" in _name(part) for part in decorators) and any(map(_depth, returned)):
            yield function, "it caches a value that could be changed"
        yield from _Scope(function, shared).signs()


class _Scope:
    def __init__(self, function: _Function, shared: dict[str, int]) -> None:
        self.nodes = list(ast.walk(function))
        self.local = {node.id for node in self.nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        self.local |= {node.arg for node in self.nodes if isinstance(node, ast.arg)} - {"cls"}
        self.shared = shared
        self.reaches = {name: depth for name, depth in shared.items() if name not in self.local}
        arguments = function.args
        positional = [*arguments.posonlyargs, *arguments.args]
        if getattr(function, "name", None) == "transform":
            # The emitter and the context are the same objects for every record.
            self.local -= {parameter.arg for parameter in positional[1:]}
        defaults = [
            *zip(reversed(positional), reversed(arguments.defaults), strict=False),
            *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
        ]
        for parameter, default in defaults:
            if default is not None:
                self.reaches[parameter.arg] = self._reach(default) if isinstance(default, ast.Name) else _depth(default)
        for _ in self.local:
            if not self._spread():
                break

    def _spread(self) -> bool:
        grew = False
        for node in self.nodes:
            if isinstance(node, ast.Assign | ast.AnnAssign | ast.NamedExpr):
                targets, reach = getattr(node, "targets", None) or [node.target], self._reach(node.value)  # type: ignore[union-attr]
            elif isinstance(node, ast.For | ast.comprehension):
                targets, reach = [node.target], self._reach(node.iter) - 1
            else:
                continue
            for target in targets:
                names = [_root(target)] if isinstance(target, ast.Subscript | ast.Attribute) else ast.walk(target)
                for name in names:
                    if isinstance(name, ast.Name) and reach > self.reaches.get(name.id, 0):
                        self.reaches[name.id], grew = reach + (name is not target), True
        return grew

    def _reach(self, node: ast.AST | None) -> int:
        """How many levels of shared objects an expression may give access to; 0 if none."""
        if isinstance(node, ast.Name):
            return self.reaches.get(node.id, 0)
        if (
            isinstance(node, ast.Attribute)
            and isinstance(node.value, ast.Name)
            and (node.value.id not in self.local or node.value.id == "self")
        ):
            return max(self._reach(node.value) - 1, self.shared.get(node.attr, 0))
        if isinstance(node, ast.Subscript | ast.Attribute | ast.Starred):
            return max(self._reach(node.value) - 1, 0)
        if isinstance(node, ast.Call):
            if _name(node.func) in _GIVE_CONSTANTS:
                return 0
            parts = [self._reach(argument) for argument in node.args]
            holder = self._reach(node.func.value) if isinstance(node.func, ast.Attribute) else 0
            deepest = max([holder, *parts])
            return deepest - 1 if _name(node.func) == "get" and deepest else deepest if deepest > 1 else 0
        if node is None or isinstance(node, ast.Compare | ast.JoinedStr | ast.UnaryOp | ast.Lambda):
            return 0
        children = [node.body, node.orelse] if isinstance(node, ast.IfExp) else ast.iter_child_nodes(node)
        deepest = max(map(self._reach, children), default=0)
        return (
            deepest if deepest > 1 or isinstance(node, ast.IfExp | ast.BoolOp | ast.List | ast.Tuple | ast.Dict) else 0
        )

    def signs(self) -> Iterator[tuple[ast.stmt | ast.expr, str]]:
        for node in self.nodes:
            if isinstance(node, ast.Global):
                yield node, f'it assigns to "{node.names[0]}"'
            elif isinstance(node, ast.Subscript | ast.Attribute) and not isinstance(node.ctx, ast.Load):
                root = _root(node)
                if self._reach(node.value) or not isinstance(root, ast.Name) or root.id not in self.local:
                    yield node, f'it changes "{ast.unparse(root)}"'
            elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name) and self._reach(node.target):
                yield node, f'it changes "{node.target.id}"'
            elif isinstance(node, ast.For) and self._reach(node.iter) >= _DEEP:
                yield node, f'it goes through "{ast.unparse(_root(node.iter))[:30]}", which may be an iterator'
            elif isinstance(node, ast.Return) and self._reach(node.value):
                yield node, "it returns a part of a module-level object"
            elif isinstance(node, ast.Call) and (why := self._call(node)):
                yield node, why

    def _call(self, node: ast.Call) -> str | None:
        name, root = _name(node.func), _root(node.func)
        is_outer = isinstance(root, ast.Name) and root.id not in self.local
        if name in ("globals", "setattr", "exec", "open") and isinstance(node.func, ast.Name):
            return f"it calls {name}"
        if isinstance(node.func, ast.Attribute):
            changes = name not in _READ_ONLY and self._reach(node.func.value)
            through_class = is_outer and name in _CHANGERS and node.func.value is not root
            if changes or through_class or (self._reach(node.func.value) >= _DEEP - 1 and name != "get"):
                return f'it calls {name} on "{ast.unparse(root)}"'
        elif self._reach(node.func):
            return f'it calls "{ast.unparse(root)}", which may hold state'
        for argument in (*node.args, *(keyword.value for keyword in node.keywords)):
            if self._reach(argument) >= (_DEEP if name in _READ_ONLY else 1):
                return f'it passes "{ast.unparse(_root(argument))[:30]}" to a function that could change it'
        return None


def _outer_functions(node: ast.AST) -> Iterator[_Function]:
    for child in ast.iter_child_nodes(node):
        yield from [child] if isinstance(child, _Function) else _outer_functions(child)


def _module_level(node: ast.AST) -> Iterator[tuple[str, ast.expr | None]]:
    """Each name that is assigned outside functions, a class's attributes included, with its value."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Assign | ast.AnnAssign | ast.withitem):
            targets = getattr(child, "targets", None) or [
                getattr(child, "target", None) or getattr(child, "optional_vars", None)
            ]
            value = child.context_expr if isinstance(child, ast.withitem) else child.value
            for target in filter(None, targets if value else ()):
                for name in [_root(target)] if isinstance(target, ast.Subscript) else ast.walk(target):
                    if isinstance(name, ast.Name | ast.Attribute):
                        yield _name(name), ast.List([value]) if isinstance(target, ast.Subscript) and value else value
        elif not isinstance(child, _Function):
            yield from _module_level(child)


def _depth(value: ast.expr | None) -> int:
    """How many levels of changeable objects a value has: 0 for a constant, 1 for a flat table."""
    if value is None or isinstance(value, ast.Constant | ast.JoinedStr | ast.Lambda | ast.UnaryOp | ast.Compare):
        return 0
    if isinstance(value, ast.BinOp):
        return max(_depth(value.left), 0 if isinstance(value.right, ast.Name) else _depth(value.right))
    if isinstance(value, ast.Dict | ast.List | ast.Set | ast.Tuple):
        inner = max(map(_depth, value.values if isinstance(value, ast.Dict) else value.elts), default=3)
        return 0 if isinstance(value, ast.Tuple) and not inner else min(inner + 1, _DEEP - 2)
    if isinstance(value, ast.DictComp | ast.ListComp | ast.SetComp):
        return _DEEP - 2
    if isinstance(value, ast.Call):
        return (
            0
            if _name(value.func) in _MAKE_CONSTANTS
            else _DEEP - 2
            if _name(value.func) in ("load", "loads", "set", "dict", "list", "split")
            else _DEEP
        )
    return _DEEP


def _root(node: ast.expr) -> ast.expr:
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return node


def _name(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""
