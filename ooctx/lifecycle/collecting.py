"""Collects the blobs that no kept version refers to, and changes where blobs are kept."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from ooctx.errors import Conflict, InvalidEntity
from ooctx.graph.registration import Registration
from ooctx.graph.timeline import Timeline
from ooctx.lifecycle.registering import revise
from ooctx.lifecycle.shelf import blobs_of, check_not_collecting, shelf_of
from ooctx.schema.blobs import mentions
from ooctx.storage.backend import Backend

# Writers of blobs wait this long for a collector that has died. One that lives renews its hold
# when half is left, which allows for a slow deletion and for clocks that differ.
HOLD_MICROS = 20 * 10**6

_PAGE = 200


def collect_blobs(timeline: Timeline, actor: str = "") -> int:
    """Delete the blobs that no kept version refers to, and count them. Others may write."""
    base, backend = timeline.present(), timeline.backend
    if shelf_of(backend).location(base.registration.blobs) is None:
        return 0
    blobs = blobs_of(base)
    unused = set(blobs.list())
    if not (unused := unused and unused - referenced(backend)):
        return 0
    with _held(timeline, actor, "Collect blobs") as renew:
        now = timeline.present()
        if (now.head.epoch, now.registration.blobs) != (base.head.epoch, base.registration.blobs):
            raise Conflict("The namespace was purged, restored or moved meanwhile. Run this again.")
        unused -= _referenced_since(backend, base.revision)
        for sha256 in unused:
            renew()
            blobs.delete(sha256)
    return len(unused)


def place_blobs(timeline: Timeline, actor: str, folder: str) -> None:
    """Have every process keep blobs under `folder`, where those in use must be already."""
    base, backend, shelf = timeline.present(), timeline.backend, shelf_of(timeline.backend)
    old, new = base.registration.blobs, shelf.setting(folder, base.head.epoch)
    if old:  # the namespace's own folder keeps its name, so that it can be copied as it is
        new = f"{new.rpartition('/')[0]}/{old.rpartition('/')[2]}"
    if new == old:
        return
    target = shelf.open(new)

    def check(needed: set[str]) -> None:
        if absent := needed and needed.difference(target.list()):
            raise InvalidEntity(
                f"This store's blobs are in {shelf.location(old)}, and {len(absent):,} of them are "
                f"not in {target.location}. Copy them there first, or leave out `blobs`."
            )

    check(referenced(backend))
    reason = "Set the place for blobs"
    # With no place yet, nobody can be writing one.
    with _held(timeline, actor, reason) if shelf.location(old) else nullcontext():
        check(_referenced_since(backend, base.revision))
        revise(timeline, actor, reason, lambda known: {} if known.blobs == new else {"blobs": new})


def referenced(backend: Backend) -> set[str]:
    """The hashes that the kept versions refer to."""
    return {sha256 for version in backend.versions() for sha256 in mentions(version.data or b"")}


@contextmanager
def _held(timeline: Timeline, actor: str, reason: str) -> Iterator[Callable[[], None]]:
    """Rejects the commits that are under way, and lets none name a new blob until it ends."""
    until = wanted = 0

    def take(known: Registration) -> dict[str, Any]:
        nonlocal wanted
        if not until:
            check_not_collecting(known)
        elif known.collecting_until != until or _now() > until - HOLD_MICROS // 10:
            raise Conflict("The collection of blobs stalled, and writers went on. Run it again.")
        wanted = _now() + HOLD_MICROS
        return {"collecting_until": wanted}

    def renew() -> None:
        nonlocal until
        if _now() > until - HOLD_MICROS // 2:
            revise(timeline, actor, reason, take)
            until = wanted

    def release(known: Registration) -> dict[str, Any]:
        return {"collecting_until": 0} if known.collecting_until == until else {}

    renew()
    try:
        yield renew
    finally:
        revise(timeline, actor, reason, release)


def _referenced_since(backend: Backend, revision: int) -> set[str]:
    """Those of every later version, since one that was replaced at once is kept as history."""
    found: set[str] = set()
    while entries := backend.log(revision, _PAGE):
        for entry in entries:
            for version in backend.read(entry.tokens, entry.revision):
                found |= mentions(version.data or b"")
        revision = entries[-1].revision
        if len(entries) < _PAGE:
            break
    return found


def _now() -> int:
    return time.time_ns() // 1000
