"""Where tasks run: the interface that local processes and a cluster share, and the in-process case."""

from collections import deque
from collections.abc import Sequence
from typing import Protocol

from stageline.engine.processor import Processor, Report, Task


class Executor(Protocol):
    """Takes tasks, and gives their reports back in the same order."""

    workers: int

    @property
    def capacity(self) -> int:
        """How many tasks may be under way at once."""

    @property
    def is_between_tasks(self) -> bool:
        """Whether a commit may follow the reports given so far. Not if their output was stored with later ones'."""

    def submit(self, task: Task) -> None:
        """Start a task."""

    def next(self, *, wait: bool) -> Sequence[Report] | None:
        """The oldest task's reports, or `None` if they are not there yet. An error in a worker is raised here."""

    def close(self) -> None:
        """Stop the workers, whatever they are doing."""


class InProcess:
    """Runs each task in the calling thread: for small inputs, and for pipelines that keep state."""

    workers = 1
    capacity = 1
    is_between_tasks = True

    def __init__(self, processor: Processor) -> None:
        self.processor = processor
        self._tasks: deque[Task] = deque()

    def submit(self, task: Task) -> None:
        self._tasks.append(task)

    def next(self, *, wait: bool) -> Sequence[Report] | None:
        return [self.processor.handle(self._tasks.popleft())]

    def close(self) -> None:
        self.processor.close()
