"""Data Hub flows, and the store's documents."""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from stageline.server.replies import reply
from stageline.server.service import Service, service_of

router = APIRouter(tags=["flows"])

Store = Annotated[str | None, Query(description="A store in the served folder. The default is --store, or hub.db.")]


@router.get("/api/flows")
async def list_flows(request: Request) -> Response:
    """The flows in the folder. A flow's `name` stands for a pipeline's in the routes of runs, errors and previews."""
    service = service_of(request)
    flows = await service.desk.call("flows.flows", str(service.folder.root))
    for flow in flows:
        flow["folder"] = service.folder.name(Path(flow["folder"]))
        flow["name"] = "flow:" + flow["folder"].replace("/", ":")
        flow["store"] = None if service.settings.store else service.folder.name(Path(flow["store"]))
    return reply(flows)


@router.get("/api/store")
async def list_databases(request: Request, store: Store = None) -> Response:
    """The store's databases, each with its size and its collections."""
    service = service_of(request)
    return reply(await service.desk.call("flows.databases", _path(service, store)))


@router.get("/api/store/{database}/documents")
async def list_documents(
    database: str,
    request: Request,
    store: Store = None,
    collection: str | None = None,
    after: str = "",
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
) -> Response:
    """Documents in the order of their URIs. For the next page, give the last URI as `after`."""
    service = service_of(request)
    return reply(await service.desk.call("flows.documents", _path(service, store), database, collection, after, limit))


@router.get("/api/store/{database}/document")
async def read_document(database: str, uri: str, request: Request, store: Store = None) -> Response:
    """One document with its content."""
    service = service_of(request)
    return reply(await service.desk.call("flows.document", _path(service, store), database, uri))


def _path(service: Service, store: str | None) -> str:
    return str(
        service.settings.store if service.settings.store and not store else service.folder.inside(store or "hub.db")
    )
