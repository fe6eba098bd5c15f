"""The `set_params` stage."""

from typing import Literal

from pydantic import Field

from stageline.core.component import Config
from stageline.core.stage import StageConfig
from stageline.search.request import Params, as_params
from stageline.search.stages.base import ParamsStage

Scalar = str | bool | int | float


class Setting(Config):
    """One change to a request's parameters."""

    key: str = Field(min_length=1, description="The parameter's name.")
    value: Scalar | list[Scalar] = Field([], description="Its value, or several.")
    policy: Literal["replace", "append", "default", "remove"] = Field(
        "replace",
        description="`replace` the request's values, `append` to them, be the `default` if it has none, or `remove`"
        " these values (all, if none is given).",
    )

    def apply(self, params: Params) -> None:
        """Make the change in place."""
        values, given = as_params({self.key: self.value}).get(self.key, []), params.get(self.key, [])
        if self.policy == "append":
            values = given + values
        elif self.policy == "default":
            values = given or values
        elif self.policy == "remove":
            values = [each for each in given if values and each not in values]
        if values:
            params[self.key] = values
        else:
            params.pop(self.key, None)


class SetParams(ParamsStage):
    """Set, add to or remove a query's parameters."""

    tags = ("query", "search")
    example = """
        stage:
          params:
            - {key: fq, value: "in_stock_b:true", policy: append}
            - {key: rows, value: 20, policy: default}
        input: [{request: {params: {q: [oak], rows: ["5"]}}}]
        output: [{request: {params: {q: [oak], rows: ["5"], fq: ["in_stock_b:true"]}}}]
    """

    class Config(StageConfig):
        params: list[Setting] = Field(description="The changes, in order.")

    config: Config

    def edit(self, params: Params) -> None:
        for setting in self.config.params:
            setting.apply(params)
