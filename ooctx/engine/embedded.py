"""The engine that runs in this process."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import Any, cast

from ooctx import query
from ooctx.access.narrowed import Narrowed
from ooctx.access.policy import Policy
from ooctx.access.role import Taken
from ooctx.branches.commands import OWN, BranchCommand, StartOwnBranch
from ooctx.branches.stored import default_name, last_written
from ooctx.branches.writer import BranchWriter, OpenBranches
from ooctx.context.search.semantic import SemanticIndex
from ooctx.engine.protocol import Engine, Moment, R, TransactionEngine, View
from ooctx.errors import InvalidEntity, Unavailable
from ooctx.external import blob_store
from ooctx.external.refresher import Refresher
from ooctx.graph import log
from ooctx.graph.changes import Change, Version
from ooctx.graph.identity_map import IdentityMap
from ooctx.graph.loader import Loader, Make
from ooctx.graph.record import Corrupt, Record, marked_stale
from ooctx.graph.snapshot import Snapshot
from ooctx.graph.stored import StoredSnapshot
from ooctx.graph.timeline import Timeline
from ooctx.memory.callbacks import Callbacks
from ooctx.ops.housekeeper import CheckpointPolicy, Housekeeper
from ooctx.ops.progress import Progress
from ooctx.ops.schema_changes import add_behaviour
from ooctx.query import Limits
from ooctx.query.result import Result
from ooctx.schema.entity import Entity, Origin
from ooctx.tokens import pinned
from ooctx.transfer.load import importer
from ooctx.transfer.load.tables import ImportReport, Sync, Table
from ooctx.write.requests import Request, WriteOptions
from ooctx.write.unit import Command, Unit
from ooctx.write.writer import Writer, as_committed, made


class Namespace:
    """What all the views of one open store share.

    `loader_for` puts a store on an engine, for the objects on which hooks and `on_drift` run.
    """

    def __init__(
        self,
        name: str,
        timeline: Timeline,
        loader_for: Callable[[Engine], Loader],
        limits: Limits,
        checkpoints: CheckpointPolicy | None,
        semantic: SemanticIndex | None,
    ) -> None:
        self.name, self.timeline, self.limits, self.semantic = name, timeline, limits, semantic
        self.writer = Writer(timeline, self._hook_objects, blob_store.deposit)
        self.writer.listeners.append(Housekeeper(timeline, self.writer, checkpoints).after_commit)
        self.callbacks = Callbacks(timeline, self.writer, self._loader_as)
        self.writer.stage_callbacks = self.callbacks.stage
        self.refresher = Refresher(timeline, self.writer, self._loader_as)
        self.branches = OpenBranches(self._open_branch)
        self.registered = {timeline.schema.extensions}  # those that the store has been told of
        self._loader_for = loader_for

    def _open_branch(self, name: str) -> BranchWriter:
        return BranchWriter(self.timeline, name, partial(self._hook_objects, branch=name))

    def _hook_objects(self, unit: Unit, branch: str = "") -> IdentityMap:
        policy = unit.request.policy
        caller = (policy.role, policy.params) if policy else None
        view = View(unit.request.actor, on_behalf_of=caller, branch=branch)
        transaction = EmbeddedTransaction(EmbeddedEngine(self, view), unit, for_hooks=True)
        return cast(IdentityMap, self._loader_for(transaction))

    def _loader_as(self, actor: str, on_behalf_of: Taken | None = None) -> Loader:
        return self._loader_for(EmbeddedEngine(self, View(actor, on_behalf_of=on_behalf_of)))


class EmbeddedEngine(Engine):
    def __init__(
        self,
        namespace: Namespace,
        view: View,
        policy: Policy | None = None,
        past: StoredSnapshot | None = None,
    ) -> None:
        self.namespace, self.view, self.policy, self._past = namespace, view, policy, past
        self.schema, self.semantic = namespace.timeline.schema, namespace.semantic

    @property
    def timeline(self) -> Timeline:
        return (
            (self._branch() or self.namespace).timeline
            if self.view.branch
            else self.namespace.timeline
        )

    def viewed(self, view: View) -> EmbeddedEngine:
        policy = self.policy
        if view.role is not self.view.role:
            self.require_full_rights("take another role")
            policy = view.role and Policy(self.schema, *view.role)
        present = EmbeddedEngine(self.namespace, replace(view, past=None), policy)
        if policy:
            present.policy = policy.on_branch(present._origin if view.branch else None)
            present.policy.actor = view.actor
        return present.at(*view.past) if view.past else present

    def at(self, moment: Moment | None, time: int | None = None) -> EmbeddedEngine:
        """With None, the present held still, so that several reads see one revision."""
        past = self.stored(moment, time)
        view = replace(self.view, past=(past.revision, past.time))
        return EmbeddedEngine(self.namespace, view, self.policy, past)

    def snapshot(self, at: Moment | None = None) -> Snapshot:
        return self._narrowed(self.stored(at))

    def stored(self, at: Moment | None = None, time: int | None = None) -> StoredSnapshot:
        """What `snapshot` gives, before a role narrows it or a transaction changes it."""
        if at is None:
            return self._past or self.timeline.present()
        past = self.timeline.at(at, time)
        self.view.check_reaches(past.revision)
        if not (self.policy and self.policy.role.where) or past.time == past.commit_time:
            return past
        # A role must not choose the time that its row rules see, so the clock is held to the
        # period in which that revision was the newest.
        now = self.timeline.present()
        end = now.time if past.revision == now.revision else now.entry(past.revision + 1).time
        return self.timeline.at(past.revision, max(min(past.time, end), past.commit_time))

    def continues(self, revision: int) -> bool:
        if self.view.branch != OWN:
            return True
        if branch := self._branch():
            return revision >= branch.backend.branch.stored.base
        name = default_name(self.view.actor, self.policy)
        return revision >= last_written(self.namespace.timeline.present(), name)

    def cached(self, token: str) -> Snapshot | None:
        """The present, if reading that token from it can neither wait nor run a rule or a hook."""
        if self._past or self.view.branch or not (present := self.timeline.cached(token)):
            return None
        entity_type = self.schema.type_of(token)
        if self.policy and (self.policy.filters(entity_type) or entity_type.built_in):
            return None  # whether the role sees it may depend on other entities
        return None if entity_type.prefix in self.schema.bridges else self._narrowed(present)

    def get(self, tokens: Sequence[str]) -> list[Record]:
        return self.refreshed(tokens, lambda: Engine.get(self, tokens))

    def refreshed(self, tokens: Sequence[str], read: Callable[[], list[Record]]) -> list[Record]:
        """What `read` gives for the tokens, once their bridges and `on_drift` have had a turn."""
        schema = self.schema
        bridged = schema.bridges and any(
            schema.type_of(schema.locate(token)[0]).prefix in schema.bridges for token in tokens
        )
        if not bridged:
            with suppress(Corrupt):  # `on_drift` may repair it
                return read()
        stale = self.refresh(tokens)
        return [
            record if schema.locate(token)[1] is not None else marked_stale([record], stale)[0]
            for token, record in zip(tokens, read(), strict=True)
        ]

    def refresh(self, tokens: Iterable[str]) -> set[str]:
        """Call the bridges that are due, and see to drift. Gives the tokens that stay stale."""
        if self._past:
            return set()
        if self.schema.bridges:
            tokens = [pinned(*self.locate(token)) for token in tokens]
        if self.view.branch:  # a bridge writes to main, which the branch wouldn't see
            return self.stale(self.snapshot().existing([self.schema.locate(t)[0] for t in tokens]))
        return self.namespace.refresher.refresh(tokens, self.view.actor, self.policy)

    def query(
        self, text: str, params: Mapping[str, Any] | None, limits: Limits | None, loader: Loader
    ) -> Result:
        return query.run(
            self.snapshot(),
            text,
            params,
            limits=limits or self.namespace.limits,
            entities=lambda records: loader.entities(self.marked(records)),
            find_stale=self.stale,
        )

    def history(self, token: str, after: int = 0) -> Iterator[Version]:
        canonical, revision = self.locate(token)
        until = self.stored(revision).revision
        return log.history(self.timeline, self.lens, canonical, after=after, until=until)

    def watch(
        self, since: int | None, types: list[str], tokens: list[str], facts: list[str]
    ) -> log.LogWatch:
        wanted = log.selector(self.schema, types, [self.locate(t)[0] for t in tokens], facts)
        return log.LogWatch(self.timeline, self.stored(since).revision, self.lens, wanted)

    @property
    def lens(self) -> log.Lens:
        return self.policy.show if self.policy else log.in_full

    def stale(self, records: Sequence[Record]) -> set[str]:
        bridged = [record for record in records if record.type.prefix in self.schema.bridges]
        return self.namespace.refresher.stale(self.stored(), bridged) if bridged else set()

    def blob(self, origin: Origin, field: str, sha256: str) -> bytes:
        return blob_store.blobs_of(self.namespace.timeline.present()).place.get(sha256)

    def write(self, command: Command, options: WriteOptions, make: Make) -> Any:
        if not isinstance(command, BranchCommand):
            request = self._request(options)
            return self._writer(request).run(command, request, make)
        self._check_on_main("make or end a branch")
        return self.namespace.writer.run(command, self._request(options), make)

    @contextmanager
    def transaction(self, options: WriteOptions) -> Iterator[EmbeddedTransaction]:
        request = self._request(options)
        with self._writer(request).transaction(request) as unit:
            yield EmbeddedTransaction(self, unit)

    def retrying(self, attempt: Callable[[], R]) -> R:
        return self.namespace.writer.turns.retrying(attempt)

    def import_tables(
        self,
        tables: Iterable[Table],
        options: WriteOptions,
        progress: Progress | None = None,
        sync: Sync | None = None,
    ) -> ImportReport:
        self.require_full_rights("sync" if sync else "import")
        request = self._request(options)
        writer = self._writer(request)
        return importer.run(writer.timeline, writer, tables, request, progress, sync)

    def written(self, prefix: str, since: int, except_by: str) -> list[str]:
        self.require_full_rights("sync")
        return log.written(self.timeline, prefix, since, except_by)

    def thaw(self, token: str) -> None:
        self.require_full_rights("thaw")
        self._check_on_main("thaw an entity")
        self.namespace.refresher.thaw(self.locate(token)[0], self._request({}).actor)

    def close(self) -> None:
        self.namespace.callbacks.close()
        self.namespace.timeline.backend.close()

    def require_full_rights(self, what: str) -> None:
        if self.policy:
            raise self.policy.denied(what)

    def _narrowed(self, snapshot: Snapshot) -> Snapshot:
        return Narrowed(snapshot, self.policy) if self.policy else snapshot

    def _branch(self) -> BranchWriter | None:
        """A caller's own branch is main for as long as it has no writes."""
        if self.view.branch == OWN:
            actor, policy = self.view.actor, self.policy
            named = self.namespace.branches.with_writes(default_name(actor, policy))
            return named if named and named.backend.branch.belongs_to(actor, policy) else None
        return self.namespace.branches.named(self.view.branch) if self.view.branch else None

    def _origin(self, snapshot: Snapshot) -> Snapshot | None:
        if self.view.branch == OWN and not self._branch():
            return self.namespace.timeline.last_known().fresh(monotonic())
        return cast(BranchWriter, self._branch()).origin(snapshot)

    def _writer(self, request: Request) -> Writer:
        branch, policy, namespace = self._branch(), self.policy, self.namespace
        if request.dry_run:
            return branch or namespace.writer
        if self.view.branch == OWN and not branch:
            name = default_name(request.actor, policy)
            namespace.writer.run(StartOwnBranch(name), Request(request.actor, policy=policy))
            branch = namespace.branches.named(name)
        if policy and policy.role.needs_review:
            if not branch:
                raise policy.denied("write without review. Write on a branch from create_branch")
            branch.backend.head()  # the name may have passed to another branch
            if not branch.backend.branch.belongs_to(request.actor, policy):
                raise policy.denied("write on another's branch")
        return branch or namespace.writer

    def _check_on_main(self, what: str) -> None:
        if self.view.branch or isinstance(self, TransactionEngine):
            raise InvalidEntity(f"To {what}, use the store itself, not a branch or a transaction.")

    def _request(self, options: WriteOptions) -> Request:
        self.view.check_writable()
        if (extensions := self.schema.extensions) not in self.namespace.registered:
            add_behaviour(self.namespace.timeline, self.view.actor)
            self.namespace.registered.add(extensions)
        return Request(self.view.actor, policy=self.policy, **options)


class EmbeddedTransaction(TransactionEngine, EmbeddedEngine):
    outside: EmbeddedEngine

    def __init__(
        self, outside: EmbeddedEngine, unit: Unit, *, for_hooks: bool = False, start: int = 0
    ) -> None:
        """Its `changes` are those since the draft's mark `start`."""
        super().__init__(outside.namespace, outside.view, outside.policy)
        self.outside, self.unit, self._for_hooks, self._start = outside, unit, for_hooks, start
        self.base = self._narrowed(unit.draft.base)

    @property
    def timeline(self) -> Timeline:
        return self.unit.timeline

    def snapshot(self, at: Moment | None = None) -> Snapshot:
        self._check_open()
        return self._narrowed(self.unit.draft.view if at is None else self.stored(at))

    def stored(self, at: Moment | None = None, time: int | None = None) -> StoredSnapshot:
        return self.unit.draft.base if at is None else super().stored(at, time)

    def locate(self, token: str) -> tuple[str, int | None]:
        self._check_open()
        return self.unit.locate(token)

    def get(self, tokens: Sequence[str]) -> list[Record]:
        return super().get([pinned(*self.locate(token)) for token in tokens])

    def generation(self) -> Hashable:
        return self.unit.draft.edits

    def refresh(self, tokens: Iterable[str]) -> set[str]:
        return set()  # that would be a commit of its own, which this wouldn't see

    def blob(self, origin: Origin, field: str, sha256: str) -> bytes:
        return self.unit.draft.contents.get(sha256) or super().blob(origin, field, sha256)

    def step(
        self, command: Command, options: WriteOptions, make: Make, edited: Entity | None = None
    ) -> tuple[Any, Sequence[Record]]:
        unit, mark = self.unit, self.unit.draft.mark()
        if isinstance(command, BranchCommand):
            self._check_on_main("make or end a branch")
        with self.transaction(options):
            if not unit.hooks.depth:
                unit.request.note(command)
            result = unit.run(command, edited)
            if options.get("dry_run"):
                return unit.changes(mark), ()
        # The unit keeps the objects of hooks current by itself.
        return made(result, make), () if self._for_hooks else self.written_since(mark)

    def written_since(self, mark: int) -> list[Record]:
        return self.snapshot().existing([after.token for _, after in self.unit.draft.writes(mark)])

    @contextmanager
    def transaction(self, options: WriteOptions) -> Iterator[EmbeddedTransaction]:
        """A transaction with no reason or correlation id takes the first that a kept part gives."""
        self._check_open()
        unit, whole, part = self.unit, self.unit.request, self._request(options)
        if part.request_id:
            raise InvalidEntity("Give the request id to the whole transaction, not to a part.")
        approved, earlier, kept = unit.approved, (whole.reason, whole.correlation_id), False
        unit.approved = approved or part.approved or part.dry_run
        whole.reason = whole.reason or part.reason
        whole.correlation_id = whole.correlation_id or part.correlation_id
        try:
            with unit.savepoint(keep=not part.dry_run):
                yield self
            kept = not part.dry_run
        finally:
            unit.approved = approved
            if not kept:
                whole.reason, whole.correlation_id = earlier

    def changes(self) -> list[Change]:
        return self.unit.changes(self._start)

    def committed(self) -> Sequence[Record] | None:
        unit, role = self.unit, self.unit.role
        if unit.committed is None:
            return None
        staged = [record for record in unit.draft.view.replaced.values() if not record.deleted]
        if role:
            shown = role.policy.visible(unit.draft.view, staged) | role.own
            staged = [role.masked(record) for record in staged if record.token in shown]
        return [as_committed(record, unit) for record in staged]

    def _check_open(self) -> None:
        if self.unit.ended:
            raise Unavailable("This transaction has ended. Use the store, or begin another.")
