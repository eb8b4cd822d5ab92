"""Listens, serves a store from a thread of its own, and shuts down gracefully."""

import asyncio
import ipaddress
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Self

import grpc
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.rpc import error_details_pb2
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection, reflection_pb2

from ooctx.client.messages import SERVICE
from ooctx.errors import InvalidEntity, PermissionDenied, Unavailable, quote
from ooctx.schema import compiler
from ooctx.schema.blobs import MAX_BLOB_BYTES
from ooctx.schema.schema import Schema
from ooctx.store.embedded import EmbeddedStore
from ooctx.store.facade import ContextStore
from ooctx_servers.grpc.rpc import Service

MAX_REQUEST_BYTES = 32 * 2**20
_WORKERS = 128  # made on demand; this many slow hooks or queries may run before a call must wait
_OPTIONS = [
    ("grpc.so_reuseport", 0),  # or a second server would silently take half of the calls
    ("grpc.max_metadata_size", 64 * 1024),  # a role may travel in it
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
]


class Server:
    """Serves a store for the length of a `with` block. It doesn't close the store.

    A transaction ends after `idle_seconds` without a step. At shutdown, calls that are running
    get `grace_seconds` to finish.
    """

    def __init__(
        self,
        store: ContextStore,
        listen: str = "127.0.0.1:50051",
        *,
        idle_seconds: float = 60,
        grace_seconds: float = 5,
    ) -> None:
        if not isinstance(store, EmbeddedStore):
            raise InvalidEntity("A server needs a store of its own, such as a file, to serve.")
        self._host, self._port = _loopback(listen)
        self._store, self._idle_seconds, self._grace_seconds = store, idle_seconds, grace_seconds
        self._thread: threading.Thread | None = None
        self._ask_to_stop: Callable[[], object] = lambda: None

    @property
    def address(self) -> str:
        """`host:port`. If port 0 was asked for, this has the real one once it has started."""
        return f"{self._host}:{self._port}"

    def start(self) -> Self:
        """Returns once it is listening."""
        started: Future[None] = Future()
        thread = threading.Thread(
            target=lambda: asyncio.run(self._serve(started)), name="ooctx-server", daemon=True
        )
        thread.start()
        started.result()
        self._thread = thread
        return self

    def stop(self) -> None:
        """Refuse new calls, end the watches, and wait for the rest."""
        with suppress(RuntimeError):  # it has stopped already
            self._ask_to_stop()
        if self._thread:
            self._thread.join()

    def wait(self) -> None:
        """Block until `stop` is called or, in the main thread, until SIGINT or SIGTERM."""
        main = threading.current_thread() is threading.main_thread()
        signals = (signal.SIGINT, signal.SIGTERM) if main else ()
        before = {each: signal.signal(each, lambda *_: self._ask_to_stop()) for each in signals}
        try:
            while self._thread and self._thread.is_alive():
                self._thread.join(0.2)  # a signal that another thread took wouldn't wake it
        finally:
            for each, handler in before.items():
                signal.signal(each, handler)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *error: object) -> None:
        self.stop()

    async def _serve(self, started: "Future[None]") -> None:
        pool = ThreadPoolExecutor(_WORKERS, "ooctx-worker")
        loop, stopping = asyncio.get_running_loop(), asyncio.Event()
        try:
            self._service = Service(self._store, pool, self._idle_seconds)
            server, checks = await self._listen()
        except BaseException as error:
            started.set_exception(error)
            return
        self._ask_to_stop = lambda: loop.call_soon_threadsafe(stopping.set)
        started.set_result(None)
        await stopping.wait()
        await checks.enter_graceful_shutdown()
        self._service.watches.stop()
        await server.stop(self._grace_seconds)
        await asyncio.to_thread(pool.shutdown)

    async def _listen(self) -> tuple[grpc.aio.Server, Any]:
        has_blobs = any(each.message.blobs for each in self._store.schema.types.values())
        largest = MAX_REQUEST_BYTES + (MAX_BLOB_BYTES if has_blobs else 0)
        options = [*_OPTIONS, ("grpc.max_receive_message_length", largest)]
        server = grpc.aio.server(handlers=[self._service.handlers()], options=options)
        checks = health.aio.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(checks, server)
        await checks.set(SERVICE.full_name, health_pb2.HealthCheckResponse.SERVING)
        names = (SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME)
        reflection.enable_server_reflection(names, server, _descriptors(self._store.schema))
        try:
            self._port = server.add_insecure_port(self.address)
        except RuntimeError:
            raise Unavailable(
                f"Can't listen on {self.address}: the port is taken, or not yours to use. "
                "Choose another, or 0 for any that is free."
            ) from None
        await server.start()
        return server, checks


def serve(
    store: ContextStore, listen: str, ready: Callable[[str], object] = lambda address: None
) -> None:
    """Serve until SIGINT or SIGTERM. `ready` is given the address once it is listening."""
    with Server(store, listen) as server:
        ready(server.address)
        server.wait()


def _loopback(listen: str) -> tuple[str, int]:
    host, _, port = listen.rpartition(":")
    host = "127.0.0.1" if host in ("", "localhost") else host
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        address = None
    if not (
        address and port.isascii() and port.isdecimal() and len(port) < 6 and int(port) < 2**16
    ):
        raise InvalidEntity(
            f"Listen on an IP address and a port, such as 127.0.0.1:50051, not {quote(listen)}."
        )
    if not address.is_loopback:
        raise PermissionDenied(
            f"Anyone who could reach {host} could read and change the store. Listen on 127.0.0.1."
        )
    return f"[{address}]" if address.version == 6 else str(address), int(port)


def _descriptors(schema: Schema) -> DescriptorPool:
    """What reflection shows: the services, and the schema's own types."""
    files = {file.name: file for file in (*compiler.library(), *schema.files)}

    def add(file: Any) -> None:
        if file.name not in files:
            for dependency in file.dependencies:
                add(dependency)
            files[file.name] = FileDescriptorProto.FromString(file.serialized_pb)

    for module in (health_pb2, reflection_pb2, error_details_pb2):
        add(module.DESCRIPTOR)
    add(SERVICE.file)
    pool = DescriptorPool()
    for file in files.values():
        pool.Add(file)
    return pool
