"""Reads Excel and OpenDocument workbooks, through calamine."""

import csv
import datetime as dt
import io
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from stageline.connectors.decoded import batch_of
from stageline.connectors.files.input_file import InputFile
from stageline.connectors.formats.base import Format, Piece, Reader
from stageline.connectors.formats.cells import cell_conformer
from stageline.connectors.formats.csv_layout import find_layout
from stageline.core.batch import Batch
from stageline.core.errors import FatalError, suggest

_SAMPLE_ROWS = 50
_CELL_BYTES = 24

Row = tuple[int, list[Any]]


class _ExcelReader(Reader):
    """A sheet is read as CSV is, but its cells keep their types. The library holds one sheet in memory."""

    def pieces(self, file: InputFile, resume: Any, size: Callable[[], int]) -> Iterator[Piece | None]:
        self.needs_whole_file(file, "a workbook")
        first_sheet, after = resume or (0, 0)
        try:
            with file.open() as stream:
                workbook = CalamineWorkbook.from_filelike(io.BytesIO(stream.read()))
            names = self._sheets(workbook, file)
            for number, name in enumerate(names[first_sheet:], first_sheet):
                sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
                columns, rows = self._table(sheet, f'{file.name}, sheet "{name}"' if len(names) > 1 else file.name)
                rows = (row for row in rows if number > first_sheet or row[0] > after)
                while some := list(islice(rows, max(size() // (_CELL_BYTES * len(columns) or 1), 1))):
                    done = (number + some[-1][0] / (sheet.end[0] + 1 if sheet.end else 1)) / len(names)
                    yield Piece((name, columns, some), [number, some[-1][0]], done)
        except CalamineError as error:
            raise FatalError(f"{file.name} is not a workbook, or is damaged or has a password: {error}") from None

    def _sheets(self, workbook: CalamineWorkbook, file: InputFile) -> list[str]:
        chosen = self.options.sheet
        if chosen not in (None, "*"):
            alike = [name for name in workbook.sheet_names if name.strip().casefold() == chosen.strip().casefold()]
            if not alike:
                raise FatalError(f'{file.name} has no sheet "{chosen}"{suggest(chosen, workbook.sheet_names)}')
            return alike[:1]
        names = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        if len(names) > 1:
            names = [
                name for name in names if workbook.get_sheet_by_name(name, load_merged_cells=False).end is not None
            ]
        if len(names) > 1 and chosen is None:
            raise FatalError(f'{file.name} has data in the sheets {", ".join(names)}; set `sheet` to one, or to "*"')
        return names

    def _table(self, sheet: Any, where: str) -> tuple[tuple[str, ...], Iterator[Row]]:
        """The columns' names, and the rows below the header that are not blank."""
        if sheet.end is None:
            return (), iter(())
        numbered = islice(enumerate(sheet.iter_rows(), 1), self.options.skip_rows, None)
        sample = list(islice(numbered, sheet.start[0] + _SAMPLE_ROWS))
        text = io.StringIO()
        csv.writer(text).writerows(
            ["" if cell == "" else " ".join(str(_value(cell)).split()) for cell in cells] for _, cells in sample
        )
        options = self.options.model_copy(update={"delimiter": ","})
        layout = find_layout(text.getvalue(), options, ",", where, options.skip_rows + 1)
        if layout is None:
            return (), iter(())
        header = sample[layout.lines - 1][1] if layout.lines else None
        rows = chain(sample[layout.lines :], numbered)
        return layout.names, (row for row in rows if row[1] != header and not all(map(_is_blank, row[1])))

    def read(self, file: InputFile, content: Any, *, decode: bool) -> Batch:
        sheet, names, rows = content
        records = []
        for _, cells in rows:
            record = dict(zip(names, map(_value, cells), strict=False))
            for position, cell in enumerate(cells[len(names) :], len(names) + 1):
                if not _is_blank(cell):
                    record[f"column_{position}"] = _value(cell)
            records.append(record)
        batch = batch_of(
            records, lambda row: {"path": file.name, "line": rows[row][0], "sheet": sheet}, self.limits, share=True
        )
        return self.typed(batch, lambda: cell_conformer(self.options))


def _is_blank(cell: Any) -> bool:
    return type(cell) is str and not cell.strip()


def _value(cell: Any) -> Any:
    """A workbook has one kind of number, so a whole one is an integer. A length of time is in seconds."""
    if type(cell) is dt.timedelta:
        cell = cell.total_seconds()
    if type(cell) is float and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    return None if cell == "" else cell


Excel = Format(_ExcelReader, None)
