"""The service: what surrounds every call, and the few that stream."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, closing, suppress
from contextvars import copy_context
from functools import cache, partial
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from ooctx.client import failures, messages
from ooctx.client.messages import METHODS, SERVICE
from ooctx.errors import Error, InvalidEntity, Unavailable
from ooctx.telemetry.rpcs import note_answer, served_span
from ooctx.v1.store_pb2 import TransactResponse
from ooctx_servers.gate import Gate, Pass
from ooctx_servers.grpc import descriptors
from ooctx_servers.grpc.call import Call, size_limit
from ooctx_servers.grpc.callers import Callers
from ooctx_servers.grpc.imports import Upload
from ooctx_servers.grpc.metrics import Metrics
from ooctx_servers.grpc.overflow import Overflows
from ooctx_servers.grpc.reads import get
from ooctx_servers.grpc.transactions import Session
from ooctx_servers.grpc.verbs import UNARY
from ooctx_servers.grpc.watches import Watches

Context = grpc.aio.ServicerContext[bytes, bytes]
Body = Callable[[Call, Any, Context], Awaitable[bytes | None]]

_DEFAULT_ERROR_BYTES = 4 * 1024  # nginx answers 502 in place of longer trailers
_LEAST_ERROR_BYTES = 2 * 1024
_RECHECK_SECONDS = 0.25

log = logging.getLogger("ooctx.grpc")


class Service:
    def __init__(
        self, gate: Gate, pool: ThreadPoolExecutor, metrics: Metrics, idle_seconds: float
    ) -> None:
        self._gate, self._callers, self._metrics = gate, Callers(gate), metrics
        self._pool, self._idle_seconds = pool, idle_seconds
        self._loop = asyncio.get_running_loop()
        self._overflows = Overflows()
        self._reflector = cache(lambda name: descriptors.Reflector(gate.stores[name].schema))
        self._streams: dict[asyncio.Timeout, Pass] = {}
        self.watches = Watches(self._run)

    def handlers(self) -> list["grpc.GenericRpcHandler"]:
        """They deal in bytes, so that a malformed request gets a status like any other."""
        own = {}
        special: dict[str, Body] = {
            "get": self._get,
            "import": self._import,
            "read_overflow": self._read_overflow,
            "transact": self._transact,
            "watch": self._watch,
        }
        for verb, method in METHODS.items():
            body = special.get(verb) or partial(self._unary, UNARY[verb])
            own[method.name] = self._handler(method, body)
        reflection = {descriptors.METHOD.name: self._handler(descriptors.METHOD, self._reflect)}
        return [
            grpc.method_handlers_generic_handler(SERVICE.full_name, own),
            grpc.method_handlers_generic_handler(descriptors.SERVICE_NAME, reflection),
        ]

    async def end_revoked_streams(self) -> None:
        """A busy stream finds out by itself, at its next message. This is for the idle ones."""
        while True:
            await asyncio.sleep(_RECHECK_SECONDS)
            self._gate.refresh()
            for timeout, admitted in self._streams.items():
                if admitted.ended and not timeout.expired():
                    timeout.reschedule(0)

    def _run(self, work: Callable[..., Any], *arguments: Any) -> "asyncio.Future[Any]":
        """On a worker thread, within the call's span."""
        return self._loop.run_in_executor(self._pool, copy_context().run, work, *arguments)

    def _handler(self, method: messages.Method, body: Body) -> Any:
        """The one place that every call passes through."""
        streams = method.streams_in or method.streams_out
        service = descriptors.SERVICE_NAME if method is descriptors.METHOD else SERVICE.full_name
        path = f"{service}/{method.name}"
        if streams:
            body = partial(self._while_admitted, method, body)

        async def handle(request: Any, context: Context) -> bytes | None:
            metadata: dict[str, Any] = dict(context.invocation_metadata() or ())
            began, outcome, admitted, call = time.perf_counter(), "CANCELLED", None, None
            with served_span(path, metadata) as span:
                try:
                    admitted = self._callers.admit(metadata)
                    admitted.allowance.enter(stream=streams)
                    try:
                        call = Call(self._callers.identify(admitted, metadata), metadata)
                        parsed = None if method.streams_in else _parse(call, method, request)
                        response = await body(call, parsed, context)
                    finally:
                        admitted.allowance.leave(stream=streams)
                    outcome = "OK"
                    return response
                except grpc.aio.BaseError:  # the caller left while a response was being written
                    return None
                except Exception as error:
                    room = size_limit(
                        metadata, messages.MAX_ERROR_BYTES, _DEFAULT_ERROR_BYTES, _LEAST_ERROR_BYTES
                    )
                    public = _public(error, method)
                    code, message, details, whole = failures.encode_status(public, room)
                    outcome = code.name
                    if not whole and call and (reply := _as_reply(public, method, call)):
                        return reply
                finally:
                    if call:
                        call.cancelled = True  # whatever still runs for it has nobody to answer
                    self._record(method, outcome, admitted, time.perf_counter() - began, context)
                    note_answer(span, outcome)
            await context.abort(code, message, ((failures.DETAILS_KEY, details),))
            return None

        async def generate(request: Any, context: Context) -> AsyncIterator[bytes]:
            """Interceptors expect a stream to be a generator. Its body writes to the context."""
            if last := await handle(request, context):
                yield last

        register = getattr(grpc, f"{messages.shape(method)}_rpc_method_handler")
        return register(generate if method.streams_out else handle)

    def _record(
        self,
        method: messages.Method,
        code: str,
        admitted: Pass | None,
        seconds: float,
        context: Context,
    ) -> None:
        """Nothing that the caller sent goes in, nor an error's message, which may quote it."""
        key, namespace = (admitted.key, admitted.namespace) if admitted else ("", "")
        self._metrics.calls(method.name, code, key, namespace).inc()
        if not (method.streams_in or method.streams_out):
            self._metrics.seconds(method.name).observe(seconds)
        if log.isEnabledFor(level := logging.DEBUG if code == "OK" else logging.INFO):
            fields = {"method": method.name, "code": code, "key": key, "namespace": namespace}
            timed = {**fields, "peer": context.peer(), "ms": round(seconds * 1000, 2)}
            log.log(level, "Call ended", extra={"fields": timed})

    async def _while_admitted(
        self, method: messages.Method, body: Body, call: Call, request: Any, context: Context
    ) -> bytes | None:
        open_streams = self._metrics.streams(method.name, call.admitted.key)
        try:
            async with asyncio.timeout(None) as timeout:
                self._streams[timeout] = call.admitted
                with open_streams.track_inprogress():
                    return await body(call, request, context)
        except TimeoutError:
            self._gate.check(call.admitted)
            raise
        finally:
            del self._streams[timeout]

    async def _unary(self, verb: Any, call: Call, request: Any, context: Context) -> bytes:
        return self._overflows.fit(call, await self._run(_guarded, verb, call, request))

    async def _get(self, call: Call, request: Any, context: Context) -> bytes:
        """A cached entity is read on the event loop, since a thread costs more than that does."""
        if snapshot := call.engine.cached(request.token):
            return self._overflows.fit(call, get(call, request, snapshot))
        return await self._unary(get, call, request, context)

    async def _watch(self, call: Call, request: Any, context: Context) -> None:
        frames: Any = self.watches.stream(call, request)
        async with aclosing(frames):
            async for frame in frames:
                await self._write_frame(call, frame, context)

    async def _read_overflow(self, call: Call, request: Any, context: Context) -> None:
        for frame in self._overflows.read(call, request.overflow):
            await self._write_frame(call, frame, context)

    async def _reflect(self, call: Call, _: None, context: Context) -> None:
        requests = self._requests(call, descriptors.METHOD, context)
        async for frame in self._reflector(call.engine.namespace.name).answers(requests):
            await self._write_frame(call, frame, context)

    async def _import(self, call: Call, _: None, context: Context) -> bytes:
        with closing(Upload(call)) as upload:
            async for request in self._requests(call, METHODS["import"], context):
                await self._run(upload.add, request)
                if request.HasField("finish"):
                    return self._overflows.fit(call, await self._run(upload.finish, request))
        raise InvalidEntity("The import ended without `finish`, so nothing was written.")

    async def _transact(self, call: Call, _: None, context: Context) -> None:
        session, method = Session(call), METHODS["transact"]
        try:
            async for request in self._requests(call, method, context):
                try:
                    response = await self._run_for(session, _guarded, session.step, request)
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
                    self._run_for(session, session.abandon)

    def _run_for(self, session: Session, *work: Any) -> "asyncio.Future[Any]":
        """Writers that wait for the session's turn to end may fill the pool."""
        pool = None if session.contender.has_turn else self._pool
        return self._loop.run_in_executor(pool, *work)

    async def _write_frame(self, call: Call, frame: bytes, context: Context) -> None:
        self._gate.check(call.admitted)
        await context.write(frame)

    async def _requests(
        self, call: Call, method: messages.Method, context: Context
    ) -> AsyncIterator[Any]:
        while True:
            try:
                async with asyncio.timeout(self._idle_seconds):
                    request: Any = await context.read()
            except TimeoutError:
                problem = f"The stream was idle for {self._idle_seconds:g} seconds."
                raise Unavailable(problem, idle=True) from None
            if request is grpc.aio.EOF:
                return
            while wait := call.admitted.allowance.take_turn():  # refusing would lose work begun
                await asyncio.sleep(wait)
            self._gate.check(call.admitted)
            yield _parse(call, method, request)


def _parse(call: Call, method: messages.Method, data: bytes) -> Any:
    call.admitted.allowance.check_size(len(data))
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


def _as_reply(error: Error, method: messages.Method, call: Call) -> bytes | None:
    """A response that carries the error, if the caller takes one. No proxy limits its size."""
    if method.streams_out or not call.takes_long_errors:
        return None
    reply = method.response(header={"failure": failures.encode_failure(error)})
    return reply.SerializeToString() if reply.ByteSize() <= call.reply_bytes else None


def _public(error: Exception, method: messages.Method) -> Error:
    """What the caller is told. Text that ooctx didn't write may hold anything, so it stays here."""
    if isinstance(error, Error):
        return error
    log.error("%s failed", method.name, exc_info=error.__cause__ or error)
    return Error(f"{method.name} failed on the server, whose log has the cause.")
