"""Pipelines, scripts and tests as files; previews of them; and the catalogue."""

import asyncio
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from stageline.server.folder import ABSENT, YAML
from stageline.server.pipelines import Change
from stageline.server.replies import parsed, reply, takes, text_of, while_wanted
from stageline.server.service import service_of

router = APIRouter(tags=["editing"])

_TEXT = {"type": "string"}
Id = Annotated[int, Field(ge=0, lt=2**63)]


class Body(BaseModel):
    """A request's JSON."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Upload(Body):
    """A file to sample. Its name gives its format."""

    name: str = Field(pattern=r"^\w[\w .()-]{0,100}$")
    base64: str


class Traced(Body):
    """One record of one stage's input."""

    stage: str
    record: Id


class PreviewRequest(Body):
    """A preview's sample is the first of `letter`, `records` and `upload` that is given, or else the source."""

    files: dict[str, str] = Field({}, description="Unsaved text, in place of these files.")
    params: dict[str, str] = Field({}, description="Params, over those of the server.")
    letter: Id | None = None
    records: list[object] | None = Field(None, exclude=True)
    upload: Upload | None = None
    limit: int = Field(10, ge=1, le=1000, description="How many records to take from the source or the upload.")
    trace: bool | Traced = False


class Edit(Body):
    """A file's new text."""

    text: str
    revision: str | None = Field(None, description=f"The ETag that the edit began from, or `{ABSENT}` for a new file.")


class Edits(Body):
    """Files to check and save together."""

    files: dict[str, Edit]


@router.get("/api/components")
async def components(request: Request, plugin: Annotated[list[str] | None, Query()] = None) -> Response:
    """The catalogue: each component's type, kind, description and JSON Schema. `plugin` adds a local file's."""
    service = service_of(request)
    plugins = [str(service.folder.file(name)) for name in plugin or ()]
    return reply(await (service.bench if plugins else service.desk).call("drafts.components", plugins))


@router.get("/api/pipelines")
async def list_pipelines(request: Request) -> Response:
    """Every pipeline. Its status is `live`, `invalid`, or `outdated` if a bad edit on disk was not taken up."""
    return reply([served.describe() for served in await service_of(request).pipelines.all()])


@router.get("/api/pipelines/{name}")
async def read_pipeline(name: str, request: Request) -> Response:
    """A pipeline's YAML, with stand-ins for its secrets."""
    return await _read(request, (await service_of(request).pipelines.get(name)).path)


@router.put("/api/pipelines/{name}", openapi_extra=takes(_TEXT, "application/yaml"))
async def write_pipeline(name: str, request: Request) -> Response:
    """Check a pipeline, save it and put it live. An invalid one gets 422, and the old one stays."""
    return await _write(request, service_of(request).folder.pipeline(name))


@router.delete("/api/pipelines/{name}", status_code=204)
async def delete_pipeline(name: str, request: Request) -> None:
    """Delete a pipeline's file."""
    service = service_of(request)
    await service.pipelines.delete(service.folder.pipeline(name), _revision(request))


@router.post("/api/pipelines/{name}/preview", openapi_extra=takes(PreviewRequest))
async def preview(name: str, request: Request, trace: bool = False) -> Response:
    """Every stage's effect on a sample. The body may also be a bare list of records. Nothing is written."""
    service, body = service_of(request), request.scope["body"]
    is_list = body[:200].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"[")
    asked = PreviewRequest(trace=trace) if is_list else parsed(request, PreviewRequest)
    paths = {service.folder.file(file): text for file, text in asked.files.items()}
    asked.files = {str(path): service.pipelines.restored(path, text) for path, text in paths.items()}
    path = service.folder.pipeline(name) if paths and not name.startswith("flow:") else await service.locate(name)
    asked.params, asked.trace = service.params(path) | asked.params, asked.trace or trace
    work = service.bench.call("drafts.preview", str(path), str(service.state), asked.model_dump(), body)
    return reply(await while_wanted(request, work))


@router.post("/api/pipelines/{name}/test")
async def test(name: str, request: Request) -> Response:
    """Run NAME.test.yaml. A case passes if it has no `faults`."""
    service = service_of(request)
    return reply(await while_wanted(request, service.bench.call("drafts.test", str(await service.locate(name)))))


@router.get("/api/files")
async def list_files(request: Request) -> Response:
    """The pipelines, scripts and tests in the folder."""
    return reply(await asyncio.to_thread(service_of(request).folder.files))


@router.post("/api/files", openapi_extra=takes(Edits))
async def write_files(request: Request) -> Response:
    """Check several files together, and save all or none. Gives each one's new revision."""
    service, edits = service_of(request), parsed(request, Edits).files
    changes = {service.folder.file(name): Change(edit.text, edit.revision) for name, edit in edits.items()}
    return reply({"revisions": await service.pipelines.save(changes)})


@router.get("/api/files/{path:path}")
async def read_file(path: str, request: Request) -> Response:
    """A file's text."""
    return await _read(request, service_of(request).folder.file(path))


@router.put("/api/files/{path:path}", openapi_extra=takes(_TEXT, "text/plain"))
async def write_file(path: str, request: Request) -> Response:
    """Save a file, unless that would break a pipeline which uses it."""
    return await _write(request, service_of(request).folder.file(path))


@router.delete("/api/files/{path:path}", status_code=204)
async def delete_file(path: str, request: Request) -> None:
    """Delete a file that no pipeline uses."""
    service = service_of(request)
    await service.pipelines.delete(service.folder.file(path), _revision(request))


async def _read(request: Request, path: Path) -> Response:
    service = service_of(request)
    if path.suffix.lower() not in YAML:
        (text, revision), media_type = service.folder.read(path), "text/plain"
    else:
        # Loading is what finds the secrets.
        await service.pipelines.all()
        (text, revision), media_type = service.folder.read(path), "application/yaml; charset=utf-8"
        text = await asyncio.to_thread(service.pipelines.masker.hide, text)
    return Response(text, headers={"etag": f'"{revision}"'}, media_type=media_type)


async def _write(request: Request, path: Path) -> Response:
    is_new = not path.exists()
    revisions = await service_of(request).pipelines.save({path: Change(text_of(request), _revision(request))})
    (revision,) = revisions.values()
    return reply({"revision": revision}, 201 if is_new else 200, {"etag": f'"{revision}"'})


def _revision(request: Request) -> str | None:
    if request.headers.get("if-none-match") == "*":
        return ABSENT
    given = request.headers.get("if-match", "*")
    return None if given == "*" else given.removeprefix("W/").strip('"')
