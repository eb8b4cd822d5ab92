"""The one way to the backend's commit. Threads that arrive together share a write to disk."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from time import monotonic

from ooctx.errors import Unavailable
from ooctx.graph.record import Record
from ooctx.graph.stored import GRACE_SECONDS, StoredSnapshot
from ooctx.graph.timeline import Timeline
from ooctx.storage.backend import Accepted, Entry, Head, Proposal, Rejected


@dataclass
class _Waiting:
    proposal: Proposal
    records: Sequence[Record]
    outcome: Accepted | Rejected | Unavailable | None = None


class Committer:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._queue: list[_Waiting] = []
        self._busy = False
        self._turn = threading.Condition()
        self._left: Head | None = None  # the head as our last commit left it
        self._alone: tuple[Head, float] | None = None  # the same and when, if nobody else writes

    def likely_present(self) -> StoredSnapshot | None:
        """What our last commit left, if it was a moment ago and directly followed our own."""
        alone = self._alone
        if alone is None or self._busy or monotonic() > alone[1] + GRACE_SECONDS:
            return None
        head, sent = alone
        snapshot = self._timeline.of(Entry(head.revision, self._timeline.now(), "", "", "", ()))
        return snapshot.fresh(sent) if snapshot.head == head else None

    def commit(
        self, proposal: Proposal, records: Sequence[Record]
    ) -> tuple[Accepted | Rejected, Sequence[Record]]:
        """The outcome, and the records with the revision and time that they were given."""
        mine, batch = _Waiting(proposal, records), []
        with self._turn:
            self._queue.append(mine)
            self._turn.wait_for(lambda: mine.outcome is not None or not self._busy)
            if mine.outcome is None:
                batch, self._queue, self._busy = self._queue, [], True
        if batch:
            self._lead(batch)
        if isinstance(mine.outcome, Accepted | Rejected):
            return mine.outcome, mine.records
        raise Unavailable(str(mine.outcome)) from mine.outcome

    def _lead(self, batch: list[_Waiting]) -> None:
        failure = Unavailable("The commit was interrupted, and may or may not have been applied.")
        sent, self._alone = monotonic(), None
        try:
            outcomes = self._timeline.backend.commit([waiting.proposal for waiting in batch])
            for waiting, outcome in zip(batch, outcomes, strict=True):
                if isinstance(outcome, Accepted) and waiting.proposal.writes:
                    waiting.records = [record.committed(*outcome) for record in waiting.records]
                    self._timeline.absorb(waiting.proposal, outcome.revision, waiting.records)
                waiting.outcome = outcome
            if isinstance(last := outcomes[-1], Accepted):
                base = batch[-1].proposal.base
                unbroken = base == self._left and last.revision == base.revision + 1
                self._left = base._replace(revision=last.revision)
                self._alone = (self._left, sent) if unbroken and not self._queue else None
        except Unavailable as error:
            failure = error
        finally:
            with self._turn:
                for waiting in batch:
                    waiting.outcome = waiting.outcome or failure
                self._busy = False
                self._turn.notify_all()
