"""Pipes to child processes, and the one that kills a child when its parent dies."""

import fcntl
import os
import signal
import socket
import sys
from contextlib import suppress

_private: set[int] = set()


def wide_pipe() -> tuple[int, int]:
    """The ends to read and to write. A socket pair moves large batches with less work in the kernel than a pipe."""
    reader, writer = socket.socketpair()
    with suppress(OSError):
        writer.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**21)
    return reader.detach(), writer.detach()


def keep_private(*descriptors: int) -> None:
    """Have forked children close these. A copy held by a sibling would hide this process's death."""
    _private.update(descriptors)


def close_private(*descriptors: int) -> None:
    """Close what `keep_private` was given, unless a fork already has."""
    for descriptor in _private.intersection(descriptors):
        _private.discard(descriptor)
        os.close(descriptor)


os.register_at_fork(after_in_child=lambda: close_private(*_private))


class Lifeline:
    """A pipe that is never written to. When the parent's end closes, Linux kills the child, however busy it is.

    Unlike a parent-death signal, it does not fire when only the thread that started the child ends.
    """

    def __init__(self) -> None:
        self.child_end, self._parent_end = os.pipe()
        keep_private(self._parent_end)

    def attach(self, pid: int) -> None:
        """Tie it to the child, which has inherited `child_end`."""
        if sys.platform == "linux":
            with suppress(ProcessLookupError):
                fcntl.fcntl(self.child_end, fcntl.F_SETOWN, pid)
                fcntl.fcntl(self.child_end, fcntl.F_SETSIG, signal.SIGKILL)
                fcntl.fcntl(self.child_end, fcntl.F_SETFL, os.O_ASYNC)
        os.close(self.child_end)

    def close(self) -> None:
        """Let go, which kills the child if it still runs."""
        close_private(self._parent_end)
