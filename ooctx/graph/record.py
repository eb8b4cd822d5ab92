"""One immutable version of an entity, shared by every reader."""

from __future__ import annotations

from collections.abc import Iterator

from ooctx.schema.fields import Values
from ooctx.schema.model import EntityType
from ooctx.storage.backend import Posting, Version


class Record:
    """Nothing may change a record or its `values`: callers outside ooctx get copies."""

    __slots__ = ("_values", "data", "expires", "revision", "time", "token", "transitions", "type", "version")

    def __init__(self, entity_type: EntityType, stored: Version, values: Values | None = None) -> None:
        self.type = entity_type
        self.token, self.version, self.revision, self.time, self.expires, self.transitions, data = stored
        self.data = data or b""
        self._values = values

    def __repr__(self) -> str:
        return f"<record {self.token} v{self.version}>"

    @property
    def values(self) -> Values:
        """Its fields as plain data, decoded on first use."""
        values = self._values
        if values is None:
            values = self._values = self.type.decode(self.data)
        return values

    def postings(self) -> Iterator[Posting]:
        """Its entries in every index of its type."""
        values = self.values
        for index in self.type.indexes:
            seen: dict[str, int] = {}
            for key in index.keys(values):
                copy = seen[key] = seen.get(key, -1) + 1
                yield Posting(index.name, key, self.token, copy)
