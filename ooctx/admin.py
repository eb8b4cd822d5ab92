"""Operations on a whole store. Each takes a backend's URL, and runs while others read and write."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager

from ooctx.errors import InvalidEntity
from ooctx.graph.timeline import Timeline
from ooctx.lifecycle import compacting, registering
from ooctx.lifecycle.compacting import Compaction
from ooctx.opening import StrPath, open_timeline
from ooctx.schema.schema import Schema

__all__ = ["Compaction", "apply_schema", "compact"]


def apply_schema(
    url: StrPath,
    schema: Schema,
    *,
    namespace: str = "default",
    actor: str = "",
    dry_run: bool = False,
    forget_behaviour: bool = False,
) -> list[str]:
    """Make `schema` the store's, creating the store if need be, and list what that changes.

    With `forget_behaviour`, a type that this schema gives no hook or action is free of them.
    """
    with _timeline(url, namespace, schema) as timeline:
        steps = registering.apply(
            timeline, actor, dry_run=dry_run, forget_behaviour=forget_behaviour
        )
    return list(map(str, steps))


def compact(url: StrPath, keep: int, *, namespace: str = "default", actor: str = "") -> Compaction:
    """Forget all but the last `keep` commits, sparing checkpoints and the evidence of notes."""
    with _timeline(url, namespace) as timeline:
        return compacting.compact(timeline, actor, keep)


@contextmanager
def _timeline(url: StrPath, namespace: str, schema: Schema | None = None) -> Iterator[Timeline]:
    location = os.fspath(url)
    if location.startswith("grpc://"):
        raise InvalidEntity("This works on the database itself. Give its URL, not the server's.")
    timeline = open_timeline(location, schema, namespace)
    with closing(timeline.backend):
        yield timeline
