"""The version of the stored format, and the way up from an older one."""

import uuid
from collections.abc import Sequence
from typing import TypeVar

from ooctx.errors import SchemaError
from ooctx.storage import backend

Step = TypeVar("Step")


def current() -> int:
    return backend.FORMAT_VERSION


def steps_from(found: int, migrations: Sequence[Step], label: str) -> Sequence[Step]:
    """Those of a backend's migrations that a store in format `found` still needs."""
    if not 1 <= found <= current():
        raise SchemaError(
            f"{label} is in format {found}, and this ooctx reads format {current()}. Upgrade ooctx."
        )
    return migrations[found - 1 :]


def new_epoch() -> str:
    return uuid.uuid4().hex
