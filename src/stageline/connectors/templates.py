"""`{{ }}` expressions in a sink's properties."""

from typing import Any

from stageline.core.checking import At, Checker
from stageline.core.context import Context
from stageline.core.per_record import Filler, Template, split_template


def check_templates(value: Any, checker: Checker, at: At) -> None:
    """Check the expressions in a `Computed` property."""
    value = value.value if isinstance(value, Template) else value
    if isinstance(value, dict):
        for key, item in value.items():
            check_templates(item, checker, (*at, key))
    elif isinstance(value, str):
        for source in split_template(value)[1::2]:
            checker.expression(source, at)


def filler(value: Any, context: Context) -> Filler:
    """What gives a `Computed` property's value for each record."""
    return Filler(value.value if isinstance(value, Template) else value, context)
