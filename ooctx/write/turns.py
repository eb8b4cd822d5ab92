"""Gives its turn to a write that keeps losing: other commits wait until it has been made.

The turn is a receipt, so every process heeds it, it lapses by itself, and it takes no revision.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from typing import TypeVar

from ooctx.errors import Unavailable
from ooctx.storage import forks
from ooctx.storage.backend import DROPPED, TURN, Accepted, Amendment, Backend, Proposal, Receipt
from ooctx.write.retry import retrying

PATIENCE_SECONDS = 1.0  # how long a write goes on losing before it takes the turn
LONGEST_TURN_SECONDS = 60.0

_POLL_SECONDS = 0.004

R = TypeVar("R")

_holding: ContextVar[ExitStack | None] = ContextVar("holding", default=None)


def yields_at() -> int:
    """For `Proposal.yields_at`. A holder's own hooks may write, and must not wait for it."""
    return 0 if _holding.get() else _now()


def end_turn() -> None:
    """Let the other writers go on now, if the caller has the turn."""
    if turn := _holding.get():
        _holding.set(None)
        turn.close()


class Turns:
    """A namespace's turn, which one write has at a time."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        forks.per_process(self._set_up_process)

    def retrying(self, attempt: Callable[[], R]) -> R:
        """As `retrying`, and with the turn once the attempts have lost for long enough."""
        contender = Contender(self, LONGEST_TURN_SECONDS)

        def timed() -> R:
            with contender.attempt():
                return attempt()

        return retrying(timed)

    @contextmanager
    def taken(self, seconds: float) -> Iterator[None]:
        with self._line:  # threads queue here, so that only the first of them polls
            while not (turn := self._take(seconds)):
                time.sleep(_POLL_SECONDS)
        with ExitStack() as held:
            held.callback(self._give_back, turn)
            earlier = _holding.set(held)
            try:
                yield
            finally:
                _holding.reset(earlier)

    def _give_back(self, turn: Receipt) -> None:
        if _now() < turn.expires:  # after that, it may be another's
            with suppress(Unavailable):  # the write stands, and the turn will lapse
                self._backend.amend(Amendment(remove=[turn]))

    def _take(self, seconds: float) -> Receipt | None:
        if self._backend.receipt(*TURN, now := _now()):
            return None
        turn = Receipt(*TURN, b"", b"", now + int(seconds * 10**6))
        head = self._backend.head()
        (outcome,) = self._backend.commit([Proposal(head, now, receipt=turn)])
        # A dropped namespace has no turn to wait for, and the attempt will say so.
        return turn if isinstance(outcome, Accepted) or head.epoch == DROPPED else None

    def _set_up_process(self) -> None:
        self._line = threading.Lock()


class Contender:
    """One write, over all of its attempts. Its turns together last `longest_turn` at most."""

    def __init__(self, turns: Turns, longest_turn: float) -> None:
        self.has_turn = False
        self._turns, self._seconds_left = turns, longest_turn
        self._first = time.monotonic()
        self._durations: list[float] = []

    @contextmanager
    def attempt(self) -> Iterator[None]:
        seconds = self._turn_due()
        with self._turns.taken(seconds) if seconds else nullcontext():
            self.has_turn, began = bool(seconds), time.monotonic()
            try:
                yield
            finally:
                self.has_turn = False
                self._durations.append(time.monotonic() - began)
                self._seconds_left -= min(seconds, self._durations[-1])

    def _turn_due(self) -> float:
        starved = self._durations and time.monotonic() - self._first > PATIENCE_SECONDS
        # A turn that is too short for the write would hold up others for nothing.
        if not starved or _holding.get() or min(self._durations) > self._seconds_left:
            return 0
        return min(1 + 3 * max(self._durations), self._seconds_left)


def _now() -> int:
    return time.time_ns() // 1000
