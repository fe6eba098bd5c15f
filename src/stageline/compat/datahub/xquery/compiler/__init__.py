"""Turns a tree into closures. Importing the package registers how each kind of expression is compiled.

Names, types and functions are resolved once, here. At run time an expression is a function from a frame to a sequence.
"""

from stageline.compat.datahub.xquery.compiler import calls, constructors, control, flwor, operations, paths

__all__ = ["calls", "constructors", "control", "flwor", "operations", "paths"]
