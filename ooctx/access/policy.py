"""A role bound to a schema and to its parameters: the one place that says who sees what."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from ooctx import tokens
from ooctx.access import masks
from ooctx.access.grants import Cover, Grants, named_types, reaches
from ooctx.access.role import Role, check_taken
from ooctx.errors import Error, NotFound, PermissionDenied, SchemaError, quote, suggest
from ooctx.graph.record import Record
from ooctx.graph.snapshot import Snapshot
from ooctx.query import Condition
from ooctx.schema.fields import Path
from ooctx.schema.model import EntityType
from ooctx.schema.schema import Schema
from ooctx.tokens import ALIAS, FACT

HANDOFF = tokens.BUILT_IN


class Policy:
    def __init__(self, schema: Schema, role: Role, params: Mapping[str, Any]) -> None:
        check_taken(role, params)
        self.schema, self.role, self.params = schema, role, dict(params)
        self.fields_key = (role.read, role.call, role.require)  # all that `cover` depends on
        self._calls: set[tuple[EntityType, str]] = set()
        self._rules: dict[EntityType, Condition] = {}
        try:
            self.reads = Grants(schema, [*role.read, *role.require])
            self.writes = Grants(schema, role.write)
            self._bind()
        except Error as error:
            raise SchemaError(f"Role {role.name}: {error}") from None
        for entity_type in self.reads.paths:
            self.reads.paths[entity_type] |= {(part,) for part in entity_type.key}

    def _bind(self) -> None:
        for entry in self.role.call:
            for entity_type, name in named_types(self.schema, entry):
                machine = entity_type.machine
                offered = [
                    *(machine.transitions if machine else ()),
                    *self.schema.actions(entity_type),
                ]
                if name != "*" and name not in offered:
                    choices = suggest(name, offered)
                    if not self.schema.actions(entity_type):
                        choices += " If it is an action, load the app that has it (--app)."
                    raise NotFound(f"{entity_type.name} offers no {quote(name)}. {choices}")
                self._calls.add((entity_type, name))
        for name, text in self.role.where.items():
            entity_type = self.schema.type_named(name)
            rule = self._rules[entity_type] = Condition(
                self.schema, entity_type, text, parameters=True
            )
            rule.check_parameters(self.params)
        for path in self.role.require:
            if not path.startswith("/"):
                raise NotFound(f"`require` lists the paths of facts, not {quote(path)}.")

    def denied(self, what: str) -> PermissionDenied:
        return PermissionDenied(f"The role {self.role.name} may not {what}.")

    def may_call(self, entity_type: EntityType, name: str) -> bool:
        return (entity_type, name) in self._calls or (entity_type, "*") in self._calls

    def may_write(self, entity_type: EntityType, path: Path) -> bool:
        """By `write`, or through some transition that it may call."""
        moves = entity_type.machine.transitions.values() if entity_type.machine else ()
        names = (n for move in moves if self.may_call(entity_type, move.name) for n in move.sets)
        granted = map(entity_type.message.path, names)
        return self.writes.names(entity_type, path) or reaches(granted, path)

    def may_touch(self, entity_type: EntityType) -> bool:
        """Whether the role names the type at all."""
        called = any(each is entity_type for each, _ in self._calls)
        return called or self.lists(entity_type) or entity_type in self.writes.paths

    def lists(self, entity_type: EntityType) -> bool:
        """Whether the role can come across entities of the type without knowing their tokens."""
        return entity_type in self.reads.paths or entity_type.prefix == ALIAS

    def filters(self, entity_type: EntityType) -> bool:
        """Whether it takes a look at each entity of a listed type to know if it is visible."""
        return entity_type in self._rules or entity_type.prefix in (FACT, ALIAS)

    def cover(self, entity_type: EntityType, path: Path) -> Cover:
        if entity_type.prefix in (HANDOFF, ALIAS):
            return Cover.ALL
        if len(path) == 1 and path[0] in entity_type.key:
            return Cover.ALL  # even to a role that may only write: it holds the token
        return self.reads.cover(entity_type, path)

    def passing(self, base: Snapshot, records: Sequence[Record]) -> Sequence[Record]:
        """Of some records of one type, those for which its row rule holds."""
        rule = self._rules.get(records[0].type) if records else None
        return rule.filter(base, records, self.params) if rule else records

    def visible(self, base: Snapshot, records: Sequence[Record]) -> set[str]:
        """The tokens of those that the role may see. `base` has full rights."""
        by_type: dict[EntityType, list[Record]] = {}
        for record in records:
            by_type.setdefault(record.type, []).append(record)
        seen: set[str] = set()
        for entity_type, group in by_type.items():
            if entity_type.prefix == FACT:
                group = [record for record in group if self.reads.has_fact(record.values["path"])]
            elif entity_type.prefix == ALIAS:
                group = self._visible_aliases(base, group)
            if self.lists(entity_type) or entity_type.prefix == HANDOFF:
                seen.update(record.token for record in self.passing(base, group))
        return seen

    def show(self, base: Snapshot, record: Record) -> Record:
        """A version as history, watches and dry runs show it: deleted, if the role can't see it."""
        if record.deleted or not self.lists(record.type) or not self.visible(base, [record]):
            return Record(record.type, record.stored()._replace(data=None, transitions=""))
        return self.mask_fields(base, record)

    def mask(self, base: Snapshot, record: Record, row: Record | None = None) -> Record:
        """What a write returns: only the key, if the row is hidden. By default, as it is now."""
        if record.deleted or self.visible(base, [row or base.records([record.token])[0] or record]):
            return self.mask_fields(base, record)
        key = {part.name: record.values[part.name] for part in record.type.key}
        data = self.schema.class_of(record.type)._codec.encode(key)
        return Record(record.type, record.stored()._replace(data=data, transitions=""))

    def sight(self, base: Snapshot, record: Record) -> masks.Covering:
        """Which fields `mask` leaves."""
        if self.visible(base, [record]):
            return partial(self.cover, record.type)
        return lambda path: Cover.ALL if path[0] in record.type.key else Cover.NONE

    def mask_fields(self, base: Snapshot, record: Record) -> Record:
        """A visible record without the fields that the role can't read."""
        entity_type = record.type
        if record.deleted:
            return record
        if entity_type.prefix == HANDOFF:
            return self._without_hidden_roots(base, record)
        if self.cover(entity_type, ()) is Cover.ALL:
            return record
        known = record.masked
        if known is None or known[0] != self.fields_key:
            cover, machine = partial(self.cover, entity_type), entity_type.machine
            whole = self.schema.class_of(entity_type).parse(record.data)
            stored = record.stored()._replace(data=bytes(masks.hide(whole, cover)))
            if machine and cover((machine.field,)) is Cover.NONE:
                stored = stored._replace(transitions="")
            known = record.masked = self.fields_key, Record(entity_type, stored)
        return known[1]

    def _visible_aliases(self, base: Snapshot, aliases: Sequence[Record]) -> list[Record]:
        """An added name is no field, so it shows where the whole of its entity's type does."""
        named = aliases[0].type in self.reads.paths
        targets = base.existing([alias.values["target"] for alias in aliases])
        open_ = [
            t for t in targets if t.type.prefix != ALIAS and (named or self.reads.names(t.type, ()))
        ]
        seen = self.visible(base, open_)
        return [alias for alias in aliases if alias.values["target"] in seen]

    def _without_hidden_roots(self, base: Snapshot, handoff: Record) -> Record:
        def shown(root: str) -> bool:
            if root.startswith("/"):
                return "*" in root or self.reads.has_fact(root)
            token, _ = self.schema.locate(root)
            entity_type = self.schema.type_of(token)
            if self.filters(entity_type):
                return bool(self.visible(base, base.existing([token])))
            return self.lists(entity_type) or entity_type.prefix == HANDOFF

        values = {**handoff.values, "roots": list(filter(shown, handoff.values["roots"]))}
        data = self.schema.class_of(handoff.type)._codec.encode(values)
        return Record(handoff.type, handoff.stored()._replace(data=data), values)
