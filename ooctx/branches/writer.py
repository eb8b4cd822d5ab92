"""The commit path of a branch, and the branches that a process has open."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from time import monotonic
from typing import cast

from ooctx import wire
from ooctx.branches import stored
from ooctx.branches.backend import BranchBackend, BranchProposal
from ooctx.branches.steps import RecordedDraft, RecordingUnit, direct_steps
from ooctx.errors import NotFound
from ooctx.external import blob_store
from ooctx.graph.identity_map import IdentityMap
from ooctx.graph.snapshot import Snapshot
from ooctx.graph.stored import StoredSnapshot
from ooctx.graph.timeline import Timeline
from ooctx.storage import forks
from ooctx.storage.backend import Backend, Proposal
from ooctx.v1.stored_branches_pb2 import StoredWrite
from ooctx.write.draft import Draft, Writes
from ooctx.write.requests import Request
from ooctx.write.turns import Turns
from ooctx.write.unit import Unit
from ooctx.write.writer import Writer

_MOST_OPEN = 16


class BranchWriter(Writer):
    """Nothing follows its commits: no `after_commit`, no automatic checkpoint and no sweep."""

    guesses = False

    def __init__(
        self, main: Timeline, name: str, hook_objects: Callable[[Unit], IdentityMap]
    ) -> None:
        self.backend = BranchBackend(main, name)
        backend = cast(Backend, self.backend)
        blob_store.blob_settings(main.backend).attach(backend)
        timeline = main.over(backend, 1 / _MOST_OPEN)
        super().__init__(timeline, hook_objects, blob_store.deposit)
        self.stage_callbacks, self.turns = lambda unit: None, Turns(main.backend)

    def origin(self, snapshot: Snapshot) -> Snapshot | None:
        """Main as the branch found it, unless the snapshot is from before that."""
        base = self.backend.branch.stored.base
        if snapshot.revision < base:
            return None
        return self.timeline.last_known().fresh(monotonic()).rewound(base, snapshot.time)

    def new_unit(self, base: StoredSnapshot, request: Request) -> Unit:
        draft = RecordedDraft(base, self.backend.branch.stored.base)
        return RecordingUnit(self.timeline, draft, request, self.hook_objects)

    def propose(self, draft: Draft, request: Request) -> tuple[Proposal, Writes]:
        plain, writes = super().propose(draft, request)
        write = StoredWrite(
            time=plain.time,
            actor=request.actor,
            reason=request.reason,
            correlation_id=request.correlation_id,
            skips_hooks=not isinstance(draft, RecordedDraft),
        )
        recorded = isinstance(draft, RecordedDraft) and draft.take_steps()
        write.steps.extend(recorded or direct_steps(writes))
        if policy := request.policy:
            write.rights.CopyFrom(wire.encode_map({"role": policy.role, "params": policy.params}))
        plain.commit_id = stored.new_commit_id()
        given = {each.name: getattr(plain, each.name) for each in fields(plain)}
        return BranchProposal(**given, write=write), writes


class OpenBranches:
    """Keeps those that were opened last, since each has a cache."""

    def __init__(self, open_branch: Callable[[str], BranchWriter]) -> None:
        self._open_branch = open_branch
        self._writers: dict[str, BranchWriter] = {}
        forks.per_process(self._set_up_process)

    def named(self, name: str) -> BranchWriter:
        if writer := self._writers.get(name):
            return writer
        writer = self._open_branch(name)
        with self._lock:
            if len(self._writers) >= _MOST_OPEN:
                del self._writers[next(iter(self._writers))]
            return self._writers.setdefault(name, writer)

    def with_writes(self, name: str) -> BranchWriter | None:
        with suppress(NotFound):
            writer = self.named(name)
            if writer.backend.head().revision > writer.backend.branch.stored.base:
                return writer
        return None

    def _set_up_process(self) -> None:
        self._lock = threading.Lock()
