"""The `enrich` stage."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import Field

from stageline.core.batch import Batch
from stageline.core.checking import Checker
from stageline.core.columns import OnConflict, quoted, read_column, values_of, writer
from stageline.core.context import Context
from stageline.core.declarations import Meanings, Name, Value
from stageline.core.errors import RecordError
from stageline.core.records import MISSING, FieldPath, Record
from stageline.core.resource import Lookup, key_text
from stageline.core.results import Results
from stageline.core.stage import Stage, StageConfig
from stageline.core.value_stage import merger


class Enrich(Stage):
    """Add what a lookup has for a field's value. A batch's keys are asked for together."""

    tags = ("lookup", "join")
    example = """
        resources:
          countries: {type: lookup, entries: {fr: France, de: Germany}}
        stage: {lookup: countries, field: code, target: country}
        input: [{code: fr}, {code: [de, fr]}]
        output: [{code: fr, country: France}, {code: [de, fr], country: [Germany, France]}]
    """
    mutates = "on_success"

    class Config(StageConfig):
        lookup: str = Field(description="The name of a lookup resource.")
        field: Name = Field(description="The field that holds the key. A list of keys gives a list.")
        target: Name | None = Field(None, description="The field to write. Without it, a row's columns are merged in.")
        on_miss: Annotated[
            Literal["fail", "keep", "drop", "default"],
            Meanings(
                fail="Fail the record.",
                keep="The record goes on; in a list, that key gives null.",
                drop="Drop the record.",
                default="Use `default`.",
            ),
        ] = Field("fail", description="What happens when the lookup lacks the key, or the record has none.")
        default: Value = Field(None, description="The value for `on_miss: default`.")
        on_conflict: OnConflict = Field("overwrite", description="What to do with a target that has a value already.")

    config: Config

    def check(self, checker: Checker) -> None:
        checker.resource(self.config.lookup, ("lookup",), Lookup)
        if self.config.default is not None and self.config.on_miss != "default":
            checker.report('a default is used only with "on_miss: default"', ("default",))

    def open(self, context: Context) -> None:
        config = self.config
        self._field = FieldPath(config.field)
        self._store = (
            writer(FieldPath(config.target), config.on_conflict) if config.target else merger(config.on_conflict)
        )

    def process_batch(self, batch: Batch, results: Results) -> None:
        records, column = batch.records, read_column(batch.records, self._field)
        keys = dict[str, None]()
        for value in column:
            if type(value) is str:
                keys[value] = None
                continue
            with suppress(RecordError):
                keys.update((key_text(key), None) for key in values_of(value) if key is not None)
        table, store = self.context.resource(self.config.lookup).get_many(list(keys)) if keys else {}, self._store
        for index, value in enumerate(column):
            try:
                if type(value) is str and value in table:
                    store(records[index], table[value])
                elif not self._enriched(records[index], value, table):
                    results.drop(index)
            except RecordError as error:
                results.fail(index, error)

    def _enriched(self, record: Record, value: Any, table: Mapping[str, Any]) -> bool:
        config, keys = self.config, value if type(value) is list else [None if value is MISSING else value]
        found = [MISSING if key is None else table.get(key_text(key), MISSING) for key in keys]
        if MISSING in found:
            self.context.count("misses")
            key = keys[found.index(MISSING)]
            if config.on_miss == "fail":
                seen = "has no key for" if key is None else f"is {quoted(key)}, which is not in"
                raise RecordError(f'field "{self._field.name}" {seen} the lookup "{config.lookup}"')
            if config.on_miss == "drop" or (config.on_miss == "keep" and type(value) is not list):
                return config.on_miss == "keep"
            found = [config.default if item is MISSING else item for item in found]
        self._store(record, found if type(value) is list else found[0])
        return True
