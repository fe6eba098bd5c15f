"""The `facet` stage."""

from typing import Any, Literal

from pydantic import Field

from stageline.core.component import Config
from stageline.core.stage import StageConfig
from stageline.search.request import Params, as_params
from stageline.search.stages.base import ParamsStage


class FieldFacet(Config):
    """Counts the matches that have each value of a field."""

    field: str = Field(description="The field's name.")
    limit: int | None = Field(None, description="The most values to list; -1 is all. The default is 100.")
    min_count: int | None = Field(None, ge=0, description="Leave out values with fewer matches. The default is 0.")
    sort: Literal["count", "index"] | None = Field(None, description="Most matches first, or in the values' order.")
    missing: bool | None = Field(None, description="Also count the matches that lack the field.")
    prefix: str | None = Field(None, description="List only the values that start so.")


class RangeFacet(Config):
    """Counts the matches in each range of a number or a date."""

    field: str = Field(description="The field's name.")
    start: str = Field(description="Where the first range starts, such as `0` or `NOW/YEAR-5YEARS`.")
    end: str = Field(description="Where the last range ends.")
    gap: str = Field(description="The width of a range, such as `10` or `+1MONTH`.")
    hard_end: bool | None = Field(None, description="Cut the last range short at `end`.")
    min_count: int | None = Field(None, ge=0, description="Leave out ranges with fewer matches.")
    other: list[Literal["before", "after", "between", "all", "none"]] = Field([], description="More counts to give.")
    include: list[Literal["lower", "upper", "edge", "outer", "all"]] = Field(
        [], description="Which bounds belong to a range. The default is `lower`."
    )


class Facet(ParamsStage):
    """Ask for counts by field, by range or by query, beside any that the request asks for. Its own settings win."""

    tags = ("query", "search", "facet")
    example = """
        stage:
          fields: [{field: tag_ss, limit: 5}]
        input: [{request: {params: {q: [oak]}}}]
        output: [{request: {params: {q: [oak], facet: ["true"], facet.field: [tag_ss], f.tag_ss.facet.limit: ["5"]}}}]
    """

    class Config(StageConfig):
        fields: list[str | FieldFacet] = Field([], description="Fields whose values are counted.")
        ranges: list[RangeFacet] = Field([], description="Numbers and dates that are counted in ranges.")
        queries: list[str] = Field([], description="Queries whose matches are counted.")

    config: Config

    def edit(self, params: Params) -> None:
        params.setdefault("facet", ["true"])
        for each in self.config.fields:
            facet = FieldFacet(field=each) if isinstance(each, str) else each
            settings = {"limit": facet.limit, "sort": facet.sort, "missing": facet.missing, "prefix": facet.prefix}
            _ask(params, "facet.field", facet.field, settings | {"mincount": facet.min_count})
        for ranged in self.config.ranges:
            bounds = {f"range.{name}": getattr(ranged, name) for name in ("start", "end", "gap", "other", "include")}
            _ask(params, "facet.range", ranged.field, bounds | {"range.hardend": ranged.hard_end})
            _ask(params, "facet.range", ranged.field, {"mincount": ranged.min_count})
        for query in self.config.queries:
            _ask(params, "facet.query", query, {})


def _ask(params: Params, kind: str, subject: str, settings: dict[str, Any]) -> None:
    if subject not in params.setdefault(kind, []):
        params[kind].append(subject)
    for name, values in as_params(settings).items():
        if f"facet.{name}" not in params or name.startswith("range."):
            params.setdefault(f"f.{subject.rpartition('}')[2]}.facet.{name}", values)
