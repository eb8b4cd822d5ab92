"""A served shop, reached by ooctx's client and by a bare one with gRPC's default settings."""

import socket
import threading
import time
from contextlib import ExitStack, suppress

import grpc
import pytest

import ooctx
from ooctx_servers.grpc import Server
from tests.grpc_door.company import Bare, Company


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


@pytest.fixture
def company(tmp_path, schema, closing):
    return Company(tmp_path, schema, closing)


@pytest.fixture
def shop(company, schema):
    """Ann and Bob have an order each, and a key that sees only that one."""
    local = company.local()
    for name in ("ann", "bob"):
        local.save(schema.Customer(id=name, name=name.title(), email=f"{name}@example.com"))
        local.save(schema.Order(id=name, customer_id=name, note=f"for-{name}", priority=1))
        company.key(name, "support", me=name)
    company.key("admin")
    return company.start(local)
