"""Rewrites `import`, `export` and TypeScript's `enum` into what a plain script can run, line for line."""

import json
from collections.abc import Iterator

from tree_sitter import Node

from stageline.scripting.javascript.syntax import Edit, Syntax, bound_names, field, parts_of, text_of

_TYPES_ONLY = ("interface_declaration", "type_alias_declaration", "ambient_declaration", "function_signature")
_DEFAULT_OF = '((m) => m != null && Object.hasOwn(m, "default") ? m.default : m)'


def module_edits(syntax: Syntax) -> Iterator[Edit]:
    """Edits that turn an ES module into CommonJS."""
    exported: list[str] = []
    for node in parts_of(syntax.root):
        if node.type == "import_statement":
            yield Edit(node.start_byte, node.end_byte, "" if _is_type_only(node) else _import(node))
        elif node.type == "export_statement":
            yield _export(node, exported)
    for node in syntax.of_type("enum_declaration"):
        yield Edit(node.start_byte, node.end_byte, _enum(node))
    if exported:
        yield Edit(len(syntax.source), len(syntax.source), "\n;" + "".join(exported))


def _is_type_only(node: Node) -> bool:
    return any(child.type == "type" for child in node.children)


def _specifiers(clause: Node) -> Iterator[tuple[str, str]]:
    for specifier in parts_of(clause):
        if not _is_type_only(specifier):
            name = text_of(field(specifier, "name"))
            yield name, text_of(field(specifier, "alias")) or name


def _import(node: Node) -> str:
    module = f"require({text_of(field(node, 'source'))})"
    statements = []
    for clause in (part for child in parts_of(node) if child.type == "import_clause" for part in parts_of(child)):
        if clause.type == "identifier":
            statements.append(f"const {text_of(clause)} = {_DEFAULT_OF}({module});")
        elif clause.type == "namespace_import":
            statements.append(f"const {text_of(parts_of(clause)[0])} = {module};")
        elif names := ", ".join(f"{name}: {alias}" for name, alias in _specifiers(clause)):
            statements.append(f"const {{{names}}} = {module};")
    return " ".join(statements) or f"{module};"


def _export(node: Node, exported: list[str]) -> Edit:
    declaration, value = field(node, "declaration"), field(node, "value")
    if declaration:
        if declaration.type not in _TYPES_ONLY:
            is_default = any(child.type == "default" for child in node.children)
            declarators = [part for part in parts_of(declaration) if part.type == "variable_declarator"]
            names = [name for part in declarators for name in bound_names(field(part, "name"))]
            for name in [text_of(name) for name in names] or [text_of(field(declaration, "name"))]:
                exported.append(f"exports.{'default' if is_default else name} = {name};")
        return Edit(node.start_byte, declaration.start_byte, " " * (declaration.start_byte - node.start_byte))
    if value:
        return Edit(node.start_byte, value.start_byte, "exports.default=")
    module = f"require({text_of(source)})" if (source := field(node, "source")) else None
    clause = next((part for part in parts_of(node) if part.type in ("export_clause", "namespace_export")), None)
    if _is_type_only(node):
        pass
    elif clause is None:
        exported.append(f"Object.assign(exports, {module});")
    elif clause.type == "namespace_export":
        exported.append(f"exports.{text_of(parts_of(clause)[0])} = {module};")
    else:
        exported += [
            f"exports.{alias} = {f'{module}.' if module else ''}{name};" for name, alias in _specifiers(clause)
        ]
    return Edit(node.start_byte, node.end_byte, "")


def _enum(node: Node) -> str:
    name, statements = text_of(field(node, "name")), ["let $ = -1;"]
    for member in parts_of(field(node, "body")):
        key = text_of(field(member, "name") or member).strip("'\"")
        value = text_of(field(member, "value")) or "$ + 1"
        statements.append(
            f'{name}[{json.dumps(key)}] = $ = {value}; if (typeof $ === "number") {name}[$] = {json.dumps(key)};'
        )
        if key.isidentifier():
            statements.append(f"const {key} = $;")
    return f"var {name} = {{}}; {{ {' '.join(statements)} }}"
