"""The ASGI application."""

import re

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from stageline import __version__
from stageline.core.errors import describe
from stageline.server.guard import Guard
from stageline.server.refusal import Refusal
from stageline.server.replies import refused
from stageline.server.routes import aliases, editing, flows, letters, page, records, runs
from stageline.server.service import Service
from stageline.server.settings import Settings

_PROCESS = re.compile(r"/api/pipelines/([^/]+)/process")


def create_app(settings: Settings) -> ASGIApp:
    """The server for one folder."""
    service = Service(settings)
    app = FastAPI(
        title="Stageline",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        lifespan=service.running,
    )
    app.state.service = service
    for module in (records, editing, runs, letters, flows, aliases, page):
        app.include_router(module.router)
    for kind in (Refusal, HTTPException, RequestValidationError, OSError):
        app.add_exception_handler(kind, _explain)
    app.openapi()["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    app.openapi()["security"] = [{"token": []}]
    return Guard(_with_shortcut(app), settings, service.metrics)


def _with_shortcut(app: FastAPI) -> ASGIApp:
    """Calls `process` directly: FastAPI's routing and argument handling cost more than a record does."""
    route = next(route for route in records.router.routes if getattr(route, "endpoint", None) is records.process)

    async def shortcut(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "POST" and (match := _PROCESS.fullmatch(scope["path"])):
            scope["app"], scope["route"] = app, route
            await (await records.process(match[1], Request(scope)))(scope, receive, send)
        else:
            await app(scope, receive, send)

    return shortcut


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        error = Refusal(error.status_code, f"{error.detail.lower()}; /openapi.json lists the routes")
    elif isinstance(error, RequestValidationError):
        first = error.errors()[0]
        error = Refusal(400, f"{first['loc'][-1]}: {first['msg']}")
    return refused(error if isinstance(error, Refusal) else Refusal(500, describe(error)))
