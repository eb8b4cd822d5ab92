"""What is worth offering to a store's holder. The engine still judges every call."""

import dataclasses
from collections.abc import Iterator
from contextlib import suppress

from ooctx.access.grants import Cover, named_types
from ooctx.access.policy import Policy
from ooctx.access.role import Role
from ooctx.errors import PermissionDenied
from ooctx.schema.fields import MessageType, Path, dotted
from ooctx.schema.model import EntityType
from ooctx.store.facade import ContextStore


class Rights:
    def __init__(self, store: ContextStore) -> None:
        self.read_only = getattr(store, "_past", None) is not None
        self._policy: Policy | None = getattr(store, "_policy", None)
        role = store._taken and store._taken[0]
        if role and not self._policy:
            # A client may not know the actions that the role names, and needs no row rule.
            self._policy = Policy(store.schema, dataclasses.replace(role, call=(), where={}), {})
        entries = role.call if role else ("*",)
        self._calls = {each for entry in entries for each in named_types(store.schema, entry)}

    def shows(self, entity_type: EntityType, path: Path) -> bool:
        return not self._policy or self._policy.cover(entity_type, path) is not Cover.NONE

    def may_call(self, entity_type: EntityType, name: str) -> bool:
        return not self._calls.isdisjoint([(entity_type, name), (entity_type, "*")])

    def may_create(self, entity_type: EntityType) -> bool:
        return not self._policy or self._policy.writes.names(entity_type, ())

    def may_write(self, entity_type: EntityType, path: Path = ()) -> bool:
        """Whether it may write the field, or some field within it."""
        return not self._policy or self._policy.writes.cover(entity_type, path) is not Cover.NONE


def without_secrets(store: ContextStore) -> ContextStore:
    """A store that has no role gets one, which may do anything but read a sensitive field."""
    types = store.schema.types.values()
    secrets = [f"{t.prefix}.{dotted(path)}" for t in types for path in _sensitive(t.message, ())]
    everything = [each.prefix for each in types]
    role = Role("agent", read=everything, write=[*everything, *secrets], call=["*"])
    with suppress(PermissionDenied):  # it has a role already
        return store.as_role(role)
    return store


def _sensitive(message: MessageType, above: Path) -> Iterator[Path]:
    for field in message.fields.values():
        if field.options.sensitive:
            yield (*above, field)
        if field.message and all(step.message is not field.message for step in above):
            yield from _sensitive(field.message, (*above, field))
