"""How a folder is served."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    """Paths are absolute."""

    folder: Path
    token: str | None
    """`None` lets every caller do everything."""
    client_token: str | None = None
    """May only process, ingest and query."""
    hosts: frozenset[str] = frozenset()
    """The names that it answers to, besides loopback's."""
    any_address: bool = False
    """Whether any IP address may stand as the Host. Unlike a name, another site cannot point one at this server."""
    params: dict[str, str] = field(default_factory=dict)
    state: Path | None = None
    store: Path | None = None
    max_body: int = 32 * 2**20
    max_waiting: int = 256
    """Requests that may wait for one pipeline."""
    timeout: float = 300
    """The seconds after which a request's worker is killed."""
