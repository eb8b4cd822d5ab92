"""Every unary call by its verb. A transaction's steps use the same functions."""

from collections.abc import Callable
from typing import Any

from ooctx_servers.grpc import context, reading, writing
from ooctx_servers.grpc.call import Call

UNARY: dict[str, Callable[[Call, Any], Any]] = {
    **{verb.__name__: verb for verb in (*reading.VERBS, *context.VERBS)},
    **writing.VERBS,
}
