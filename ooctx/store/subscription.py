"""A watch whose position is an entity, so that it outlives the worker."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import TYPE_CHECKING

from ooctx.errors import InvalidEntity, quote
from ooctx.graph.changes import Commit
from ooctx.graph.log import PURGE_REASON, Watch
from ooctx.tokens import SUBSCRIPTION, prefix_of

if TYPE_CHECKING:
    from ooctx.store.composing import Composing
    from ooctx.store.facade import Transaction


_MOST_SKIPPED = 1000  # commits that the filters passed over, before the position follows them
_LOOK_SECONDS = 10.0


class Subscription(Watch):
    """Commits in order. Those that aren't acknowledged come again when it is next opened."""

    def __init__(self, store: Composing, token: str, watch: Watch) -> None:
        self.token, self.revision = token, watch.revision
        self._store, self._watch = store, watch
        self._delivered = self._kept_up = watch.revision
        self._closed = False

    def poll(self, timeout: float | None = 0) -> Commit | None:
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while not self._closed:
            commit = self._watch.poll(min(max(deadline - time.monotonic(), 0), _LOOK_SECONDS))
            self.revision = self._watch.revision
            if commit is None:
                self._keep_up()
                if time.monotonic() >= deadline:
                    break
                continue
            # Positions are no news, or workers would wake themselves and each other for ever.
            news = [each for each in commit.changes if prefix_of(each.token) != SUBSCRIPTION]
            if news or commit.reason == PURGE_REASON:
                self._delivered = commit.revision
                return replace(commit, changes=news)
        return None

    def acknowledge(self, commit: Commit, *, within: Transaction | None = None) -> bool:
        """Save that this commit and all before it are dealt with. False if they were already.

        `within` a transaction, the position is saved with that transaction's writes, or not at all.
        """
        if not isinstance(commit, Commit) or commit.revision > self._delivered:
            raise InvalidEntity(
                f"Acknowledge a commit that {self.token} gave, not {quote(commit)}."
            )

        def write(store: Transaction) -> bool:
            if behind := store.get(self.token).revision < commit.revision:
                store.update(self.token, {"revision": commit.revision})
            return bool(behind)

        return bool((within or self._store)._atomically(write, {}))

    def close(self) -> None:
        self._closed = True
        self._watch.close()

    def _keep_up(self) -> None:
        """Or a worker that rarely has work would fall behind compaction."""

        def write(store: Transaction) -> None:
            if self._delivered <= store.get(self.token).revision < self.revision:
                store.update(self.token, {"revision": self.revision})

        if self.revision - self._kept_up >= _MOST_SKIPPED and not self._closed:
            self._store._atomically(write, {})
            self._kept_up = self.revision
