"""Backing up, restoring, pruning, erasing and dropping a namespace, on any backend.

All of these may run while other processes read and write.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise, takewhile
from typing import NamedTuple, TypeVar

from ooctx.errors import AlreadyExists, Conflict, InvalidEntity, NotFound
from ooctx.storage.backend import (
    LOADING,
    NO_COMMIT,
    TURN,
    Amendment,
    Backend,
    Entry,
    Receipt,
    Row,
    Span,
    State,
    Version,
)
from ooctx.storage.formats import new_epoch

_BATCH_ROWS = 1000
_BATCH_BYTES = 16 * 2**20
_LOG_PAGE, _HISTORY_PAGE = 200, 100
_ERASE_ATTEMPTS = 5

T = TypeVar("T")


class Seal(NamedTuple):
    """Ends a dump, and shows that it is whole."""

    revision: int
    time: int
    floor: int
    rows: int  # how many came before it
    commit_id: str = ""


class Pruned(NamedTuple):
    versions: int
    postings: int


def dump(backend: Backend, now: int, at: int | None = None) -> Iterator[Row | Seal]:
    """The namespace as it was at revision `at`, by default the newest.

    In order: log entries, versions, postings, receipts unexpired at `now`, and a Seal. A posting
    that closes meanwhile may come twice. If the past changes meanwhile, this raises `Conflict`.
    """
    start = backend.state()
    newest, backend = start.revision, backend.anchored(start.head())
    revision = newest if at is None else at
    if not start.floor <= revision <= newest:
        raise NotFound(f"Revision {at} is not among those kept whole, {start.floor} to {newest}.")
    # Live postings before closed ones, so that one that moves between the two is not missed.
    spans = (span for closed in (False, True) for span in backend.postings(closed=closed))
    receipts = (each for each in backend.receipts() if each[:2] != TURN)  # no copy has its holder
    rows: Iterable[Row] = chain(
        log_between(backend, 0, revision),
        (version for version in backend.versions() if version.revision <= revision),
        (
            span._replace(until=None) if (span.until or 0) > revision else span
            for span in spans
            if span.since <= revision
        ),
        (each for each in receipts if each.revision <= revision and each.expires > now),
    )
    count = 0
    for row in rows:
        count += 1
        yield row
    (last,) = backend.entries([revision]) or [NO_COMMIT]
    end = backend.state()
    if (end.epoch, end.floor) != (start.epoch, start.floor):
        raise _conflict()
    yield Seal(revision, last.time, start.floor, count, last.commit_id)


def load(backend: Backend, stream: Iterable[Row | Seal]) -> None:
    """Fill an empty namespace from a dump, in the dump's order. It gets a new epoch.

    Until the Seal has been checked, `head` raises `Unavailable`. It keeps raising if the load
    is interrupted, until another load starts afresh.
    """
    found, epoch = backend.state(), new_epoch()
    claim = Amendment(found._asdict(), clear=True, state=State(LOADING, epoch)._asdict())
    if found.revision > 0 or not backend.amend(claim):
        raise AlreadyExists("The namespace isn't empty. Drop it first, or choose another.")
    seals: list[Seal] = []
    count = 0
    for items in _batches(stream):
        seals += (item for item in items if isinstance(item, Seal))
        batch = [item for item in items if not isinstance(item, Seal)]
        _amend(backend, Amendment({"epoch": epoch}, put=batch))
        count += len(batch)
    if [seal.rows for seal in seals] != [count]:
        raise InvalidEntity("The backup is cut short or has rows missing. Restore a whole one.")
    (seal,) = seals
    whole = State(seal.revision, new_epoch(), seal.time, seal.floor, seal.commit_id)
    _amend(backend, Amendment({"epoch": epoch}, state=whole._asdict()))


def drop(backend: Backend) -> None:
    """Remove the namespace. Those who have it open see it empty, and their commits are rejected."""
    backend.amend(Amendment(clear=True, state=State()._asdict()))


def prune(
    backend: Backend,
    before: int,
    spared_revisions: Collection[int] = (),
    spared_versions: Collection[tuple[str, int]] = (),
) -> Pruned:
    """Forget the past below revision `before`, which becomes the floor. The epoch stays.

    What remains:
    - every version and posting that holds at `before` or later, or at a spared revision;
    - for each spared (token, revision), the version that the token had at that revision;
    - every log entry's revision, time and id, so that a revision can still be found by time;
    - the whole entry of a spared revision;
    - of any other below `before`, the actor, reason and correlation id if it made a version that
      remains, and never its tokens.

    Other reads below the floor give wrong answers, so the caller must refuse them. After an
    interruption, run it again.
    """
    state = backend.state()
    before, backend = min(before, state.revision), backend.anchored(state.head())
    same_past = {"epoch": state.epoch}
    floor = {"floor": max(before, state.floor)}
    _amend(backend, Amendment({**same_past, "floor": state.floor}, state=floor))
    spared, whole, described = sorted(spared_revisions), set(spared_revisions), set()
    pinned = defaultdict(list)
    for token, revision in sorted(spared_versions):
        pinned[token].append(revision)

    def needed(since: int, until: int, pins: Sequence[int] = ()) -> bool:
        return until > before or any(
            bisect_left(marks, since) < bisect_left(marks, until) for marks in (spared, pins)
        )

    def needless_versions() -> Iterator[Version]:
        end = Version("", 0, 0, 0, None, "", None)
        for version, following in pairwise(chain(backend.versions(), [end])):
            if following.token != version.token or needed(
                version.revision, following.revision, pinned.get(version.token, ())
            ):
                described.add(version.revision)
            else:
                yield version._replace(data=None)

    def remove(rows: Iterable[Version | Span]) -> int:
        count = 0
        for batch in _batches(rows):
            _amend(backend, Amendment(same_past, remove=batch))
            count += len(batch)
        return count

    closed = backend.postings(closed=True)
    pruned = Pruned(
        remove(needless_versions()),
        remove(span for span in closed if span.until and not needed(span.since, span.until)),
    )
    bare = (
        entry._replace(tokens=())
        if entry.revision in described
        else Entry(entry.revision, entry.time, "", "", "", (), entry.commit_id)
        for entry in log_between(backend, 0, before - 1)
        if entry.revision not in whole
        if entry.tokens or (entry.revision not in described and any(entry[2:5]))
    )
    for entries in _batches(bare):
        _amend(backend, Amendment(same_past, put=entries))
    return pruned


def erase(backend: Backend, token: str, *, scrub: bool = True) -> int:
    """Remove an entity with its past, all at once, and start a new epoch. Counts its versions.

    Gone are its versions, its postings and its token in log entries. A receipt whose answer holds
    the token is left blank, so that its request is neither answered nor carried out again.
    Other entities' links to it, and the text of reasons, stay. The database scans all
    postings. With `scrub`, SQLite also rewrites its file, so when erasing several entities,
    scrub with the last.
    """
    # Not the start of a longer token, as customer:ann is of customer:ann-lee and customer:ann@x.
    mention = re.compile(re.escape(token.encode()) + rb"(?![-_.%/]?[0-9A-Za-z]|@[A-Za-z])")

    def blanked() -> list[Receipt]:
        naming = (receipt for receipt in backend.receipts() if mention.search(receipt.answer))
        return [receipt._replace(fingerprint=b"", answer=b"") for receipt in naming]

    for _ in range(_ERASE_ATTEMPTS):
        head = backend.head()
        versions = [
            v._replace(data=None) for v in versions_between(backend, token, 0, head.revision)
        ]
        spans = (
            span
            for closed in (False, True)
            for span in backend.postings(closed=closed, token=token)
        )
        entries = (
            entry._replace(tokens=[other for other in entry.tokens if other != token])
            for entry in _entries_of(backend, versions, head.revision)
            if token in entry.tokens
        )
        erasure = Amendment(
            {"epoch": head.epoch},
            versions={token: versions[-1].version if versions else 0},
            remove=[*versions, *spans],
            put=[*entries, *blanked()],
            state={"epoch": head.epoch and new_epoch()},  # a dropped namespace stays dropped
        )
        if backend.anchored(head).amend(erasure):
            # A write to another entity may have answered with this one meanwhile.
            backend.amend(Amendment(put=blanked(), scrub=scrub))
            return len(versions)
    raise Conflict(f"{token} keeps changing, so nothing was erased. Stop its writers first.")


def _entries_of(backend: Backend, versions: Sequence[Version], last: int) -> Iterator[Entry]:
    """The log entries that may name the entity which has these versions."""
    # An interrupted compaction leaves entries whose versions it has removed.
    if versions and len(versions) < versions[-1].version:
        return log_between(backend, 0, last)
    return (backend.log(version.revision - 1, 1)[0] for version in versions)


def versions_of(backend: Backend, prefix: str) -> Iterator[Version]:
    """Walk every version of one type's entities."""
    start = f"{prefix}:"
    return takewhile(lambda each: each.token.startswith(start), backend.versions(start=start))


def log_between(backend: Backend, after: int, last: int) -> Iterator[Entry]:
    for start in range(after, last, _LOG_PAGE):
        yield from backend.log(start, min(_LOG_PAGE, last - start))


def versions_between(backend: Backend, token: str, after: int, last: int) -> Iterator[Version]:
    while page := [v for v in backend.history(token, after, _HISTORY_PAGE) if v.revision <= last]:
        yield from page
        after = page[-1].revision


def _batches(rows: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(rows)
    while True:
        batch, size = [], 0
        for row in islice(remaining, _BATCH_ROWS):
            batch.append(row)
            size += len(row.data or b"") if isinstance(row, Version) else 0
            if size > _BATCH_BYTES:
                break
        if not batch:
            return
        yield batch


def _amend(backend: Backend, amendment: Amendment) -> None:
    if not backend.amend(amendment):
        raise _conflict()


def _conflict() -> Conflict:
    return Conflict(
        "The namespace was compacted, purged, repaired, restored or dropped meanwhile. "
        "Run this again."
    )
