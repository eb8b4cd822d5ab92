"""What one process remembers of the present: bounded, and kept current from the log."""

import threading
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any

from ooctx.graph.record import Record
from ooctx.graph.registration import Registration
from ooctx.schema.schema import Schema
from ooctx.storage.backend import Head, Posting

DEFAULT_BYTES = 512 * 2**20


class Table(dict[Any, Any]):
    """Entries that hold at every revision from `changed` to the cache's head.

    Readers take no lock. They look first and compare `changed` with their revision afterwards,
    while a commit raises `changed` first and replaces entries afterwards.
    """

    __slots__ = ("changed", "weigh")

    def __init__(self, changed: int, weigh: Callable[[Any], int]) -> None:
        self.changed = changed
        self.weigh = weigh


class Cache:
    def __init__(self, head: Head, registration: Registration, limit: int) -> None:
        self.head = head
        self.registration = registration  # a change of schema starts a new cache
        self.newer_schema: Schema | None = None  # the store's, where it isn't this process's
        self.fault = ""  # why this process's schema can't read the store
        self.last_time = (0, 0)  # the revision whose time was last asked for, and that time
        self.records = Table(head.revision, _record_bytes)
        self._born = head.revision
        self._tables: dict[tuple[str, str], Table] = {}
        self._limit = limit
        self._used = 0
        self._lock = threading.RLock()

    def table(self, kind: str, index_name: str) -> Table:
        """An index's `lookups`, its `parts` (ranges and cut look-ups) or a link's `targets`."""
        table = self._tables.get((kind, index_name))
        if table is None:
            with self._lock:
                table = self._tables.setdefault(
                    (kind, index_name), Table(self._born, _tokens_bytes)
                )
        return table

    def remember(self, table: Table, revision: int, entries: dict[Any, Any]) -> None:
        """Keep what was read at `revision`, unless it may have changed since."""
        with self._lock:
            if table.changed <= revision:
                self._keep(table, entries)

    def advance(self, head: Head, records: Sequence[Record], postings: Iterable[Posting]) -> None:
        """Move to a later head, given what was written and which postings opened or closed."""
        with self._lock:
            for index_name, key, _, _ in postings:
                self._forget(self.table("lookups", index_name), head, [key])
                parts = self.table("parts", index_name)
                self._forget(parts, head, list(parts))
            for record in records:
                for link in record.type.links:
                    self._forget(self.table("targets", link.name), head, [record.token])
            self._forget(self.records, head, [record.token for record in records])
            self._keep(self.records, {record.token: record for record in records})
            self.head = head

    def _keep(self, table: Table, entries: dict[Any, Any]) -> None:
        self._forget(table, None, entries.keys() & table.keys())
        self._used += sum(map(table.weigh, entries.values()))
        table.update(entries)
        while self._used > self._limit:
            # The oldest quarter goes. A hit then costs no bookkeeping, and hot entries soon return.
            for each in (self.records, *self._tables.values()):
                self._forget(each, None, list(islice(each, len(each) // 4 + 1)))

    def _forget(self, table: Table, changed: Head | None, keys: Iterable[Any]) -> None:
        if changed:
            table.changed = changed.revision
        for key in keys:
            if key in table:
                self._used -= table.weigh(table.pop(key))


def _record_bytes(record: Record) -> int:
    # An estimate that counts on its being decoded, which swells small fields most.
    size = len(record.data)
    return 600 + 2 * size + 8 * min(size, 4096)


def _tokens_bytes(tokens: tuple[str, ...]) -> int:
    return 120 + 72 * len(tokens)
