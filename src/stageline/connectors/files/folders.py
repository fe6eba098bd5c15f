"""A folder of finished files, on a disk or in an object store. A file in one appears whole or not at all."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from stageline.connectors.files.destinations import sync_folder
from stageline.connectors.files.remote import Storage, filesystem, reaching


class LocalFolder:
    """Names are relative to the folder. Each call can be made twice."""

    def __init__(self, path: str) -> None:
        self._path = Path(path)

    def put(self, name: str, chunks: Iterable[bytes]) -> int:
        """Store a file durably, and give its size."""
        hidden = self._path / f".{secrets.token_hex(8)}.part"
        self._path.mkdir(parents=True, exist_ok=True)
        try:
            with open(hidden, "wb") as file:
                file.writelines(chunks)
                file.flush()
                os.fsync(file.fileno())
                size = file.tell()
            self.move(hidden.name, name)
        finally:
            hidden.unlink(missing_ok=True)
        return size

    def exists(self, name: str) -> bool:
        """Whether there is such a file."""
        return (self._path / name).exists()

    def move(self, name: str, to: str) -> None:
        """Rename a file, unless that has been done."""
        target = self._path / to
        if target.exists() and not self.exists(name):
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        os.replace(self._path / name, target)
        for parent in Path(to).parents:
            sync_folder(self._path / parent / "_")

    def names(self) -> list[str]:
        """Every file, at any depth."""
        return [str(path.relative_to(self._path)) for path in self._path.rglob("*") if path.is_file()]

    def remove(self, names: Iterable[str]) -> None:
        """Delete files, and the folders that this leaves empty."""
        for name in names:
            (self._path / name).unlink(missing_ok=True)
            with suppress(OSError):
                for parent in Path(name).parents[:-1]:
                    (self._path / parent).rmdir()

    def remove_tree(self, name: str) -> None:
        """Delete a folder and all that is in it."""
        shutil.rmtree(self._path / name, ignore_errors=True)


class RemoteFolder:
    """As `LocalFolder`, under a URL."""

    def __init__(self, url: str, storage: Storage | None) -> None:
        self._url = url
        self._store, path = filesystem(url, storage)
        self._prefix = path.rstrip("/") + "/"

    def put(self, name: str, chunks: Iterable[bytes]) -> int:
        with tempfile.NamedTemporaryFile() as file:
            file.writelines(chunks)
            file.flush()
            self.upload(file.name, name)
            return file.tell()

    def upload(self, local: str | Path, name: str) -> None:
        """Store a copy of a local file."""
        with reaching(self._url):
            self._store.put_file(str(local), self._prefix + name)

    def download(self, name: str, local: Path) -> None:
        """Make a local copy of a file, or remove the local one if there is no such file."""
        local.unlink(missing_ok=True)
        with reaching(self._url), suppress(FileNotFoundError):
            self._store.get_file(self._prefix + name, str(local))

    def exists(self, name: str) -> bool:
        with reaching(self._url):
            try:
                return bool(self._store.info(self._prefix + name))
            except FileNotFoundError:
                return False

    def move(self, name: str, to: str) -> None:
        if self.exists(name) or not self.exists(to):
            with reaching(self._url):
                self._store.cp_file(self._prefix + name, self._prefix + to)
            self.remove([name])

    def names(self, below: str = "") -> list[str]:
        with reaching(self._url):
            return [name.removeprefix(self._prefix) for name in self._store.find(self._prefix + below)]

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            with reaching(self._url), suppress(FileNotFoundError):
                self._store.rm_file(self._prefix + name)

    def remove_tree(self, name: str) -> None:
        self.remove(self.names(name))
