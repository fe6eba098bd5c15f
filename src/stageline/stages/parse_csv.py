"""The `parse_csv` stage."""

import csv
import io
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from stageline.core.batch import Batch
from stageline.core.columns import quoted, text_of, values_of
from stageline.core.context import Context
from stageline.core.declarations import Meanings
from stageline.core.errors import RecordError
from stageline.core.records import FieldPath, Record
from stageline.core.results import Results
from stageline.core.stage import Stage
from stageline.core.value_stage import ParserConfig, ParserStage


class ParseCsv(ParserStage):
    """Read delimited text from a field. Cells are text, and a row with too many or too few fails the record."""

    tags = ("parse", "csv")
    example = """
        stage: {field: line, columns: [sku, name], merge: true}
        input: [{line: '42,"Tea, green"'}]
        output: [{line: '42,"Tea, green"', sku: "42", name: "Tea, green"}]
    """
    mutates = "on_success"

    class Config(ParserConfig):
        columns: list[str] | None = Field(None, description="The cells' names. With no names, a row is a list.")
        header: bool = Field(False, description="Whether the first row has the names. `columns` replace them.")
        delimiter: str = Field(",", min_length=1, max_length=1, description="The character between cells.")
        quote: str = Field('"', max_length=1, description="The character around cells; empty for none.")
        rows: Annotated[
            Literal["one", "list", "records"],
            Meanings(
                one="The text is one row; more fail the record.",
                list="The result is a list of rows.",
                records="Each row makes a copy of the record, without the text.",
            ),
        ] = Field("one", description="How many rows there are, and where they go.")

        @model_validator(mode="after")
        def _is_consistent(self) -> Self:
            if self.merge and not (self.columns or self.header):
                raise ValueError('"merge" needs names, from "columns" or "header"')
            if self.delimiter in (self.quote, "\n", "\r") or len(set(self.columns or ())) < len(self.columns or ()):
                raise ValueError("the delimiter must differ from the quote and from line ends, and columns be unique")
            return self

    config: Config

    def open(self, context: Context) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), context.limits.record_size))

    def _rows(self, text: str) -> list[list[str]]:
        delimiter, quote = self.config.delimiter, self.config.quote
        if "\n" not in text and "\r" not in text and not (quote and quote in text):
            return [text.split(delimiter)] if text else []
        quoting: Any = csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE
        lines = io.StringIO(text, newline="")
        reader = csv.reader(lines, delimiter=delimiter, quotechar=quote or None, quoting=quoting, strict=True)
        try:
            return [row for row in reader if len(row) > 1 or "".join(row).strip()]
        except csv.Error as error:
            raise RecordError(f"not valid CSV, at line {reader.line_num}: {error}") from None

    def change(self, value: Any) -> Any:
        config = self.config
        rows: list[Any] = self._rows(text_of(value).removeprefix("\ufeff"))
        header = rows.pop(0) if config.header and rows else None
        if names := config.columns or (header and _names_in(header)):
            for number, row in enumerate(rows):
                if len(row) != len(names):
                    raise RecordError(
                        f"row {number + 1} has {len(row)} cells for {len(names)} columns; check the delimiter"
                    )
                rows[number] = dict(zip(names, row, strict=True))
        if config.rows != "one":
            return rows
        if len(rows) > 1:
            raise RecordError(f"there are {len(rows)} rows; set rows to list or records")
        return rows[0] if rows else None

    def process_batch(self, batch: Batch, results: Results) -> None:
        if self.config.rows == "records":
            Stage.process_batch(self, batch, results)
        else:
            super().process_batch(batch, results)

    def process(self, record: Record) -> Any:
        rest, store = dict(record), self.store()
        texts = values_of(FieldPath(self.config.field).pop(rest))
        rows = [row for text in texts if text is not None for row in self.change(text)]
        made = [dict(rest) for _ in rows]
        for copy, row in zip(made, rows, strict=True):
            store(copy, row)
        return made or record


def _names_in(header: list[str]) -> list[str]:
    names = list(map(str.strip, header))
    if len(names) == 1 and (mark := next((mark for mark in ",;\t|" if mark in names[0]), None)):
        raise RecordError(f"the header is one cell with {quoted(mark)} in it; set the delimiter, or give columns")
    if not all(names) or len(set(names)) < len(names):
        raise RecordError(f"the header {quoted(names)} has an empty name, or a name twice; give columns")
    return names
