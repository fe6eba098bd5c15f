"""Stageline moves records from a source, through stages, into sinks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stageline.core.batch import Batch as Batch
    from stageline.core.checking import Checker as Checker
    from stageline.core.component import Config as Config
    from stageline.core.context import Context as Context
    from stageline.core.declarations import DynamicConfig as DynamicConfig
    from stageline.core.declarations import Meanings as Meanings
    from stageline.core.declarations import Name as Name
    from stageline.core.declarations import Value as Value
    from stageline.core.errors import FatalError as FatalError
    from stageline.core.errors import InvalidPipeline as InvalidPipeline
    from stageline.core.errors import RecordError as RecordError
    from stageline.core.errors import TransientError as TransientError
    from stageline.core.patterns import Pattern as Pattern
    from stageline.core.patterns import Regex as Regex
    from stageline.core.per_record import Computed as Computed
    from stageline.core.per_record import PerRecord as PerRecord
    from stageline.core.per_record import PerRecordConfig as PerRecordConfig
    from stageline.core.per_record import PerRecordStage as PerRecordStage
    from stageline.core.per_record import Template as Template
    from stageline.core.properties import Duration as Duration
    from stageline.core.properties import Expression as Expression
    from stageline.core.properties import LocalPath as LocalPath
    from stageline.core.properties import Size as Size
    from stageline.core.records import MISSING as MISSING
    from stageline.core.records import FieldPath as FieldPath
    from stageline.core.records import Record as Record
    from stageline.core.resource import Lookup as Lookup
    from stageline.core.resource import Resource as Resource
    from stageline.core.results import Results as Results
    from stageline.core.sink import Rejection as Rejection
    from stageline.core.sink import Sink as Sink
    from stageline.core.source import Source as Source
    from stageline.core.source import Split as Split
    from stageline.core.stage import Stage as Stage
    from stageline.core.stage import StageConfig as StageConfig
    from stageline.core.value_stage import ValueConfig as ValueConfig
    from stageline.core.value_stage import ValueStage as ValueStage
    from stageline.engine.pipeline import Pipeline as Pipeline
    from stageline.engine.summary import Summary as Summary

__version__ = "0.1.0"

# Names load on first use, so that a command pays only for what it needs.
_HOMES = {
    "Batch": "core.batch",
    "Checker": "core.checking",
    "Computed": "core.per_record",
    "Config": "core.component",
    "Context": "core.context",
    "Duration": "core.properties",
    "DynamicConfig": "core.declarations",
    "Expression": "core.properties",
    "FatalError": "core.errors",
    "FieldPath": "core.records",
    "InvalidPipeline": "core.errors",
    "LocalPath": "core.properties",
    "Lookup": "core.resource",
    "MISSING": "core.records",
    "Meanings": "core.declarations",
    "Name": "core.declarations",
    "Pattern": "core.patterns",
    "PerRecord": "core.per_record",
    "PerRecordConfig": "core.per_record",
    "PerRecordStage": "core.per_record",
    "Pipeline": "engine.pipeline",
    "Record": "core.records",
    "RecordError": "core.errors",
    "Regex": "core.patterns",
    "Rejection": "core.sink",
    "Resource": "core.resource",
    "Results": "core.results",
    "Sink": "core.sink",
    "Size": "core.properties",
    "Source": "core.source",
    "Split": "core.source",
    "Stage": "core.stage",
    "StageConfig": "core.stage",
    "Summary": "engine.summary",
    "Template": "core.per_record",
    "TransientError": "core.errors",
    "Value": "core.declarations",
    "ValueConfig": "core.value_stage",
    "ValueStage": "core.value_stage",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'stageline' has no attribute {name!r}")
    return getattr(import_module(f"stageline.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
