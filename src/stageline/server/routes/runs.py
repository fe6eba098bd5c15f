"""Starting, watching and cancelling runs."""

import os
from typing import Annotated, Literal

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.responses import FileResponse
from pydantic import Field

from stageline.server.refusal import Refusal
from stageline.server.replies import parsed, reply, takes
from stageline.server.routes.editing import Body
from stageline.server.service import service_of

router = APIRouter(tags=["runs"])

PathId = Annotated[int, Path(ge=0, lt=2**63)]
_LOG_BYTES = 2**16


class RunRequest(Body):
    """How to run."""

    params: dict[str, str] = Field({}, description="Params, over those of the server.")
    workers: int | None = Field(None, ge=1, le=1024)
    resume: bool = False
    input: str | None = Field(None, min_length=1, description="A path in the served folder, to read instead.")


@router.post("/api/pipelines/{name}/runs", status_code=202, openapi_extra=takes(RunRequest))
async def start_run(name: str, request: Request) -> Response:
    """Run the pipeline, as it is on disk, from its source into its sinks. Answers once the run has begun."""
    service, asked = service_of(request), parsed(request, RunRequest)
    path = await service.locate(name)
    live = (await service.pipelines.get(name)).live if path.is_file() else None
    if live and live.about["reads_stdin"] and not asked.input:
        raise Refusal(409, "this pipeline reads standard input; name an input, or send it records with ingest")
    command = ["run", str(path), *["--resume"] * asked.resume, *[f"--workers={asked.workers}"] * bool(asked.workers)]
    command += [f"--input={service.folder.inside(asked.input)}"] if asked.input else []
    run = await service.launcher.start(path, "run", command, service.params(path) | asked.params)
    return await started(request, name, run)


async def started(request: Request, name: str, run: int | None) -> Response:
    """The answer for a run that has just begun."""
    if run is None:
        return reply({"id": None, "status": "succeeded"})
    return reply(await _one(request, name, run), 202)


@router.get("/api/pipelines/{name}/runs")
async def list_runs(name: str, request: Request, limit: Annotated[int, Query(ge=1, le=1000)] = 50) -> Response:
    """Runs, replays and ingests, newest first, each as of its last checkpoint."""
    return reply(f"[{','.join(await _runs(request, name, None, limit))}]".encode())


@router.get("/api/pipelines/{name}/runs/{run}")
async def read_run(name: str, run: PathId, request: Request) -> Response:
    """A run's status, progress, and each stage's time and counts."""
    return reply(await _one(request, name, run))


@router.post("/api/pipelines/{name}/runs/{run}/cancel", status_code=202)
async def cancel_run(name: str, run: PathId, request: Request) -> Response:
    """Have a run commit what is under way and stop. A second call stops it at once."""
    service = service_of(request)
    answer = await _one(request, name, run)
    service.launcher.cancel(await service.locate(name), run)
    return reply(answer, 202)


@router.get("/api/pipelines/{name}/runs/{run}/{printed}")
async def read_printed(name: str, run: PathId, printed: Literal["log", "output"], request: Request) -> Response:
    """The end of the log of a run that the server started, or all that it wrote to standard output."""
    await _one(request, name, run)
    path = service_of(request).launcher.printed(run, printed[:3])
    if not path.exists():
        return Response(media_type="text/plain")
    if printed == "output":
        return FileResponse(path, media_type="text/plain")
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _LOG_BYTES, 0))
        return Response(file.read(_LOG_BYTES), media_type="text/plain")


async def _runs(request: Request, name: str, run: int | None, limit: int) -> list[str]:
    service = service_of(request)
    return list(await service.history("runs", name, run, limit, service.launcher.running(await service.locate(name))))


async def _one(request: Request, name: str, run: int) -> bytes:
    for found in await _runs(request, name, run, 1):
        return found.encode()
    raise Refusal(404, f'the pipeline "{name}" has no run {run}')
