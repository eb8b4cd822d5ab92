"""A role as its author writes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ooctx.errors import SchemaError


@dataclass(frozen=True)
class Role:
    """What a caller may do. Everything that it doesn't name is denied.

    `read` and `write` list types (`order`), fields (`order.address.zip`) and globs of facts
    (`/global/**`); `*` is every type of the user's. `call` lists transitions and actions
    (`order.cancel`, `order.*`). `where` gives a type a row rule over `this` and `$parameters`.
    `require` lists the facts that every pack must hold.
    """

    name: str
    read: Sequence[str] = ()
    write: Sequence[str] = ()
    call: Sequence[str] = ()
    where: Mapping[str, str] = field(default_factory=dict)
    require: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in ("read", "write", "call", "require"):
            entries = getattr(self, name)
            if isinstance(entries, str) or not all(isinstance(each, str) for each in entries):
                raise SchemaError(f"Role {self.name}: `{name}` is a list of strings.")
            object.__setattr__(self, name, tuple(entries))
        if not isinstance(self.where, Mapping):
            raise SchemaError(f"Role {self.name}: `where` maps each type to a rule.")
        object.__setattr__(self, "where", dict(self.where))
