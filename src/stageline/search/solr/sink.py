"""The `solr` sink."""

import datetime as dt
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

import orjson
from pydantic import Field

from stageline.core import codec
from stageline.core.batch import Batch
from stageline.core.errors import FatalError, TransientError
from stageline.core.records import Record
from stageline.core.results import Results
from stageline.core.sink import Rejection
from stageline.search import dates
from stageline.search.solr.client import CoreUrl, Reply, SolrAccess, SolrClient
from stageline.search.updates import SearchSink, SearchSinkConfig, Updates

_ABOUT_THE_DOCUMENTS = (400, 409, 413, 500)
_PASSING = (404, 405, 408, 429, 500, 502, 503, 504, 510)
_not_repeatable = re.compile(rb'\{\s*"(?:inc|add)"\s*:|"_version_"\s*:').search


class SolrSink(SearchSink):
    """Write to a Solr core or collection. Upserts and deletes by id, and commits with each checkpoint.

    Solr stops a batch at its first bad document. Only that document becomes a dead letter; the rest are sent again.
    """

    type_name = "solr"
    tags = ("search", "solr")
    example = """
        sink:
          url: http://localhost:8983/solr/products
    """

    class Config(SolrAccess, SearchSinkConfig):
        url: CoreUrl = Field(description="The address of the core or collection.")
        params: dict[str, str] = Field({}, description="Parameters for each update, such as `update.chain`.")

    config: Config
    _uncommitted = False

    def encode(self, batch: Batch, results: Results) -> list[Updates]:
        return self.updates(batch, results, _documents)

    def begin(self, *, append: bool) -> None:
        reply = self._update(b"[]")
        if reply.status in (404, 405):
            raise FatalError(f"Solr has no core or collection at {self._client().address}")
        self._expect_success(reply)

    def recover(self, token: Any) -> None:
        self.begin(append=True)
        self._uncommitted = True

    def write(self, payload: list[Updates]) -> Iterable[Rejection]:
        rejections: list[Rejection] = []
        for run in payload:
            self._uncommitted = True
            if run.action == "commit":
                self.commit()
            elif run.action == "add":
                for part in _safe_to_repeat(list(zip(run.rows, run.documents, strict=True))):
                    rejections += self._send(b"[%b]", part)
            else:
                key = "id" if run.action == "delete" else "query"
                commands = [b'"delete":' + orjson.dumps({key: each}) for each in run.keys]
                rejections += self._send(b"{%b}", list(zip(run.rows, commands, strict=True)))
        return rejections

    def commit(self) -> None:
        if self._uncommitted:
            self._expect_success(self._update(b'{"commit":{}}'))
            self._uncommitted = False

    def output(self) -> str:
        return re.sub(r"//[^/]*@", "//", self.config.url)

    def _send(self, frame: bytes, items: Sequence[tuple[int, bytes]]) -> list[Rejection]:
        """Halve a refused request until each refusal is of one item. Halves go in order, so the last write wins."""
        reply = self._update(frame % b",".join(item for _, item in items))
        if reply.status not in _ABOUT_THE_DOCUMENTS:
            self._expect_success(reply)
            return []
        if len(items) > 1:
            return self._send(frame, items[: len(items) // 2]) + self._send(frame, items[len(items) // 2 :])
        if reply.status == 500:
            # A core that can still commit is sound, so the document is to blame.
            self._expect_success(self._update(b'{"commit":{}}'))
        return [Rejection(items[0][0], f"Solr refused it: {reply.message}", reply.status)]

    def _update(self, body: bytes) -> Reply:
        params = self.config.params | {"wt": "json"}
        return self._client().post("update", content=body, params=params, headers={"Content-Type": "application/json"})

    def _expect_success(self, reply: Reply) -> None:
        if reply.status != 200 or "responseHeader" not in (reply.body or ()):
            error = TransientError if reply.status in _PASSING else FatalError
            raise error(f"Solr at {self._client().address} answered: {reply.message}")
        # A tolerant update chain answers 200, and only lists what it left out.
        if errors := (reply.body or {})["responseHeader"].get("errors"):
            raise FatalError(f"Solr's update chain skipped a document ({errors[0]}); set params: {{maxErrors: 0}}")

    def _client(self) -> SolrClient:
        return self.context.environment.shared(
            (SolrClient, self.context.id), lambda: SolrClient(self.config.url, self.config)
        )


def _documents(keys: Sequence[str], records: Sequence[Record], lines: Sequence[bytes]) -> list[bytes]:
    return [
        codec.plain(codec.encode_valid(_with_solr_dates(record))) if codec.TAG_BYTE in line else line
        for record, line in zip(records, lines, strict=True)
    ]


def _with_solr_dates(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_solr_dates(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_solr_dates(item) for item in value]
    return dates.date_text(dates.to_millis(value)) if isinstance(value, dt.date) else value


def _safe_to_repeat(documents: list[tuple[int, bytes]]) -> Iterator[list[tuple[int, bytes]]]:
    """An atomic `inc` or `add`, or a version check, goes alone: halving a request must not apply it twice."""
    for alone, group in groupby(documents, key=lambda item: bool(_not_repeatable(item[1]))):
        items = list(group)
        yield from ([item] for item in items) if alone else [items]
