"""The `filter` stage."""

from itertools import compress, count, repeat
from operator import is_not

from pydantic import Field

from stageline.core.batch import Batch
from stageline.core.checking import Checker
from stageline.core.context import Context
from stageline.core.properties import Expression
from stageline.core.results import Results
from stageline.core.stage import Stage, StageConfig


class Filter(Stage):
    """Keep the records for which an expression holds, and drop the others."""

    tags = ("flow", "condition", "expression")
    example = """
        stage: {keep: record.total >= 100}
        input: [{total: 250}, {total: 5}]
        output: [{total: 250}]
    """
    mutates = "nothing"
    wants_dicts = False

    class Config(StageConfig):
        keep: Expression = Field(description="A JavaScript expression over `record` and `meta`.")

    config: Config

    def check(self, checker: Checker) -> None:
        checker.expression(self.config.keep, ("keep",))

    def open(self, context: Context) -> None:
        self._condition = context.expression(self.config.keep, condition=True)

    def process_batch(self, batch: Batch, results: Results) -> None:
        verdicts = self._condition.evaluate(batch)
        for index in compress(count(), map(is_not, verdicts, repeat(True))):
            if verdicts[index] is False:
                results.drop(index)
            else:
                results.fail(index, verdicts[index])
