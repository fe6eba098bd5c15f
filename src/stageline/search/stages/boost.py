"""The `boost` stage."""

import re
from typing import Literal, Self

from pydantic import Field, model_validator

from stageline.core import patterns
from stageline.core.component import Config
from stageline.core.properties import Code
from stageline.core.stage import StageConfig
from stageline.search.request import Params, first, quoted
from stageline.search.stages.base import ParamsStage


class BoostedValue(Config):
    """A value that lifts the documents which have it."""

    value: str | bool = Field(description="The value.")
    boost: float = Field(gt=0, allow_inf_nan=False, description="How much it counts.")


class BoostRule(Config):
    """Lifts documents for the queries that have a keyword."""

    keyword: Code | None = Field(None, description="What the query must have, in any case. The default is any query.")
    mode: Literal["exact", "phrase", "match", "regex"] = Field(
        "exact",
        description="The query is the keyword (`exact`), has its words in a row (`phrase`), has all its words"
        " (`match`), or is matched whole by it (`regex`).",
    )
    field: str = Field("id", description="The field that holds the values.")
    boosts: list[BoostedValue] = Field(description="The values to lift.")

    @model_validator(mode="after")
    def _has_a_valid_pattern(self) -> Self:
        if self.mode == "regex":
            patterns.compile(f"(?iu){self.keyword}")
        return self

    def holds_for(self, query: str) -> bool:
        """Whether this rule is for that query."""
        if self.keyword is None:
            return True
        if self.mode == "regex":
            return patterns.compile(f"(?iu){self.keyword}").fullmatch(query) is not None
        if self.mode == "exact":
            return query.casefold().split() == self.keyword.casefold().split()
        wanted, words = (re.findall(r"\w+", text.casefold()) for text in (self.keyword, query))
        return set(wanted) <= set(words) if self.mode == "match" else f" {' '.join(wanted)} " in f" {' '.join(words)} "


class Boost(ParamsStage):
    """Lift chosen documents, for every query or for certain keywords. Adds `bq`, and never changes what matches."""

    tags = ("query", "search", "relevance")
    example = """
        stage:
          rules:
            - {keyword: table, mode: match, field: wood_s, boosts: [{value: oak, boost: 5}]}
        input: [{request: {params: {q: [Dining table]}}}]
        output: [{request: {params: {q: [Dining table], defType: [edismax], bq: ['wood_s:"oak"^5']}}}]
    """

    class Config(StageConfig):
        param: str = Field("q", description="The parameter that keywords are looked for in.")
        rules: list[BoostRule] = Field(description="Every rule that holds is applied.")

    config: Config

    def edit(self, params: Params) -> None:
        query = first(params, self.config.param)
        for rule in self.config.rules:
            if rule.holds_for(query):
                field = re.sub(r"[^\w.]", r"\\\g<0>", rule.field)
                params.setdefault("defType", ["edismax"])
                for each in rule.boosts:
                    value = each.value if isinstance(each.value, str) else str(each.value).lower()
                    params.setdefault("bq", []).append(f"{field}:{quoted(value)}^{each.boost:.10g}")
