"""MarkLogic's and Data Hub's functions, for every plugin language.

Each is listed under its XQuery name, and is called with the hub and then the values of `items`.
"""

from stageline.compat.datahub.functions import documents, entities, flows, searching, values
from stageline.compat.datahub.functions.table import FUNCTIONS

__all__ = ["FUNCTIONS", "documents", "entities", "flows", "searching", "values"]
