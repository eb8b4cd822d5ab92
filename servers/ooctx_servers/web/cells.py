"""Values as the page shows them: bounded, and spelled here, where no number loses a digit."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from itertools import islice
from typing import Any

from ooctx.graph.changes import Change, FieldChange, Stamp
from ooctx.graph.record import Record
from ooctx.graph.snapshot import Snapshot
from ooctx.jsonable import jsonable
from ooctx.query.result import Edge, Path
from ooctx.schema.entity import Entity
from ooctx.schema.fields import Kind, Values
from ooctx.schema.model import EntityType

Json = dict[str, Any]

_LONGEST_TEXT = 5000
_LONGEST_LABEL = 160
_MOST_ITEMS = 100
_NAMING_FIELDS = ("name", "title", "text")


def cell(value: Any) -> Json | None:
    match value:
        case None:
            return None
        case Entity():
            return {"entity": card_of(value)}
        case Edge():
            ends = {"source": value.source, "target": value.target}
            return {"edge": value.relation, **ends, "properties": cell(value.properties)}
        case Path():
            steps = [
                {"relation": edge.relation, "forward": edge.source == near.ctx.token}
                for edge, near in zip(value.edges, value.nodes, strict=False)
            ]
            return {"path": list(map(card_of, value.nodes)), "steps": steps}
        case bool():
            return {"word": str(value).lower()}
        case int() | float():
            return {"number": str(value)}
        case Decimal():
            return {"number": f"{value:f}"}
        case list() | tuple():
            return {"list": list(map(cell, value[:_MOST_ITEMS])), **_rest(value, _MOST_ITEMS)}
        case Mapping():
            pairs = islice(value.items(), _MOST_ITEMS)
            return {"map": [[str(k), cell(v)] for k, v in pairs], **_rest(value, _MOST_ITEMS)}
    text = str(jsonable(value))
    return {"text": text[:_LONGEST_TEXT], **_rest(text, _LONGEST_TEXT)}


def card(record: Record) -> Json:
    """An entity in brief."""
    return _card(record.token, record.type, record.values)


def card_of(entity: Entity) -> Json:
    return _card(entity.ctx.token, entity._type, entity.ctx.values)


def cards(snapshot: Snapshot, tokens: Sequence[str]) -> list[Json]:
    """Of those that exist, once each."""
    return list(map(card, snapshot.existing(list(dict.fromkeys(tokens)))))


def stamp(made: Stamp) -> Json:
    who = {"actor": made.actor, "reason": made.reason, "correlation": made.correlation_id}
    return {"revision": made.revision, "time": time(made.time), **who}


def time(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds")


def change(made: Change) -> Json:
    what = {"token": made.token, "kind": made.kind, "version": made.version}
    return what | {"transitions": made.transitions, "fields": diffs(made.fields)}


def diffs(fields: Mapping[str, FieldChange]) -> list[Json]:
    return [{"name": n, "old": cell(each.old), "new": cell(each.new)} for n, each in fields.items()]


def _card(token: str, entity_type: EntityType, values: Values) -> Json:
    machine = entity_type.machine
    # A hidden state looks unset, and so must not be taken for the initial one.
    state = values[machine.field.name] if machine else None
    return {
        "token": token,
        "type": entity_type.name,
        "label": _label(entity_type, values)[:_LONGEST_LABEL],
        "state": None if machine and state == machine.unset else state,
    }


def _label(entity_type: EntityType, values: Values) -> str:
    """Its first alias, or else a field with a name such as `title`."""
    texts = [
        field
        for field in entity_type.fields.values()
        if field.kind is Kind.STRING and isinstance(values[field.name], str)
        if values[field.name].strip() and not field.options.sensitive
    ]
    aliases = [field for field in texts if field.options.alias]
    named = [f for f in texts if f.name.removeprefix(f"{entity_type.prefix}_") in _NAMING_FIELDS]
    return next((str(values[field.name]) for field in (*aliases, *named)), "")


def _rest(whole: Any, shown: int) -> Json:
    return {"more": len(whole) - shown} if len(whole) > shown else {}
