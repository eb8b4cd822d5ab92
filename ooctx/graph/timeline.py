"""Gives the snapshot of the present or of any past revision, and keeps the cache current."""

import threading
from bisect import bisect_right
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from time import monotonic, time_ns
from typing import Any

from ooctx import tokens
from ooctx.errors import Compacted, InvalidEntity, NotFound, SchemaError, quote
from ooctx.graph.cache import Cache
from ooctx.graph.record import Corrupt, Record
from ooctx.graph.registration import SCHEMA_TOKEN, Registration
from ooctx.graph.stored import StoredSnapshot
from ooctx.schema.evolution import compare, fingerprint
from ooctx.schema.ordering import micros
from ooctx.schema.schema import Schema
from ooctx.storage.backend import Backend, Entry, Head, Proposal
from ooctx.tokens import CHECKPOINT

Clock = Callable[[], datetime]

# Past this many changed entities, starting an empty cache is cheaper than mending the old one.
_MOST_TO_MEND = 2000


class Timeline:
    def __init__(
        self,
        schema: Schema,
        backend: Backend,
        clock: Clock | None,
        cache_bytes: int,
        build: Callable[[Sequence[Any]], Schema],
    ) -> None:
        self.schema, self.backend = schema, backend
        self.build = build  # makes a schema of the descriptors that the store holds
        self._fingerprint = fingerprint(schema.files)
        self._clock = clock
        self._cache_bytes = cache_bytes
        self._cache = self._new_cache(backend.head())
        self._catching_up = threading.Lock()

    def now(self) -> int:
        return time_ns() // 1000 if self._clock is None else _micros(self._clock(), "The clock")

    def present(self) -> StoredSnapshot:
        snapshot = self.unchecked()
        if self._cache.fault:
            raise SchemaError(self._cache.fault)
        return snapshot

    def unchecked(self) -> StoredSnapshot:
        """The present, even if this process's schema doesn't fit the store's."""
        asked, seen = monotonic(), self._cache.head
        head, cache = self.backend.head(), self._cache
        if head.revision < seen.revision:  # the database has lost commits, as in a failover
            with self._catching_up:
                cache = self._cache = self._new_cache(head)
        elif head != cache.head:
            cache = self._catch_up(head)
        snapshot = StoredSnapshot(self.schema, self.backend, cache, cache.head.revision, self.now())
        return snapshot.fresh(asked)

    def at(self, moment: int | datetime | str, time: int | None = None) -> StoredSnapshot:
        """The snapshot of a revision, a time or a checkpoint. Its clock stands still."""
        asked, present = monotonic(), self.present()
        newest = present.revision
        if isinstance(moment, str):
            moment = _checkpoint(present, moment)
        if isinstance(moment, datetime):
            time = _micros(moment, "`at`")
            moment = bisect_right(range(1, newest + 1), time, key=self._time_of)
        if type(moment) is not int or not 0 <= moment <= newest:
            raise NotFound(f"There is no revision {quote(moment)}. The newest is {newest}.")
        known = present.registration
        if not known.keeps(moment) and str(moment) not in known.pins:
            raise known.compacted(moment)
        time = self._time_of(moment) if time is None else time
        return StoredSnapshot(self.schema, self.backend, self._cache, moment, time).fresh(asked)

    def of(self, entry: Entry, *, before: bool = False) -> StoredSnapshot:
        """The snapshot that a commit left, or the one that it found."""
        cache = self._cache
        if cache.head.revision < entry.revision:
            cache = self._catch_up(self.backend.head())
        return StoredSnapshot(self.schema, self.backend, cache, entry.revision - before, entry.time)

    def entity_tokens(self, entry: Entry) -> list[str]:
        """What a commit changed, less the store's own bookkeeping."""
        return [token for token in entry.tokens if tokens.prefix_of(token) in self.schema.types]

    def absorb(self, proposal: Proposal, revision: int, records: Sequence[Record]) -> None:
        """Bring this process's own commit into the cache, to spare reading it back."""
        head = Head(revision, proposal.base.epoch)
        with self._catching_up:
            if (
                self._cache.head == head._replace(revision=revision - 1)
                and len(records) <= _MOST_TO_MEND
            ):
                self._cache.advance(head, records, [*proposal.opened, *proposal.closed])

    def _catch_up(self, head: Head) -> Cache:
        with self._catching_up:
            cache = self._cache
            behind = head.revision - cache.head.revision
            same_past = head.epoch == cache.head.epoch
            if same_past and behind <= 0:
                return cache  # another thread got further
            changed = self._changed(cache.head.revision, behind) if same_past else None
            if changed is None:
                self._cache = self._new_cache(head)
                return self._cache
            try:
                self._mend(cache, head, changed)
            except (Compacted, Corrupt):
                self._cache = self._new_cache(head)
            return self._cache

    def _mend(self, cache: Cache, head: Head, changed: list[str]) -> None:
        before, after = (
            StoredSnapshot(self.schema, self.backend, source, source.head.revision, 0)
            .fresh(monotonic())
            .stored(changed)
            for source in (cache, Cache(head, cache.registration, self._cache_bytes))
        )
        pairs = list(zip(before, after, strict=True))
        moved = set().union(*(old.postings() ^ new.postings() for old, new in pairs))
        skipped = {new.type for old, new in pairs if new.version > old.version + 1}
        cache.distrust_until(head, (index.name for each in skipped for index in each.indexes))
        cache.advance(head, after, moved)

    def _new_cache(self, head: Head) -> Cache:
        known = Registration.read(self.backend, head.revision)
        cache = Cache(head, known, self._cache_bytes)
        if known.version and known.fingerprints[-1] != self._fingerprint:
            cache.newer_schema = self.build(known.files)
            faults = [
                s.text for s in compare(self.schema, cache.newer_schema) if s.kind == "refuse"
            ]
            if faults:
                cache.fault = f"The store's schema is no longer one that this can read. {faults[0]}"
        return cache

    def _changed(self, after: int, count: int) -> list[str] | None:
        """The tokens that the next `count` commits wrote, or None if the cache is past mending."""
        changed: set[str] = set()
        if count > _MOST_TO_MEND:
            return None
        for start in range(after, after + count, 100):
            for entry in self.backend.log(start, min(100, after + count - start)):
                if SCHEMA_TOKEN in entry.tokens:
                    return None
                changed.update(self.entity_tokens(entry))
            if len(changed) > _MOST_TO_MEND:
                return None
        return list(changed)

    def _time_of(self, revision: int) -> int:
        return self.backend.entries([revision])[0].time if revision else 0


def _checkpoint(present: StoredSnapshot, name: str) -> int | datetime:
    """The revision of a checkpoint. Text that names none may be a time."""
    (record,) = present.records([present.schema.locate(tokens.join(CHECKPOINT, [name]))[0]])
    if record:
        return int(record.values["revision"])
    with suppress(ValueError):
        if (time := datetime.fromisoformat(name)).tzinfo:
            return time
    raise NotFound(f"There is no checkpoint {quote(name)}, nor is that a time with a zone.")


def _micros(moment: datetime, subject: str) -> int:
    if not isinstance(moment, datetime) or moment.utcoffset() is None:
        raise InvalidEntity(
            f"{subject} must give a datetime with a time zone, not {quote(moment)}."
        )
    return micros(moment)
