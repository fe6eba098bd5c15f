"""The `validate` stage."""

from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from stageline.core import codec
from stageline.core.batch import Batch
from stageline.core.checking import Checker
from stageline.core.columns import values_of
from stageline.core.context import Context
from stageline.core.declarations import Name
from stageline.core.errors import UsageError, describe
from stageline.core.properties import LocalPath, Verbatim
from stageline.core.records import FieldPath
from stageline.core.results import Results
from stageline.core.stage import Stage, StageConfig

_MOST_REASONS = 5


class Validate(Stage):
    """Fail the records that do not fit a JSON Schema, and say where and why.

    It sees a record as JSON output has it, so dates are text. A `$ref` may point only within the schema.
    """

    tags = ("check", "schema", "json")
    example = """
        stage:
          schema:
            required: [sku]
            properties: {price: {type: number, minimum: 0}}
        input: [{sku: A1, price: 4}]
        output: [{sku: A1, price: 4}]
    """
    mutates = "nothing"

    class Config(StageConfig):
        schema_: Annotated[dict[str, Any] | None, Verbatim()] = Field(
            None, alias="schema", description="The JSON Schema. Its `$schema` names the draft; the default is 2020-12."
        )
        file: LocalPath | None = Field(None, description="In place of `schema`: a JSON file that holds it.")
        field: Name | None = Field(None, description="Check each value of this field, and not the whole record.")
        formats: bool = Field(True, description="Also check `format`, such as `email` and `date`.")

        @model_validator(mode="after")
        def _has_one_schema(self) -> Self:
            if (self.schema_ is None) == (self.file is None):
                raise ValueError('give either "schema" or "file"')
            return self

    config: Config

    def check(self, checker: Checker) -> None:
        if self.config.file:
            checker.depends_on(self.config.file)
        try:
            self._compiled()
        except UsageError as error:
            checker.report(str(error), ("file" if self.config.file else "schema",))

    def _compiled(self) -> Any:
        import jsonschema_rs

        file: Path | None = self.config.file
        try:
            schema = codec.parse_json(file.read_text("utf-8-sig") if file else codec.to_json(self.config.schema_))
            return jsonschema_rs.validator_for(schema, validate_formats=self.config.formats, offline=True)
        except OSError as error:
            raise UsageError(describe(error)) from None
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            raise UsageError(f"not a usable JSON Schema: {getattr(error, 'message', error)}") from None

    def open(self, context: Context) -> None:
        self._validator = self._compiled()

    def process_batch(self, batch: Batch, results: Results) -> None:
        records = batch.records
        if codec.TAG_BYTE in (data := codec.encode_valid(records)):
            records = codec.parse_json(codec.plain(data))
        path, is_valid = self.config.field and FieldPath(self.config.field), self._validator.is_valid
        for index, record in enumerate(records):
            for value in values_of(path.get(record)) if path else (record,):
                if not is_valid(value):
                    results.fail(index, self._reasons(value, [path.name] if path else []))

    def _reasons(self, value: Any, above: list[str]) -> str:
        reasons = []
        for error in islice(self._validator.iter_errors(value), _MOST_REASONS):
            name = ".".join(map(str, [*above, *error.instance_path]))
            message = error.message if len(error.message) < 240 else f"{error.message[:80]}...{error.message[-140:]}"
            reasons.append(f'field "{name}": {message}' if name else message)
        return "; ".join(reasons)
