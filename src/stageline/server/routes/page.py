"""The workbench's files, and what monitors ask for."""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse, PlainTextResponse

from stageline.server.refusal import Refusal
from stageline.server.replies import reply
from stageline.server.service import service_of

router = APIRouter(tags=["server"])

_PACKAGE = Path(__file__).parents[2]
_SCRIPT_TYPES = ("scripting/runtime/stageline.d.ts", "compat/fusion/runtime/fusion.d.ts")
STATIC = _PACKAGE / "server" / "static"
_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; object-src 'none'; base-uri 'none';"
    " form-action 'none'; frame-ancestors 'none'"
)


def what_is_missing() -> str | None:
    """Why there is no workbench, if there is none."""
    if (STATIC / "index.html").is_file():
        return None
    failure = STATIC / "failure.txt"
    return (
        "The workbench was not built when Stageline was installed, so only the API is served. Building it needs the"
        " npm registry, or a mirror named in NPM_CONFIG_REGISTRY. Install Stageline again where one can be reached."
        + (f"\nThe build said: {failure.read_text('utf-8')}" if failure.is_file() else "")
    )


@router.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
async def workbench() -> Response:
    """The page."""
    if missing := what_is_missing():
        return PlainTextResponse(missing, 503)
    return FileResponse(STATIC / "index.html", headers={"content-security-policy": _POLICY})


@router.get("/static/{name}", include_in_schema=False)
async def static(name: str) -> Response:
    """One of the page's files."""
    if name not in ("app.js", "app.css", "icon.svg", "licenses.txt") or what_is_missing():
        raise Refusal(404, "there is no such file")
    return FileResponse(STATIC / name)


@router.get("/api/script-types")
async def script_types() -> Response:
    """The script API as TypeScript declarations, from which the editor completes names."""
    return PlainTextResponse("".join((_PACKAGE / name).read_text("utf-8") for name in _SCRIPT_TYPES))


@router.get("/healthz")
async def health() -> Response:
    """Liveness. It needs no token."""
    return reply({"status": "ok"})


@router.get("/metrics")
async def metrics(request: Request) -> Response:
    """Prometheus metrics."""
    return Response(service_of(request).metrics.text(), media_type="text/plain; version=0.0.4")
