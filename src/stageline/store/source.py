"""The `store` source."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from pydantic import Field

from stageline.core.batch import Batch, Intake
from stageline.core.component import Config as BaseConfig
from stageline.core.properties import LocalPath
from stageline.core.source import Source, Split
from stageline.store.database import Store
from stageline.store.queries import And, AnyQuery, Collection, Directory, Query, Value
from stageline.store.queries import Field as Indexed

DOCUMENT_BYTES = 1024
"""What one document is taken to weigh, in sizing a split."""


def selection(collections: Sequence[str], directory: str | None, where: dict[str, Any] | None = None) -> Query:
    """Documents in any of the collections, under the directory, and with each property's value."""
    parts: list[AnyQuery] = [Collection(tuple(collections))] if collections else []
    parts += [Directory((directory.removesuffix("/") + "/",))] if directory else []
    parts += [Value(Indexed("property", name), (value,), heeds=7) for name, value in (where or {}).items()]
    return And(tuple(parts))


class StoreSource(Source):
    """Read documents from the embedded store, in the order of their URIs: `uri`, `collections`, `format`, `content`."""

    type_name = "store"
    tags = ("store", "sqlite", "marklogic")
    example = """
        source:
          path: hub.db
          database: final
          collections: [Order]
    """

    class Config(BaseConfig):
        path: LocalPath = Field(description="The store's file.")
        database: str = Field("final", min_length=1, description="The database to read.")
        collections: list[str] = Field([], description="Read only documents that are in one of these.")
        directory: str | None = Field(None, description="Read only URIs under this one, such as /orders/.")
        where: dict[str, bool | int | float | str | None] = Field(
            {}, description="Read only JSON documents that have these properties, at any depth, with these values."
        )

    config: Config

    @cached_property
    def store(self) -> Store:
        """Opened on first use, so that no connection is carried into a forked worker."""
        return self.context.environment.shared((Store, self.config.path), lambda: Store(self.config.path))

    def splits(self, position: Any) -> Iterator[Split | None]:
        config = self.config
        uris = self.store.uris(
            config.database, selection(config.collections, config.directory, config.where), position or ""
        )
        while some := list(islice(uris, max(1, self.split_bytes // DOCUMENT_BYTES))):
            yield Split(some, some[-1])

    def read(self, content: Any) -> Batch:
        found = self.store.get_many(self.config.database, content)
        uris = [uri for uri in content if uri in found]
        lines = [found[uri].line() for uri in uris]
        intake = Intake(lambda row: {"path": uris[row], "source_id": uris[row]}, lines.__getitem__)
        return Batch(intake, len(lines), lines=lines, typed=False)

    def inputs(self) -> Sequence[str]:
        return [f"{self.config.path}#{self.config.database}"]
