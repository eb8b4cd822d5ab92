"""One immutable version of an entity, shared by every reader."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Hashable

from ooctx.schema.fields import Values
from ooctx.schema.model import EntityType
from ooctx.storage.backend import Posting, Version

_NEVER_SEEN = -math.inf


class Record:
    """Nothing may change a record or its `values`: callers outside ooctx get copies."""

    __slots__ = (
        "_values",
        "data",
        "expires",
        "masked",
        "revision",
        "time",
        "token",
        "transitions",
        "type",
        "until",
        "version",
    )

    def __init__(
        self, entity_type: EntityType, stored: Version, values: Values | None = None
    ) -> None:
        self.type = entity_type
        self.token, self.version, self.revision, self.time = stored[:4]
        self.expires = expires = stored.expires
        self.transitions, data = stored.transitions, stored.data
        self.data = data or b""
        # The time from which reads no longer see it.
        self.until = _NEVER_SEEN if data is None else math.inf if expires is None else expires
        self._values = values
        self.masked: tuple[Hashable, Record] | None = None  # as the last role to look saw it

    @classmethod
    def absent(cls, entity_type: EntityType, token: str) -> Record:
        """What stands for a token that was never written."""
        return cls(entity_type, Version(token, 0, 0, 0, None, "", None))

    def __repr__(self) -> str:
        return f"<record {self.token} v{self.version}>"

    @property
    def deleted(self) -> bool:
        return self.until == _NEVER_SEEN

    @property
    def values(self) -> Values:
        """Its fields as plain data, decoded on first use."""
        values = self._values
        if values is None:
            values = self._values = self.type.decode(self.data)
        return values

    def stored(self) -> Version:
        where = (self.token, self.version, self.revision, self.time, self.expires)
        if self.deleted:
            return Version(*where, self.transitions, None)
        return Version(*where, self.transitions, self.data, digest(self.data))

    def committed(self, revision: int, time: int) -> Record:
        return Record(self.type, self.stored()._replace(revision=revision, time=time), self._values)

    def postings(self) -> set[Posting]:
        """Its entries in every index of its type."""
        found: set[Posting] = set()
        if self.deleted:
            return found
        values, token = self.values, self.token
        for index in self.type.indexes:
            copies: dict[str, int] = {}
            for key in index.keys(values):
                copy = copies[key] = copies.get(key, -1) + 1
                found.add(Posting(index.name, key, token, copy))
        return found


def digest(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=12).digest()
