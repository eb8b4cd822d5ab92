"""The schema in few words, for a prompt."""

from collections.abc import Iterator

from ooctx.schema.fields import EnumType, Field, Kind, MessageType, dotted
from ooctx.schema.model import EntityType, Link
from ooctx.schema.schema import Schema

_KEY = "In fields, ? may be null, [x] is a list, {k: v} a map, and * has an index."


def describe(schema: Schema) -> str:
    """Labels, tokens, fields, edges, states and actions, written as queries name them."""
    entities = [entity for entity in schema.types.values() if not entity.built_in]
    used = _used_types(entities)
    sections = {
        "Nodes": [line for entity in entities for line in _entity(schema, entity)],
        "Edges": [_edge(link) for entity in entities for link in entity.links],
        "Nested values": [
            line for each in used if isinstance(each, MessageType) for line in _message(each)
        ],
        "Enums (compare as strings)": [
            f"{each.name}: {' | '.join(each.names.values())}{_comment(each.comment)}"
            for each in used
            if isinstance(each, EnumType)
        ],
    }
    blocks = ["\n".join([f"# {title}", *lines]) for title, lines in sections.items() if lines]
    return "\n\n".join([*blocks, _KEY])


def pattern_of(link: Link, properties: str = "") -> str:
    target = f":{link.target.name}" if link.target else ""
    return f"(:{link.source.name})-[:{link.relation}{properties}]->({target})"


def _entity(schema: Schema, entity: EntityType) -> Iterator[str]:
    token = f"{entity.prefix}:{'/'.join(f'<{part.name}>' for part in entity.key)}"
    indexed = {*entity.field_indexes, *(part.name for part in entity.key)}
    indexed |= {dotted(link.path) for link in entity.links if len(link.path) == 1}
    yield f"(:{entity.name}) token {token}{_comment(entity.message.comment)}"
    yield from _fields(entity.message, indexed)
    if nested := sorted(path for path in indexed if "." in path):
        yield f"  indexed: {', '.join(nested)}"
    actions = schema.actions(entity)
    if machine := entity.machine:
        yield f"  {machine.field.name} starts as {' or '.join(machine.initial)}; transitions:"
        for move in machine.transitions.values():
            sets = f"({', '.join(move.sets)})" if move.sets else ""
            guard = f" if {' '.join(move.guard.split())}" if move.guard else ""
            yield f"    {move.name}{sets}: {' | '.join(move.sources)} -> {move.target}{guard}"
    for action in actions.values():
        signature = action.signature.removeprefix(action.name)
        yield f"  action {action.name}{signature}{_comment(action.doc)}"


def _message(message: MessageType) -> Iterator[str]:
    yield message.name + _comment(message.comment)
    yield from _fields(message, set())


def _fields(message: MessageType, indexed: set[str]) -> Iterator[str]:
    fields = message.fields.values()
    yield "  " + ", ".join(f"{it.name}{'*' * (it.name in indexed)}: {_type(it)}" for it in fields)
    yield from (f"  {field.name}{_comment(field.comment)}" for field in fields if field.comment)


def _edge(link: Link) -> str:
    fields = link.properties.fields.values() if link.properties else ()
    listed = ", ".join(f"{field.name}: {_type(field)}" for field in fields)
    return f"{pattern_of(link, listed and f' {{{listed}}}')} from {dotted(link.path)}"


def _type(field: Field) -> str:
    named = field.enum or field.message
    name = named.name if named else "datetime" if field.kind is Kind.TIME else field.kind.value
    if field.map_key:
        return f"{{{field.map_key.value}: {name}}}"
    return f"[{name}]" if field.repeated else name + "?" * field.nullable


def _used_types(entities: list[EntityType]) -> list[MessageType | EnumType]:
    found: list[MessageType | EnumType] = [entity.message for entity in entities]
    for holder in found:  # which grows on the way
        for field in holder.fields.values() if isinstance(holder, MessageType) else ():
            if (named := field.enum or field.message) and named not in found:
                found.append(named)
    return found[len(entities) :]


def _comment(text: str | None) -> str:
    return f"  // {' '.join(text.split())}" if text and text.strip() else ""
