"""Compares a view with what it was."""

from collections.abc import Callable, Iterator

from ooctx.context.pack.layout import Layout
from ooctx.context.pack.pieces import Edit, Move
from ooctx.context.pack.scope import Snapshots
from ooctx.context.pack.view import Node, View
from ooctx.graph.snapshot import Snapshot
from ooctx.schema.model import EntityType


def compare(
    old: View,
    new: View,
    snapshots: tuple[Snapshot, Snapshot],
    at: Snapshots,
    layout_of: Callable[[EntityType], Layout],
) -> Iterator[Move | Edit]:
    earlier, present = snapshots
    arrivals = [node for token, node in new.nodes.items() if token not in old.nodes]
    departures = [node for token, node in old.nodes.items() if token not in new.nodes]
    pairs = [(old.nodes[t].record, node) for t, node in new.nodes.items() if t in old.nodes]

    for node, was in zip(arrivals, earlier.records([n.token for n in arrivals]), strict=True):
        if was is None or not _unseen(old, node, was.data):
            yield Move(node, "entered")
        else:
            pairs.append((was, node))
    for node, now in zip(departures, present.records([n.token for n in departures]), strict=True):
        if now is None:
            expired = node.record.until <= present.time
            # To a role, an entity that it may no longer read looks the same as a deleted one.
            certain = present.visibility is None
            yield Move(node, "expired" if expired else "deleted" if certain else "left")
        elif not _unseen(new, node, now.data):
            yield Move(node, "left")
    for before, node in pairs:
        if before.data != node.record.data:
            edit = Edit(node, layout_of(before.type), before, at)
            if edit.differences:
                yield edit


def _unseen(view: View, node: Node, data: bytes) -> bool:
    """Whether the entity may be absent from a view only because the window moved."""
    prefix = node.record.type.prefix
    counted = node.token in view.beyond.get(prefix, ())
    return counted or (prefix in view.unsure and data == node.record.data)
