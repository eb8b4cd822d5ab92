"""Reads the log: the history of one entity, and commits as they happen."""

import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from typing import Self

from ooctx.errors import NotFound
from ooctx.graph.changes import Commit, Version, change_between, stamp
from ooctx.graph.record import Record
from ooctx.graph.timeline import Timeline
from ooctx.storage.backend import Entry

_PAGE = 100
_CLOSE_CHECK_SECONDS = 0.25


def history(timeline: Timeline, token: str, *, after: int, until: int) -> Iterator[Version]:
    """The versions of an entity from the revisions past `after`, oldest first."""
    entity_type, backend = timeline.schema.type_of(token), timeline.backend
    if timeline.at(until, 0).stored([token])[0].version == 0:
        raise NotFound(f"{token} has never existed.", token=token)
    (previous,) = timeline.at(min(after, until), 0).stored([token])
    while page := [v for v in backend.history(token, after, _PAGE) if v.revision <= until]:
        for stored, entry in zip(page, backend.entries([v.revision for v in page]), strict=True):
            record = Record(entity_type, stored)
            made = change_between(previous, record)
            yield Version(
                made.token, made.kind, made.version, made.transitions, made.fields, *stamp(entry)
            )
            previous = record
        after = page[-1].revision


def commit_of(timeline: Timeline, entry: Entry) -> Commit:
    tokens = timeline.entity_tokens(entry)
    before, after = (timeline.at(entry.revision - back, 0).stored(tokens) for back in (1, 0))
    return Commit(*stamp(entry), list(map(change_between, before, after)))


class Watch(ABC):
    """Commits in order, each once and whole. Iterating blocks until the next, or until `close`."""

    revision: int  # how far it has read; watch again from here to resume

    @abstractmethod
    def poll(self, timeout: float | None = 0) -> Commit | None:
        """The next commit, or None if the watch is closed or none came in `timeout` seconds."""

    @abstractmethod
    def close(self) -> None:
        """End the watch. Any thread may call it."""

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Commit:
        commit = self.poll(None)
        if commit is None:
            raise StopIteration
        return commit

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class LogWatch(Watch):
    """Only a position in the log, so a slow reader holds nothing up."""

    def __init__(self, timeline: Timeline, since: int) -> None:
        self.revision = since
        self._timeline = timeline
        self._pending: deque[Entry] = deque()
        self._closed = threading.Event()

    def poll(self, timeout: float | None = 0) -> Commit | None:
        backend = self._timeline.backend
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while not self._closed.is_set():
            if not self._pending:
                self._pending.extend(backend.log(self.revision, _PAGE))
            if self._pending:
                commit = commit_of(self._timeline, self._pending[0])
                self.revision = self._pending.popleft().revision
                if commit.changes:
                    return commit
            elif (left := deadline - time.monotonic()) > 0:
                backend.wait(self.revision, min(left, _CLOSE_CHECK_SECONDS))
            else:
                break
        return None

    def close(self) -> None:
        self._closed.set()
