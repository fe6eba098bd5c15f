"""What the stages that only change a request's parameters have in common."""

from stageline.core.records import Record
from stageline.core.stage import Stage
from stageline.search.request import Params, params_of


class ParamsStage(Stage):
    """Define `edit`."""

    mutates = "on_success"

    def process(self, record: Record) -> Record:
        params = params_of(record)
        self.edit(params)
        record["request"] = record["request"] | {"params": params}
        return record

    def edit(self, params: Params) -> None:
        """Change the parameters in place."""
        raise NotImplementedError
