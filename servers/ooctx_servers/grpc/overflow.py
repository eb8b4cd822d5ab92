"""Responses that no paging could make small enough, kept for their callers to stream."""

import asyncio
import secrets
from collections.abc import Hashable, Iterator
from typing import Any

from ooctx.errors import LimitExceeded, NotFound
from ooctx.v1.reading_pb2 import ReadOverflowResponse
from ooctx_servers.gate import Pass
from ooctx_servers.grpc.call import Call

_KEPT_SECONDS = 60
_KEPT_BYTES = 512 * 2**20
_KEPT_BYTES_A_KEY = 256 * 2**20


class Overflows:
    def __init__(self) -> None:
        self._kept: dict[tuple[Pass, Hashable, str], bytes] = {}

    def fit(self, call: Call, response: Any) -> bytes:
        """The response's bytes, or if they are too many, those of one that says where they are."""
        data: bytes = response.SerializeToString()
        if len(data) <= call.reply_bytes:
            return data
        own = sum(len(kept) for key, kept in self._kept.items() if key[0] is call.admitted)
        room = min(_KEPT_BYTES_A_KEY - own, _KEPT_BYTES - sum(map(len, self._kept.values())))
        if len(data) > room:
            raise LimitExceeded(
                f"The call was carried out, but there is no room for its response of {len(data):,} "
                "bytes. Ask for less, or raise your client's limit and send ooctx-max-reply-bytes."
            )
        key = (call.admitted, call.sight, secrets.token_urlsafe())
        self._kept[key] = data
        asyncio.get_running_loop().call_later(_KEPT_SECONDS, self._kept.pop, key, None)
        header = {"revision": response.header.revision, "overflow": key[-1]}
        return bytes(type(response)(header=header).SerializeToString())

    def read(self, call: Call, overflow: str) -> Iterator[bytes]:
        key = (call.admitted, call.sight, overflow)
        data, step = self._kept.get(key), min(call.reply_bytes // 2, 2**20)
        if data is None:
            raise NotFound("That response has been read, or is over a minute old. Call again.")
        for start in range(0, len(data), step):
            yield ReadOverflowResponse(fragment=data[start : start + step]).SerializeToString()
        self._kept.pop(key, None)
