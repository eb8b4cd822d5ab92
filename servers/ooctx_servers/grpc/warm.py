"""The one read that stays on the event loop, since the trip to a thread costs more than it does."""

from ooctx.graph.record import CorruptRecord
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
    record = cache.records.get(token)
    if not local or store._past or cache.fault or record is None:
        return None
    if isinstance(record, CorruptRecord) or record.type.prefix in store.schema.bridges:
        return None  # `on_drift` or a bridge may have to run
    if store._policy and (store._policy.filters(record.type) or record.type.built_in):
        return None  # whether the role sees it may depend on other entities
    if (head := backend.head()) != cache.head:
        return None
    present = StoredSnapshot(store.schema, backend, cache, head.revision, timeline.now())
    return store._narrowed(present)
