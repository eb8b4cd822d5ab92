import uuid
from contextlib import ExitStack

import pytest

import ooctx
from tests.doors import DOORS


class Place:
    """One namespace of one database."""

    def __init__(self, url, stack):
        self.url, self.namespace, self._stack = url, uuid.uuid4().hex, stack

    def open(self, schema=None, **options):
        return self._stack.enter_context(
            ooctx.open(self.url, schema, namespace=self.namespace, **options)
        )

    def run(self, operation, *arguments, **options):
        return operation(self.url, *arguments, namespace=self.namespace, **options)


@pytest.fixture(params=[door for door in DOORS if door != "grpc"])
def place(request, tmp_path):
    """A new namespace on each backend in turn."""
    on_file = request.param == "sqlite"
    url = tmp_path / "store.db" if on_file else request.getfixturevalue(f"{request.param}_url")
    with ExitStack() as stack:
        yield Place(url, stack)
