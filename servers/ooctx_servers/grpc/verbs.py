"""Every unary call by its verb. A transaction's steps use the same functions."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ooctx.client.messages import COMMANDS
from ooctx_servers.grpc import context, reading, writing
from ooctx_servers.grpc.call import Call

_NAMED: list[Any] = [*reading.VERBS, *context.VERBS, *writing.VERBS]

UNARY: dict[str, Callable[[Call, Any], Any]] = {
    **{verb.__name__: verb for verb in _NAMED},
    **{verb: partial(writing.write, verb) for verb in COMMANDS},
}
