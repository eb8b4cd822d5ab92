"""Where a namespace keeps its blobs, and how they get there before a commit names them."""

import hashlib
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from urllib.parse import quote as percent_encode
from weakref import WeakKeyDictionary

from ooctx.errors import InvalidEntity, Overtaken, SchemaError
from ooctx.graph.record import Record
from ooctx.graph.registration import Registration
from ooctx.graph.stored import StoredSnapshot
from ooctx.schema.blobs import held_by, mentions
from ooctx.storage.backend import Backend
from ooctx.storage.blobs import MEMORY, Blobs, open_blobs

_SHELVES: WeakKeyDictionary[Backend, "Shelf"] = WeakKeyDictionary()


class Shelf:
    """Each namespace has a folder of its own, so that collecting one can't harm another."""

    def __init__(self, url: str, namespace: str) -> None:
        path = url.removeprefix("sqlite:///")
        self._in_memory = path == MEMORY
        self._file = None if "://" in path or self._in_memory else os.path.realpath(path)
        self._namespace = namespace
        self._opened: dict[str, Blobs] = {}

    def attach(self, backend: Backend) -> None:
        _SHELVES[backend] = self

    def setting(self, folder: str, epoch: str) -> str:
        """What a registration keeps for the folder or `s3://` URL that a user has named."""
        if "://" not in folder:
            folder = os.path.realpath(os.path.expanduser(folder))
            # One that lies beside a SQLite file moves with it.
            if self._file and folder.startswith(os.path.dirname(self._file) + os.sep):
                folder = os.path.relpath(folder, os.path.dirname(self._file))
        return f"{folder.rstrip('/')}/{self._folder_name(epoch)}"

    def location(self, setting: str) -> str | None:
        """What `open_blobs` takes, given a registration's `blobs`. None if there is no place."""
        if self._file and "://" not in setting:
            default = os.path.join(f"{self._file}.blobs", self._folder_name())
            return os.path.join(os.path.dirname(self._file), setting or default)
        return setting or (MEMORY if self._in_memory else None)

    def open(self, setting: str) -> Blobs:
        location = self.location(setting)
        if location is None:
            raise SchemaError(
                "This store has no place for blobs yet. Open it once with one that all of its "
                'processes can reach: ooctx.open(..., blobs="s3://bucket/prefix") or a folder.'
            )
        if location not in self._opened:
            self._opened.setdefault(location, open_blobs(location))
        return self._opened[location]

    def _folder_name(self, salt: str = "") -> str:
        # The hash keeps apart names that differ only in case, or only past the cut.
        suffix = hashlib.sha256(f"{self._namespace}\0{salt}".encode()).hexdigest()[:12]
        return f"{percent_encode(self._namespace, safe='')[:64]}-{suffix}"


def shelf_of(backend: Backend) -> Shelf:
    return _SHELVES[backend]


def blobs_of(snapshot: StoredSnapshot) -> Blobs:
    return shelf_of(snapshot._backend).open(snapshot.registration.blobs)


def check_not_collecting(known: Registration) -> None:
    if known.collecting_until > time.time_ns() // 1000:
        raise Overtaken("Blobs are being collected. Run the transaction again in a moment.")


def deposit(
    base: StoredSnapshot,
    contents: Mapping[str, bytes],
    staged: Iterable[Record],
    writes: Sequence[tuple[Record, Record]],
    *,
    dry_run: bool,
) -> None:
    """Make sure that every blob that the writes name is stored.

    A collection begins by changing the registration, on which every commit depends. So what is
    stored now is still there if the commit is accepted.
    """
    given = contents.keys() & {each for record in staged for each in mentions(record.data)}
    claimed = [
        (after.token, name, blob)
        for before, after in writes
        for name, blob in held_by(after.type, after.data).items()
        if blob.sha256 not in given and blob not in held_by(before.type, before.data).values()
    ]
    if not given and not claimed:
        return
    blobs = blobs_of(base)
    if not dry_run:
        check_not_collecting(base.registration)
        for sha256 in given:
            blobs.put(contents[sha256])
    for token, name, blob in claimed:
        if not blobs.has(blob.sha256):
            raise InvalidEntity(
                f"{token}: {name} refers to a blob that this store doesn't have. Give its content."
            )
