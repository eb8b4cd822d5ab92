"""Content by its SHA-256, in a folder, in S3 or in memory."""

import logging
import os
import re
import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ooctx.errors import InvalidEntity, NotFound, Unavailable, quote
from ooctx.schema.blobs import content_hash

MEMORY = ":memory:"

_HASH = re.compile(r"[0-9a-f]{64}")
_BUCKET_AND_PREFIX = re.compile(r"s3://[\w.-]+(/[^?#*]*)?")

log = logging.getLogger("ooctx")


class Blobs(ABC):
    """Its errors may reach a server's callers, so only the log names the location."""

    _failures: tuple[type[Exception], ...] = (OSError,)

    def __init__(self, location: str) -> None:
        self.location = location

    def get(self, sha256: str) -> bytes:
        """The content, once it is known to match. `NotFound` if there is none."""
        with self._reported():
            try:
                content = self._read(_checked(sha256))
            except FileNotFoundError:
                log.warning("The blob %s is missing from %s", sha256, self.location)
                raise NotFound(
                    f"The blob {sha256} is missing. "
                    "Restore it from a backup, or save its content again."
                ) from None
        if content_hash(content) != sha256:
            log.warning("The blob %s in %s is damaged", sha256, self.location)
            raise Unavailable(
                f"The blob {sha256} doesn't match its hash, so it is not "
                "served. Restore it from a backup, or save its content again.",
                blob=sha256,
            )
        return content

    def put(self, content: bytes) -> str:
        """Store it whole and durably, over any damaged copy, and give its hash."""
        sha256 = content_hash(content)
        with self._reported():
            self._write(sha256, content)
        return sha256

    def has(self, sha256: str) -> bool:
        with self._reported():
            return self._exists(_checked(sha256))

    def delete(self, sha256: str) -> None:
        with self._reported(), suppress(FileNotFoundError):
            self._remove(_checked(sha256))

    def list(self) -> list[str]:
        """Every hash. Files with other names are not ours, and are left alone."""
        with self._reported():
            return sorted(filter(_HASH.fullmatch, self._names()))

    @contextmanager
    def _reported(self) -> Iterator[None]:
        try:
            yield
        except self._failures as error:
            log.warning("Can't use the blobs in %s: %s", self.location, error)
            raise Unavailable("Can't use the blobs. The cause is in the store's log.") from error

    @abstractmethod
    def _read(self, name: str) -> bytes: ...

    @abstractmethod
    def _write(self, name: str, content: bytes) -> None: ...

    @abstractmethod
    def _exists(self, name: str) -> bool: ...

    @abstractmethod
    def _remove(self, name: str) -> None: ...

    @abstractmethod
    def _names(self) -> Iterable[str]: ...


def open_blobs(location: str) -> Blobs:
    """The blobs in a folder or under `s3://bucket/prefix`. ":memory:" starts empty each time."""
    if location == MEMORY:
        return _Memory()
    if "://" not in location:
        return _Folder(location)
    if not _BUCKET_AND_PREFIX.fullmatch(location):
        raise InvalidEntity(
            "`blobs` is a folder or s3://bucket/prefix. Credentials and the endpoint come from "
            "AWS's own settings, such as AWS_ACCESS_KEY_ID and AWS_ENDPOINT_URL."
        )
    return _Bucket(location)


class _Folder(Blobs):
    """Not through fsspec, whose local files are never flushed to disk."""

    def _read(self, name: str) -> bytes:
        return self._path(name).read_bytes()

    def _write(self, name: str, content: bytes) -> None:
        path = self._path(name)
        new_folders = [folder for folder in path.parents if not folder.exists()]
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{secrets.token_hex(4)}.part")
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        for entry in (path, *new_folders):
            _flush_folder(entry.parent)

    def _exists(self, name: str) -> bool:
        return self._path(name).is_file()

    def _remove(self, name: str) -> None:
        self._path(name).unlink()

    def _names(self) -> Iterable[str]:
        return (path.name for path in Path(self.location).glob("??/*"))

    def _path(self, name: str) -> Path:
        return Path(self.location, name[:2], name)


class _Bucket(Blobs):
    def __init__(self, location: str) -> None:
        super().__init__(location)
        try:
            from botocore.exceptions import BotoCoreError, ClientError
            from s3fs import S3FileSystem
        except ImportError as error:
            raise Unavailable(
                "s3:// needs a driver that isn't installed. Run: pip install 'ooctx[s3]'"
            ) from error
        self._failures = (OSError, BotoCoreError, ClientError)
        self._files = S3FileSystem(skip_instance_cache=True, use_listings_cache=False)

    def _read(self, name: str) -> bytes:
        return bytes(self._files.cat_file(self._path(name)))

    def _write(self, name: str, content: bytes) -> None:
        self._files.pipe_file(self._path(name), content)

    def _exists(self, name: str) -> bool:
        return bool(self._files.exists(self._path(name)))

    def _remove(self, name: str) -> None:
        self._files.rm_file(self._path(name))

    def _names(self) -> Iterable[str]:
        return (path.rpartition("/")[2] for path in self._files.find(self.location, maxdepth=2))

    def _path(self, name: str) -> str:
        return f"{self.location.rstrip('/')}/{name[:2]}/{name}"


class _Memory(Blobs):
    def __init__(self) -> None:
        super().__init__(MEMORY)
        self._held: dict[str, bytes] = {}

    def _read(self, name: str) -> bytes:
        if name not in self._held:
            raise FileNotFoundError
        return self._held[name]

    def _write(self, name: str, content: bytes) -> None:
        self._held[name] = content

    def _exists(self, name: str) -> bool:
        return name in self._held

    def _remove(self, name: str) -> None:
        self._held.pop(name, None)

    def _names(self) -> Iterable[str]:
        return self._held.copy()


def _checked(sha256: str) -> str:
    if not _HASH.fullmatch(sha256):
        raise InvalidEntity(f"A blob's hash is 64 hexadecimal digits, not {quote(sha256)}.")
    return sha256


def _flush_folder(folder: Path) -> None:
    if os.name == "posix":  # elsewhere a folder can't be opened
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
