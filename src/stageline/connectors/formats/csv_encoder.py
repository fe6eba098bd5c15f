"""Writes CSV that loses no late field, and in which text stays text in a spreadsheet."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, BinaryIO

from stageline.connectors.files.feed import is_utf8
from stageline.connectors.formats.base import Encoder
from stageline.core import codec
from stageline.core.batch import Batch
from stageline.core.results import Results

_AS_THEY_ARE = frozenset({int, float, type(None)})
_may_have_formula = re.compile(r"\0\s*[-+=@]").search
_is_formula = re.compile(
    r"""\s*(?:
        =.                                               # always
      | @(?=.*[(|=+])                                    # but not @name
      | [-+](?!-*\s*$
             | \s*[$€£]?[\d(.][\d\s().,/'-]*(?:[eE][-+]?\d+|%|(?:x|ext\.?)\s*\d+)?\s*$)  # but no number or phone
    )""",
    re.VERBOSE | re.DOTALL,
).match


class CsvEncoder(Encoder):
    """Each batch has its own columns. Assembling the file brings them together, in the order first seen."""

    usual_delimiter = ","
    takes_encoding = True

    def encode(self, batch: Batch, results: Results) -> tuple[list[str], bytes]:
        records = batch.records
        if not is_utf8(self.options.encoding):
            records = [record for index, record in enumerate(records) if self._can_encode(record, index, results)]
        names = list(dict.fromkeys(chain(self.options.columns or (), chain.from_iterable(records))))
        columns = [self._cells([record.get(name) for record in records]) for name in names]
        return names, self._text(zip(*columns, strict=True) if names else [[""]] * len(records)).encode()

    def _can_encode(self, record: dict[str, Any], index: int, results: Results) -> bool:
        try:
            codec.to_json(record).encode(self.options.encoding)
        except UnicodeEncodeError as error:
            results.fail(
                index, f'{self.options.encoding} has no "{error.object[error.start]}"; choose another `encoding`'
            )
            return False
        return True

    def _cells(self, values: list[Any]) -> list[Any]:
        types = set(map(type, values))
        if types <= _AS_THEY_ARE:
            return values
        texts = values if types == {str} else ["" if value is None else codec.to_text(value) for value in values]
        if not self.options.escape_formulas or str not in types or not _may_have_formula("\0" + "\0".join(texts)):
            return texts
        formulas = [index for index, text in enumerate(texts) if _is_formula(text)]
        for index in formulas:
            texts[index] = "'" + texts[index]
        if formulas:
            self.context.count("formulas_escaped", len(formulas))
        return texts

    def _text(self, rows: Iterable[Sequence[Any]]) -> str:
        text = io.StringIO(newline="")
        csv.writer(text, delimiter=self.options.delimiter or self.usual_delimiter).writerows(rows)
        return text.getvalue()

    def _rows(self, text: Iterable[str]) -> Iterator[list[str]]:
        return csv.reader(text, delimiter=self.options.delimiter or self.usual_delimiter)

    def assemble(self, payloads: Callable[[], Iterable[Any]], previous: BinaryIO | None) -> Iterator[bytes]:
        options = self.options
        encoding = "utf-8-sig" if is_utf8(options.encoding) else options.encoding
        old_rows = self._rows(io.TextIOWrapper(previous, encoding, newline="") if previous else ())
        old_names = next(old_rows, []) if options.header else []
        seen = dict.fromkeys(chain(options.columns or (), chain.from_iterable(names for names, _ in payloads())))
        titles = dict(zip(seen, self._cells(list(seen)), strict=True))
        header = old_names + [title for title in titles.values() if title not in old_names]
        encode = codecs.getincrementalencoder(options.encoding)().encode
        if options.header and header:
            yield encode(self._text([header]))
        while rows := list(islice(old_rows, 5000)):
            yield encode(self._text(row + [""] * (len(header) - len(row)) for row in rows))
        for names, data in payloads():
            own = {titles[name]: column for column, name in enumerate(names)}
            if list(own) != header:
                order = [own.get(title) for title in header]
                rows = list(self._rows(io.StringIO(data.decode(), newline="")))
                yield encode(self._text(["" if column is None else row[column] for column in order] for row in rows))
            else:
                yield data if options.encoding == "utf-8" else encode(data.decode())
