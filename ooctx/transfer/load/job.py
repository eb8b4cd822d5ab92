"""One import or sync: it checks the rows whole, then commits them in batches or in a unit."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import chain
from sqlite3 import Error as SpoolError
from typing import TypeVar

from ooctx.errors import Error, LimitExceeded, Unavailable
from ooctx.graph.cache import Cache
from ooctx.graph.overlay import Overlay
from ooctx.graph.record import Record
from ooctx.graph.snapshot import Snapshot
from ooctx.graph.stored import StoredSnapshot
from ooctx.graph.timeline import Timeline
from ooctx.ops.progress import Progress, reported
from ooctx.schema.blobs import detach
from ooctx.schema.model import EntityType
from ooctx.tokens import prefix_of
from ooctx.transfer.load.bad_rows import refuse_any
from ooctx.transfer.load.constraints import Constraints
from ooctx.transfer.load.deletions import Deletions, remove
from ooctx.transfer.load.fresh import FreshDraft
from ooctx.transfer.load.hooks import has_write_hooks
from ooctx.transfer.load.intake import Intake
from ooctx.transfer.load.spool import Spool, Spooled
from ooctx.transfer.load.tables import ImportReport, Row, Source, Sync, SyncReport, Table
from ooctx.transfer.load.upsert import merged
from ooctx.write import machines
from ooctx.write.commands import Delete, Save, SaveInAnyState
from ooctx.write.draft import Draft, check_size
from ooctx.write.expiry import ReuseKeys, awaits_sweep
from ooctx.write.requests import Request
from ooctx.write.unit import Unit
from ooctx.write.writer import Writer

BATCH_ROWS = 5000
BATCH_BYTES = 2**21

_CHECKED_TOGETHER = 250  # few enough to be gone before the garbage collector looks at them twice
_CACHE_BYTES = 2**23

KeepBlob = Callable[[str, bytes], object]  # takes the hash and the content
AnyRow = TypeVar("AnyRow", Row, Spooled)


@contextmanager
def new_job(
    timeline: Timeline, now: StoredSnapshot, progress: Progress, sync: Sync | None
) -> Iterator["Job"]:
    try:
        with closing(Spool()) as spool:
            yield Job(timeline, now, spool, progress, sync)
    except SpoolError as error:
        raise Unavailable(
            f"The import's temporary file failed: {error}. Point TMPDIR at a disk with room."
        ) from error


class Job:
    def __init__(
        self,
        timeline: Timeline,
        now: StoredSnapshot,
        spool: Spool,
        progress: Progress,
        sync: Sync | None,
    ) -> None:
        self._timeline, self._schema = timeline, timeline.schema
        self._spool, self._progress = spool, progress
        # A small cache of its own, or every token that it looks up would stay in the store's.
        cache = Cache(now.head, now.registration, _CACHE_BYTES)
        self._base = StoredSnapshot(self._schema, timeline.backend, cache, now.revision, now.time)
        self._head = now.head  # as this import last left it
        self._undisturbed = now.newer_schema is None  # so what was checked still holds
        self._sources: list[Source] = []
        self._constraints = Constraints(self._base, spool, self._sources)
        self._sync = sync
        self._deletions = Deletions(self._base, spool, self._sources, sync or Sync())
        self._moves: dict[int, list[str]] = {}  # the transitions of the rows that change a state
        self._rows: Counter[str] = Counter()
        self._created: Counter[str] = Counter()
        self._updated: Counter[str] = Counter()

    def check(self, tables: Sequence[Table], keep: KeepBlob, *, hooks: bool = False) -> None:
        types = [self._schema.type_named(table.prefix) for table in tables]
        deletes = bool(self._sync) and any(self._base.tokens(each, 1) for each in types)
        intake = Intake(self._base, self._spool, types, deletes=deletes, hooks=hooks)
        empty = {}
        for entity_type, (_, source, rows, _, excerpt) in zip(types, tables, strict=True):
            Draft(self._base).check_writable(entity_type)
            self._sources.append(source)
            prefix = entity_type.prefix
            earlier = self._rows.setdefault(prefix, 0)
            if entity_type.message.blobs:
                rows = _detached(entity_type, source, rows, keep)
            for batch in _batches(zip(rows), _CHECKED_TOGETHER):
                created, updated = intake.take(entity_type, self._sources, batch)
                self._rows[prefix] += len(batch)
                self._created[prefix] += created
                self._updated[prefix] += updated
                self._progress("checking", self._rows.total(), None)
            intake.bad.check()
            if excerpt:
                self._rows[prefix] = excerpt.rows
            if self._rows[prefix] == earlier:
                empty[prefix] = source
        self._spool.seal()
        if deletes:
            self._deletions.check(tables, empty)
        self._constraints.check(dict.fromkeys(types))
        if not self._sync:
            refuse_any(self._check_states())

    def reuse_keys(self, run: Callable[[ReuseKeys], list[str]]) -> None:
        """Before writing: a row that takes an expired key finds it as a sweep would leave it."""
        base = self._base
        expiring = (
            row for row in self._spool.updates() if self._schema.type_of(row.token).expiring
        )
        disturbed = []
        for batch in _batches(zip(expiring), BATCH_ROWS):
            stored = base.stored([row.token for row in batch])
            if tokens := [record.token for record in stored if awaits_sweep(record, base.time)]:
                disturbed += run(ReuseKeys(tokens))
        for token in disturbed:  # a row that matched what was stored has to put it back now
            if self._spool.mark_changed(token):
                self._updated[prefix_of(token)] += 1

    def commit(self, writer: Writer, request: Request) -> None:
        """Write the rows that change something, with no hooks."""
        done, total = 0, self._changes()
        for batch in _batches(self._spool.groups(), BATCH_ROWS):
            try:
                writer.turns.retrying(partial(self._commit, writer, request, batch))
            except Error as error:
                error.args = (
                    f"{error} The {'sync' if self._sync else 'import'} stopped after {done:,} of "
                    f"{total:,} entities, and can be run again.",
                )
                raise
            done += len(batch)
            self._progress("writing", done, total)

    def save(self, unit: Unit) -> None:
        """Save the rows that change something, each after those that it links to."""
        rows = chain.from_iterable(self._spool.groups())
        doomed = []  # they go last, or they would cascade to rows that are about to move
        for row in reported(rows, self._progress, "running hooks", self._changes()):
            if row.deletes:
                doomed.append(row.token)
                continue
            source, mark = self._sources[row.source], unit.draft.mark()
            try:
                self._save(unit, row)
                unit.draft.check_rules(mark)
            except Error as error:
                source.blame(error, row.position)
                raise
            except Exception as error:  # a hook's own
                error.add_note(f"While importing {source.place(row.position)}.")
                raise
        for token in doomed:
            if unit.draft.view.existing([token]):
                unit.run(Delete(token))

    def report(self) -> ImportReport:
        created = {prefix: self._created[prefix] for prefix in self._rows}
        updated = {prefix: self._updated[prefix] for prefix in self._rows}
        unchanged = {p: rows - created[p] - updated[p] for p, rows in self._rows.items()}
        counts, gone = (created, updated, unchanged, self._head.revision), self._deletions
        if not self._sync:
            return ImportReport(*counts)
        deleted = {prefix: gone.counts[prefix] for prefix in (*self._rows, *gone.counts)}
        return SyncReport(*counts, deleted, len(gone.unlinked), len(gone.notes))

    def _changes(self) -> int:
        return self._created.total() + self._updated.total() + self._deletions.counts.total()

    def _check_states(self) -> Iterator[Error]:
        for batch in _batches(zip(self._spool.updates()), _CHECKED_TOGETHER):
            rows = [row for row in batch if self._schema.type_of(row.token).machine]
            for row, before in zip(rows, self._base.stored([r.token for r in rows]), strict=True):
                after = self._next(row, before, self._base.time)
                if after and _machine_edits(before, after):
                    try:
                        view = self._around(after)
                        self._moves[row.id] = self._transitions(view, row, before, after)
                    except Error as error:
                        yield error

    def _around(self, record: Record) -> Snapshot:
        """The store, with what the record links to as the import will leave it, for a guard."""
        view = Overlay(self._base)
        for target in {key for link in record.type.links for key in link.keys(record.values)}:
            row = self._spool.find(target)
            if row and (after := self._next(row, self._base.stored([target])[0], view.time)):
                view.put(after)
        return view

    def _transitions(
        self, view: Snapshot, row: Spooled, before: Record, after: Record
    ) -> list[str]:
        try:
            hidden = self._schema.actions(after.type)
            moves = machines.check_moves(view, before, after, (), hidden)
            machines.check_passed_guards(view, before, after, moves)
        except Error as error:
            raise self._constraints.blame(error, row, _machine_edits(before, after)[0]) from None
        return [move.name for move in moves]

    def _commit(self, writer: Writer, request: Request, batch: Sequence[Spooled]) -> None:
        base = self._timeline.present()
        self._undisturbed &= base.head == self._head
        fresh = self._undisturbed and all(row.prepared for row in batch)
        entry, _ = writer.commit(
            FreshDraft(base, batch) if fresh else self._draft(base, batch), request
        )
        self._undisturbed &= entry.revision == base.revision + 1
        self._head = base.head._replace(revision=entry.revision, commit_id=entry.commit_id)

    def _draft(self, base: StoredSnapshot, batch: Sequence[Spooled]) -> Draft:
        draft = Draft(base)
        time = draft.base.time
        stored = draft.reads.stored([row.token for row in batch])
        for row, before in zip(batch, stored, strict=True):
            after = None if row.deletes else self._next(row, before, time)
            if after is None:
                continue
            moves = self._moves.get(row.id, [])
            if before.version != row.version:  # someone else has written it since the check
                check_size(after.token, after.data)
                judged = not self._sync and _machine_edits(before, after)
                moves = self._transitions(draft.view, row, before, after) if judged else []
            draft.put(after, moves)
        remove(draft, [row.token for row in batch if row.deletes])
        return draft

    def _save(self, unit: Unit, row: Spooled) -> None:
        """Through commands, so that a branch runs the hooks again when it is accepted."""
        draft, save = unit.draft, SaveInAnyState if self._sync else Save
        before = draft.current(row.token)  # as the hooks of earlier rows have left it
        after = self._next(row, before, draft.base.time)
        if after is None:
            return
        if before.until > draft.base.time:
            entity = unit.load(row.token)
            entity._take_fields(after.data)
            unit.run(save(entity))
        elif has_write_hooks(self._schema, after.type):
            entity = self._schema.class_of(after.type).parse(after.data)
            for part in after.type.key:  # so that a key of 0 counts as given, and none is made up
                setattr(entity, part.attribute, getattr(entity, part.attribute))
            unit.run(save(entity))
        else:  # it may start in any state, since no hook counts on seeing its transitions
            draft.put(draft.next_version(after.type, after.data))

    def _next(self, row: Spooled, before: Record, time: int) -> Record | None:
        return merged(self._schema, before, row.data, row.named, time)


def _detached(
    entity_type: EntityType, source: Source, rows: Iterable[Row], keep: KeepBlob
) -> Iterator[Row]:
    for row in rows:
        try:
            data = detach(entity_type, row.data, keep, literal=True)
        except LimitExceeded as error:
            raise source.blame(error, row.position) from None
        yield row._replace(data=data)


def _machine_edits(before: Record, after: Record) -> list[str]:
    """The changed fields that a machine judges: its state, and those set under a guard."""
    machine = after.type.machine
    if machine is None or before.until <= after.time:
        return []
    moved = machine.state_of(before.values) != machine.state_of(after.values)
    guarded = (name for move in machine.rows if move.guard for name in move.sets)
    tops = (after.type.message.path(name)[0].name for name in guarded)
    edited = [name for name in tops if before.values[name] != after.values[name]]
    return [machine.field.name] * moved + edited


def _batches(groups: Iterable[Sequence[AnyRow]], most: int) -> Iterator[list[AnyRow]]:
    """Whole groups, until a batch is full in rows or in bytes."""
    batch: list[AnyRow] = []
    used = 0
    for group in groups:
        batch += group
        for row in group:
            used += len(row.data)
        if len(batch) >= most or used >= BATCH_BYTES:
            yield batch
            batch, used = [], 0
    if batch:
        yield batch
