"""A served shop, reached by ooctx's client and by a bare one with gRPC's default settings."""

import socket
import threading
import time
from contextlib import ExitStack, suppress

import grpc
import pytest

import ooctx
from ooctx.client.messages import METHODS, SERVICE, shape
from ooctx_servers.grpc import Server


class Bare:
    """`bare.get(token=...)`, as a client generated from the .proto files would call it."""

    def __init__(self, channel, metadata=()):
        self.channel, self.metadata = channel, metadata

    def sending(self, **metadata):
        pairs = [(f"ooctx-{key.replace('_', '-')}", value) for key, value in metadata.items()]
        return Bare(self.channel, pairs)

    def __getattr__(self, verb):
        method = METHODS[verb.rstrip("_")]
        stub = getattr(self.channel, shape(method))(
            f"/{SERVICE.full_name}/{method.name}",
            method.request.SerializeToString,
            method.response.FromString,
        )

        def call(steps=(), timeout=30, **fields):
            if method.streams_in:
                return stub((method.request(**step) for step in steps), timeout, self.metadata)
            return stub(method.request(**fields), timeout, self.metadata)

        return call

    def pages(self, verb, **fields):
        pages = [getattr(self, verb)(**fields)]
        while token := pages[-1].next_page_token:
            pages.append(getattr(self, verb)(**fields, page_token=token))
        return pages


class Relay:
    """Stands between a client and a server, so that a test can break their connection."""

    def __init__(self, server):
        self._target = ("127.0.0.1", int(server.address.rpartition(":")[2]))
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = []
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.cut_after_bytes = None
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        while self._sockets:
            with suppress(OSError, IndexError):
                self._sockets.pop().shutdown(socket.SHUT_RDWR)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()

    def _accept(self):
        with suppress(OSError):
            while True:
                ends = [self._listener.accept()[0], socket.create_connection(self._target)]
                self._sockets += ends
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=self._copy, args=pair, daemon=True).start()

    def _copy(self, source, sink):
        with source, suppress(OSError):
            while data := source.recv(2**16):
                sink.sendall(data)
                if self.cut_after_bytes is not None:
                    self.cut_after_bytes -= len(data)
                    if self.cut_after_bytes < 0:
                        self.cut_after_bytes = None
                        self.cut()


@pytest.fixture
def closing():
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def local(schema, tmp_path, closing):
    return closing(ooctx.open(tmp_path / "shop.db", schema, actor="server"))


@pytest.fixture
def server(local, closing):
    return closing(Server(local, "127.0.0.1:0", grace_seconds=1))


@pytest.fixture
def remote(server, closing):
    return closing(ooctx.open(f"grpc://{server.address}"))


@pytest.fixture
def bare(server, closing):
    return Bare(closing(grpc.insecure_channel(server.address)))


@pytest.fixture
def relay(server):
    relay = Relay(server)
    yield relay
    relay.close()


@pytest.fixture
def eventually():
    def wait(condition):
        deadline = time.monotonic() + 20
        while not condition():
            assert time.monotonic() < deadline, "It never came to hold."
            time.sleep(0.01)

    return wait
