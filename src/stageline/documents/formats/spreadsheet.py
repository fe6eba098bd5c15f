"""The cells of an Excel workbook, through calamine."""

import io
import re
from collections.abc import Iterator
from typing import Any

from stageline.core.errors import RecordError
from stageline.documents.formats.content import ENCRYPTED, Content

MOST_CELLS = 30_000_000

_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d{1,7})"[^>]*(?<!/)>')


def workbook_text(content: Content) -> str:
    """Each sheet's name, and then its rows. A formula gives its last result."""
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError

    def lines(workbook: CalamineWorkbook) -> Iterator[str]:
        for name in workbook.sheet_names:
            if rows := workbook.get_sheet_by_name(name, load_merged_cells=False).to_python():
                yield name
                yield from ("\t".join(map(_shown, row)) for row in rows)

    try:
        return content.joined(lines(CalamineWorkbook.from_filelike(io.BytesIO(content.data))))
    except PasswordError:
        raise RecordError(ENCRYPTED) from None
    except CalamineError as error:
        raise RecordError(f"the workbook is damaged or encrypted: {error}") from None


def refuse_vast_sheet(xml: bytes) -> None:
    """calamine holds every cell up to the farthest, so one stray value could take all memory."""
    width = height = 0
    for cell in _CELL.finditer(xml):
        width, height = max(width, int(cell[1], 36)), max(height, int(cell[2]))
    columns = sum(26**place * (digit - 9) for place in range(3) if (digit := width // 36**place % 36))
    if columns * height > MOST_CELLS:
        raise RecordError(
            f"a sheet spans {height:,} rows of {columns:,} columns, and the limit is {MOST_CELLS:,} cells"
        )


def _shown(cell: Any) -> str:
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)
