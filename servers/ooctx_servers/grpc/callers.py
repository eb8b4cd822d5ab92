"""Who is calling, and so which view of the store they get."""

from collections.abc import Hashable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote

from google.protobuf.message import DecodeError

from ooctx.access.role import Role
from ooctx.client import messages
from ooctx.errors import InvalidEntity, NotFound, quote
from ooctx.store.embedded import EmbeddedStore
from ooctx.v1.value_pb2 import ValueMap
from ooctx_servers.grpc.encoding import RequestDecoder

_REMEMBERED = 1024


class Caller(NamedTuple):
    store: EmbeddedStore
    sight: Hashable  # equal for callers who see the same data, and can share the work of a watch


class Callers:
    def __init__(self, served: EmbeddedStore) -> None:
        self._served = served
        self._caller = lru_cache(_REMEMBERED)(self._new_caller)

    def identify(self, metadata: Mapping[str, Any]) -> Caller:
        """Runs on the event loop for every call, so it must not block."""
        get = metadata.get
        return self._caller(
            get(messages.NAMESPACE, ""), get(messages.ACTOR, ""), get(messages.ROLE)
        )

    def _new_caller(self, namespace: str, actor: str, role: bytes | None) -> Caller:
        store = self._served
        if unquote(namespace) not in ("", store.namespace):
            raise NotFound(
                f"This server has no namespace {quote(unquote(namespace))}. Leave it out."
            )
        if actor:
            store = store.as_actor(unquote(actor))
        if role is not None:
            store = _narrowed(store, role)
        return Caller(store, (store.namespace, role))


def _narrowed(store: EmbeddedStore, encoded: bytes) -> EmbeddedStore:
    """A caller with full rights may give some of them up, as `as_role` does."""
    try:
        given = RequestDecoder(store.schema).map(ValueMap.FromString(encoded))
        return store.as_role(Role(**given["role"]), given["params"])
    except (DecodeError, KeyError, TypeError, ValueError):
        raise InvalidEntity(f"{messages.ROLE} doesn't hold a role and its parameters.") from None
