"""The `split` stage."""

from typing import Annotated, Literal

from pydantic import Field

from stageline.core.context import Context
from stageline.core.declarations import Meanings, Name
from stageline.core.records import FieldPath, Record
from stageline.core.stage import Stage, StageConfig


class Split(Stage):
    """Make one record for each item of a list. A record whose field is absent, or is not a list, goes on as it is."""

    tags = ("flow", "multi-valued")
    example = """
        stage: {field: items}
        input: [{order: 7, items: [tea, milk]}]
        output: [{order: 7, items: tea}, {order: 7, items: milk}]
    """
    mutates = "nothing"

    class Config(StageConfig):
        field: Name = Field(description="The list. In each new record, one item takes its place.")
        position: Name | None = Field(None, description="A field for the item's place in the list, from 0.")
        on_empty: Annotated[Literal["keep", "drop"], Meanings(keep="It goes on as it is.", drop="It is dropped.")] = (
            Field("keep", description="What becomes of a record whose list is empty.")
        )

    config: Config

    def open(self, context: Context) -> None:
        self._field = FieldPath(self.config.field)
        self._position = FieldPath(self.config.position) if self.config.position else None

    def process(self, record: Record) -> Record | list[Record]:
        items = self._field.get(record)
        if type(items) is not list or (not items and self.config.on_empty == "keep"):
            return record
        made = [dict(record) for _ in items]
        for position, item in enumerate(items):
            self._field.set(made[position], item)
            if self._position:
                self._position.set(made[position], position)
        return made
