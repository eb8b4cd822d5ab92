"""The one way to the backend's commit. Threads that arrive together share a write to disk."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

from ooctx.errors import Unavailable
from ooctx.graph.record import Record
from ooctx.graph.timeline import Timeline
from ooctx.storage.backend import Accepted, Proposal, Rejected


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
        try:
            outcomes = self._timeline.backend.commit([waiting.proposal for waiting in batch])
            for waiting, outcome in zip(batch, outcomes, strict=True):
                if isinstance(outcome, Accepted) and waiting.proposal.writes:
                    waiting.records = [record.committed(*outcome) for record in waiting.records]
                    self._timeline.absorb(waiting.proposal, outcome.revision, waiting.records)
                waiting.outcome = outcome
        except Unavailable as error:
            failure = error
        finally:
            with self._turn:
                for waiting in batch:
                    waiting.outcome = waiting.outcome or failure
                self._busy = False
                self._turn.notify_all()
