"""The three ways to go through rows so that reading can go on from a position.

Each yields lists of rows, with the position after each list.
"""

import hashlib
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from typing import Any

import msgspec

from stageline.connectors.sql.database import bound, sa
from stageline.core.errors import FatalError, suggest

Row = tuple[Any, ...]
Chunk = tuple[list[Row], Any]

_DIGEST = 10
_packed = msgspec.msgpack.Encoder(enc_hook=str).encode


class Scan:
    """Streams the rows of statements. `wanted` gives the number of bytes to fetch at once."""

    def __init__(self, connection: Any, wanted: Callable[[], int]) -> None:
        self._connection, self._wanted = connection, wanted
        self.names: list[str] = []

    def _fetch(self, statement: Any, *, stream: bool = True) -> Iterator[list[Row]]:
        with self._connection.execute(statement, execution_options={"stream_results": stream}) as result:
            self.names = list(result.keys())
            if repeated := [name for name, count in Counter(self.names).items() if count > 1]:
                raise FatalError(f'the query has two columns named "{repeated[0]}"; rename one with AS')
            count = 16
            while rows := list(map(tuple, result.fetchmany(count))):
                yield rows
                sample = rows[:: len(rows) // 8 + 1]
                row_bytes = len(_packed(sample)) // len(sample) + sum(map(len, self.names))
                count = min(max(self._wanted() // (row_bytes + 16), 1), count * 8)

    def by_key(self, rows: Any, key: Sequence[str], position: Any) -> Iterator[Chunk]:
        """A table in the order of its primary key. The position is the last key."""
        columns = list(map(sa.column, key))
        statement = sa.select(sa.text("*")).select_from(rows).order_by(*columns)
        if position is not None:
            same = [column == bound(value) for column, value in zip(columns, position, strict=True)]
            later = (sa.and_(*same[:at], column > bound(position[at])) for at, column in enumerate(columns))
            statement = statement.where(sa.or_(*later))
        for some in self._fetch(statement):
            last = [some[-1][self.names.index(name)] for name in key]
            yield some, None if None in last else last

    def by_count(self, statement: Any, position: Any) -> Iterator[Chunk]:
        """Any query. To go on, it is run again, and must start with the same rows: the position has their checksum."""
        passed, expected = position or (0, 0)
        count = checksum = 0
        for some in self._fetch(statement):
            if count < passed:
                old, some = some[: passed - count], some[passed - count :]
                count, checksum = count + len(old), _checksum(old, checksum)
                if count == passed and checksum != expected:
                    break
            if some:
                count, checksum = count + len(some), _checksum(some, checksum)
                yield some, [count, checksum]
        else:
            if count >= passed:
                return
        raise FatalError("the query now gives other rows, or another order, so it cannot go on; run it from the start")

    def by_cursor(self, rows: Any, cursor: str, position: Any) -> Iterator[Chunk]:
        """The rows that are new since `position`, by a column that only grows.

        Rows that share the last value, and rows with no value, are asked for again, as more of them may have come.
        The position has a digest of each that was sent, so that none is sent twice.
        """
        everything = sa.select(sa.text("*")).select_from(rows)
        list(self._fetch(everything.where(sa.false()), stream=False))
        alike = [name for name in self.names if name == cursor] or [
            n for n in self.names if n.lower() == cursor.lower()
        ]
        if not alike:
            raise FatalError(f'there is no column "{cursor}" for the cursor{suggest(cursor, self.names)}')
        at, column = self.names.index(alike[0]), sa.column(alike[0])
        state = position or {"value": None, "sent": [], "empty": []}
        sent = _counted(state["empty"])
        for some in self._fetch(everything.where(column.is_(None))):
            if some := [row for row in some if not _take(sent, row)]:
                state = state | {"empty": [*state["empty"], b"".join(map(_digest, some))]}
                yield some, state
        start, sent = state["value"], _counted(state["sent"])
        newer = column.is_not(None) if start is None else column >= bound(start)
        for some in self._fetch(everything.where(newer).order_by(column)):
            if some[0][at] == start:
                some = [row for row in some if row[at] != start or not _take(sent, row)]
            if some:
                value = some[-1][at]
                digests = b"".join(map(_digest, takewhile(lambda row: row[at] == value, reversed(some))))  # noqa: B023
                state = state | {"value": value, "sent": [*(state["sent"] if value == state["value"] else ()), digests]}
                yield some, state


def _checksum(rows: Sequence[Row], start: int) -> int:
    # Without the list's own header, it does not matter where one list ends and the next starts.
    header = len(_packed([None] * len(rows))) - len(rows)
    return zlib.crc32(memoryview(_packed(rows))[header:], start)


def _digest(row: Row) -> bytes:
    return hashlib.blake2b(_packed(row), digest_size=_DIGEST).digest()


def _counted(chunks: Sequence[bytes]) -> Counter[bytes]:
    return Counter(chunk[at : at + _DIGEST] for chunk in chunks for at in range(0, len(chunk), _DIGEST))


def _take(sent: Counter[bytes], row: Row) -> bool:
    """Whether the row was sent before. Of identical rows, as many were as were counted."""
    if not sent[digest := _digest(row)]:
        return False
    sent[digest] -= 1
    return True
