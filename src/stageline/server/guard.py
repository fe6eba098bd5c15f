"""What every request passes before a route sees it: its Host, its origin, its token and its size."""

import asyncio
import base64
import hmac
import ipaddress
import re
import time
from contextlib import suppress
from functools import lru_cache

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stageline.server.metrics import Metrics
from stageline.server.refusal import Refusal
from stageline.server.replies import refused
from stageline.server.settings import Settings

_LOOPBACK = frozenset({"localhost", "127.0.0.1", "::1"})
_PUBLIC = re.compile(r"/|/healthz|/static/[\w.]+")
_FOR_CLIENTS = re.compile(
    r"(/api/pipelines/[^/]+/(process|ingest|select)"
    r"|/smila/pipeline/[^/]+/process"
    r"|(/api(/apollo|/v1)?(/apps/[^/]+)?)?/(index|query)-pipelines/[^/]+/collections/[^/]+/(index|select))/?"
)
_BODIES_AT_ONCE = 8
"""The memory that all requests' bodies may hold together, as a multiple of the limit for one."""
_DRAIN_SECONDS = 5
_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"cache-control", b"no-store")]


class Guard:
    """ASGI middleware. It reads the body, and leaves it in `scope["body"]`."""

    def __init__(self, app: ASGIApp, settings: Settings, metrics: Metrics) -> None:
        self._app, self._settings, self._metrics = app, settings, metrics
        self._held = 0
        self._is_known_host = lru_cache(64)(self._knows)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, held, status, more = time.perf_counter(), 0, 500, True

        async def sending(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], *_HEADERS]
            await send(message)

        try:
            headers = dict(scope["headers"])
            limit = self._settings.max_body if self._admit(scope["path"], headers) else 0
            parts = []
            while more:
                message = await receive()
                if message["type"] != "http.request":
                    status = 499
                    return None
                parts.append(message.get("body", b""))
                held += len(parts[-1])
                self._held += len(parts[-1])
                more = message.get("more_body", False)
                if held > limit or int(headers.get(b"content-length", 0)) > limit:
                    raise Refusal(413, f"the body has more than {limit:,} bytes (--max-body)")
                if held and self._held > _BODIES_AT_ONCE * limit:
                    raise Refusal(503, "too much data is under way; try again soon")
            scope["body"] = b"".join(parts)
            parts.clear()
            await self._app(scope, receive, sending)
        except Refusal as refusal:
            self._held, held, parts = self._held - held, 0, []
            response = refused(refusal)
            await sending({"type": "http.response.start", "status": refusal.status, "headers": response.raw_headers})
            await send({"type": "http.response.body", "body": response.body, "more_body": True})
            if more:
                await _drain(receive)
            await send({"type": "http.response.body"})
        finally:
            self._held -= held
            self._metrics.answered(getattr(scope.get("route"), "name", "other"), status, time.perf_counter() - started)

    def _admit(self, path: str, headers: dict[bytes, bytes]) -> bool:
        """Refuse the request, or say whether it may have a body."""
        host = headers.get(b"host", b"")
        if not self._is_known_host(host):
            raise Refusal(403, "this server does not answer to that Host; name it with --allow-host")
        origin = headers.get(b"origin")
        if origin is not None and origin.partition(b"://")[2].lower() != host.lower():
            raise Refusal(403, "requests from other origins are refused")
        if _PUBLIC.fullmatch(path):
            return False
        if headers.get(b"sec-fetch-site", b"none") not in (b"none", b"same-origin"):
            raise Refusal(403, "requests from other origins are refused")
        settings, given = self._settings, _token(headers.get(b"authorization", b""))
        if settings.token is None or hmac.compare_digest(given, settings.token.encode()):
            return True
        if not settings.client_token or not hmac.compare_digest(given, settings.client_token.encode()):
            raise Refusal(401, "send the server's token as `Authorization: Bearer TOKEN`")
        if not _FOR_CLIENTS.fullmatch(path):
            raise Refusal(403, "this token may only process, ingest and query")
        return True

    def _knows(self, host: bytes) -> bool:
        name = re.sub(r":\d*$", "", host.decode("latin-1").lower()).strip("[]")
        with suppress(ValueError):
            if self._settings.any_address and ipaddress.ip_address(name):
                return True
        return name in _LOOPBACK or name in self._settings.hosts


async def _drain(receive: Receive) -> None:
    """Drop the rest of a refused body. Many clients hear no answer unless they can send all of it."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_DRAIN_SECONDS):
            while (await receive()).get("more_body"):
                pass


def _token(authorization: bytes) -> bytes:
    """A bearer token, or the password of Basic authentication, which is all that many Solr clients offer."""
    scheme, _, value = authorization.partition(b" ")
    if scheme.lower() == b"basic":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.strip() if scheme.lower() == b"bearer" else b""
