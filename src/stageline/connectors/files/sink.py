"""The `file` sink."""

import os
from pathlib import Path
from typing import Any

from pydantic import Field

from stageline.connectors.files.compression import compress, split_compression
from stageline.connectors.files.destinations import Destination, Extension, Replacement, Stream, Token, hidden_files
from stageline.connectors.files.feed import is_utf8
from stageline.connectors.formats.base import Encoder, format_of
from stageline.connectors.formats.options import WriteOptions
from stageline.core.batch import Batch
from stageline.core.checking import Checker
from stageline.core.context import Context
from stageline.core.errors import UsageError
from stageline.core.properties import Location
from stageline.core.results import Results
from stageline.core.sink import Sink


class FileSink(Sink):
    """Write records to a file, which appears whole or not at all: JSON lines, JSON, CSV, TSV, plain lines and more."""

    type_name = "file"
    tags = ("file", "csv", "json")
    example = """
        sink:
          path: out/orders.csv.gz
    """
    may_reject = False

    class Config(WriteOptions):
        path: Location = Field(description="The file, or - for standard output. It may end in .gz or .zst.")

    config: Config
    _destination: Destination

    def check(self, checker: Checker) -> None:
        if os.path.isdir(self.config.path):
            checker.report("this is a folder; name a file", ("path",))
            return
        try:
            if not self._encoder_class().takes_encoding and not is_utf8(self.config.encoding):
                checker.report("this format is always written in UTF-8", ("encoding",))
        except UsageError as error:
            checker.report(str(error), ("format" if self.config.format else "path",))

    def open(self, context: Context) -> None:
        self._encoder = self._encoder_class()(self.config, context)
        self._compression = split_compression(self.config.path)[1]
        path = self.config.path
        self._is_stream = (
            path == "-" or path.startswith("/dev/std") or (os.path.exists(path) and not os.path.isfile(path))
        )
        self._path = Path(path if self._is_stream else os.path.realpath(path))
        self.holds_output = not self._is_stream

    def encode(self, batch: Batch, results: Results) -> Any:
        payload = self._encoder.encode(batch, results)
        return compress(payload, self._compression) if self._encoder.streams else payload

    def begin(self, *, append: bool) -> None:
        self._start(None, append)

    def recover(self, token: Any) -> None:
        same_file = token["file"] == self._path.name
        self._start(token if same_file else None, token["append"] or not same_file)

    def _start(self, token: Token | None, append: bool) -> None:
        self.close()
        kind = Stream if self._is_stream else Extension if append and self._encoder.streams else Replacement
        if not self._is_stream:
            self._path.parent.mkdir(parents=True, exist_ok=True)
        self._destination = kind(self._path, self._encoder, self._compression, token, append)

    def write(self, payload: Any) -> None:
        self._destination.write(payload)

    def commit(self) -> Any:
        return self._destination.commit() | {"file": self._path.name}

    def finish(self) -> Any:
        return self._destination.finish() | {"file": self._path.name}

    def publish(self) -> None:
        self._destination.publish()

    def abandon(self, token: Any) -> None:
        for path in () if self._is_stream else hidden_files(self._path.with_name(token["file"]), token["id"]):
            path.unlink(missing_ok=True)

    def output(self) -> str | None:
        return None if self._is_stream else self.config.path

    def close(self) -> None:
        if hasattr(self, "_destination"):
            self._destination.cleanup.close()

    def _encoder_class(self) -> type[Encoder]:
        encoder = format_of(self.config.path, self.config.format).encoder
        if encoder is None:
            raise UsageError(f"the format of {os.path.basename(self.config.path)} can be read, but not written")
        return encoder
