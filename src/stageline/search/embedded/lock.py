"""The right to write to an index. It ends with its process, however that ends."""

import fcntl
import os
import time
from contextlib import suppress
from pathlib import Path

from stageline.core.context import Context
from stageline.core.errors import FatalError
from stageline.core.lifeline import close_private, keep_private
from stageline.core.properties import shown

_OURS, _TANTIVYS = ".writer.lock", ".tantivy-writer.lock"


class WriteLock:
    """Writers pass a turnstile first, so that one who commits and comes straight back queues behind one who waits."""

    def __init__(self, path: Path, context: Context, patience: float) -> None:
        self._path, self._context, self._patience = path, context, patience
        self._held: int | None = None

    def acquire(self) -> None:
        """Wait for the lock. Out of patience, stop the run and say who has it."""
        started = time.monotonic()
        turnstile = self._take(".turnstile.lock", started)
        try:
            held = self._take(_OURS, started)
            try:
                os.ftruncate(held, 0)
                close_private(self._take(_TANTIVYS, started))
            except BaseException:
                close_private(held)
                raise
        finally:
            close_private(turnstile)
        where = f"process {os.getpid()} on {os.uname().nodename}"
        who = f'sink "{self._context.id}" of a pipeline in {self._context.environment.folder} ({where})'
        self._held = held
        os.write(held, who.encode(errors="replace"))

    def release(self) -> None:
        """Let go, if it is held."""
        if self._held is not None:
            # A worker that was forked meanwhile has a copy of tantivy's own lock, which it never uses or lets go.
            (self._path / _TANTIVYS).unlink(missing_ok=True)
            close_private(self._held)
            self._held = None

    def _take(self, name: str, started: float) -> int:
        descriptor = os.open(self._path / name, os.O_CREAT | os.O_RDWR, 0o666)
        keep_private(descriptor)
        told = False
        try:
            while True:
                with suppress(BlockingIOError):
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    return descriptor
                waited = time.monotonic() - started
                if waited >= self._patience or self._context.environment.stopping.wait(0.01):
                    raise FatalError(f"{self._holder()}; waited {waited:.0f} s (see the sink's lock_timeout)")
                if waited > 3 and not told:
                    self._context.log("warn", f"{self._holder()}; waiting")
                    told = True
        except BaseException:
            close_private(descriptor)
            raise

    def _holder(self) -> str:
        who = (self._path / _OURS).read_text(errors="replace")
        return f"the index at {shown(self._path)} is being written by {who or 'another program'}"
