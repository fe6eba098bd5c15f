"""One Solr core or collection, over HTTP."""

import re
from typing import Annotated, Any, NamedTuple

import msgspec
from pydantic import AfterValidator, Field, SecretStr

from stageline.core import codec
from stageline.core.component import Config
from stageline.core.errors import TransientError
from stageline.core.properties import Duration


def _core_address(url: str) -> str:
    if not url.startswith(("http://", "https://")) or "#" in url or "?" in url:
        raise ValueError("write the address of a core or collection, such as http://localhost:8983/solr/products")
    return url.rstrip("/")


CoreUrl = Annotated[str, AfterValidator(_core_address)]


class SolrAccess(Config):
    """How to get in."""

    username: str | None = Field(None, description="For Solr's basic authentication.")
    password: SecretStr | None = Field(None, description="For Solr's basic authentication.")
    headers: dict[str, SecretStr] = Field({}, description="HTTP headers for Solr, such as a bearer token.")
    timeout: Duration = Field(60, description="How long to wait for one reply from Solr.")


class Reply(NamedTuple):
    """`body` is `None` unless it is a JSON object."""

    status: int
    body: dict[str, Any] | None
    text: str

    @property
    def message(self) -> str:
        """Why Solr refused, in its own words."""
        error = (self.body or {}).get("error")
        said = isinstance(error, dict) and error.get("msg")
        return str(said or f"HTTP {self.status}: {' '.join(re.sub('<[^<>]*>', ' ', self.text[:2000]).split())[:200]}")


class SolrClient:
    """Keeps its connection open. `address` is the URL without any password."""

    def __init__(self, url: str, access: SolrAccess) -> None:
        import httpx

        given = httpx.URL(url)
        username = access.username or given.username
        password = access.password.get_secret_value() if access.password else given.password
        self.address = str(given.copy_with(userinfo=b""))
        self._errors = httpx.TransportError
        self._http = httpx.Client(
            auth=(username, password) if username else None,
            headers={name: value.get_secret_value() for name, value in access.headers.items()},
            timeout=access.timeout,
        )

    def post(self, handler: str, **request: Any) -> Reply:
        """Send `httpx`'s keyword arguments to a request handler. No reply at all is a `TransientError`."""
        try:
            reply = self._http.post(f"{self.address}/{handler.strip('/')}", **request)
        except self._errors as error:
            raise TransientError(f"cannot reach Solr at {self.address}: {error or type(error).__name__}") from error
        try:
            return Reply(reply.status_code, codec.parse_object(reply.content), "")
        except msgspec.DecodeError:
            return Reply(reply.status_code, None, reply.text)

    def close(self) -> None:
        """Close the connection."""
        self._http.close()
