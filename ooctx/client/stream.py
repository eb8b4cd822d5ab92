"""The stream of a transaction, on which each step gets one response."""

from __future__ import annotations

import queue
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar
from typing import Any

import grpc

from ooctx.client.failures import decode_failure, decode_status
from ooctx.client.stub import Stub
from ooctx.errors import Conflict, Error, Unavailable
from ooctx.v1.common_pb2 import WriteOptions
from ooctx.v1.store_pb2 import TransactRequest, TransactResponse

_STEPS = {field.name for field in TransactRequest.DESCRIPTOR.oneofs_by_name["step"].fields}

# Within `retried`: the streams whose commit has just lost, by the stub that they began from.
_spares: ContextVar[dict[Stub, _Call] | None] = ContextVar("spares", default=None)


class _Call:
    def __init__(self, stub: Stub) -> None:
        self.requests: queue.SimpleQueue[TransactRequest | None] = queue.SimpleQueue()
        sent = iter(self.requests.get, None)
        self.responses = stub.connection.start("transact", sent, stub.metadata)

    def close(self) -> None:
        self.requests.put(None)
        self.responses.cancel()


@contextmanager
def retried() -> Iterator[None]:
    """Within it, a transaction's attempts share a call, so the server sees that it keeps losing."""
    spares: dict[Stub, _Call] = {}
    earlier = _spares.set(spares)
    try:
        yield
    finally:
        _spares.reset(earlier)
        for call in spares.values():
            call.close()


class Stream(Stub):
    def __init__(self, stub: Stub) -> None:
        super().__init__(stub.connection, stub.metadata)
        self.closed = False
        self._stub, self._spares = stub, _spares.get()
        spare = self._spares.pop(stub, None) if self._spares else None
        self._call = spare or _Call(stub)

    @classmethod
    @contextmanager
    def begin(cls, stub: Stub, options: WriteOptions) -> Iterator[tuple[Stream, TransactResponse]]:
        def attempt(timeout: float) -> tuple[Stream, TransactResponse]:
            stream = cls(stub)
            return stream, stream._ask(TransactRequest(begin=options), timeout)

        stream, begun = stub.connection.retrying(attempt)
        with closing(stream):
            if begun.HasField("failure"):
                raise decode_failure(begun.failure)
            yield stream, begun

    def exchange(self, verb: str, request: Any) -> Any:
        if verb not in _STEPS:
            return super().exchange(verb, request)
        return getattr(self.step(**{verb: request}), verb)

    def step(self, **step: Any) -> TransactResponse:
        self.check_open()
        try:
            response = self._ask(TransactRequest(**step), self.connection.timeout)
        except grpc.RpcError as failed:
            error = decode_status(failed, self.connection.address)
            last = step.get("commit", {}).get("return_changes")
            raise _lost(error, committing=bool(last)) from None
        self.connection.saw(response.header.revision)
        if response.HasField("failure"):
            raise decode_failure(response.failure)
        return response

    def commit(self) -> TransactResponse:
        try:
            return self.step(commit={"return_changes": True, "retry": self._spares is not None})
        except Conflict as conflict:
            if conflict.retryable and self._spares is not None:
                self.closed = self._spares.setdefault(self._stub, self._call) is self._call
            raise

    def check_open(self) -> None:
        if self.closed:
            raise Unavailable("This transaction has ended. Use the store, or begin another.")

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self._call.close()

    def _ask(self, request: TransactRequest, timeout: float) -> TransactResponse:
        self._call.requests.put(request)
        # gRPC has deadlines for whole calls only.
        watchdog = threading.Timer(timeout, self._call.responses.cancel)
        watchdog.daemon = True
        watchdog.start()
        try:
            response: TransactResponse = next(self._call.responses)
        except BaseException:
            self.close()
            raise
        finally:
            watchdog.cancel()
        return response


def _lost(error: Error, *, committing: bool) -> Error:
    if committing and isinstance(error, Unavailable) and not error.details.get("idle"):
        outcome = "It may have been committed. With a request id, it is safe to run again."
    else:
        outcome = "The transaction has ended, and nothing was written."
    return type(error)(f"{error} {outcome}", **error.details)
