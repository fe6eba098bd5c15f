"""A stage's scripts: its own, and the helper modules that it can load from the pipeline's folder."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tree_sitter import Node

from stageline.core.checking import Checker
from stageline.core.errors import Position, Problem, RecordError, StagelineError
from stageline.core.properties import shown
from stageline.scripting.javascript.module_syntax import module_edits
from stageline.scripting.javascript.probes import probe_edits
from stageline.scripting.javascript.process import Crashed
from stageline.scripting.javascript.spares import Lease
from stageline.scripting.javascript.syntax import Syntax, declarations, field, literal_text, parts_of, text_of
from stageline.scripting.script import Script

_SUFFIXES = (".js", ".ts", ".cjs", ".mjs", ".mts", ".cts", ".json")
_MAY_USE_PROMISES = re.compile(r"\basync\b|\bPromise\b|\bimport\s*\(|fromAsync")
_MODULAR = re.compile(r"\brequire\s*\(|\bexports\b")


class Library:
    """Finds, checks and prepares scripts. Subclass it to change how names resolve, or to rewrite code first."""

    def __init__(self, folder: Path, main: Script | None = None) -> None:
        self.folder = folder
        self.main = main
        self.scripts: dict[str, Script] = {} if main is None else {main.name: main}
        self._positions: dict[tuple[str, int, int], Position] = {}

    def syntax(self, script: Script) -> Syntax:
        """The script's tree, after any rewrite of a dialect into standard JavaScript."""
        return Syntax(script)

    def prepared(self, script: Script, *, trace: bool = False) -> dict[str, Any]:
        """The script as the runtime's `Prepared`."""
        self.scripts[script.name] = script
        if script.path and script.path.suffix == ".json":
            code, typescript = f"module.exports = JSON.parse({json.dumps(script.text)});", False
        else:
            syntax = self.syntax(script)
            code, typescript = (
                syntax.edited([*probe_edits(syntax, trace=trace), *module_edits(syntax)]),
                syntax.typescript,
            )
        return {
            "name": script.name,
            "code": "//" + code[2:] if code.startswith("#!") else code,
            "typescript": typescript,
            "promises": bool(_MAY_USE_PROMISES.search(code)),
            "modular": bool(_MODULAR.search(code)),
            "traced": trace,
        }

    def resolve(self, importer: Script, specifier: str) -> Script:
        """The module that `require(specifier)` means, or a `RecordError` that says why there is none."""
        start = importer.path.parent if importer.path else self.folder
        roots = [self.folder, *([self.main.path.parent] if self.main and self.main.path else [])]
        for base in (start / specifier,) if specifier.startswith(".") else (start / specifier, self.folder / specifier):
            stems = [str(base), str(base / "index"), *([str(base)[:-3]] if base.suffix == ".js" else [])]
            for path in (base, *(Path(stem + suffix) for stem in stems for suffix in _SUFFIXES)):
                path = path.resolve()
                inside = any(path.is_relative_to(root.resolve()) for root in roots)
                if inside and path.suffix in _SUFFIXES and path.is_file():
                    return self.scripts.get(shown(path)) or self.scripts.setdefault(shown(path), Script.read(path))
        raise RecordError(
            f'cannot find the module "{specifier}"; scripts can load only files in the pipeline\'s folder'
        )

    def position(self, name: str | None, line: int, column: int) -> Position | None:
        """A place that the runtime reported. The line -1 is the script's syntax error."""
        if name not in self.scripts:
            return None
        if (name, line, column) not in self._positions:
            script = self.scripts[name]
            place = self._error_place(script, "") if line < 0 else (line, column)
            self._positions[name, line, column] = script.position(*place)
        return self._positions[name, line, column]

    def syntax_problem(self, script: Script, message: str) -> Problem:
        """V8's verdict, at the place that the parser finds."""
        return script.problem(message, *self._error_place(script, message))

    def _error_place(self, script: Script, message: str) -> tuple[int, int]:
        syntax = self.syntax(script)
        if place := syntax.first_error():
            return place
        # The parser accepts what V8 refuses for its meaning, such as a name that is declared twice.
        word = re.search(r"'(.+?)'|Illegal (\w+)|(await)|: (/.*/\w*):", message)
        token = next(filter(None, word.groups())) if word else None
        declared = [name for name, _, _ in declarations(syntax) if text_of(name) == token]
        found = declared[1:] or [node for node in syntax.nodes[1:] if token and text_of(node).startswith(token)]
        return syntax.place(found[0]) if found else (1, 1)

    def check(self, script: Script, checker: Checker, *, module: bool = False) -> dict[str, Syntax]:
        """Report what is wrong with a script and the modules that it names. Gives the trees of those that parse."""
        trees: dict[str, Syntax] = {}
        waiting, seen = [script], {script.name}
        while waiting:
            current = waiting.pop()
            if current.path and current.path.suffix == ".json":
                continue
            syntax = self.syntax(current)
            if (checker.thorough or syntax.root.has_error) and (
                refusal := refusal_of(self.prepared(current), checker, module=module or current is not script)
            ):
                _report(checker, self.syntax_problem(current, f"SyntaxError: {refusal}"))
                continue
            trees[current.name] = syntax
            for node in syntax.of_type("call_expression", "new_expression"):
                if text_of(field(node, "function") or field(node, "constructor")) in ("eval", "Function"):
                    problem = current.problem("scripts have no eval and no Function constructor", *syntax.place(node))
                    checker.report(problem.message, problem.position, "warning")
            for node, specifier in required(syntax):
                try:
                    found = self.resolve(current, specifier or "")
                except (StagelineError, OSError) as error:
                    if specifier is not None:
                        problem = current.problem(str(error), *syntax.place(node))
                        # One inside a function or a `try` may never be reached, or be caught.
                        checker.report(problem.message, problem.position, "error" if _at_top(node) else "warning")
                    continue
                if found.name not in seen and found.path:
                    seen.add(found.name)
                    checker.depends_on(found.path)
                    waiting.append(found)
        return trees


def required(syntax: Syntax) -> Iterator[tuple[Node, str | None]]:
    """Each `require`, `import` and `export from`, with what it names if that is literal text."""
    for node in syntax.of_type("call_expression", "import_statement", "export_statement"):
        if node.type == "call_expression":
            if text_of(field(node, "function")) == "require":
                yield node, literal_text(next(iter(parts_of(field(node, "arguments"))), None))
        elif (source := field(node, "source")) and not any(child.type == "type" for child in node.children):
            yield node, literal_text(source)


def refusal_of(prepared: dict[str, Any], checker: Checker, *, module: bool = False) -> str | None:
    """V8's reason for refusing a prepared script, if it has one. None of it is run."""
    environment = checker.environment
    process = environment.shared(Lease, lambda: Lease(environment.limits.script_memory)).process
    try:
        return process.request({"op": "compile", "module": module} | prepared)[0]["error"]  # type: ignore[no-any-return]
    except Crashed as crash:
        return f"compiling it {crash}"


def _at_top(node: Node) -> bool:
    parent = node.parent
    while parent and parent.type not in ("statement_block", "arrow_function"):
        parent = parent.parent
    return parent is None


def _report(checker: Checker, problem: Problem) -> None:
    checker.report(problem.message, problem.position)
