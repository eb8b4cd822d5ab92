"""Reading the properties of nodes, edges, maps and times."""

from collections.abc import Callable
from datetime import date, timedelta
from types import NoneType
from typing import Any
from urllib.parse import unquote

from ooctx.errors import QueryError
from ooctx.query import temporal
from ooctx.query.limits import Run
from ooctx.query.values import Column, Hop, Node, kind_of, strict, types_in
from ooctx.schema.fields import Kind, Values
from ooctx.schema.model import EntityType, Link

_NOTHING: Values = {}


def of_nodes(run: Run, tokens: Column) -> Column:
    """The fields of each node. Those of null are an empty map."""
    run.spend(len(tokens))
    if all(tokens):
        records = run.snapshot.records(tokens)
        return [(record.decoded or record.values) if record else _NOTHING for record in records]
    found = iter(of_nodes(run, present) if (present := list(filter(None, tokens))) else ())
    return [next(found) if token else _NOTHING for token in tokens]


def of_edges(run: Run, edges: Column) -> Column:
    """The properties of each edge. Those of null are an empty map."""
    found: dict[Hop | None, Values] = {}
    for link in {edge[0] for edge in edges if edge}:
        if link.properties:
            sources = list({edge[1] for edge in edges if edge and edge[0] is link})
            found |= _of_link(run, link, sources)
    run.spend(4 * len(found))
    return [found.get(edge, _NOTHING) for edge in edges]


def _of_link(run: Run, link: Link, sources: list[str]) -> dict[Hop, Values]:
    found: dict[Hop, Values] = {}
    holder = link.path[0]
    listed = len(link.path) == 2 and holder.repeated and not link.path[1].many
    fields, targets = of_nodes(run, sources), run.snapshot.targets(link, sources)
    for source, values, ends in zip(sources, fields, targets, strict=True):
        if not values:
            continue
        # If every item of a list made an edge, the cached targets spare spelling them again.
        complete = listed and len(values[holder.name]) == len(ends)
        pairs = zip(ends, values[holder.name], strict=False) if complete else link.edges(values)
        seen: dict[str, int] = {}
        for target, properties in pairs:
            nth = seen[target] = seen.get(target, -1) + 1
            found[link, source, target, nth] = properties
    return found


def as_maps(run: Run, column: Column) -> Column:
    """The column with each node and edge replaced by its properties."""
    types = types_in(column)
    for kind, load, plain in ((Node, of_nodes, str), (tuple, of_edges, tuple)):
        if kind in types:
            loaded = iter(load(run, [plain(value) for value in column if type(value) is kind]))
            column = [next(loaded) if type(value) is kind else value for value in column]
    return column


def read(run: Run, column: Column, name: str) -> Column:
    """`value.name`, for values of any kind."""
    column = as_maps(run, column)
    types = types_in(column)
    if types == {dict}:
        return [value.get(name) for value in column]
    run.spend(len(column))
    return strict(lambda value: _read_one(value, name), (column,), NoneType in types)


def _read_one(value: Any, name: str) -> Any:
    if type(value) is dict:
        return value.get(name)
    if not isinstance(value, date | timedelta | temporal.Period):
        raise QueryError(f"Can't read .{name} of a {kind_of(value)}, which has no properties.")
    try:
        return temporal.component(value, name)
    except ValueError as error:
        raise QueryError(f"Can't read .{name} of a {kind_of(value)}: {error}.") from None


def key_reader(entity_type: EntityType, name: str) -> Callable[[Column], Column] | None:
    """Reads a part of the key out of tokens, so that no record is loaded for it."""
    names = [part.name for part in entity_type.key]
    if name not in names:
        return None
    place, start = names.index(name), len(entity_type.prefix) + 1
    integer = entity_type.key[place].kind is Kind.INT

    def read_key(tokens: Column) -> Column:
        if len(names) > 1:
            parts = [token and token[start:].split("/")[place] for token in tokens]
        else:
            parts = [token and token[start:] for token in tokens]
        if integer:
            return [part and int(part) for part in parts]
        if "%" not in "".join(filter(None, parts)):
            return parts
        return [unquote(part) if part and "%" in part else part for part in parts]

    return read_key
