"""Opens the backend that a path or URL names."""

import os

from ooctx.errors import SchemaError, Unavailable
from ooctx.storage.backend import Backend
from ooctx.storage.sql.backend import SqlBackend
from ooctx.storage.sql.sqlite import MEMORY, InMemory, SQLite


def open_backend(url: str, namespace: str, *, create: bool) -> Backend:
    """Without `create`, a store or namespace that isn't there is an error, and stays so."""
    path = url.removeprefix("sqlite:///")
    if "://" in path:
        scheme = path.partition("://")[0]
        raise Unavailable(f"ooctx has no backend for {scheme}://. Use a file's path or grpc://.")
    if not create and not os.path.exists(path):
        raise no_store(path, namespace)
    database = InMemory() if path == MEMORY else SQLite(path)
    try:
        namespace_id = database.namespace_id(namespace, create=create)
        if namespace_id is None:
            raise no_store(path, namespace)
    except BaseException:
        database.close()
        raise
    return SqlBackend(database, namespace_id)


def no_store(label: str, namespace: str) -> SchemaError:
    return SchemaError(
        f"There is no store at {label} with the namespace {namespace!r}. "
        "To make one, pass a schema to ooctx.open, or run `ooctx init`."
    )
