"""The text format. Every line starts with something that ooctx wrote, never with a value."""

from collections import Counter
from collections.abc import Iterator

from ooctx.context.pack.cells import EMPTY, UNSET, listing, word
from ooctx.context.pack.layout import Layout
from ooctx.context.pack.pieces import Edit, Move, Page, Table
from ooctx.context.pack.view import Level
from ooctx.schema.fields import Kind
from ooctx.schema.model import EntityType

_MOVES = {
    "entered": "entered the view",
    "left": "left the view",
    "deleted": "left the view (deleted)",
    "expired": "left the view (expired)",
}


def write(page: Page) -> str:
    frame, lines = page.frame, []
    for handoff in frame.handoffs:
        lines.append(f"# handoff {handoff.token} at revision {handoff.revision}")
        if handoff.note:
            lines.append(f"note: {word(handoff.note)}")
    for table in page.tables:
        lines += _table(table, entered=frame.delta)
    if frame.since is not None and not frame.delta and page.changes:
        lines.append(f"# changes since revision {frame.since}")
    for change, level in page.changes:
        lines += _change(change, level)
    lines += _closing(page)
    return "\n".join(lines)


def _table(table: Table, *, entered: bool) -> list[str]:
    layout, nodes = table.layout, table.nodes
    tags = [f"{len(nodes)} rows"] * (len(nodes) > 1) + ["brief"] * table.brief
    tags += [_MOVES["entered"]] * entered
    name = layout.type.prefix if len(nodes) > 1 else nodes[0].token
    lines = [f"# {name} ({', '.join(tags)})" if tags else f"# {name}", *_key(layout.type)]

    cells = list(zip(*[layout.cells(node.record) for node in nodes], strict=True))
    labels, varied = ["token"], []
    for number in table.columns:
        shape, column = layout.columns[number], cells[number]
        value = column[0]
        if column.count(value) < len(column):
            labels.append(shape.label)
            varied.append(column)
        elif shape.field.kind is Kind.JSON and shape.field.options.critical:
            lines.append(f"{shape.label}: {value}")  # a fact's null is its value
        elif value != UNSET and not (shape.field.many and value in EMPTY):
            lines.append(f"{shape.label}: {value}")
    if len(nodes) > 1:
        lines.append("|".join(labels))
        tokens = [word(node.token) if "|" in node.token else node.token for node in nodes]
        lines += map("|".join, zip(tokens, *varied, strict=True))
    if layout.machine:
        states = {layout.machine.state_of(node.record.values) for node in nodes}
        lines += [_can(layout, state) for state in sorted(states)]
    return lines


def _key(entity_type: EntityType) -> list[str]:
    """What the parts of a token stand for, where that is more than an id."""
    targets = {
        link.path[0]: f" -> {link.target.prefix if link.target else 'any'}"
        for link in entity_type.links
        if link.path[0] in entity_type.key
    }
    if len(entity_type.key) == 1 and not targets:
        return []
    return [f"key {' / '.join(part.name + targets.get(part, '') for part in entity_type.key)}"]


def _can(layout: Layout, state: str) -> str:
    return f"{state} can {listing(layout.allowed(state))}"


def _change(change: Move | Edit, level: Level) -> Iterator[str]:
    token = change.node.token
    if isinstance(change, Move):
        yield f"# {token} {_MOVES[change.kind]}"
        return
    moves = f" by {listing(change.transitions)}" if change.transitions else ""
    yield f"# {token} changed to version {change.node.record.version}{moves}"
    spelt, named = change.shown(level)
    yield from (f"{each.place}: {each.old} -> {each.new}" for each in spelt)
    if named:
        yield f"not shown {listing(named)}"
    if change.new_state:
        yield _can(change.layout, change.new_state)


def _closing(page: Page) -> Iterator[str]:
    frame = page.frame
    if frame.missing:
        yield f"# gone {listing(frame.missing)}"
    if page.left_out:
        yield f"# left out: {_counts(page.left_out, frame.unsure)}"
    if page.changes_left_out:
        yield f"# changes left out: {_counts(page.changes_left_out, set())}"
    if page.abridged:
        query = f", or query {page.query}" if page.query else ""
        yield f"# for more, pack a token or raise the budget{query}"
    yield from (f"# {notice}" for notice in frame.notices)
    if frame.since is None:
        yield f"# revision {frame.revision}"
    elif page.changes or page.changes_left_out or (frame.delta and page.tables):
        yield f"# revision {frame.revision}" + f", changes since {frame.since}" * frame.delta
    else:
        yield f"# revision {frame.revision}, no changes since {frame.since}"


def _counts(counts: Counter[str], unsure: set[str]) -> str:
    return ", ".join(f"{'at least ' * (name in unsure)}{n} {name}" for name, n in counts.items())
