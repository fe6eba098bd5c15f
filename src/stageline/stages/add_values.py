"""The `add_values` stage."""

from pydantic import Field

from stageline.core.columns import values_of
from stageline.core.declarations import Name, Value
from stageline.core.per_record import PerRecord, PerRecordConfig, PerRecordStage
from stageline.core.records import FieldPath, Record


class AddValues(PerRecordStage):
    """Add values after those that a field has. The result is always a list."""

    tags = ("fields", "multi-valued")
    example = """
        stage: {field: tags, values: [checked, "{{ record.shop }}"]}
        input: [{shop: leeds, tags: new}]
        output: [{shop: leeds, tags: [new, checked, leeds]}]
    """
    mutates = "on_success"

    class Config(PerRecordConfig):
        field: PerRecord[Name] = Field(description="The field to add to.")
        values: PerRecord[Value] = Field(description="A list of values, or one value.")

    config: Config

    def process(self, record: Record) -> Record:
        path = FieldPath(self.config.field)
        path.set(record, values_of(path.get(record)) + values_of(self.config.values))
        return record
