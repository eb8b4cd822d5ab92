"""Where a record's edges lead, read from its bytes without decoding its other fields."""

from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Any

from ooctx import tokens
from ooctx.graph.record import Record
from ooctx.graph.snapshot import Tokens
from ooctx.schema.model import Link
from ooctx.schema.schema import Schema


def targets_reader(schema: Schema, link: Link) -> Callable[[Record], Tokens]:
    """Gives what `link.keys` does. The usual shapes of link take a short cut."""
    ids = _ids_reader(link)
    if ids is None or link.target is None:
        return lambda record: tuple(link.keys(record.values))
    parse, prefix = schema.class_of(link.source)._codec.wire_class.FromString, link.target.prefix
    return lambda record: tuple([tokens.join(prefix, (n,)) for n in ids(parse(record.data)) if n])


def _ids_reader(link: Link) -> Callable[[Any], Iterable[str | int]] | None:
    *holders, field = link.path
    if link.id_fields != (field,) or field.nullable or field.map_key:
        return None
    read = attrgetter(field.name)
    if not holders:
        return read if field.repeated else lambda wire: (read(wire),)
    if len(holders) == 1 and holders[0].repeated and not field.repeated:
        items = attrgetter(holders[0].name)
        return lambda wire: map(read, items(wire)[:])
    return None
