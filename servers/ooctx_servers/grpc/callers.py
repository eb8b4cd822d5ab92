"""Who is calling, and so which view of the store they get."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple
from urllib.parse import unquote

from ooctx.client import messages
from ooctx.errors import NotFound, quote
from ooctx.store.embedded import EmbeddedStore


class Caller(NamedTuple):
    store: EmbeddedStore
    sight: Hashable  # equal for callers who see the same data, and can share the work of a watch


def identify(served: EmbeddedStore, metadata: Mapping[str, str]) -> Caller:
    """Runs on the event loop for every call, so it must not block."""
    namespace = getattr(served, "namespace", "default")
    if (wanted := unquote(metadata.get(messages.NAMESPACE, ""))) not in ("", namespace):
        raise NotFound(f"This server has no namespace {quote(wanted)}. Leave it out.")
    actor = unquote(metadata.get(messages.ACTOR, ""))
    return Caller(served.as_actor(actor) if actor else served, namespace)
