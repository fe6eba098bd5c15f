"""Batches of the records that a library has decoded."""

from collections.abc import Callable, Sequence
from typing import Any

from stageline.core import codec
from stageline.core.batch import Batch, Intake, Unreadable
from stageline.core.errors import RecordError
from stageline.core.limits import Limits
from stageline.core.records import Meta


def batch_of(items: Sequence[Any], origin: Callable[[int], Meta], limits: Limits, *, share: bool = False) -> Batch:
    """Each item is a record, which is checked, or else `Unreadable`.

    With `share`, the batch keeps the dicts, which must hold only a record's own types and belong to no one else.
    """
    lines: list[bytes] = []
    unreadable: list[Unreadable] = []
    skipped: set[int] = set()
    emit = codec.encoder(limits, lines.append)
    for row, item in enumerate(items):
        try:
            emit(item)
        except RecordError as error:
            skipped.add(row)
            unreadable.append(item if type(item) is Unreadable else Unreadable(error.message, repr(item), origin(row)))
    if not skipped:
        return Batch(Intake(origin, lines.__getitem__), len(lines), lines=lines, records=list(items) if share else None)
    rows = [row for row in range(len(items)) if row not in skipped]
    return Batch(Intake(lambda row: origin(rows[row]), lines.__getitem__, unreadable), len(lines), lines=lines)
