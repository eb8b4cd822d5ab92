"""The one read that stays on the event loop, since the trip to a thread costs more than it does."""

from ooctx.graph.snapshot import Snapshot
from ooctx.graph.stored import StoredSnapshot
from ooctx.storage.sql.sqlite import SQLite
from ooctx.store.embedded import EmbeddedStore


def warm_snapshot(store: EmbeddedStore, token: str) -> Snapshot | None:
    """The present, if reading that token from it can't wait or run any rule.

    Only a SQLite file tells its head without waiting: for a network, or for a writer.
    """
    timeline = store._timeline
    backend, cache = timeline.backend, timeline._cache
    local = type(getattr(backend, "_database", None)) is SQLite
    if not local or store._policy or store._past or cache.fault or token not in cache.records:
        return None
    if (head := backend.head()) != cache.head:
        return None
    return StoredSnapshot(store.schema, backend, cache, head.revision, timeline.now())
