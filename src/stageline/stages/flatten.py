"""The `flatten` stage."""

from typing import Annotated, Any, Literal

from pydantic import Field

from stageline.core.context import Context
from stageline.core.declarations import Meanings, Name
from stageline.core.errors import RecordError
from stageline.core.records import FieldPath, Record
from stageline.core.stage import Stage, StageConfig


class Flatten(Stage):
    """Bring the fields of nested objects up to the top, under joined names. A name that two would share fails."""

    tags = ("fields", "nested")
    example = """
        stage: {lists: merge}
        input: [{id: 1, author: {name: Ada}, notes: [{page: 3}, {page: 9}]}]
        output: [{id: 1, author.name: Ada, notes.page: [3, 9]}]
    """
    mutates = "nothing"

    class Config(StageConfig):
        field: Name | None = Field(None, description="The one field to flatten. The default is the whole record.")
        separator: str = Field(".", description="What joins the names.")
        lists: Annotated[
            Literal["keep", "index", "merge"],
            Meanings(
                keep="A list stays as it is.",
                index="Each item gets a field, such as `notes.0.page`.",
                merge="The items' fields become multi-valued, as search engines want them.",
            ),
        ] = Field("keep", description="What becomes of lists.")
        depth: int = Field(250, ge=1, description="How many levels to bring up.")

    config: Config

    def open(self, context: Context) -> None:
        self._field = FieldPath(self.config.field) if self.config.field else None

    def process(self, record: Record) -> Record:
        path = self._field
        if path is None:
            made, nested = {}, record
        elif type(path.get(record)) in (dict, list):
            made = dict(record)
            nested = {path.name if path.key in record else self.config.separator.join(path.parts): path.pop(made)}
        else:
            return record
        self._add(made, "", nested, self.config.depth)
        return made

    def _add(self, made: Record, prefix: str, nested: Record, depth: int) -> None:
        separator, lists = self.config.separator, self.config.lists
        for key, value in nested.items():
            name, kind = prefix + key, type(value)
            if kind is dict and value and depth:
                self._add(made, name + separator, value, depth - 1)
            elif kind is list and value and depth and lists == "index":
                self._add(made, name + separator, {str(n): item for n, item in enumerate(value)}, depth - 1)
            elif kind is list and value and depth and lists == "merge":
                self._add(made, "", self._merged(name, value, depth), 0)
            elif name in made:
                raise RecordError(f'two fields would be named "{name}"; choose another separator')
            else:
                made[name] = value

    def _merged(self, name: str, items: list[Any], depth: int) -> Record:
        merged: dict[str, list[Any]] = {}
        for item in items:
            own: Record = {}
            self._add(own, "", {name: item}, depth)
            for key, value in own.items():
                merged.setdefault(key, []).extend(value if type(value) is list else [value])
        return merged
