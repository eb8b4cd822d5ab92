"""Connections to a Redis server or cluster. A command is sent again only if it has not run."""

import hashlib
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache, partial
from typing import Any
from urllib.parse import urlsplit

from redis import Redis, RedisCluster, RedisError
from redis.backoff import NoBackoff
from redis.exceptions import NoScriptError, RedisClusterException, ResponseError
from redis.retry import Retry

from ooctx.errors import Unavailable
from ooctx.storage import forks
from ooctx.storage.addresses import Address
from ooctx.storage.wakeup import TICK_SECONDS

_DEMOTED = "against a read only"  # from a script, Redis 6 buries READONLY in a general error
_LONGEST_CHAIN = 4  # of replicas of replicas


class Client:
    def __init__(self, address: Address) -> None:
        self.label = address.label
        self._address = address
        self._closed = self._clustered = False
        self._connected: Any = None
        self._followed: tuple[str, str] | None = None  # URL and run id, if found through a replica
        forks.per_process(self._set_up_process)
        try:
            with self._guarded():
                self.database: int = self._redis.get_connection_kwargs().get("db", 0)
                self._clustered = bool(self._redis.info().get("cluster_enabled"))
                if self._clustered:
                    self._redis.close()
                    self._connected = self._connect()
        except (TypeError, ValueError) as error:
            raise Unavailable(f"The URL of {self.label} is faulty: {error}") from None

    def ask(self, *command: Any) -> Any:
        with self._guarded():
            return self._redis.execute_command(*command)

    def run(self, script: str, keys: Sequence[str], *arguments: Any) -> Any:
        with self._guarded():
            try:
                return self._eval(script, len(keys), *keys, *arguments)
            except ResponseError as error:
                if _DEMOTED not in str(error):
                    raise
            self._look_again()  # a replica refuses a script's first write, so nothing was changed
            return self._eval(script, len(keys), *keys, *arguments)

    def keys_like(self, pattern: str) -> set[bytes]:
        with self._guarded():
            return set(self._redis.scan_iter(pattern, count=1000))

    def settings(self, key: str) -> dict[str, Any]:
        """INFO of the server that holds a key, with its fsync settings if CONFIG is allowed."""
        with self._guarded():
            node = self._node_of(key)
            try:
                return {**node.info(), **node.config_get("*appendfsync*")}
            except ResponseError:  # hosted servers often deny CONFIG
                return dict(node.info())

    def listen(
        self, key: str, channel: str, newest: Callable[[], int]
    ) -> Generator[int | None, None, None]:
        with self._guarded(), closing(self._node_of(key).pubsub()) as subscription:
            subscription.subscribe(channel)
            connected = self._connected
            while connected is self._connected:
                match subscription.get_message(timeout=TICK_SECONDS):
                    case {"type": "subscribe"}:
                        yield newest()
                    case {"type": "message", "data": revision}:
                        yield int(revision)
                    case _:
                        yield None

    def close(self) -> None:
        self._closed = True
        forks.notice()
        if self._connected:
            self._connected.close()

    def _eval(self, script: str, *arguments: Any) -> Any:
        try:
            return self._redis.evalsha(_digest(script), *arguments)
        except NoScriptError:  # so it has not run
            return self._redis.eval(script, *arguments)

    @property
    def _redis(self) -> Any:
        forks.notice()
        if (connected := self._connected) is None:
            connected = self._connected = self._connect()
        return connected

    def _look_again(self) -> None:
        """Have the next call find the primary. A cluster's client does so by itself."""
        if not self._clustered and (connected := self._connected):
            self._connected = None
            connected.connection_pool.disconnect(inuse_connections=False)

    def _connect(self) -> Any:
        url = self._address.url
        if self._clustered:
            return RedisCluster.from_url(url, require_full_coverage=False, **self._options())
        try:
            return self._primary_of(url)
        except RedisError:
            if not self._followed:
                raise
            return self._primary_of(*self._followed)  # a demoted primary is often shut down next

    def _primary_of(self, url: str, run_id: str | None = None) -> Redis:
        """The server at that URL, or the primary of which it is a replica."""
        for _ in range(_LONGEST_CHAIN):
            server = self._server(url, run_id)
            info: Any = server.info()
            is_primary = info.get("role") != "slave" or info.get("cluster_enabled")
            if is_primary and url == self._address.url:
                self._followed = None
                return server
            server.close()
            if is_primary:
                self._followed = url, str(info["run_id"])
                return self._server(*self._followed)
            url, run_id = _moved(url, str(info["master_host"]), info["master_port"]), None
        raise RedisError("it is a replica, and leads to no primary")

    def _server(self, url: str, run_id: str | None) -> Redis:
        greet = partial(_greet_only, run_id) if run_id else None
        return Redis.from_url(url, redis_connect_func=greet, **self._options())

    def _options(self) -> dict[str, Any]:
        return {
            "retry": Retry(NoBackoff(), 0),  # a retry could apply a commit twice
            "socket_timeout": self._address.timeout,
            "socket_connect_timeout": self._address.connect_timeout,
            "max_connections": 2**31,  # one for each busy thread; at its limit, a call would fail
            "protocol": 2,
        }

    def _set_up_process(self) -> None:
        # After a fork, redis-py renews its connections but not all of its locks.
        if self._connected:
            forks.abandon(self._connected)
        self._connected = None

    def _node_of(self, key: str) -> Any:
        if self._clustered:
            return self._redis.get_redis_connection(self._redis.get_node_from_key(key))
        return self._redis

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        if self._closed:
            raise Unavailable(f"The store at {self.label} is closed.")
        try:
            yield
        except (RedisError, RedisClusterException, OSError) as error:
            if not isinstance(error, ResponseError):
                self._look_again()
            raise Unavailable(f"Can't use {self.label}: {error}") from error
        except Exception as error:
            if self._closed:  # another thread closed the socket during this call
                raise Unavailable(f"The store at {self.label} is closed.") from error
            raise


def _greet_only(run_id: str, connection: Any) -> None:
    """A primary that has restarted may have been replaced, and only the store's URL can tell."""
    connection.on_connect()
    connection.send_command("INFO", "server")
    if run_id.encode() not in connection.read_response():
        raise RedisError("its primary has restarted, and only the URL can name the present one")


def _moved(url: str, host: str, port: int) -> str:
    parts = urlsplit(url)
    credentials, at, _ = parts.netloc.rpartition("@")
    place = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    return parts._replace(netloc=f"{credentials}{at}{place}").geturl()


@cache
def _digest(script: str) -> str:
    return hashlib.sha1(script.encode(), usedforsecurity=False).hexdigest()
