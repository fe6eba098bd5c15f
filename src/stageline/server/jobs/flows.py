"""Data Hub flows, and the documents of a store."""

from contextlib import closing
from pathlib import Path
from typing import Any

from stageline.compat.datahub.project import find_flows
from stageline.core.errors import UsageError
from stageline.server.jobs.inputs import as_json
from stageline.server.refusal import Refusal
from stageline.store.database import Store
from stageline.store.queries import EVERYTHING, Collection


def flows(root: str) -> list[dict[str, Any]]:
    """The flows under a folder, each with the store of its project."""
    return [
        {
            "folder": str(flow.folder),
            "entity": flow.entity,
            "flow": flow.name,
            "kind": flow.kind,
            "data_format": flow.data_format,
            "language": flow.language,
            "store": str(flow.project.store),
        }
        for flow in find_flows(Path(root))
    ]


def databases(path: str) -> bytes:
    """Each database's size and collections."""
    if not Path(path).exists():
        return b"[]"
    with closing(_opened(path)) as store:
        sizes = store.databases().items()
        return as_json(
            [{"name": name, "count": count, "collections": store.collections(name)} for name, count in sizes]
        )


def documents(path: str, database: str, collection: str | None, after: str, limit: int) -> bytes:
    """A page of documents, without their content."""
    query = EVERYTHING if collection is None else Collection((collection,))
    with closing(_opened(path)) as store:
        page = [
            {"uri": found.uri, "format": found.format, "collections": list(found.collections)}
            for found in store.documents(database, query, after=after, limit=limit)
        ]
        return as_json({"count": store.count(database, query), "documents": page})


def document(path: str, database: str, uri: str) -> bytes:
    """One document, as `store export` has it."""
    with closing(_opened(path)) as store:
        if (found := store.get(database, uri)) is None:
            raise Refusal(404, f'there is no document {uri} in "{database}"')
        return as_json(found.as_record())


def _opened(path: str) -> Store:
    try:
        return Store(Path(path), create=False)
    except UsageError as error:
        raise Refusal(404, str(error)) from None
