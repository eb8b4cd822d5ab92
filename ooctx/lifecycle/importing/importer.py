"""Checks an import whole, then commits it in batches. No hook runs."""

import json
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from sqlite3 import Error as SpoolError
from typing import TypeVar

from ooctx.errors import Error, LimitExceeded, Overtaken, Unavailable
from ooctx.graph.cache import Cache
from ooctx.graph.overlay import Overlay
from ooctx.graph.record import Record
from ooctx.graph.snapshot import Snapshot
from ooctx.graph.stored import StoredSnapshot
from ooctx.graph.timeline import Timeline
from ooctx.lifecycle import machines
from ooctx.lifecycle.draft import Draft, check_size
from ooctx.lifecycle.importing.agreement import Agreement
from ooctx.lifecycle.importing.fresh import FreshDraft
from ooctx.lifecycle.importing.intake import Intake
from ooctx.lifecycle.importing.merging import merged
from ooctx.lifecycle.importing.spool import Spool, Spooled
from ooctx.lifecycle.importing.tables import ImportReport, Row, Source, Table
from ooctx.lifecycle.progress import Progress, silent
from ooctx.lifecycle.requests import Request
from ooctx.lifecycle.shelf import blobs_of
from ooctx.lifecycle.writer import Writer, retrying
from ooctx.schema.blobs import detach
from ooctx.schema.model import EntityType
from ooctx.v1.value_pb2 import Value

BATCH_ROWS = 5000
BATCH_BYTES = 2**21

_CHECKED_TOGETHER = 250  # few enough to be gone before the garbage collector looks at them twice
_CACHE_BYTES = 2**23

AnyRow = TypeVar("AnyRow", Row, Spooled)


def run(
    timeline: Timeline,
    writer: Writer,
    tables: Iterable[Table],
    request: Request,
    progress: Progress | None = None,
) -> ImportReport:
    """A receipt follows the last batch, so that an interrupted import runs again."""
    if request.dry_run or not request.request_id:
        return _run(timeline, writer, tables, request, progress)
    noted = [table._replace(rows=_noted(table, request)) for table in tables]
    if receipt := timeline.backend.receipt(request.actor, request.request_id, timeline.now()):
        deque((row for table in noted for row in table.rows), maxlen=0)
        request.check_repeats(receipt)
        return ImportReport(**json.loads(Value.FromString(receipt.answer).string_value))
    report = _run(timeline, writer, noted, replace(request, request_id=None), progress)
    with suppress(Overtaken):  # by a twin, which has written the same rows
        writer.commit(Draft(timeline.present()), request, json.dumps(vars(report)))
    return report


def _noted(table: Table, request: Request) -> Iterator[Row]:
    for row in table.rows:
        for part in (table.prefix.encode(), row.data, row.named.encode()):
            request.note_bytes(part)
        yield row


def _run(
    timeline: Timeline,
    writer: Writer,
    tables: Iterable[Table],
    request: Request,
    progress: Progress | None,
) -> ImportReport:
    try:
        with closing(Spool()) as spool:
            job = _Import(timeline, spool, progress or silent)
            job.check(list(tables), dry_run=request.dry_run)
            if not request.dry_run:
                job.commit(writer, request)
            return job.report()
    except SpoolError as error:
        raise Unavailable(
            f"The import's temporary file failed: {error}. Point TMPDIR at a disk with room."
        ) from error


class _Import:
    def __init__(self, timeline: Timeline, spool: Spool, progress: Progress) -> None:
        self._timeline, self._schema = timeline, timeline.schema
        self._spool, self._progress = spool, progress
        now = timeline.present()
        # A small cache of its own, or every token that it looks up would stay in the store's.
        cache = Cache(now.head, now.registration, _CACHE_BYTES)
        self._base = StoredSnapshot(self._schema, timeline.backend, cache, now.revision, now.time)
        self._revision = now.revision
        self._undisturbed = now.newer_schema is None  # so what was checked still holds
        self._sources: list[Source] = []
        self._agreement = Agreement(self._base, spool, self._sources)
        self._moves: dict[int, list[str]] = {}  # the transitions of the rows that change a state
        self._rows: Counter[str] = Counter()
        self._created: Counter[str] = Counter()
        self._updated: Counter[str] = Counter()

    def check(self, tables: Sequence[Table], *, dry_run: bool) -> None:
        types = [self._schema.type_named(table.prefix) for table in tables]
        intake = Intake(self._base, self._spool, types)
        for entity_type, (_, source, rows) in zip(types, tables, strict=True):
            Draft(self._base).check_writable(entity_type)
            self._sources.append(source)
            prefix = entity_type.prefix
            self._rows[prefix] += 0
            if entity_type.message.blobs:
                rows = self._detached(entity_type, source, rows, dry_run)
            for batch in _batches(zip(rows), _CHECKED_TOGETHER):
                created, updated = intake.take(entity_type, self._sources, batch)
                self._rows[prefix] += len(batch)
                self._created[prefix] += created
                self._updated[prefix] += updated
                self._progress("checking", self._rows.total(), None)
        self._spool.seal()
        self._agreement.check(dict.fromkeys(types))
        self._check_states()

    def commit(self, writer: Writer, request: Request) -> None:
        done, total = 0, self._created.total() + self._updated.total()
        for batch in _batches(self._spool.groups(), BATCH_ROWS):
            try:
                retrying(partial(self._commit, writer, request, batch))
            except Error as error:
                error.args = (
                    f"{error} The import stopped after {done:,} of {total:,} entities, "
                    "and can be run again.",
                )
                raise
            done += len(batch)
            self._progress("writing", done, total)

    def report(self) -> ImportReport:
        created = {prefix: self._created[prefix] for prefix in self._rows}
        updated = {prefix: self._updated[prefix] for prefix in self._rows}
        unchanged = {p: rows - created[p] - updated[p] for p, rows in self._rows.items()}
        return ImportReport(created, updated, unchanged, self._revision)

    def _detached(
        self, entity_type: EntityType, source: Source, rows: Iterable[Row], dry_run: bool
    ) -> Iterator[Row]:
        """Blobs are stored as they come, so that few are in memory. Commits check for them."""

        def keep(_: str, content: bytes) -> None:
            if not dry_run:
                blobs_of(self._base).put(content)

        for row in rows:
            try:
                data = detach(entity_type, row.data, keep, literal=True)
            except LimitExceeded as error:
                raise source.blame(error, row.position) from None
            yield row._replace(data=data)

    def _check_states(self) -> None:
        for batch in _batches(zip(self._spool.updates()), _CHECKED_TOGETHER):
            rows = [row for row in batch if self._schema.type_of(row.token).machine]
            for row, before in zip(rows, self._base.stored([r.token for r in rows]), strict=True):
                after = self._next(row, before, self._base.time)
                if after and _moved(before, after):
                    self._moves[row.id] = self._transitions(self._around(after), row, before, after)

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
            return [move.name for move in machines.check_moves(view, before, after, (), hidden)]
        except Error as error:
            raise self._agreement.blame(
                error, row, machines.machine_of(after.type).field.name
            ) from None

    def _commit(self, writer: Writer, request: Request, batch: Sequence[Spooled]) -> None:
        base = self._timeline.present()
        self._undisturbed &= base.head == self._base.head._replace(revision=self._revision)
        fresh = self._undisturbed and all(row.prepared for row in batch)
        entry, _ = writer.commit(
            FreshDraft(base, batch) if fresh else self._draft(base, batch), request
        )
        self._undisturbed &= entry.revision == base.revision + 1
        self._revision = entry.revision

    def _draft(self, base: StoredSnapshot, batch: Sequence[Spooled]) -> Draft:
        draft = Draft(base)
        time = draft.base.time
        stored = draft.reads.stored([row.token for row in batch])
        for row, before in zip(batch, stored, strict=True):
            after = self._next(row, before, time)
            if after is None:
                continue
            moves = self._moves.get(row.id, [])
            if before.version != row.version:  # someone else has written it since the check
                check_size(after.token, after.data)
                moved = _moved(before, after)
                moves = self._transitions(draft.view, row, before, after) if moved else []
            draft.put(after, moves)
        return draft

    def _next(self, row: Spooled, before: Record, time: int) -> Record | None:
        return merged(self._schema, before, row.data, row.named, time)


def _moved(before: Record, after: Record) -> bool:
    machine = after.type.machine
    if machine is None or before.until <= after.time:
        return False
    return machine.state_of(before.values) != machine.state_of(after.values)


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
