"""One connection to PostgreSQL, direct or through a pooler, with its time-out and settings."""

import math
import time
from collections.abc import Sequence
from typing import Any, Self

import psycopg
from psycopg.conninfo import conninfo_to_dict

from ooctx.storage.addresses import Address

_ENCODINGS = ("UTF8", "SQL_ASCII")  # the second keeps whatever bytes it is sent
_BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED"

# Every statement has one good plan, a walk along a primary key. The planner is held to it,
# because its statistics mix all namespaces, and lag behind an import.
_SETTINGS = """
    SELECT set_config(name, value, {local}) FROM (VALUES
        ('enable_seqscan', 'off'), ('enable_bitmapscan', 'off'), ('enable_sort', 'off'),
        ('jit', 'off'), ('plan_cache_mode', 'force_generic_plan'),
        ('default_transaction_isolation', 'read committed'),
        ('idle_in_transaction_session_timeout', '60s'),
        ('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'))
    ) AS settings(name, value)
"""
_FOR_SESSION, _FOR_TRANSACTION = (_SETTINGS.format(local=local) for local in ("false", "true"))


class Session(psycopg.Connection[Any]):
    """A pooler may run each transaction on another connection, which other programs share.

    So through one, nothing is prepared, and each transaction brings its own settings.
    """

    pooled = False
    call_timeout: float | None = None

    @classmethod
    def open(cls, address: Address) -> Self:
        options: dict[str, Any] = {
            "connect_timeout": math.ceil(address.connect_timeout),
            "fallback_application_name": "ooctx",
            "keepalives_idle": 30,
            "target_session_attrs": "primary",  # a demoted one would give old reads
            **conninfo_to_dict(address.url),
            "client_encoding": "UTF8",
        }
        session = cls.connect(autocommit=True, prepare_threshold=None, **options)
        try:
            session._set_up(address.timeout)
        except BaseException:
            session.close()
            raise
        return session

    @property
    def begin(self) -> str:
        return f"{_BEGIN}; {_FOR_TRANSACTION}" if self.pooled else _BEGIN

    def rows(self, sql: str, parameters: Sequence[Any]) -> list[Any]:
        """Runs one statement in a transaction of its own, in one round trip."""
        if not self.pooled:
            return self.execute(sql, parameters).fetchall()
        # Not a pipeline, whose last Flush may reach PgBouncer after the transaction has ended. That
        # would tie a server's connection to this client until it next speaks.
        cursor = psycopg.ClientCursor(self).execute(f"{self.begin}; {sql}; COMMIT", parameters)
        cursor.nextset()  # past BEGIN
        cursor.nextset()  # past the settings
        return cursor.fetchall()

    def hung_up(self) -> bool:
        """Whether the server closed it while it was idle. Nothing is sent, so nothing is resent."""
        try:
            self.pgconn.consume_input()  # the server's final message
            self.pgconn.consume_input()  # the end of the stream
        except psycopg.OperationalError:
            return True
        return False

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        """Gives up on a server that has stopped answering, which no server-side time-out can."""
        if timeout is not None:
            return super().wait(gen, interval, timeout)
        started = time.monotonic()
        try:
            return super().wait(gen, interval, self.call_timeout)
        except psycopg.OperationalError:
            if time.monotonic() - started < (self.call_timeout or math.inf):
                raise
            self.close()
            raise psycopg.OperationalError(f"no answer in {self.call_timeout:.3g} s") from None

    def _set_up(self, timeout: float) -> None:
        if (encoding := self.info.parameter_status("server_encoding")) not in _ENCODINGS:
            raise psycopg.OperationalError(
                f"its encoding is {encoding}. Make a database with `createdb -E UTF8 -T template0`."
            )
        self.call_timeout = timeout
        # A pooler greets its clients with a process id of its own making.
        ((process,),) = self.execute("SELECT pg_backend_pid()")
        self.pooled = process != self.info.backend_pid
        if not self.pooled:
            self.execute(_FOR_SESSION)
            self.prepare_threshold = 0
