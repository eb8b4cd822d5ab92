"""The server's side of a transaction: it steps through one, with no thread held in between."""

import threading
from contextlib import AbstractContextManager, ExitStack, suppress
from contextvars import copy_context
from typing import Any

from ooctx.engine.embedded import EmbeddedTransaction
from ooctx.errors import Conflict, Error, InvalidEntity, LimitExceeded
from ooctx.v1.store_pb2 import TransactRequest, TransactResponse
from ooctx.write.turns import Contender
from ooctx_servers.grpc.call import Call
from ooctx_servers.grpc.verbs import UNARY

MAX_NESTING = 100
LONGEST_TURN_SECONDS = 5.0  # for which a client that stalls can hold up other writers


class _RolledBack(Exception):
    pass


class Session:
    def __init__(self, call: Call) -> None:
        self.ended = False
        self.contender = Contender(call.engine.namespace.writer.turns, LONGEST_TURN_SECONDS)
        self._call, self._outside = call, call.engine
        self._blocks: list[AbstractContextManager[Any]] = []
        self._attempt = ExitStack()
        self._context = copy_context()  # it holds the turn, whichever thread runs a step
        self._stepping = threading.Lock()

    def step(self, request: TransactRequest) -> TransactResponse:
        with self._stepping:
            again = False
            try:
                return self._context.run(self._step, request.WhichOneof("step"), request)
            except Conflict as conflict:
                again = conflict.retryable and request.commit.retry
                raise
            finally:
                if not self._blocks:
                    self.ended = not again
                    self._context.run(self._attempt.close)

    def abandon(self) -> None:
        """It waits for a step that is still running."""
        with self._stepping:
            self.ended = True
            with suppress(Error):
                while self._blocks:
                    self._roll_back()
            self._context.run(self._attempt.close)

    @property
    def _transaction(self) -> EmbeddedTransaction:
        assert isinstance(self._call.engine, EmbeddedTransaction)
        return self._call.engine

    def _step(self, verb: str | None, request: TransactRequest) -> TransactResponse:
        response, encoder = TransactResponse(), self._call.encoder
        if self.ended or verb is None or not (self._blocks or verb == "begin"):
            raise InvalidEntity("A transaction is `begin`, then steps, then `commit`.")
        if verb == "begin":
            response.begin.FromDatetime(self._begin(request).base.now)
            response.repeat = self._transaction.unit.request.repeat
        elif verb == "commit":
            self._commit(response, request.commit.return_changes)
        elif verb == "abort":
            self._roll_back()
        elif verb == "changes":
            response.changes.extend(map(encoder.change, self._transaction.changes()))
        else:
            call, draft = self._call, self._transaction.unit.draft
            call.edited = (
                call.decoder.entity(request.edited) if request.HasField("edited") else None
            )
            mark = draft.mark()
            getattr(response, verb).CopyFrom(UNARY[verb](call, getattr(request, verb)))
            response.written.extend(map(encoder.entity, self._transaction.written_since(mark)))
        engine = self._transaction if self._blocks else self._outside
        response.header.revision = engine.stored().revision
        return response

    def _begin(self, request: TransactRequest) -> EmbeddedTransaction:
        if len(self._blocks) >= MAX_NESTING:
            raise LimitExceeded(f"Transactions may nest at most {MAX_NESTING} deep.")
        if not self._blocks:
            self._call.engine = self._outside
            self._attempt.enter_context(self.contender.attempt())
        block: Any = self._call.engine.transaction(self._call.options(request.begin))
        self._call.engine = block.__enter__()
        self._blocks.append(block)
        return self._transaction

    def _commit(self, response: TransactResponse, return_changes: bool) -> None:
        transaction, encoder = self._transaction, self._call.encoder
        self._blocks.pop().__exit__(None, None, None)
        response.written.extend(map(encoder.entity, transaction.committed() or ()))
        if return_changes:
            response.changes.extend(map(encoder.change, transaction.changes()))

    def _roll_back(self) -> None:
        self._blocks.pop().__exit__(_RolledBack, _RolledBack(), None)
