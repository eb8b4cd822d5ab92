"""The two ways in: `load` a schema, and `open` a store."""

import os
from collections.abc import Sequence
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorProto

from ooctx.context.search.semantic import Semantic, SemanticIndex
from ooctx.errors import InvalidEntity, SchemaError
from ooctx.graph.cache import DEFAULT_BYTES
from ooctx.graph.registration import Registration
from ooctx.graph.timeline import Clock, Timeline
from ooctx.lifecycle.collecting import place_blobs
from ooctx.lifecycle.machines import bind_guards
from ooctx.lifecycle.registering import register
from ooctx.lifecycle.requests import check_text
from ooctx.lifecycle.shelf import Shelf
from ooctx.query import Limits
from ooctx.schema.compiler import compile_files
from ooctx.schema.schema import Schema
from ooctx.store.embedded import EmbeddedStore
from ooctx.store.facade import ContextStore
from ooctx.store.housekeeping import CheckpointPolicy

StrPath = str | os.PathLike[str]


def load(path: StrPath, *more: StrPath, include: Sequence[StrPath] = ()) -> Schema:
    """Compile .proto files into a schema. Imports are sought in `include`, then beside them."""
    return schema_from(compile_files([Path(p) for p in (path, *more)], [Path(p) for p in include]))


def schema_from(files: Sequence[FileDescriptorProto]) -> Schema:
    schema = Schema(files)
    bind_guards(schema)
    return schema


def open(
    url: StrPath,
    schema: Schema | None = None,
    *,
    namespace: str = "default",
    actor: str = "",
    clock: Clock | None = None,
    limits: Limits | None = None,
    cache_bytes: int = DEFAULT_BYTES,
    checkpoints: CheckpointPolicy | None = None,
    semantic: Semantic | None = None,
    blobs: StrPath | None = None,
    key: str | None = None,
) -> ContextStore:
    """Open the store in a file, in ":memory:" or at "grpc://host:port" (with TLS, "grpcs://").

    A schema makes the store if there is none yet. Without one, the store's own is used.
    `key` is a server's API key; by default, $OOCTX_API_KEY.
    """
    location = os.fspath(url)
    check_text("namespace", namespace)
    check_text("actor", actor)
    if not isinstance(schema, Schema | None):
        raise SchemaError("`schema` is what ooctx.load returns, not a path.")
    if location.startswith(("grpc://", "grpcs://")):
        from ooctx.client.store import connect

        if clock:
            raise InvalidEntity("A server has its own clock. Give `clock` to the store it serves.")
        if checkpoints or semantic or blobs:
            raise InvalidEntity("Give `checkpoints`, `semantic` and `blobs` to the served store.")
        return connect(location, schema or schema_from, namespace, actor, limits, key)
    if key is not None:
        raise InvalidEntity("A key is for a server, and would restrict nothing here. Use as_role.")
    timeline = open_timeline(location, schema, namespace, clock, cache_bytes)
    try:
        index = SemanticIndex(semantic, timeline) if semantic else None
        register(timeline, actor)
        if blobs:
            place_blobs(timeline, actor, os.fspath(blobs))
    except BaseException:
        timeline.backend.close()
        raise
    return EmbeddedStore(timeline, namespace, actor, limits or Limits(), checkpoints, index)


def open_timeline(
    location: str,
    schema: Schema | None,
    namespace: str,
    clock: Clock | None = None,
    cache_bytes: int = DEFAULT_BYTES,
) -> Timeline:
    from ooctx.storage.urls import no_store, open_backend

    backend = open_backend(location, namespace, create=schema is not None)
    Shelf(location, namespace).attach(backend)
    try:
        if schema is None:
            stored = Registration.read(backend, backend.head().revision)
            if not stored.version:
                raise no_store(location, namespace)
            schema = schema_from(stored.files)
        return Timeline(schema, backend, clock, cache_bytes, schema_from)
    except BaseException:
        backend.close()
        raise
