"""The service: what surrounds every call, and the few that stream."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, closing, suppress
from functools import partial
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from ooctx.client import failures, messages
from ooctx.client.messages import METHODS, SERVICE
from ooctx.errors import Error, InvalidEntity, Unavailable
from ooctx.store.embedded import EmbeddedStore
from ooctx.v1.store_pb2 import TransactResponse
from ooctx_servers.grpc.call import Call, size_limit
from ooctx_servers.grpc.callers import Callers
from ooctx_servers.grpc.importing import Upload
from ooctx_servers.grpc.overflow import Overflows
from ooctx_servers.grpc.reading import get_from
from ooctx_servers.grpc.transactions import Session
from ooctx_servers.grpc.verbs import UNARY
from ooctx_servers.grpc.warm import warm_snapshot
from ooctx_servers.grpc.watches import Watches

Context = grpc.aio.ServicerContext[bytes, bytes]
Body = Callable[[Call, Any, Context], Awaitable[bytes | None]]

_DEFAULT_ERROR_BYTES = 8 * 1024  # from here on, a gRPC client may drop the trailers
_LEAST_ERROR_BYTES = 2 * 1024

log = logging.getLogger("ooctx.grpc")


class Service:
    def __init__(self, store: EmbeddedStore, pool: ThreadPoolExecutor, idle_seconds: float) -> None:
        self._callers = Callers(store)
        self._pool, self._idle_seconds = pool, idle_seconds
        self._run = partial(asyncio.get_running_loop().run_in_executor, pool)
        self._overflows = Overflows()
        self.watches = Watches(self._run)

    def handlers(self) -> "grpc.GenericRpcHandler":
        """They deal in bytes, so that a malformed request gets a status like any other."""
        handlers = {}
        for verb, method in METHODS.items():
            shape = messages.shape(method)
            body = getattr(self, f"_{verb}", None) or partial(self._unary, UNARY[verb])
            handlers[method.name] = getattr(grpc, f"{shape}_rpc_method_handler")(
                self._wrapped(method, body)
            )
        return grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)

    def _wrapped(self, method: messages.Method, body: Body) -> Any:
        """The one place that every call passes through."""

        async def handle(request: Any, context: Context) -> bytes | None:
            metadata: dict[str, Any] = dict(context.invocation_metadata() or ())
            call = None
            try:
                call = Call(self._callers.identify(metadata), metadata)
                parsed = None if method.streams_in else _parse(method, request)
                return await body(call, parsed, context)
            except asyncio.CancelledError:
                if call:
                    call.cancelled = True
                raise
            except grpc.aio.BaseError:  # the caller left while a response was being written
                return None
            except Exception as error:
                room = size_limit(
                    metadata, messages.MAX_ERROR_BYTES, _DEFAULT_ERROR_BYTES, _LEAST_ERROR_BYTES
                )
                code, message, details = failures.encode_status(_public(error, method), room)
            await context.abort(code, message, ((failures.DETAILS_KEY, details),))
            return None

        return handle

    async def _unary(self, verb: Any, call: Call, request: Any, context: Context) -> bytes:
        return self._overflows.fit(call, await self._run(_guarded, verb, call, request))

    async def _get(self, call: Call, request: Any, context: Context) -> bytes:
        if snapshot := warm_snapshot(call.store, request.token):
            return self._overflows.fit(call, get_from(snapshot, request.token, call, request))
        return await self._unary(UNARY["get"], call, request, context)

    async def _watch(self, call: Call, request: Any, context: Context) -> None:
        frames: Any = self.watches.stream(call, request)
        async with aclosing(frames):
            async for frame in frames:
                await context.write(frame)

    async def _read_overflow(self, call: Call, request: Any, context: Context) -> None:
        for frame in self._overflows.read(call, request.overflow):
            await context.write(frame)

    async def _import(self, call: Call, _: None, context: Context) -> bytes:
        with closing(Upload(call)) as upload:
            async for request in self._requests(METHODS["import"], context):
                await self._run(upload.add, request)
                if request.HasField("finish"):
                    return self._overflows.fit(call, await self._run(upload.finish, request))
        raise InvalidEntity("The import ended without `finish`, so nothing was written.")

    async def _transact(self, call: Call, _: None, context: Context) -> None:
        session, method = Session(call), METHODS["transact"]
        try:
            async for request in self._requests(method, context):
                try:
                    response = await self._run(_guarded, session.step, request)
                except Exception as error:
                    response = TransactResponse(
                        failure=failures.encode_failure(_public(error, method))
                    )
                await context.write(self._overflows.fit(call, response))
                if session.ended:
                    break
        finally:
            if not session.ended:
                with suppress(RuntimeError):  # the server has stopped, and the session goes with it
                    self._pool.submit(session.abandon)

    async def _requests(self, method: messages.Method, context: Context) -> AsyncIterator[Any]:
        while True:
            try:
                async with asyncio.timeout(self._idle_seconds):
                    request: Any = await context.read()
            except TimeoutError:
                problem = f"The stream was idle for {self._idle_seconds:g} seconds."
                raise Unavailable(problem, idle=True) from None
            if request is grpc.aio.EOF:
                return
            yield _parse(method, request)


def _parse(method: messages.Method, data: bytes) -> Any:
    try:
        return method.request.FromString(data)
    except DecodeError:
        raise InvalidEntity(f"These bytes are not a valid {method.name}Request.") from None


def _guarded(work: Callable[..., Any], *arguments: Any) -> Any:
    """Some of what a hook may raise would stop the event loop, or never reach it."""
    try:
        return work(*arguments)
    except Error:
        raise
    except BaseException as error:
        raise RuntimeError("The call failed.") from error


def _public(error: Exception, method: messages.Method) -> Error:
    """What the caller is told. Text that ooctx didn't write may hold anything, so it stays here."""
    if isinstance(error, Error):
        return error
    log.error("%s failed", method.name, exc_info=error.__cause__ or error)
    return Error(f"{method.name} failed on the server, whose log has the cause.")
