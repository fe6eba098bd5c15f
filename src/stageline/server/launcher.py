"""Runs and replays. Each is the command itself in a child process, watched through the run state."""

import asyncio
import os
import signal
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from stageline.server.refusal import Refusal
from stageline.server.settings import Settings
from stageline.server.workers import Pool

_MOST_RUNS, _POLL_SECONDS, _DRAIN_SECONDS = 8, 0.1, 20


class Launcher:
    """What a child prints is kept in `STATE/served/`, as RUN.log and, if a sink is standard output, RUN.out."""

    def __init__(self, settings: Settings, state: Path, desk: Pool) -> None:
        self._settings, self._state, self._desk = settings, state, desk
        self._children: dict[Path, tuple[asyncio.subprocess.Process, int | None]] = {}
        self._starting: set[Path] = set()

    async def start(self, path: Path, kind: str, command: Sequence[str], params: dict[str, str]) -> int | None:
        """Start `stageline COMMAND`, and give its run's id once it has one; `None` if it found nothing to do."""
        self._children = {key: child for key, child in self._children.items() if child[0].returncode is None}
        if path in self._children or path in self._starting:
            raise Refusal(409, "this pipeline is already running")
        if len(self._children.keys() | self._starting) >= _MOST_RUNS:
            raise Refusal(429, f"{_MOST_RUNS} runs are already under way")
        self._starting.add(path)
        try:
            return await self._start(path, kind, [*command, *(f"--param={k}={v}" for k, v in params.items())])
        except ValueError:
            raise Refusal(400, "a param holds a character that cannot be passed to a run") from None
        finally:
            self._starting.discard(path)

    async def _start(self, path: Path, kind: str, command: list[str]) -> int | None:
        before = await self._desk.call("history.prepare", str(path), str(self._state))
        kept = self._state / "served"
        kept.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=kept) as scratch:
            files = {suffix: Path(scratch, suffix) for suffix in ("out", "log")}
            with files["out"].open("wb") as out, files["log"].open("wb") as log:
                child = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-P", "-m", "stageline", *command, f"--state={self._state}"),
                    cwd=self._settings.folder,
                    env=os.environ | {"NO_COLOR": "1"},
                    stdin=asyncio.subprocess.DEVNULL,
                    stdout=out,
                    stderr=log,
                    start_new_session=True,
                )
            self._children[path], run = (child, None), None
            while run is None:
                with suppress(TimeoutError):
                    await asyncio.wait_for(child.wait(), _POLL_SECONDS)
                ended = child.returncode is not None
                with suppress(Refusal):
                    run = await self._desk.call("history.begun", str(path), str(self._state), kind, before)
                if run is None and ended:
                    if child.returncode in (0, 3):
                        return None
                    raise Refusal(422, files["log"].read_text("utf-8", "replace")[-4000:].strip())
            for suffix, file in files.items():
                file.replace(self.printed(run, suffix))
        self._children[path] = child, run
        return int(run)

    def printed(self, run: int, suffix: str) -> Path:
        """The file that has a run's `log` or its standard output, `out`."""
        return self._state / "served" / f"{run}.{suffix}"

    def running(self, path: Path) -> int | None:
        """The id of the pipeline's run, if this server has one under way."""
        child, run = self._children.get(path, (None, None))
        return run if child and child.returncode is None else None

    def cancel(self, path: Path, run: int) -> None:
        """The first time, have the run commit what is under way and end; the second, stop it at once."""
        if self.running(path) != run:
            raise Refusal(409, f"run {run} is not one that this server has under way")
        with suppress(ProcessLookupError):
            self._children[path][0].send_signal(signal.SIGTERM)

    async def close(self) -> None:
        """Stop every run, so that it can be resumed."""
        children = [child for child, _ in self._children.values() if child.returncode is None]
        for stop in (signal.SIGTERM, signal.SIGKILL):
            for child in children:
                with suppress(ProcessLookupError):
                    child.send_signal(stop)
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.gather(*(child.wait() for child in children)), _DRAIN_SECONDS)
