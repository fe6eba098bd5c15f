"""The `search` stage."""

from stageline.core.records import Record
from stageline.search.request import params_of
from stageline.search.stages.searching import SearchingStage, Target


class Search(SearchingStage):
    """Send the request to the embedded index or to Solr. Later stages see the `response`, in Solr's JSON shape."""

    tags = ("query", "search", "solr")
    example = """
        stage: {index: products.index}
    """

    class Config(Target):
        pass

    def process(self, record: Record) -> Record:
        record["response"] = self.search(params_of(record))
        return record
