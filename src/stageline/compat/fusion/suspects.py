"""What `check` warns of in a Fusion script: methods that do not exist, and Java classes that are not provided."""

import re
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from stageline.compat.fusion.java_names import CLASSES, ROOTS, java_name
from stageline.compat.fusion.scopes import Scopes
from stageline.core.errors import Problem, suggest
from stageline.scripting.javascript.syntax import FUNCTIONS, field, parameters, text_of

_OF_ANY_OBJECT = "equals getClass hashCode toString toJSON hasOwnProperty"
METHODS = {
    "doc": "addCommand addField addFields addMetadata getAllFieldNames getCommands getFieldNames getFieldValues"
    " getFields getFirstField getFirstFieldValue getFlattenedFields getId getLastField getMetadata hasCommands hasField"
    " removeField removeFields setField setFields setId",
    "request": "addHeader addParam addParams clearParams getFirstHeader getFirstParam getHeader getHeaders getParam"
    " getParams hasParam putParams putSingleParam removeParam",
    "logger": "trace debug info warn error isTraceEnabled isDebugEnabled isInfoEnabled isWarnEnabled isErrorEnabled",
}
_CLASS = re.compile(r"(?:[a-z_]\w*\.)+[A-Z]\w*")
_USES_HTTP = ("openConnection", "openStream")


def unknown_methods(scopes: Scopes, function: Node | None, names: Sequence[str]) -> Iterator[Problem]:
    """Calls that `doc`, `request` or `logger` cannot answer. The stage calls `function` with `names`, by position."""
    unhidden = [name for name in (names[0], "logger") if (None, name) not in scopes.declared]
    if function and function.type in FUNCTIONS:
        called = [function]
    else:
        called = [node for node in scopes.syntax.of_type(*FUNCTIONS) if function and _first_parameter(node) == names[0]]
    bindings = {(node, _first_parameter(node)): names[0] for node in called}
    known: dict[tuple[Node | None, str], str] = {(None, name): name for name in unhidden}
    known |= {binding: owner for binding, owner in bindings.items() if len(scopes.declared.get(binding, ())) == 1}
    for call in scopes.syntax.of_type("call_expression"):
        holder, method = (field(field(call, "function"), role) for role in ("object", "property"))
        if holder and method and holder.type == "identifier" and (owner := known.get(scopes.binding(holder))):
            methods, name = METHODS[owner].split(), text_of(method)
            if name not in methods and name not in _OF_ANY_OBJECT.split():
                yield scopes.syntax.problem(method, f'{text_of(holder)} has no method "{name}"{suggest(name, methods)}')


def _first_parameter(function: Node) -> str:
    return text_of(next(iter(parameters(function)), None))


def missing_classes(scopes: Scopes, *, has_http: bool) -> Iterator[Problem]:
    """The first mention of each class that is not provided, and of one that needs an `http` resource."""
    hidden = {name for _, name in scopes.declared if name in ROOTS}
    seen = set()
    for node in scopes.syntax.of_type("member_expression", "call_expression"):
        name = java_name(node) or ""
        if _CLASS.fullmatch(name) and name not in seen and text_of(node).partition(".")[0] not in hidden:
            seen.add(name)
            if name not in CLASSES:
                near = [other for other in CLASSES if other.rpartition(".")[0] == name.rpartition(".")[0]]
                advice = suggest(name.rpartition(".")[2], [other.rpartition(".")[2] for other in near])
                yield scopes.syntax.problem(
                    node, f"the Java class {name} is not provided, so using it fails the record{advice}"
                )
        makes_request = text_of(field(node, "property")) in _USES_HTTP or name.startswith(
            "org.apache.http.client.methods"
        )
        if makes_request and not has_http:
            has_http = True
            yield scopes.syntax.problem(node, "a request needs a resource of type http, and the pipeline declares none")
