"""Sends small `process` requests that arrive together to a worker as one batch, which spares each its own two hops.

It is only for pipelines that can run a record twice with no trace. So a batch that is slow, or fails as a whole, is
dropped and its requests are sent alone: one looping record holds up its neighbours only for a moment.
"""

import asyncio
import time
from typing import Any

from stageline.server.refusal import Refusal
from stageline.server.workers import Pool

_SMALL_BYTES, _MOST_REQUESTS = 2**14, 64
_PATIENCE_SECONDS, _PAUSE_SECONDS = 0.25, 5


class Gatherer:
    """Adds no wait: a batch is what arrived in one turn of the event loop."""

    def __init__(self, pool: Pool, max_waiting: int) -> None:
        self._pool, self._max_waiting = pool, max_waiting
        self._gathered: list[tuple[bytes, asyncio.Future[Any]]] = []
        self._sending: set[asyncio.Task[None]] = set()
        self._active = 0
        self._paused_until = 0.0

    async def process(self, body: bytes) -> Any:
        """What `live.process` gives for this body."""
        self._active += 1
        try:
            crowded = 1 < self._active <= self._max_waiting
            if crowded and len(body) <= _SMALL_BYTES and time.monotonic() > self._paused_until:
                answer = await self._join(body)
                if answer is not None:
                    return answer
            return await self._pool.call("live.process", body)
        finally:
            self._active -= 1

    def _join(self, body: bytes) -> asyncio.Future[Any]:
        if len(self._gathered) in (0, _MOST_REQUESTS):
            self._gathered = []
            task = asyncio.create_task(self._send(self._gathered))
            self._sending.add(task)
            task.add_done_callback(self._sending.discard)
        self._gathered.append((body, asyncio.get_running_loop().create_future()))
        return self._gathered[-1][1]

    async def _send(self, requests: list[tuple[bytes, asyncio.Future[Any]]]) -> None:
        if self._gathered is requests:
            self._gathered = []
        answers = [None] * len(requests)
        try:
            if len(requests) > 1:
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    answers = await self._pool.call("live.process_together", [body for body, _ in requests])
        except TimeoutError:
            self._paused_until = time.monotonic() + _PAUSE_SECONDS
        except Refusal:
            pass
        finally:
            for (_, future), answer in zip(requests, answers, strict=True):
                if not future.done():
                    future.set_result(answer)
