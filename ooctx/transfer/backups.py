"""Moves a namespace to a backup file and back."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ooctx.errors import Conflict, InvalidEntity, Unavailable
from ooctx.lifecycle.progress import Progress, reported
from ooctx.storage import maintenance
from ooctx.storage.backend import LOADING, Amendment, Backend, Row, State, Version
from ooctx.storage.maintenance import Seal
from ooctx.transfer import archive


@dataclass
class Backup:
    """What a backup file holds."""

    revision: int = 0
    versions: int = 0
    blobs: int = 0

    def _count(self, item: archive.Item) -> archive.Item:
        self.versions += isinstance(item, Version)
        self.blobs += isinstance(item, archive.Blob)
        if isinstance(item, Seal):
            self.revision = item.revision
        return item


def save(backend: Backend, path: Path, progress: Progress) -> Backup:
    held, items = Backup(), maintenance.dump(backend, time.time_ns() // 1000)
    archive.write(path, map(held._count, reported(items, progress, "writing")))
    return held


def verify(path: Path, progress: Progress) -> tuple[Backup, int]:
    """Read a file through. Gives what it holds, and in how many rows."""
    held = Backup()
    rows = sum(1 for _ in map(held._count, reported(archive.read(path), progress, "verifying")))
    if not held.revision:
        raise InvalidEntity(f"{path} is cut short. Restore a whole copy.")
    return held, rows


def load(backend: Backend, path: Path, rows: int, progress: Progress) -> None:
    """Fill an empty namespace from a verified file, or leave it empty."""
    claims: list[State] = []

    def stream() -> Iterator[Row | Seal]:
        claims.append(backend.state())
        for item in reported(archive.read(path), progress, "restoring", rows):
            if not isinstance(item, archive.Blob):
                yield item

    try:
        maintenance.load(backend, stream())
    except Conflict:  # another restore has taken the namespace over
        raise
    except BaseException:
        for claim in claims:
            ours: dict[str, int | str] = {"revision": LOADING, "epoch": claim.epoch}
            with suppress(Unavailable):  # it then refuses all use until the next restore
                backend.amend(Amendment(ours, clear=True, state=State()._asdict()))
        raise
