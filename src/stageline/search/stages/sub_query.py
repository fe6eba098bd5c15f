"""The `sub_query` stage."""

from pydantic import Field

from stageline.core.batch import Batch
from stageline.core.errors import RecordError
from stageline.core.results import Results
from stageline.search.request import params_of
from stageline.search.stages.searching import SearchingStage, Target
from stageline.search.stages.set_params import Setting


class SubQuery(SearchingStage):
    """Make a second search, and keep its response in `ctx` for later stages. The request stays as it is."""

    tags = ("query", "search", "solr")
    example = """
        stage:
          key: promoted
          index: promotions.index
          parent_params: [q]
          params: [{key: rows, value: 3}]
    """

    class Config(Target):
        key: str = Field("subquery-results", description="The response's name in `ctx`.")
        parent_params: list[str] = Field(["q"], description="The request's parameters that the search takes over.")
        params: list[Setting] = Field([], description="Its own parameters, as in `set_params`.")

    config: Config

    def process_batch(self, batch: Batch, results: Results) -> None:
        config = self.config
        for index, record in enumerate(batch.records):
            try:
                params = {name: values for name, values in params_of(record).items() if name in config.parent_params}
                for setting in config.params:
                    setting.apply(params)
                known = batch.meta(index).get("ctx") or {}
                results.set_meta(index, {"ctx": known | {config.key: self.search(params)}})
            except RecordError as error:
                results.fail(index, error)
