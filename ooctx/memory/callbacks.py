"""Runs `after_commit` at least once.

A commit writes a callback for the calls that it owes, already claimed by its own process, which
makes them and deletes it. If that fails or dies, any process with the hook claims it in turn.
"""

from __future__ import annotations

import logging
import secrets
import threading
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

from ooctx import wire
from ooctx.access.role import Role, Taken
from ooctx.errors import InvalidEntity, SchemaError, Unavailable
from ooctx.graph.changes import Commit, Delivery, change_between, stamp
from ooctx.graph.loader import Loader
from ooctx.graph.record import Record
from ooctx.graph.timeline import Timeline
from ooctx.memory.queues import hold, next_due
from ooctx.schema.entity import Entity, digest
from ooctx.schema.fields import Values
from ooctx.schema.index_keys import from_micros
from ooctx.schema.schema import Schema
from ooctx.storage import forks
from ooctx.storage.backend import Entry
from ooctx.telemetry.verbs import hook_span
from ooctx.tokens import CALLBACK
from ooctx.v1.value_pb2 import ValueMap
from ooctx.write.commands import Update
from ooctx.write.draft import Writes
from ooctx.write.requests import Request
from ooctx.write.unit import COMPLETIONS, Procedure, Unit
from ooctx.write.writer import Writer

LEASE = timedelta(seconds=5)  # renewed for as long as the hook runs
TRIES = 12
LOOK_SECONDS = 1.0

_ACTOR = "ooctx"
_MOST_CALLS = 1000  # in one callback

log = logging.getLogger("ooctx")


@dataclass(frozen=True)
class _Take(Procedure):
    prefix: str

    def run(self, unit: Unit) -> Record | None:
        found = next_due(unit, unit.schema.types[CALLBACK], self.prefix, TRIES)
        return found and hold(unit, found, LEASE)


@dataclass(frozen=True)
class _Renew(Procedure):
    held: set[str]  # one that has left it may be settled, and then waits for its next try

    def run(self, unit: Unit) -> None:
        now = unit.draft.base.now
        for record in unit.draft.view.existing(list(self.held)):
            end = record.values["lease_end"]
            if record.token in self.held and end and end - now < LEASE * 0.7:
                Update(record.token, {"lease_end": now + LEASE}).run(unit)


@dataclass(frozen=True)
class _Settle(Procedure):
    token: str
    failed: Sequence[bytes]

    def run(self, unit: Unit) -> None:
        for record in unit.draft.view.existing([self.token]):
            if not self.failed:
                unit.draft.remove(self.token)
                return
            tries = record.values["tries"]
            again = None if tries >= TRIES else unit.draft.base.now + timedelta(seconds=2**tries)
            fields = {"calls": self.failed, "lease_end": again, "put_aside": again is None}
            Update(self.token, fields).run(unit)


def _complete(unit: Unit, callback: Any, before: Values | None) -> dict[str, Any]:
    """Its first version has the revision of its commit, which later ones must keep."""
    if before is None:
        raise InvalidEntity("Only a commit makes a callback. To queue work, send a message.")
    return {"commit": before["commit"] or callback.ctx.revision}


COMPLETIONS[CALLBACK] = _complete


class Callbacks:
    """`loader_for` gives the store that a hook sees, for an actor and the role that it had."""

    def __init__(
        self, timeline: Timeline, writer: Writer, loader_for: Callable[[str, Taken | None], Loader]
    ) -> None:
        self._timeline, self._writer, self._loader_for = timeline, writer, loader_for
        forks.per_process(self._set_up_process)

    def _set_up_process(self) -> None:
        self._held: set[str] = set()  # the callbacks that this process is running
        self._closed, self._once = threading.Event(), threading.Lock()
        self._looking = threading.RLock()
        self._looked = False

    def start(self) -> None:
        """From now on, take over what others leave undone, if this process has any such hook."""
        if _hooked(self._timeline.schema) and self._once.acquire(blocking=False):
            for work in (self._run_due, self._renew):  # apart, since a hook may take long
                arguments = (weakref.WeakMethod(work), self._closed)
                threading.Thread(None, _repeat, "ooctx-callbacks", arguments, daemon=True).start()

    def close(self) -> None:
        if self._once.locked() and not self._closed.is_set():
            _logged(self._run_due)
        self._closed.set()

    def stage(self, unit: Unit) -> Callable[[Entry, Writes], None] | None:
        """Add to a commit the calls that it owes. Gives what makes them, once it has succeeded."""
        objects = unit.hooks.opened
        if not (objects and (hooked := _hooked(unit.schema))):
            return None
        changed = (after.token for _, after in unit.draft.writes() if after.type.prefix in hooked)
        owed = {token: entity for token in changed if (entity := objects.held(token))}
        staged, salt = list[Record](), secrets.token_hex(8)
        for prefix in hooked:
            tokens = [token for token, entity in owed.items() if entity.ctx.type.prefix == prefix]
            for start in range(0, len(tokens), _MOST_CALLS):
                calls = [_call_id(salt, token) for token in tokens[start : start + _MOST_CALLS]]
                staged.append(_stage(unit, prefix, salt, len(staged), calls))
        return partial(self._run_first, staged, owed) if staged else None

    def _run_first(
        self, staged: list[Record], owed: dict[str, Entity], entry: Entry, writes: Writes
    ) -> None:
        self.start()
        _logged(partial(self._run, staged, owed, _commit(entry, writes)))
        if not self._looked:  # a script may end before its thread first looks
            _logged(self._run_due)

    def _run_due(self) -> None:
        self._looked = True
        with self._looking:
            for prefix in _hooked(self._timeline.schema):
                while not self._closed.is_set() and (callback := self._write(_Take(prefix))):
                    self._run([callback], *self._recalled(callback))

    def _recalled(self, callback: Record) -> tuple[dict[str, Entity], Commit]:
        """The commit, and its entities as it left them or else as they were before it."""
        timeline, values, revision = self._timeline, callback.values, callback.values["commit"]
        then = timeline.at(revision)
        (entry,) = timeline.backend.anchored(then.head).log(revision - 1, 1)
        tokens = timeline.entity_tokens(entry)
        writes = list(
            zip(timeline.at(revision - 1).stored(tokens), then.stored(tokens), strict=True)
        )
        params = wire.Decoder(timeline.schema).map(ValueMap.FromString(values["params"]))
        taken = None if values["role"] is None else (Role(values["role"]), params)
        loader, calls = self._loader_for(entry.actor, taken), set(values["calls"])
        owed = {
            after.token: loader.entity(before if after.deleted else after)
            for before, after in writes
            if _call_id(values["id"], after.token) in calls
        }
        return owed, _commit(entry, writes)

    def _run(self, callbacks: list[Record], owed: dict[str, Entity], commit: Commit) -> None:
        held = {callback.token for callback in callbacks}
        self._held |= held
        try:
            failed, shared = set(), callbacks[0].values
            for token, entity in owed.items():
                call, tries = _call_id(shared["id"], token), shared["tries"]
                try:
                    with hook_span(entity, "after_commit"):
                        entity.after_commit(Delivery(**vars(commit), id=call.hex(), tries=tries))
                except Exception:
                    log.exception(
                        "after_commit failed for %s, at try %d of %d", token, tries, TRIES
                    )
                    failed.add(call)
            for each in callbacks:
                self._held.discard(each.token)
                self._write(_Settle(each.token, [c for c in each.values["calls"] if c in failed]))
        finally:
            self._held -= held

    def _renew(self) -> None:
        if self._held:
            self._write(_Renew(self._held))

    def _write(self, command: Procedure) -> Any:
        return self._writer.run(command, Request(_ACTOR, "Keep track of after_commit"))


def _hooked(schema: Schema) -> list[str]:
    classes = ((prefix, schema.class_of(each)) for prefix, each in schema.types.items())
    return [prefix for prefix, cls in classes if cls.after_commit is not Entity.after_commit]


def _stage(unit: Unit, prefix: str, salt: str, position: int, calls: list[bytes]) -> Record:
    draft, policy = unit.draft, unit.request.policy
    callback = unit.new("Callback", id=salt, position=position, waiting_for=prefix, calls=calls)
    callback.revision, callback.tries = draft.base.revision, 1
    # From now and not from the transaction's start, with time for a large commit to be written.
    writing = timedelta(milliseconds=len(draft.view.replaced))
    callback.lease_end = from_micros(unit.timeline.now()) + writing + LEASE
    if policy:
        callback.role = policy.role.name
        callback.params = wire.encode_map(policy.params).SerializeToString()
    draft.put(record := draft.next_version(callback.ctx.type, bytes(callback)))
    return record


def _call_id(salt: str, token: str) -> bytes:
    """Stands for a token, which a purge couldn't erase from a callback's history."""
    return digest(f"{salt} {token}".encode())


def _commit(entry: Entry, writes: Writes) -> Commit:
    changes = (change_between(*pair) for pair in writes if pair[1].type.prefix != CALLBACK)
    return Commit(*stamp(entry), list(changes))


def _repeat(work: weakref.WeakMethod[Callable[[], None]], closed: threading.Event) -> None:
    """It holds the store only while it works, so that one that is never closed can be freed."""
    while not closed.wait(LOOK_SECONDS) and (method := work()):
        _logged(method)
        del method


def _logged(work: Callable[[], None]) -> None:
    """The commit stands and its callback comes round again, so no caller hears of a failure."""
    try:
        work()
    except (Unavailable, SchemaError) as error:
        log.info("after_commit has to wait for the store: %s", error)
    except Exception:
        log.exception("Keeping track of after_commit failed")
