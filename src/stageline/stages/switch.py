"""The `switch` stage."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

from stageline.core.checking import Checker
from stageline.core.component import Config
from stageline.core.properties import Expression, Verbatim
from stageline.core.stage import Branch, Stage, StageConfig

NestedStage = Annotated[Any, Verbatim(), WithJsonSchema({"x-component": "stage"})]


class Case(Config):
    """One branch."""

    when: Expression | None = Field(None, description="Which records take it. Leave it out of the last, for the rest.")
    stages: list[NestedStage] = Field([], description="What is done to them.")


class Switch(Stage):
    """Send each record through the stages of the first branch that it matches. One that matches none passes by."""

    tags = ("flow", "condition")
    example = """
        stage:
          branches:
            - when: record.total > 100
              stages:
                - {type: set_fields, fields: {size: large}}
            - stages:
                - {type: set_fields, fields: {size: small}}
        input: [{total: 500}, {total: 5}]
        output: [{total: 500, size: large}, {total: 5, size: small}]
    """

    class Config(StageConfig):
        branches: list[Case] = Field(min_length=1, description="The branches, in the order in which they are tried.")

    config: Config

    def check(self, checker: Checker) -> None:
        for index, case in enumerate(self.config.branches):
            if case.when is not None:
                checker.expression(case.when, ("branches", index, "when"))
            elif index + 1 < len(self.config.branches):
                checker.report("this branch has no condition, so those after it are never taken", ("branches", index))

    def branches(self) -> Sequence[Branch]:
        return [
            Branch(("branches", n, "stages"), case.stages, case.when) for n, case in enumerate(self.config.branches)
        ]
