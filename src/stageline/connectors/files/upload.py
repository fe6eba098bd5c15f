"""A file sink's output as one object in a store."""

import os
import shutil
from pathlib import Path

from stageline.connectors.files.destinations import Replacement, Token
from stageline.connectors.files.folders import RemoteFolder
from stageline.connectors.formats.base import Encoder


class Upload(Replacement):
    """Builds the file at a local path, and uploads it at the end.

    An object cannot be added to, so a run that adds fetches it first. Such a run uploads before its last commit, as
    its source must not hear of records that are only on this disk.
    """

    def __init__(
        self,
        folder: RemoteFolder,
        path: Path,
        encoder: Encoder,
        compression: str | None,
        token: Token | None,
        append: bool,
    ) -> None:
        self._folder = folder
        if append and not (token and token["finished"]):
            folder.download(path.name, path)
        super().__init__(path, encoder, compression, token, append)

    def ready(self) -> bool:
        return not self.append

    def finish(self) -> Token:
        if not self.finished and self.append and self.encoder.streams and self.path.exists():
            shutil.copyfile(self.path, self.staged_path)
            with open(self.staged_path, "a+b") as staged, open(self.spool_path, "rb") as spool:
                if staged.tell() and not self.compression and os.pread(staged.fileno(), 1, staged.tell() - 1) != b"\n":
                    staged.write(b"\n")
                shutil.copyfileobj(spool, staged)
        token = super().finish()
        if self.append:
            self.publish()
        return token

    def publish(self) -> None:
        finished = self.staged_path if self.staged_path.exists() or not self.encoder.streams else self.spool_path
        if finished.exists():
            self._folder.upload(finished, self.path.name)
        for path in (self.spool_path, self.staged_path, self.path):
            path.unlink(missing_ok=True)
