"""The two ways in: `load` a schema, and `open` a store."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from contextvars import ContextVar
from functools import partial
from importlib.machinery import SourceFileLoader
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from google.protobuf.descriptor_pb2 import FileDescriptorProto

from ooctx.context.search.semantic import Semantic, SemanticIndex
from ooctx.engine.embedded import EmbeddedEngine, Namespace
from ooctx.engine.protocol import View
from ooctx.errors import InvalidEntity, NotFound, SchemaError, quote
from ooctx.external.blob_store import BlobSettings
from ooctx.graph.cache import DEFAULT_BYTES
from ooctx.graph.registration import Registration
from ooctx.graph.timeline import Clock, Timeline
from ooctx.ops.blob_collector import place_blobs
from ooctx.ops.housekeeper import CheckpointPolicy
from ooctx.ops.migrations import Migration
from ooctx.ops.schema_changes import register
from ooctx.query import Limits
from ooctx.schema import renames
from ooctx.schema.compiler import compile_files
from ooctx.schema.evolution import fingerprint
from ooctx.schema.model import EntityType
from ooctx.schema.schema import Schema
from ooctx.schema.validator import check_rules
from ooctx.storage.backend import Backend, Range
from ooctx.store import ContextStore, loader_for
from ooctx.write.machines import bind_guards
from ooctx.write.requests import check_text

StrPath = str | os.PathLike[str]

_app_numbers = count(1)
_app_folder = ContextVar("app_folder", default=Path())


def load(path: StrPath, *more: StrPath, include: Sequence[StrPath] = ()) -> Schema:
    """Compile .proto files into a schema. Imports are sought in `include`, then beside them."""
    schema = schema_from(compile_files([*map(_placed, (path, *more))], [*map(_placed, include)]))
    for message in schema.catalog.messages.values():  # only here: a stored schema must still open
        if message.has_rules:
            check_rules(message)
    for entity_type in schema.types.values():
        _refuse_defaults(entity_type)
    return schema


def _refuse_defaults(entity_type: EntityType) -> None:
    held = (m for m in entity_type.message.within if not m.full_name.startswith("google."))
    for field in (field for message in held for field in message.fields.values()):
        if field.descriptor.has_default_value and field.descriptor.default_value:
            raise SchemaError(
                f"{field.location} has a default, but ooctx reads an unset field as None. "
                "Remove the default, and set the value in an `on_create` hook."
            )


def _placed(path: StrPath) -> Path:
    """A host may start an app in any folder, so what lies beside the app comes first."""
    beside = _app_folder.get() / path
    return beside if beside.exists() else Path(path)


def schema_from(files: Sequence[FileDescriptorProto]) -> Schema:
    schema = Schema(files)
    bind_guards(schema)
    return schema


def load_app(file: Path) -> Schema:
    schema = getattr(_run_module(file), "schema", None)
    if not isinstance(schema, Schema):
        raise SchemaError(f'{file} must define `schema = ooctx.load("shop.proto")`.')
    return schema


def load_migrations(file: Path) -> list[Migration]:
    found = [each for each in vars(_run_module(file)).values() if isinstance(each, Migration)]
    if not found:
        raise SchemaError(f'{file} has no function under a line such as @ooctx.migration("Order").')
    return list(dict.fromkeys(found))


def _run_module(file: Path) -> ModuleType:
    """Run a module as Python would run a script, short of its `__main__` block."""
    if not file.is_file():
        raise NotFound(f"There is no file {file}.")
    path = file.resolve()
    name = f"ooctx_app_{next(_app_numbers)}"  # a server may load one for each namespace
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    sys.path.insert(0, str(path.parent))
    outer = _app_folder.set(path.parent)
    try:
        with redirect_stdout(sys.stderr):
            SourceFileLoader(name, str(path)).exec_module(module)
    except SystemExit:
        raise SchemaError(f"{file} exited while it was being loaded.") from None
    finally:
        _app_folder.reset(outer)
    return module


def has_schema(url: str, namespace: str, schema: Schema) -> bool:
    """Whether that is or was the store's schema. A server's is never changed by its clients."""
    if is_server(url):
        return True
    with open(url, namespace=namespace, create=False) as store:
        known = cast(EmbeddedEngine, store.engine).stored().registration
    _inherit_names(schema, known)
    return fingerprint(schema.files) in known.fingerprints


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
    create: bool = True,
) -> ContextStore:
    """Open the store in a file, in ":memory:" or at "grpc://host:port" (with TLS, "grpcs://").

    It makes the store if there is none yet, unless `create` is False. Without a schema, it uses
    the store's own, and a new store has only the built-in types.
    `key` is a server's API key; by default, $OOCTX_API_KEY.
    """
    location = os.fspath(url)
    check_text("namespace", namespace)
    check_text("actor", actor)
    if not isinstance(schema, Schema | None):
        raise SchemaError("`schema` is what ooctx.load returns, not a path.")
    if schema:
        schema.check_subclasses()
    _check_kinds(
        clock=(clock, Callable, "a function"),
        limits=(limits, Limits, "an ooctx.Limits"),
        cache_bytes=(cache_bytes, int, "a number of bytes"),
        checkpoints=(checkpoints, CheckpointPolicy, "an ooctx.CheckpointPolicy"),
        semantic=(semantic, Semantic, "an ooctx.Semantic"),
    )
    if is_server(location):
        from ooctx.client.engine import connect

        if clock:
            raise InvalidEntity("A server has its own clock. Give `clock` to the store it serves.")
        if checkpoints or semantic or blobs:
            raise InvalidEntity("Give `checkpoints`, `semantic` and `blobs` to the served store.")
        adopt = partial(_beside_server, schema, (location, namespace)) if schema else schema_from
        return ContextStore(connect(location, adopt, namespace, actor, limits, key), owner=True)
    if key is not None:
        raise InvalidEntity("A key is for a server, and would restrict nothing here. Use as_role.")
    timeline = open_timeline(location, schema, namespace, clock, cache_bytes, create=create)
    try:
        index = SemanticIndex(semantic, timeline) if semantic else None
        register(timeline, actor)
        if blobs:
            place_blobs(timeline, actor, os.fspath(blobs))
    except BaseException:
        timeline.backend.close()
        raise
    timeline.schema.opened = True
    shared = Namespace(namespace, timeline, loader_for, limits or Limits(), checkpoints, index)
    shared.callbacks.start()
    return ContextStore(EmbeddedEngine(shared, View(actor)), owner=True)


def is_server(location: str) -> bool:
    return location.startswith(("grpc://", "grpcs://"))


def open_timeline(
    location: str,
    schema: Schema | None,
    namespace: str,
    clock: Clock | None = None,
    cache_bytes: int = DEFAULT_BYTES,
    *,
    create: bool = False,
    applying: bool = False,
) -> Timeline:
    """With `applying`, `schema` is about to replace the store's, and may rename its types."""
    from ooctx.storage.urls import no_store, open_backend

    backend = open_backend(location, namespace, create=create)
    BlobSettings(location, namespace).attach(backend)
    try:
        revision = backend.head().revision
        stored = Registration.read(backend, revision)
        if schema is None:
            if not (stored.version or create):
                raise no_store(location, namespace)
            schema = schema_from(stored.files)
        elif applying and stored.version:
            renames.detect_renames(
                schema, Schema(stored.files), partial(_in_use, backend, revision)
            )
            bind_guards(schema)
        else:
            _inherit_names(schema, stored)
        build = partial(_stored_schema, schema, (location, namespace))
        return Timeline(schema, backend, clock, cache_bytes, build)
    except BaseException:
        backend.close()
        raise


def _inherit_names(schema: Schema, stored: Registration) -> None:
    if stored.files and fingerprint(schema.files) not in stored.fingerprints:
        renames.inherit_names(schema, Schema(stored.files))
        bind_guards(schema)


def _in_use(backend: Backend, revision: int, entity_type: EntityType) -> bool:
    entities = backend.scan(Range(entity_type.key_index.name, None, None), revision, 1)
    return bool(entities) or any(link.target for link in entity_type.backlinks)


def _stored_schema(
    own: Schema, store: tuple[str, str], files: Sequence[FileDescriptorProto]
) -> Schema:
    """The schema that a store has now. This process hides from here on what that one marks."""
    stored = schema_from(files)
    own.follow_store(store, stored)
    return stored


def _beside_server(
    own: Schema, store: tuple[str, str], files: Sequence[FileDescriptorProto]
) -> Schema:
    """A client keeps its own schema, and hides what the server's marks too."""
    if fingerprint(files) != fingerprint(own.files):
        _inherit_names(own, Registration(files=files))
        _stored_schema(own, store, files)
    own.opened = True
    return own


def _check_kinds(**arguments: tuple[object, Any, str]) -> None:
    for name, (value, kind, wanted) in arguments.items():
        if value is not None and not isinstance(value, kind):
            raise InvalidEntity(f"`{name}` takes {wanted}, not {quote(value)}.")
