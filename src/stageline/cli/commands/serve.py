"""`stageline serve`."""

import ipaddress
import os
import secrets
import socket
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from pydantic import TypeAdapter, ValidationError

from stageline.cli import options
from stageline.cli.output import say, styled
from stageline.core.errors import UsageError, describe
from stageline.core.properties import Size

_MOST_CONNECTIONS, _DRAIN_SECONDS = 2048, 20


def command(
    folder: Annotated[Path, typer.Argument(help="The folder whose pipelines are served.")] = Path(),
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port; 0 is any free one.")] = 8765,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Another Host name to answer to. May be repeated.")
    ] = None,
    no_token: Annotated[bool, typer.Option("--no-token", help="Ask for no token. Only on loopback.")] = False,
    param: options.Params = None,
    state: options.StateFolder = None,
    store: Annotated[Path | None, typer.Option(metavar="PATH", help="The document store that flows use.")] = None,
    max_body: Annotated[str, typer.Option(metavar="SIZE", help="The largest request body.")] = "32MiB",
    max_waiting: Annotated[int, typer.Option(min=1, help="Requests that may wait for one pipeline.")] = 256,
    timeout: Annotated[float, typer.Option(min=1, help="Seconds after which a request is stopped.")] = 300,
) -> None:
    """Serve a folder's pipelines: the REST API and the browser workbench.

    The token is STAGELINE_TOKEN, or else a new one that is printed. STAGELINE_CLIENT_TOKEN sets a second one, which may
    only process, ingest and query.
    """
    import uvicorn

    from stageline.server.app import create_app
    from stageline.server.routes.page import what_is_missing
    from stageline.server.settings import Settings

    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder; serve the folder that holds your pipeline files")
    try:
        body_limit = TypeAdapter(Size).validate_python(max_body)
    except ValidationError:
        raise UsageError(f'--max-body takes a size such as 32MiB, not "{max_body}"') from None
    # Taken out of the environment, so that no pipeline inherits them.
    chosen, client_token = (os.environ.pop(f"STAGELINE_{name}", "").strip() for name in ("TOKEN", "CLIENT_TOKEN"))
    if client_token and (no_token or client_token == chosen):
        raise UsageError("STAGELINE_CLIENT_TOKEN would limit nothing; it needs a main token that differs from it")
    token = None if no_token else chosen or secrets.token_urlsafe(24)
    listener = _listen(host, port)
    address = ipaddress.ip_address(listener.getsockname()[0])
    if no_token and not address.is_loopback:
        raise UsageError("--no-token is only for loopback: whoever can edit a pipeline can run Python here")
    state = state or (Path(os.environ["STAGELINE_STATE"]) if os.environ.get("STAGELINE_STATE") else None)
    settings = Settings(
        folder.resolve(),
        token,
        client_token or None,
        frozenset(name.lower() for name in (host, *(allow_host or ()))),
        not address.is_loopback,
        options.pairs(param),
        state and state.absolute(),
        store and store.absolute(),
        body_limit,
        max_waiting,
        timeout,
    )
    name = "localhost" if address.is_unspecified else f"[{host}]" if ":" in host else host
    url = f"http://{name}:{listener.getsockname()[1]}/"
    say(f"Serving {styled(folder)} at {url}" + (f"#token={token}" if token and not chosen else ""))
    if token and not chosen:
        say(f"The token is {token} (set STAGELINE_TOKEN to choose your own).")
    if missing := what_is_missing():
        say(styled(missing, "yellow"))
    config = uvicorn.Config(
        create_app(settings),
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        limit_concurrency=_MOST_CONNECTIONS,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UsageError(
            f"cannot listen on {host}:{port}: {describe(error)}. Choose another --port or --host"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
