"""A plain Python function as a stage."""

from collections.abc import Callable, Iterable

from stageline.core.records import Record
from stageline.core.stage import Stage


class FunctionStage(Stage):
    """Calls a function that does what `Stage.process` does.

    It may touch the caller's variables, which workers cannot share, so it counts as keeping state unless the function
    has the attribute `parallel = True`.
    """

    def __init__(self, function: Callable[[Record], Record | Iterable[Record] | None]) -> None:
        super().__init__()
        self.process = function  # type: ignore[assignment, method-assign]
        self.keeps_state = not getattr(function, "parallel", False)
