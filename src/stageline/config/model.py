"""The keys of a pipeline file that the engine reads itself."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from stageline.core.component import Config
from stageline.core.limits import Limits
from stageline.core.properties import Expression, LocalPath, Verbatim

OnError = Literal["dead_letter", "pass", "fail"]

Nested = Annotated[Any, Verbatim()]
"""A component, which is read when its own type is known."""


def _amount(value: int | str) -> int | str:
    match = re.fullmatch(r"(\d+)|(\d+(?:\.\d+)?) ?%", str(value).strip())
    if not match or float(match[2] or 0) > 100:
        raise ValueError("write a count such as 100, or a share such as 2%")
    return int(match[1]) if match[1] else f"{match[2]}%"


Amount = Annotated[int | str, AfterValidator(_amount)]


class ErrorPolicy(Config):
    """What dead letters do to a run."""

    tolerate: Amount = Field(0, description="Exit 0 with up to this many dead letters: a count, or a share such as 1%.")
    abort: Amount | None = Field(None, description="Stop, and publish no file, past this many dead letters.")
    sink: Nested = Field(None, description="A sink that gets a copy of every dead letter.")
    stages: list[Nested] = Field([], description="Stages that shape those copies on their way to `sink`.")


def exceeds(failed: int, amount: int | str, read: float) -> bool:
    """Whether `failed` is past a count, or past a share of `read`."""
    return failed > amount if isinstance(amount, int) else failed * 100 > float(amount[:-1]) * read


class PipelineFile(Config):
    """A pipeline: records go from a source, through stages, into sinks."""

    name: str | None = Field(None, description="The pipeline's name. The default is the file's stem.")
    description: str | None = Field(None, description="What it is for.")
    kind: Literal["index", "query"] = Field("index", description="`query` for a pipeline that answers searches.")
    params: Nested = Field(None, description="Defaults for `${name}`. One with no value must be given with --param.")
    plugins: list[LocalPath] = Field([], description="Python files that define components.")
    resources: dict[str, Nested] = Field({}, description="Lookups, clients and caches, by name.")
    source: Nested = Field(None, description="Where records come from.")
    stages: list[Nested] = Field([], description="What is done to each record, in order.")
    sinks: list[Nested] | None = Field(None, description="Where records go. The default is standard output.")
    errors: ErrorPolicy = Field(default_factory=ErrorPolicy, description="What dead letters do to a run.")
    limits: Limits = Field(default_factory=Limits, description="The limits past which one record fails.")


class _Placed(Config):
    id: str | None = Field(None, pattern=r"^[^/]+$", description="Its name. The default is its type, numbered.")
    label: str | None = Field(None, description="A title for people.")
    skip: bool = Field(False, description="Leave it out of the pipeline.")
    when: Expression | None = Field(None, description="A JavaScript expression that chooses the records it sees.")


class StageKeys(_Placed):
    """What every stage takes."""

    on_error: OnError | None = Field(
        None, description="`dead_letter` (default), `pass` (log it; the record goes on unchanged) or `fail` (stop)."
    )


class SinkKeys(_Placed):
    """What every sink takes."""

    stages: list[Nested] = Field([], description="Stages for this sink alone.")
