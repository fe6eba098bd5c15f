"""Conditions and `{{ }}` expressions that name Fusion's `doc`, `ctx`, `request` or `response`."""

from stageline.compat.fusion.host import host_functions
from stageline.compat.fusion.library import RUNTIME, NashornLibrary
from stageline.scripting.javascript.expressions import Dialect

FUSION = Dialect(
    RUNTIME + "expressions.cjs",
    ("record", "meta", "doc", "ctx", "_context", "request", "response"),
    NashornLibrary,
    strict=False,
    functions=host_functions,
)
