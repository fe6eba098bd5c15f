"""Dead letters, and their replay."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from stageline.server.replies import parsed, reply, takes
from stageline.server.routes.editing import Body, Id
from stageline.server.routes.runs import PathId, started
from stageline.server.service import service_of

router = APIRouter(tags=["dead letters"])


class ReplayRequest(Body):
    """Which open dead letters to replay. With nothing set, all."""

    ids: list[Id] | None = Field(None, min_length=1, max_length=10_000)
    run: Id | None = None
    stage: str | None = None
    params: dict[str, str] = Field({}, description="Params, over those of the server.")


@router.get("/api/pipelines/{name}/errors")
async def list_letters(
    name: str,
    request: Request,
    stage: str | None = None,
    run: Annotated[int | None, Query(ge=0, lt=2**63)] = None,
    offset: Annotated[int, Query(ge=0, lt=2**62)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Response:
    """Open dead letters, oldest first, as `stageline errors --json` has them."""
    return reply(await service_of(request).history("letters", name, stage, run, offset, limit))


@router.get("/api/pipelines/{name}/causes")
async def list_causes(name: str, request: Request) -> Response:
    """Open dead letters grouped by cause: each group's `count`, its `first` letter, and its first 200 `ids`."""
    return reply(await service_of(request).history("causes", name))


@router.get("/api/pipelines/{name}/errors/{letter}")
async def read_letter(name: str, letter: PathId, request: Request) -> Response:
    """One open dead letter."""
    return reply(await service_of(request).history("letter", name, letter))


@router.delete("/api/pipelines/{name}/errors/{letter}", status_code=204)
async def discard_letter(name: str, letter: PathId, request: Request) -> None:
    """Close a dead letter without replaying it."""
    await service_of(request).history("discard", name, letter)


@router.post("/api/pipelines/{name}/errors/{letter}/test", status_code=201)
async def keep_as_test(name: str, letter: PathId, request: Request) -> Response:
    """Add a dead letter to NAME.test.yaml. If it passes now, the test expects the records that it gives."""
    service = service_of(request)
    arguments = str(await service.locate(name)), str(service.state), letter, service.settings.params
    return reply(await service.bench.call("drafts.keep_as_test", *arguments), 201)


@router.post("/api/pipelines/{name}/replay", status_code=202, openapi_extra=takes(ReplayRequest))
async def replay(name: str, request: Request) -> Response:
    """Send dead letters in again, adding to the sinks. It is a run, which can be watched and cancelled."""
    service, asked = service_of(request), parsed(request, ReplayRequest)
    path = await service.locate(name)
    chosen = [*(("id", key) for key in asked.ids or ()), ("run", asked.run), ("stage", asked.stage)]
    command = ["replay", str(path), *(f"--{option}={value}" for option, value in chosen if value is not None)]
    run = await service.launcher.start(path, "replay", command, service.params(path) | asked.params)
    return await started(request, name, run)
