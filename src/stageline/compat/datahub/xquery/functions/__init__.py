"""The built-in functions that XQuery alone has. Those that touch the store, or that others share, are the hub's."""

from stageline.compat.datahub.xquery.functions import entity_services, maps, nodes, numbers, sequences, strings, times
from stageline.compat.datahub.xquery.functions.registry import BUILTINS

__all__ = ["BUILTINS", "entity_services", "maps", "nodes", "numbers", "sequences", "strings", "times"]
