"""The one commit path: begin a unit, run commands, commit, and tell those who listen."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ooctx import wire
from ooctx.errors import Conflict, Error, Mention, Phrase, SchemaError, Unavailable
from ooctx.graph.identity_map import IdentityMap
from ooctx.graph.loader import Make, map_entities
from ooctx.graph.record import Record
from ooctx.graph.stored import Guess, StoredSnapshot
from ooctx.graph.timeline import Timeline
from ooctx.storage.backend import DROPPED, TURN, Accepted, Entry, Proposal, Receipt, Rejected
from ooctx.v1 import value_pb2
from ooctx.write.committer import Committer
from ooctx.write.draft import Draft, Writes, warn_if_large
from ooctx.write.guesses import guessed_base
from ooctx.write.requests import Request
from ooctx.write.turns import Turns, end_turn, yields_at
from ooctx.write.unit import Command, Unit

_TURN_POLL_SECONDS = 0.02
_TRANSACTION = b"transaction"  # opens the answer that a whole transaction's receipt holds


def as_record(record: Record) -> Record:
    return record


class Writer:
    guesses = True

    def __init__(
        self,
        timeline: Timeline,
        hook_objects: Callable[[Unit], IdentityMap],
        store_blobs: Callable[[Draft, Writes, bool], None],
    ) -> None:
        self.listeners: list[Callable[[Request, Entry, Writes], None]] = []  # told of each commit
        # A unit's last step before it commits. It gives what is to run once that has succeeded.
        self.stage_callbacks: Callable[[Unit], Callable[[Entry, Writes], None] | None]
        self.timeline, self._committer = timeline, Committer(timeline)
        self.turns = Turns(timeline.backend)
        self.hook_objects, self._store_blobs = hook_objects, store_blobs

    def run(self, command: Command, request: Request, make: Make = as_record) -> Any:
        """Run one command as a transaction of its own, and again if another commit conflicts."""
        request.note(command)

        def answer(unit: Unit, result: Any) -> Any:
            return made(result, lambda record: make(as_committed(record, unit)))

        def attempt() -> Any:
            base = _unless_dropped(self.timeline.present())
            # After the snapshot, so that a duplicate that commits later conflicts with ours.
            if receipt := self._receipt(request, base):
                return self._first_answer(command, request, receipt, make)
            with self._unit(base, request) as unit:
                result = unit.run(command)
                self._finish(unit, result)
            return unit.changes() if unit.committed is None else answer(unit, result)

        if self.guesses and not request.dry_run and (done := self._guess(command, request)):
            return answer(*done)
        return self.turns.retrying(attempt)

    @contextmanager
    def transaction(self, request: Request) -> Iterator[Unit]:
        """A repeated request runs again on what the first one saw, and commits nothing."""
        base = _unless_dropped(self.timeline.present())
        if receipt := self._receipt(request, base):
            match value_pb2.Value.FromString(receipt.answer).list_value.values:
                case [mark, revision, now] if mark.bytes_value == _TRANSACTION:
                    base = self.timeline.at(revision.int_value, now.int_value)
                case _:
                    raise request.reused()
        request.repeat = receipt is not None
        with self._unit(base, request) as unit:
            with request.running():
                yield unit
            if receipt:
                request.check_repeats(receipt)
                tokens = [after.token for _, after in unit.draft.writes()]
                unit.end(self.timeline.at(receipt.revision).stored(tokens))
            else:
                self._finish(unit, [_TRANSACTION, base.revision, base.time])

    def commit(self, draft: Draft, request: Request, answer: Any = None) -> tuple[Entry, Writes]:
        """Commit a draft, with no hooks. Gives its log entry, and each entity before and after."""
        _unless_dropped(draft.base)
        proposal, writes = self.propose(draft, request)
        self._store_blobs(draft, writes, False)
        why = (request.actor, request.reason, request.correlation_id)
        proposal.actor, proposal.reason, proposal.correlation_id = why
        proposal.receipt = request.receipt(answer, draft.base.time)
        proposal.guessed = isinstance(draft.base, Guess)
        outcome: Accepted | Rejected = Accepted(draft.base.revision, draft.base.time)
        records: Sequence[Record] = ()
        if proposal.writes or proposal.receipt:
            draft.base.check_kept()  # or the backend couldn't tell what changed since
            if draft.base.registration.held_until > time.time_ns() // 1000:
                problem = "An index is being built. Run the transaction again in a moment."
                raise Conflict(problem, retryable=True)
            outcome, records = self._send(proposal, [after for _, after in writes])
        if isinstance(outcome, Rejected):
            raise _conflict(outcome, proposal.base.epoch)
        for record in records:
            warn_if_large(record)
        committed = [(before, after) for (before, _), after in zip(writes, records, strict=True)]
        commit_id = proposal.commit_id if proposal.writes else ""
        entry = Entry(*outcome, *why, [record.token for record in records], commit_id)
        for listener in self.listeners if writes else ():
            listener(request, entry, committed)
        return entry, committed

    def new_unit(self, base: StoredSnapshot, request: Request) -> Unit:
        return Unit(self.timeline, Draft(base), request, self.hook_objects)

    def propose(self, draft: Draft, request: Request) -> tuple[Proposal, Writes]:
        proposal, writes = draft.propose()
        if own := draft.bookkeeping:
            proposal.writes = [*proposal.writes, *own.writes]
            proposal.opened = [*proposal.opened, *own.opened]
            proposal.closed = [*proposal.closed, *own.closed]
            proposal.versions = {**proposal.versions, **own.versions}
        return proposal, writes

    def _guess(self, command: Command, request: Request) -> tuple[Unit, Any] | None:
        """The unit and its result, if the command could be committed without asking first."""
        if (base := guessed_base(self.timeline, command)) is None:
            return None
        began = time.monotonic()
        with self._unit(base, request) as unit:
            try:
                result = unit.run(command)
                if not unit.draft.writes():
                    return None
                self._finish(unit, result)
            except Error as error:
                if unit.committed is not None or type(error) is Unavailable:
                    raise
                return None
        self.timeline.confirm(began)
        return unit, result

    def _send(
        self, proposal: Proposal, records: Sequence[Record]
    ) -> tuple[Accepted | Rejected, Sequence[Record]]:
        while True:
            proposal.yields_at = yields_at()
            outcome, committed = self._committer.commit(proposal, records)
            if outcome != Rejected(TURN[1]):
                return outcome, committed
            time.sleep(_TURN_POLL_SECONDS)

    @contextmanager
    def _unit(self, base: StoredSnapshot, request: Request) -> Iterator[Unit]:
        unit = self.new_unit(base, request)
        try:
            yield unit
        finally:
            if not unit.ended:
                unit.end(None)

    def _finish(self, unit: Unit, answer: Any) -> None:
        if unit.role:
            unit.role.check_links()
        with unit.discreetly():
            if unit.request.dry_run:
                self._store_blobs(unit.draft, unit.draft.propose()[1], True)
                return
            mark, after_commit = unit.draft.mark(), self.stage_callbacks(unit)
            try:
                entry, writes = self.commit(unit.draft, unit.request, answer)
            finally:
                unit.draft.undo(mark)  # callbacks are none of the caller's changes
        unit.end([after for _, after in writes])
        if after_commit:
            end_turn()  # its side effects may be slow
            after_commit(entry, writes)

    def _receipt(self, request: Request, base: StoredSnapshot) -> Receipt | None:
        if not request.request_id or request.dry_run:
            return None
        return self.timeline.backend.receipt(request.actor, request.request_id, base.time)

    def _first_answer(
        self, command: Command, request: Request, receipt: Receipt, make: Make
    ) -> Any:
        request.check_repeats(receipt)
        timeline, policy = self.timeline, request.policy

        def load(record: Record) -> Any:
            if not record.revision:  # the answer was written before its commit had a number
                (record,) = timeline.at(receipt.revision).stored([record.token])
            return make(policy.mask(timeline.present(), record) if policy else record)

        answer = value_pb2.Value.FromString(receipt.answer)
        return command.restore(timeline.schema, wire.Decoder(timeline.schema, load).value(answer))


def made(result: Any, make: Make) -> Any:
    """A command's result, with what `make` gives in place of each record."""
    return map_entities(result, lambda each: make(each) if isinstance(each, Record) else each)


def as_committed(shown: Record, unit: Unit) -> Record:
    """A staged record, which a role may have masked, with the revision that it was given."""
    final = None if shown.revision or not unit.committed else unit.committed.get(shown.token)
    if final is None or final.deleted:
        return shown
    if final.data == shown.data:
        return final
    stored = final.stored()._replace(data=shown.data, transitions=shown.transitions)
    return Record(final.type, stored)


def _conflict(rejected: Rejected, epoch: str) -> Conflict:
    problem = (
        "Another commit changed {} after this transaction read it. "
        "Nothing was written. Run the transaction again."
    )
    changed = "the namespace" if rejected.changed == epoch else Mention(rejected.changed)
    return Conflict(Phrase(problem, changed), retryable=True)


def _unless_dropped(base: StoredSnapshot) -> StoredSnapshot:
    """A dropped namespace rejects every commit, which would look like endless conflicts."""
    if base.head.epoch == DROPPED:
        raise SchemaError("This namespace was dropped. Open it again, with a schema.")
    return base
