"""Tests for components: a runner for stages, and the contracts that every source and sink must pass."""

from stageline.testing.contracts import SinkContract, SourceContract
from stageline.testing.declarations import check_declarations, check_example
from stageline.testing.runner import Outcome, StageRunner

__all__ = ["Outcome", "SinkContract", "SourceContract", "StageRunner", "check_declarations", "check_example"]
