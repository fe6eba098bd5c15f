"""Fusion's and SMILA's routes, for clients that already call them."""

from typing import Any

from fastapi import APIRouter, Request, Response

from stageline.core import codec
from stageline.server.refusal import Refusal
from stageline.server.replies import reply, takes
from stageline.server.routes.records import RECORDS, is_json_lines, select, send
from stageline.server.service import service_of

router = APIRouter(tags=["aliases"])

_FUSION_ROOTS = ("/api", "/api/apollo", "/api/v1", "/api/apps/{app}", "/api/apollo/apps/{app}", "")


async def fusion_index(name: str, request: Request, simulate: bool = False, echo: bool = True) -> Response:
    """Fusion's `index`: ingest plain records or Fusion's documents. The collection is ignored; the sinks decide."""
    documents = "lucidworks-document" in request.headers.get("content-type", "")
    arguments = is_json_lines(request), documents, simulate, echo
    return await send(request, name, "aliases.fusion_index", *arguments, writes=not simulate)


async def fusion_select(name: str, request: Request) -> Response:
    """Fusion's `select`. The collection is ignored; the pipeline's search stage decides."""
    return await select(name, request)


for root in _FUSION_ROOTS:
    for slash in ("", "/"):
        listed = root == "/api" and not slash
        index, query = (f"{root}/{kind}-pipelines/{{name}}/collections/{{collection}}" for kind in ("index", "query"))
        router.post(f"{index}/index{slash}", include_in_schema=listed, openapi_extra=RECORDS)(fusion_index)
        router.get(f"{query}/select{slash}", include_in_schema=listed)(fusion_select)
        router.post(f"{query}/select{slash}", include_in_schema=False)(fusion_select)


@router.get("/smila/pipelets")
@router.get("/smila/pipelets/", include_in_schema=False)
async def smila_pipelets(request: Request) -> Response:
    """The stage types, in the shape of SMILA's list of pipelets."""
    types = [stage["type"] for stage in await _stages(request)]
    return reply({"pipelets": [{"class": name, "url": f"{request.base_url}smila/pipelets/{name}/"} for name in types]})


@router.get("/smila/pipelets/{name}")
@router.get("/smila/pipelets/{name}/", include_in_schema=False)
async def smila_pipelet(name: str, request: Request) -> Response:
    """One stage type and its properties."""
    for stage in await _stages(request):
        if stage["type"] == name:
            required = stage["schema"].get("required", ())
            parameters = [
                {"name": key, "optional": key not in required, "description": about.get("description")}
                for key, about in stage["schema"].get("properties", {}).items()
            ]
            return reply({"class": name, "description": stage["description"], "parameters": parameters})
    raise Refusal(404, f'there is no stage type "{name}"')


@router.post("/smila/pipeline/{name}/process", openapi_extra=takes({"type": "object"}))
@router.get("/smila/pipeline/{name}/process")
@router.api_route("/smila/pipeline/{name}/process/", methods=["GET", "POST"], include_in_schema=False)
async def smila_process(name: str, request: Request) -> Response:
    """One record in, as JSON or as the URL's parameters, and the first record that comes of it out."""
    if not request.scope["body"]:
        query = request.query_params
        record = {key: values if len(values := query.getlist(key)) > 1 else values[0] for key in query}
        request.scope["body"] = codec.encode(record)
    try:
        return await send(request, name, "aliases.smila_process")
    except Refusal as refusal:
        return reply({"message": refusal.message} | refusal.details, refusal.status)


async def _stages(request: Request) -> list[dict[str, Any]]:
    components = codec.parse_json(await service_of(request).desk.call("drafts.components", []))
    return [component for component in components if component["kind"] == "stage"]
