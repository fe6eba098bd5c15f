"""Loads the components of a pipeline's local `plugins` files."""

import hashlib
import sys
from pathlib import Path
from types import ModuleType

from stageline.core.component import Component
from stageline.core.errors import InvalidPipeline, Position, Problem, describe
from stageline.core.properties import shown
from stageline.core.registry import components_in
from stageline.core.user_code import position_in
from stageline.scripting.script import Script


def load_plugin(path: Path) -> list[type[Component]]:
    """Run a plugin file as it is now on disk. It can import the modules beside it."""
    module = ModuleType(f"stageline_plugin_{path.stem}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    source = Script.read(path).text
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except SyntaxError as error:
        at = Position(shown(error.filename or path), error.lineno or 0, error.offset or 0, (error.text or "").rstrip())
        raise InvalidPipeline([Problem(f"SyntaxError: {error.msg}", at)]) from None
    except (Exception, SystemExit) as error:
        at = position_in(error, lambda name: name == str(path)) or Position("")
        problem = Problem(
            f"the plugin failed to load: {describe(error)}", Position(shown(path), at.line, at.column, at.text)
        )
        raise InvalidPipeline([problem]) from None
    return components_in(module)
