"""Which HTTP replies are passing faults."""

from typing import Any

from stageline.core.errors import TransientError

_LONGEST_WAIT = 60


def is_passing(status: int) -> bool:
    """Whether the same request may well succeed later."""
    return status in (408, 429, 500, 502, 503, 504)


def passing_fault(server: str, reply: Any) -> TransientError:
    """The error for such a reply, with the pause that the server asks for."""
    wait = reply.headers.get("retry-after", "")
    return TransientError(
        f"{server} answered {reply.status_code}: {reply.text[:200]}",
        min(int(wait), _LONGEST_WAIT) or None if wait.isdecimal() else None,
    )
