"""What every route starts from: the caller's view of the store, and checked arguments."""

import json
from typing import Annotated, Any

from pydantic import Field

from ooctx.errors import InvalidEntity
from ooctx.graph.snapshot import Snapshot
from ooctx.store.facade import ContextStore
from ooctx_servers.config import Config

Count = Annotated[int, Field(ge=0, lt=2**62)]
PageSize = Annotated[int, Field(ge=1, le=200)]

COUNTED = 10_000  # a count stops here, so that a hub costs no more than the rest


class Visit:
    def __init__(self, store: ContextStore, config: Config) -> None:
        self.store, self.config = store, config

    def snapshot(self, at: int | None = None) -> Snapshot:
        """Routes read entities from this, since `get` may renew one from its source, and commit."""
        return self.store._snapshot(at)


def json_object(text: str | bytes, subject: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise InvalidEntity(f'{subject} must be a JSON object, such as {{"id": "C-1"}}.')
    return value
