"""CSV and TSV."""

from stageline.connectors.formats.base import Format
from stageline.connectors.formats.csv_encoder import CsvEncoder
from stageline.connectors.formats.csv_reader import CsvReader


class _TsvReader(CsvReader):
    usual_delimiter = "\t"


class _TsvEncoder(CsvEncoder):
    usual_delimiter = "\t"


Csv = Format(CsvReader, CsvEncoder)
Tsv = Format(_TsvReader, _TsvEncoder)
