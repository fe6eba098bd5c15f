"""The `project` stage."""

from typing import Self

from pydantic import Field, model_validator

from stageline.core.errors import RecordError
from stageline.core.records import Record
from stageline.core.stage import Stage, StageConfig


class Project(Stage):
    """Choose and rename top-level fields in one step. Fields keep their order, and two can swap their names."""

    tags = ("fields", "rename")
    example = """
        stage: {drop: [secret], rename: {a: b, b: a}}
        input: [{a: 1, b: 2, secret: 3}]
        output: [{b: 1, a: 2}]
    """
    mutates = "nothing"

    class Config(StageConfig):
        keep: list[str] | None = Field(None, description="The only fields to keep.")
        drop: list[str] = Field([], description="The fields to remove.")
        rename: dict[str, str] = Field({}, description="New names, by old name. A clash fails the record.")

        @model_validator(mode="after")
        def _keeps_or_drops(self) -> Self:
            if self.keep is not None and self.drop:
                raise ValueError('give either "keep" or "drop"')
            return self

    config: Config

    def process(self, record: Record) -> Record:
        keep, drop, rename = self.config.keep, self.config.drop, self.config.rename
        names = [name for name in record if name not in drop] if keep is None else [n for n in record if n in keep]
        made = {rename.get(name, name): record[name] for name in names}
        if len(made) < len(names):
            renamed = [rename.get(name, name) for name in names]
            raise RecordError(f'two fields would be named "{max(renamed, key=renamed.count)}"')
        return made
