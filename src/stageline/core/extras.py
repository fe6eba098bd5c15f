"""Imports a library that only one of the package's extras installs."""

from importlib import import_module
from typing import Any

from stageline.core.errors import UsageError


def require(module: str, extra: str) -> Any:
    """The module, or an error that gives the install command."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise UsageError(
            f'this needs {error.name}. In your clone of Stageline, run: pip install ".[{extra}]"'
        ) from error
