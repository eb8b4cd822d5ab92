"""A served shop, reached by ooctx's client and by a bare one with gRPC's default settings."""

import time
from contextlib import ExitStack

import grpc
import pytest

import ooctx
from ooctx_servers.grpc import Server
from tests.grpc_door.company import Bare, Company
from tests.robustness.relay import Relay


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
def relay(server, closing):
    return closing(Relay(server.url))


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
