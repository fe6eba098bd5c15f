"""Everything that the routes work with."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from starlette.requests import Request

from stageline.engine.state import state_folder
from stageline.server.folder import Folder
from stageline.server.launcher import Launcher
from stageline.server.metrics import Metrics
from stageline.server.pipelines import Pipelines
from stageline.server.refusal import Refusal
from stageline.server.settings import Settings
from stageline.server.workers import Nursery, Pool

_TEND_SECONDS = 0.5


class Service:
    """One served folder."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.folder = Folder(settings.folder)
        self.state = state_folder(self.folder.root, settings.state)
        self._nursery = Nursery(self.folder.root)
        self.pipelines = Pipelines(settings, self.folder, self._nursery)
        self.bench = Pool(self._nursery.fork, eager=1, most=6, max_waiting=32)
        """Runs previews and tests, whose code may be anything."""
        self.desk = Pool(self._nursery.fork, eager=1, most=4, max_waiting=64)
        """Reads the run state and the store."""
        self.launcher = Launcher(settings, self.state, self.desk)
        self.metrics = Metrics(self.pipelines.workers)

    async def locate(self, name: str) -> Path:
        """A pipeline's file, or a flow's folder, which is named as `flow:` and its path with `:` for `/`."""
        if not name.startswith("flow:"):
            return (await self.pipelines.get(name)).path
        path = self.folder.inside(name.removeprefix("flow:").replace(":", "/"))
        if not path.is_dir():
            raise Refusal(404, f"there is no flow {self.folder.name(path)}")
        return path

    def params(self, path: Path) -> dict[str, str]:
        """The params that the server gives to the pipeline or the flow at `path`."""
        store = self.settings.store
        return self.settings.params | ({"store": str(store)} if store and path.is_dir() else {})

    async def history(self, job: str, name: str, *arguments: Any) -> Any:
        """Run a job of `history` on a pipeline's run state."""
        return await self.desk.call(f"history.{job}", str(await self.locate(name)), str(self.state), *arguments)

    @asynccontextmanager
    async def running(self, app: object) -> AsyncIterator[None]:
        """The application's lifespan."""
        tasks = [asyncio.create_task(self._tend()), asyncio.create_task(self._warm_up())]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await self.launcher.close()
            for part in (self.pipelines, self.bench, self.desk, self._nursery):
                part.close()

    async def _warm_up(self) -> None:
        with suppress(Refusal):
            await self.pipelines.all()
            await self.bench.call("drafts.warm_up")

    async def _tend(self) -> None:
        while True:
            await self.pipelines.tend()
            self.bench.tend(self.settings.timeout)
            self.desk.tend(self.settings.timeout)
            await asyncio.sleep(_TEND_SECONDS)


def service_of(request: Request) -> Service:
    """The service that a request came to."""
    service: Service = request.app.state.service
    return service
