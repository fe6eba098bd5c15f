"""The `search_fields` stage."""

from pydantic import Field

from stageline.core.component import Config
from stageline.core.stage import StageConfig
from stageline.search.request import Params, as_params
from stageline.search.stages.base import ParamsStage


class QueryField(Config):
    """A field to search, and how much it counts."""

    field: str = Field(description="The field's name.")
    boost: float = Field(1, ge=0, allow_inf_nan=False, description="What a match in it is multiplied by.")


class SearchFields(ParamsStage):
    """Choose the fields to search and to return, and the paging and order. A request's own parameters win."""

    tags = ("query", "search", "relevance")
    example = """
        stage:
          query_fields: [{field: title, boost: 3}, body]
          return_fields: [id, title]
        input: [{request: {params: {q: [oak]}}}]
        output: [{request: {params: {q: [oak], defType: [edismax], qf: ["title^3 body"], fl: ["id,title"]}}}]
    """

    class Config(StageConfig):
        query_fields: list[str | QueryField] = Field([], description="Sets `qf`, and `defType=edismax`.")
        return_fields: list[str] = Field([], description="Sets `fl`. `score` is the score.")
        rows: int | None = Field(None, ge=0, description="How many documents to return.")
        start: int | None = Field(None, ge=0, description="How many documents to pass over first.")
        sort: str | None = Field(None, description="The order, such as `price_d desc, id asc`.")
        minimum_match: str | None = Field(None, description="Sets `mm`: how many words must match, such as `75%`.")

    config: Config

    def edit(self, params: Params) -> None:
        config = self.config
        fields = [each if isinstance(each, str) else f"{each.field}^{each.boost:.10g}" for each in config.query_fields]
        defaults = {
            "defType": "edismax" if fields or config.minimum_match else None,
            "qf": " ".join(fields) or None,
            "fl": ",".join(config.return_fields) or None,
            "rows": config.rows,
            "start": config.start,
            "sort": config.sort,
            "mm": config.minimum_match,
        }
        for name, values in as_params(defaults).items():
            params.setdefault(name, values)
