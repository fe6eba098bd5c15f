"""What jobs are given: a pipeline to load, and a request's records."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from stageline.config.loader import load
from stageline.config.plan import Overrides, Plan
from stageline.core import codec
from stageline.core.drafts import drafted
from stageline.core.errors import InvalidPipeline, Problem
from stageline.server.refusal import Refusal

_NOT_GIVEN = ("has no default", "is not set")


@contextmanager
def editing(drafts: Mapping[str, str]) -> Iterator[None]:
    """Meanwhile, `drafts` stand in for their files. Modules imported from the folder are forgotten afterwards."""
    before = set(sys.modules)
    try:
        with drafted({Path(name): text for name, text in drafts.items()}):
            yield
    finally:
        for name in sys.modules.keys() - before:
            file = str(getattr(sys.modules[name], "__file__", ""))
            if (
                file.startswith(os.getcwd() + os.sep)
                and "site-packages" not in file
                and name.split(".")[0] != "stageline"
            ):
                del sys.modules[name]


def load_served(path: str, params: Mapping[str, Any], sample: str | None = None, *, thorough: bool = True) -> Plan:
    """A checked plan. A source that lacks a param is left out, with a warning, as callers bring their own records."""
    overrides = Overrides(dict(params), sample)
    try:
        return load(path, overrides, thorough=thorough)
    except InvalidPipeline as error:
        errors = [problem for problem in error.problems if problem.severity == "error"]
        if Path(path).is_dir() or not all(any(text in p.message for text in _NOT_GIVEN) for p in errors):
            raise
    plan = load(path, overrides, edit=lambda data: data.update(source=None), thorough=thorough)
    plan.problems += [Problem(problem.message, problem.position, "warning") for problem in errors]
    return plan


def json_of(body: bytes) -> Any:
    """A body's value, with every number exact."""
    try:
        return codec.parse_json(body.removeprefix(b"\xef\xbb\xbf"))
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise Refusal(400, f"the body is not valid JSON: {error}") from None


def records_of(body: bytes, *, lines: bool = False) -> list[Any]:
    """A JSON list, one JSON object, or JSON lines. An item that is no object fails alone, later."""
    value = [json_of(line) for line in body.split(b"\n") if line.strip()] if lines else json_of(body)
    if not isinstance(value, list | dict):
        raise Refusal(400, "the body must be a JSON list of records")
    return value if isinstance(value, list) else [value]


def as_json(value: Any) -> bytes:
    """Any record value as a response's body."""
    return codec.plain(codec.encode_valid(value))
