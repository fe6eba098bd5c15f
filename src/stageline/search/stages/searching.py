"""What the stages that search have in common: where they search, and how."""

from typing import Self

from pydantic import Field, model_validator

from stageline.core.errors import RecordError, TransientError
from stageline.core.properties import LocalPath
from stageline.core.records import Record
from stageline.core.stage import Stage, StageConfig
from stageline.search.request import Params, first
from stageline.search.solr.client import CoreUrl, SolrAccess, SolrClient


class Target(SolrAccess, StageConfig):
    """The embedded index or Solr."""

    index: LocalPath | None = Field(None, description="The folder of an embedded index.")
    solr: CoreUrl | None = Field(None, description="The address of a Solr core or collection.")
    handler: str = Field("select", pattern=r"^[\w/-]+$", description="Solr's request handler.")

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if (self.index is None) == (self.solr is None):
            raise ValueError("give either index or solr")
        if self.index and self.handler.strip("/") != "select":
            raise ValueError("the embedded index has only the select handler")
        return self


class SearchingStage(Stage):
    """A search that fails does so at once, with an HTTP status as its code: someone is waiting for the answer."""

    mutates = "on_success"
    config: Target

    def search(self, params: Params) -> Record:
        """The response, in Solr's shape. With no `q`, every document matches."""
        response = self._from_solr(params, self.config.solr) if self.config.solr else self._from_index(params)
        if self.context.environment.dry_run and "responseHeader" in response:
            response["responseHeader"]["QTime"] = 0  # So that a test can expect a whole response.
        return response

    def _from_index(self, params: Params) -> Record:
        from stageline.search.embedded.folder import NotAnIndex
        from stageline.search.embedded.reader import IndexReader
        from stageline.search.embedded.select import select

        path = self.config.index
        assert path is not None
        try:
            snapshot = self.context.environment.shared((IndexReader, path), lambda: IndexReader(path)).snapshot()
        except NotAnIndex as error:
            raise RecordError(str(error), 503) from None
        return select(snapshot, params)

    def _from_solr(self, params: Params, url: str) -> Record:
        client = self.context.environment.shared((SolrClient, self.context.id), lambda: SolrClient(url, self.config))
        sent = params | {"wt": ["json"]}
        if not first(params, "q").strip() and "q.alt" not in params:
            sent["q.alt" if "dismax" in first(params, "defType") else "q"] = ["*:*"]
        try:
            reply = client.post(self.config.handler, data=sent)
        except TransientError as error:
            raise RecordError(str(error), 503) from None
        if reply.status != 200 or reply.body is None:
            raise RecordError(f"Solr answered: {reply.message}", 400 if reply.status == 400 else 502)
        return reply.body
