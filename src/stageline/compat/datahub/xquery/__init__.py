"""MarkLogic's XQuery, `1.0-ml`.

`syntax` parses a module, `compiler` turns it into closures over the values of `model`, and `functions` has the
built-ins. elementpath supplies XML Schema's types, regular expressions and the functions on them (`model.standard`).
"""

from stageline.compat.datahub.xquery.expressions import xpath
from stageline.compat.datahub.xquery.language import XQuery

__all__ = ["XQuery", "xpath"]
