import uuid
from contextlib import ExitStack, closing

import pytest

import ooctx
from ooctx.storage.urls import open_backend
from tests.doors import DOORS
from tests.operations.shop import fill


class Place:
    """One namespace of one database."""

    def __init__(self, url, stack):
        self.url, self.namespace, self._stack = url, uuid.uuid4().hex, stack

    def open(self, schema=None, **options):
        return self._stack.enter_context(
            ooctx.open(self.url, schema, namespace=self.namespace, **options)
        )

    def beside(self):
        """Another namespace of the same database."""
        return Place(self.url, self._stack)

    def backend(self):
        backend = open_backend(str(self.url), self.namespace, create=False)
        return self._stack.enter_context(closing(backend))

    def run(self, operation, *arguments, **options):
        return operation(self.url, *arguments, namespace=self.namespace, **options)


@pytest.fixture(params=[door for door in DOORS if door != "grpc"])
def place(request, tmp_path):
    """A new namespace on each backend in turn."""
    on_file = request.param == "sqlite"
    url = tmp_path / "store.db" if on_file else request.getfixturevalue(f"{request.param}_url")
    with ExitStack() as stack:
        yield Place(url, stack)


@pytest.fixture
def shop(place, schema):
    """A store with links, history, a deletion, an alias, a note, a fact and a checkpoint."""
    store = place.open(schema, actor="clerk")
    fill(store)
    return store
