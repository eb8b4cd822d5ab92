"""Erases entities with their past: first a delete like any other, then the rows themselves."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

from ooctx.errors import Conflict, InvalidEntity, NotFound, Refused
from ooctx.graph.changes import Change
from ooctx.graph.log import PURGE_REASON
from ooctx.graph.record import CorruptRecord, Record
from ooctx.graph.timeline import Timeline
from ooctx.lifecycle.collecting import collect_blobs
from ooctx.lifecycle.commands import Command, Delete, Procedure, WriteOptions
from ooctx.lifecycle.expiry import Sweep
from ooctx.lifecycle.progress import Progress, reported
from ooctx.lifecycle.unit import Unit
from ooctx.storage import maintenance
from ooctx.storage.backend import Amendment
from ooctx.tokens import ALIAS

WATCHERS_SECONDS = 1.0
"""How long the deletion stays in the log, so that a watch that keeps up sees it."""


@dataclass(frozen=True)
class Purge:
    erased: list[str]  # the tokens that were named, and their aliases
    deleted: list[str]  # by CASCADE or a hook; their history stays
    changed: list[str]  # by UNLINK or a hook; their history stays


@dataclass(frozen=True)
class _Remove(Procedure):
    tokens: Sequence[str]

    def run(self, unit: Unit) -> list[Change]:
        draft = unit.draft
        for token in self.tokens:
            record = draft.current(token)
            if isinstance(record, CorruptRecord):
                _check_unlinked(unit, record)
            elif record.until > draft.base.time:
                unit.apply(Delete(token, None))
            elif not record.deleted and not Sweep([token]).run(unit):
                raise Refused(
                    f"{token} has expired, but a link or a hook keeps it from being deleted.",
                    code="still_linked",
                    token=token,
                )
        return unit.changes()


def purge(
    timeline: Timeline,
    write: Callable[[Command, WriteOptions], Any],
    actor: str,
    given: Sequence[str],
    progress: Progress,
    *,
    dry_run: bool,
) -> Purge:
    """After an interruption, run it again."""
    backend = timeline.backend
    named = list(dict.fromkeys(_canonical(timeline, token) for token in given))
    for record in timeline.present().stored(named):
        if not record.version:
            if not dry_run:  # an earlier purge of it may have failed in these last steps
                backend.amend(Amendment(scrub=True))
                collect_blobs(timeline, actor)
            raise NotFound(f"{record.token} has never existed, or was purged.", token=record.token)
    changes = write(_Remove(named), {"reason": PURGE_REASON, "dry_run": dry_run})
    # Aliases go first: they are found through the entity, so it must outlast an interruption.
    erased = [*_aliases(timeline, named, progress), *named]
    if not dry_run:
        time.sleep(WATCHERS_SECONDS if changes else 0)
        for done, token in enumerate(erased):
            progress("erasing", done, len(erased))
            (record,) = timeline.present().stored([token])
            if not (record.deleted or isinstance(record, CorruptRecord)):
                raise Conflict(f"{token} was written again meanwhile. Stop its writers first.")
            maintenance.erase(backend, token, scrub=token == erased[-1])
        collect_blobs(timeline, actor)
    others = [change for change in changes if change.token not in erased]
    return Purge(
        sorted(erased),
        [change.token for change in others if change.kind == "deleted"],
        [change.token for change in others if change.kind != "deleted"],
    )


def _canonical(timeline: Timeline, text: str) -> str:
    token, revision = timeline.schema.locate(text)
    if revision is not None:
        raise InvalidEntity(f"A purge takes every version, so it can't be pinned. Use {token}.")
    return token


def _aliases(timeline: Timeline, named: Collection[str], progress: Progress) -> list[str]:
    """Former ones too. An alias's token holds its target and the name."""
    alias = timeline.schema.types[ALIAS]
    (link,) = alias.links
    newest = reported(timeline.backend.versions(newest=True), progress, "finding aliases")
    parts = (version.token.partition(":") for version in newest if version.token not in named)
    return [
        f"{prefix}:{key}"
        for prefix, _, key in parts
        if prefix == ALIAS and link.token(alias.key_of(key)[:1]) in named
    ]


def _check_unlinked(unit: Unit, damaged: Record) -> None:
    """Damaged bytes can't go through a delete, so no delete rule can run for them."""
    for link in damaged.type.backlinks:
        if not link.weak and (sources := unit.draft.view.lookup(link, [damaged.token])[0]):
            raise Refused(
                f"{damaged.token} is damaged, so links to it can't follow their delete rules. "
                f"First delete or unlink {', '.join(sources[:3])}.",
                code="still_linked",
                token=damaged.token,
            )
