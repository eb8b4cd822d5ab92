"""The engine that runs in a server, and a transaction on it."""

from __future__ import annotations

import dataclasses
import uuid
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorProto

from ooctx import wire
from ooctx.client import mapping, messages
from ooctx.client.connection import Connection
from ooctx.client.imports import send_tables
from ooctx.client.snapshot import RemoteSnapshot, remote_snapshot
from ooctx.client.stream import Stream, retried
from ooctx.client.stub import Stub, request_for
from ooctx.client.watch import RemoteWatch
from ooctx.engine.protocol import Engine, Moment, R, Read, TransactionEngine, View
from ooctx.errors import InvalidEntity, NotFound, PermissionDenied, QueryError, Unavailable, quote
from ooctx.graph.changes import Change, Version
from ooctx.graph.loader import Loader, Make, new_object
from ooctx.graph.log import Watch
from ooctx.graph.record import Record, StaleRecord
from ooctx.ops.progress import Progress
from ooctx.query import Limits
from ooctx.query.result import Result
from ooctx.schema.entity import Entity, Origin
from ooctx.schema.schema import Schema
from ooctx.tokens import MAX_TOKEN_BYTES
from ooctx.transfer.load.tables import ImportReport, Sync, Table
from ooctx.v1 import common_pb2
from ooctx.write.commands import Save
from ooctx.write.requests import Request, WriteOptions, check_text
from ooctx.write.unit import Command

MakeSchema = Callable[[Sequence[FileDescriptorProto]], Schema]


class RemoteEngine(Engine):
    def __init__(
        self, stub: Stub, schema: Schema, view: View, limits: Limits | None, told_role: bytes
    ) -> None:
        self.stub, self.schema, self.view, self._limits = stub, schema, view, limits
        self._told_role = told_role  # what the server last said that this caller may see
        self._plain = wire.Decoder(schema, partial(new_object, schema))
        self._past = view.past and self._snapshot_at(*view.past)
        self._moment = self._past and self._past.moment

    def viewed(self, view: View) -> RemoteEngine:
        if self.view.role and view.role is not self.view.role:
            raise PermissionDenied("A store that has a role may not take another role.")
        return _identified(self.stub.connection, self.schema, view, self._limits)

    def at(self, moment: Moment) -> RemoteEngine:
        past = self.snapshot(moment)
        view = dataclasses.replace(self.view, past=(past.revision, past.time))
        return RemoteEngine(self.stub, self.schema, view, self._limits, self._told_role)

    def snapshot(self, at: Moment | None = None) -> RemoteSnapshot:
        if at is None and self._past:
            return self._past
        head = self.stub.send("get_head", at=_encode_moment(at))
        self.view.check_reaches(head.header.revision)
        self._told_role = head.role.SerializeToString()
        return self._snapshot_at(head.header.revision, head.time.ToMicroseconds())

    def generation(self) -> Hashable:
        return self.view.past or self.stub.connection.revision

    def get(self, tokens: Sequence[str]) -> list[Record]:
        canonical = list(map(self.schema.canonical, tokens))
        if len(canonical) == 1 and not self._past:
            return [self._plain.record(self.stub.send("get", token=canonical[0]).entity)]
        pages = self.stub.pages("batch_get", tokens=canonical, at=self._moment)
        return [self._plain.record(entity) for page in pages for entity in page.entities]

    def read(self, read: Read[R]) -> Any:
        if not read.portable:
            return read.run(self)
        method, decoder = messages.METHODS[read.verb], wire.Decoder(self.schema)
        fields = mapping.fields_of(read, method.request, read.renamed)
        if self._moment and hasattr(method.request(), "at"):
            fields["at"] = self._moment
        if method.paged:
            pages = self.stub.pages(read.verb, **fields)
            return [e for page in pages for e in mapping.decode_result(page, decoder, read.answer)]
        response = self.stub.send(read.verb, **fields)
        if read.answer:
            return mapping.dataclass_of(read.answer, response, decoder)
        return mapping.decode_result(response, decoder)

    def query(
        self, text: str, params: Mapping[str, Any] | None, limits: Limits | None, loader: Loader
    ) -> Result:
        limits = limits or self._limits
        try:
            request = request_for(
                "query",
                text=text,
                params=wire.encode_map(params or {}),
                limits=limits and dataclasses.asdict(limits),
                at=self._moment,
            )
        except InvalidEntity as error:
            raise QueryError(str(error)) from None
        pages = list(self.stub.all_pages("query", request))
        decoder, first = wire.Decoder(self.schema, loader.one_by_one()), pages[0]
        rows = [decoder.value(row) for page in pages for row in page.rows]
        return Result(list(first.columns), rows, first.header.revision, list(first.notices))

    def history(self, token: str) -> Iterator[Version]:
        for page in self.stub.pages("history", token=self.schema.canonical(token), at=self._moment):
            for commit in page.commits:
                stamp = dict(vars(messages.decode_commit(commit, self._plain)))
                yield Version(**vars(stamp.pop("changes")[0]), **stamp)

    def watch(
        self, since: int | None, types: list[str], tokens: list[str], facts: list[str]
    ) -> Watch:
        start = self.snapshot(since).revision
        request = request_for("watch", since=start, types=types, tokens=tokens, facts=facts)
        return RemoteWatch(self.stub.connection, request, self.stub.metadata, self._plain)

    def stale(self, records: Sequence[Record]) -> set[str]:
        return {record.token for record in records if isinstance(record, StaleRecord)}

    def blob(self, origin: Origin, field: str, sha256: str) -> bytes:
        holder = {"token": origin.token, "revision": (self._past or origin).revision}
        return bytes(self.stub.send("read_blob", **holder, field=field, sha256=sha256).content)

    def write(self, command: Command, options: WriteOptions, make: Make) -> Any:
        sent, connection = self._options(options), self.stub.connection
        if connection.retries and not sent.dry_run and not sent.request_id:
            sent.request_id = uuid.uuid4().hex
        try:
            response = self.stub.exchange(command.verb, self._request(command, sent))
        except Unavailable as error:
            if sent.dry_run or not sent.request_id or connection.closed:
                raise
            raise Unavailable(
                f"{error} The write may have been made. To be sure that it is made once, repeat "
                f"it with request_id={sent.request_id!r}.",
                **{**error.details, "request_id": sent.request_id},
            ) from None
        return self._result(command, response, options, make)

    @contextmanager
    def transaction(self, options: WriteOptions) -> Iterator[RemoteTransaction]:
        sent = self._options(options)
        with Stream.begin(self.stub, sent) as (stream, begun):
            transaction = RemoteTransaction(self, stream, begun)
            with Request("", request_id=sent.request_id, repeat=begun.repeat).running():
                yield transaction
            transaction.commit(dry_run=sent.dry_run)

    def retrying(self, attempt: Callable[[], R]) -> R:
        with retried():
            return super().retrying(attempt)

    def import_tables(
        self,
        tables: Iterable[Table],
        options: WriteOptions,
        progress: Progress | None = None,
        sync: Sync | None = None,
    ) -> ImportReport:
        sent = self._options(options)
        self.stub.send("get_head")  # rows can be read only once, so wait for the server here
        return send_tables(self.stub.connection, self.stub.metadata, tables, sent, progress, sync)

    def written(self, prefix: str, since: int, except_by: str) -> list[str]:
        response = self.stub.send("read_written", type=prefix, since=since, except_by=except_by)
        return list(response.tokens)

    def thaw(self, token: str) -> None:
        self.view.check_writable()
        self.stub.send("thaw", token=token)

    def close(self) -> None:
        self.stub.connection.close()

    def send(self, verb: str, /, **fields: Any) -> Any:
        """A call that the layers above the store make for themselves, at this view's moment."""
        return self.stub.send(verb, **fields, at=self._moment)

    def _snapshot_at(self, revision: int, time: int, *, fixed: bool = True) -> RemoteSnapshot:
        return remote_snapshot(self.stub, self.schema, self._told_role, revision, time, fixed)

    def _options(self, options: WriteOptions) -> common_pb2.WriteOptions:
        self.view.check_writable()
        Request("", **options)  # refuses what the server would, in its words
        return common_pb2.WriteOptions(**options)

    def _request(self, command: Command, options: common_pb2.WriteOptions) -> Any:
        fields = mapping.fields_of(command, messages.METHODS[command.verb].request)
        if isinstance(command, Save):
            origin, source = command.entity._origin, command.entity._source
            if origin and not (source and source.reader is self):  # another role may have read it
                fields["entity"].loaded = origin.data
            if origin and origin.revision:
                # An older schema drops the zero of a field that has since become `optional`.
                seen = command.entity._codec.without(origin.data, ())
                if len(seen) < len(origin.data):
                    fields["entity"].loaded = seen
        return request_for(command.verb, **fields, options=options)

    def _result(self, command: Command, response: Any, options: WriteOptions, make: Make) -> Any:
        if options.get("dry_run"):
            return messages.decode_changes(response.changes, self._plain)
        result = mapping.decode_result(response, wire.Decoder(self.schema, make))
        return command.restore(self.schema, result)


class RemoteTransaction(TransactionEngine, RemoteEngine):
    def __init__(self, outside: RemoteEngine, stream: Stream, begun: Any) -> None:
        super().__init__(stream, outside.schema, outside.view, outside._limits, outside._told_role)
        start = (begun.header.revision, begun.begin.ToMicroseconds())
        self.outside = self._outside = outside
        self.base = outside._snapshot_at(*start)
        self._draft = self._snapshot_at(*start, fixed=False)
        self._stream, self._edits = stream, 0
        self._changes: Sequence[common_pb2.Change] = ()
        self._committed: list[Record] | None = None

    def snapshot(self, at: Moment | None = None) -> RemoteSnapshot:
        self._stream.check_open()
        return self._draft if at is None else self._outside.snapshot(at)

    def generation(self) -> Hashable:
        return self._edits

    def get(self, tokens: Sequence[str]) -> list[Record]:
        return Engine.get(self, tokens)  # which keeps pinned tokens off the stream

    def step(
        self, command: Command, options: WriteOptions, make: Make, edited: Entity | None = None
    ) -> tuple[Any, Sequence[Record]]:
        step = {command.verb: self._request(command, self._options(options))}
        stepped = self._stream.step(**step, edited=edited and wire.encode_entity(edited))
        self._edits += 1
        result = self._result(command, getattr(stepped, command.verb), options, make)
        return result, list(map(self._plain.record, stepped.written))

    @contextmanager
    def transaction(self, options: WriteOptions) -> Iterator[RemoteTransaction]:
        self._stream.step(begin=self._options(options))
        try:
            yield self
        except BaseException:
            with suppress(Unavailable):  # then the whole is undone, as the next step will say
                self._stream.step(abort={})
            raise
        else:
            self._stream.step(commit={})  # which undoes a dry run
        finally:
            self._edits += 1

    def send(self, verb: str, /, **fields: Any) -> Any:
        self._edits += 1
        return super().send(verb, **fields)

    def commit(self, *, dry_run: bool) -> None:
        response = self._stream.commit()
        self._changes = response.changes
        self._committed = None if dry_run else list(map(self._plain.record, response.written))

    def changes(self) -> list[Change]:
        changes = self._changes if self._stream.closed else self._stream.step(changes={}).changes
        return messages.decode_changes(changes, self._plain)

    def committed(self) -> Sequence[Record] | None:
        return self._committed


def connect(
    url: str, adopt: MakeSchema, namespace: str, actor: str, limits: Limits | None, key: str | None
) -> RemoteEngine:
    """A client at the default namespace reaches whichever one its key or the server has."""
    connection = Connection(url, "" if namespace == "default" else namespace, key)
    try:
        return _identified(connection, adopt, View(actor), limits)
    except BaseException:
        connection.close()
        raise


def _identified(
    connection: Connection, schema: Schema | MakeSchema, view: View, limits: Limits | None
) -> RemoteEngine:
    """The server has the last word on who a caller is, and on what it may see."""
    role = wire.encode_map({"role": view.role[0], "params": view.role[1]}) if view.role else None
    encoded = role.SerializeToString() if role else b""
    stub = Stub(connection, connection.metadata(view.actor, encoded, view.branch))
    head = stub.send("get_head")
    view = dataclasses.replace(view, actor=head.actor)
    if not isinstance(schema, Schema):
        schema = schema(stub.send("get_schema").files)
    return RemoteEngine(stub, schema, view, limits, head.role.SerializeToString())


def _encode_moment(at: Moment | None) -> common_pb2.Moment | None:
    if at is None:
        return None
    if isinstance(at, str):
        check_text("at", at, MAX_TOKEN_BYTES)
        return common_pb2.Moment(checkpoint=at)
    if isinstance(at, datetime):
        if at.utcoffset() is None:
            raise InvalidEntity(f"`at` must give a datetime with a time zone, not {quote(at)}.")
        return common_pb2.Moment(time=at)
    if type(at) is not int or abs(at) >= 2**63:
        raise NotFound(f"There is no revision {quote(at)}.")
    return common_pb2.Moment(revision=at)
