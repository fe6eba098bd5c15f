"""The built-in functions that XQuery alone has. Those that touch the store, or that other languages share, are the hub's."""

from collections.abc import Callable, Mapping
from typing import Any

from stageline.compat.datahub.xquery.functions import entity_services, maps, nodes, numbers, sequences, strings, times
from stageline.compat.datahub.xquery.functions.registry import BUILTINS

__all__ = ["BUILTINS", "entity_services", "maps", "nodes", "numbers", "sequences", "shared_functions", "strings", "times"]


def shared_functions() -> Mapping[str, Callable[..., Any]]:
    from stageline.compat.datahub.functions import FUNCTIONS

    return FUNCTIONS
