"""Runs a test once for each way of reaching a store.

`OOCTX_DOORS=sqlite,grpc` narrows them while you work.
"""

import os
import uuid
from contextlib import ExitStack, contextmanager

import pytest

import ooctx

DOORS = os.environ.get("OOCTX_DOORS", "sqlite,grpc").split(",")


@contextmanager
def served(store, **options):
    """The same store, reached through a real server on loopback."""
    from ooctx_servers.grpc import Server

    with (
        Server(store, "127.0.0.1:0") as server,
        ooctx.open(f"grpc://{server.address}", **options) as remote,
    ):
        yield remote


@pytest.fixture(params=DOORS)
def door(request):
    return request.param


@pytest.fixture
def open_store(door, tmp_path, request):
    """Opens this test's store through the door. Opening it again reaches the same data."""
    namespace = uuid.uuid4().hex
    on_file = door in ("sqlite", "grpc")
    url = tmp_path / "store.db" if on_file else request.getfixturevalue(f"{door}_url")

    with ExitStack() as stack:

        def open_(schema=None, **options):
            store = ooctx.open(url, schema, **{"namespace": namespace, **options})
            stack.enter_context(store)
            if door != "grpc":
                return store
            return stack.enter_context(served(store, schema=schema, actor=options.get("actor", "")))

        yield open_


@pytest.fixture
def store(open_store, schema):
    """An empty shop."""
    return open_store(schema)
