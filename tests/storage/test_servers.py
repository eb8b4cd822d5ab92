"""What a backend does when its server, or the way to it, misbehaves."""

import socket
import threading
import time
from contextlib import suppress
from functools import partial
from urllib.parse import urlsplit

import pytest

import ooctx
from ooctx.storage import maintenance
from ooctx.storage.backend import Amendment, Head, Range
from ooctx.storage.conformance.kit import (
    Model,
    contents,
    posting,
    propose,
    receipt,
    together,
    version,
    write,
)
from tests.databases import HOST, server_or_skip, until

direct = pytest.mark.parametrize("kind", ["postgresql", "redis"])


class Relay:
    """Passes bytes to a server and back. It counts round trips, and can lose an answer."""

    def __init__(self, url):
        self._port = urlsplit(url).port
        self._socket = socket.create_server((HOST, 0))
        self.url = url.replace(f":{self._port}", f":{self._socket.getsockname()[1]}")
        self.round_trips = self.connections = 0
        self.lose_next_answer = self._asked = False
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._socket.accept()
                server = socket.create_connection((HOST, self._port))
                self.connections += 1
                for ends in ((client, server, True), (server, client, False)):
                    threading.Thread(target=self._pass, args=ends, daemon=True).start()

    def _pass(self, source, sink, asking):
        with source, suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(2**16):
                self.round_trips += asking and not self._asked
                self._asked = asking
                if self.lose_next_answer and not asking:
                    self.lose_next_answer = False
                    break
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def relay(url):
    relay = Relay(url)
    yield relay
    relay.close()


@pytest.fixture(scope="module", params=["postgresql", "redis", "cluster"])
def server(request):
    with server_or_skip(request.param) as server:
        yield server


def answers(backend):
    with suppress(ooctx.Unavailable):
        return backend.head()


@direct
def test_each_call_is_one_round_trip(relay, opened, prefix):
    backend, tokens = opened(relay.url, prefix), [f"t:{n}" for n in range(300)]
    stale = Head(0, backend.head().epoch)
    write(backend, *map(version, tokens), opened=[posting(t, t) for t in tokens])
    write(backend, *(version(t, 2) for t in tokens))
    conditions = {"versions": {"t:0": 2}, "existing": tokens, "ranges": [Range("h", None, None)]}
    calls = [
        (1, backend.head),
        (1, partial(backend.read, tokens, 2)),
        (2, partial(backend.read, tokens, 1)),
        (1, partial(backend.lookup, "i", tokens, 1)),
        (1, partial(backend.scan, Range("i", None, None), 1)),
        (1, partial(backend.history, "t:0", 0, 9)),
        (1, partial(backend.log, 0, 9)),
        (1, partial(backend.entries, [1, 2])),
        (1, partial(backend.receipt, "ann", "r", 0)),
        (1, lambda: write(backend, version(f"t:new{relay.round_trips}"), base=stale, **conditions)),
    ]
    for most, call in calls:
        call()  # prepares the statement
        before = relay.round_trips
        call()
        assert 1 <= relay.round_trips - before <= most, call


@direct
def test_a_commit_whose_answer_is_lost_is_not_sent_again(relay, opened, prefix):
    backend = opened(relay.url, prefix)
    write(backend, version("t:1"))
    base = backend.head()
    relay.lose_next_answer = True
    with pytest.raises(ooctx.Unavailable):
        propose(backend, version("t:2"), base=base, receipt=receipt("r"))
    assert backend.receipt("ann", "r", 0).revision == backend.head().revision == 2


@pytest.mark.parametrize("kind", ["postgresql"])
def test_the_pool_is_bounded_and_waiters_share_one_listener(relay, opened, prefix):
    backend = opened(f"{relay.url}?pool_size=2", prefix)
    together(partial(write, backend, version(f"t:{n}")) for n in range(12))
    assert relay.connections <= 2
    together([partial(backend.wait, 11, 5)] * 6)
    assert backend.head().revision == 12
    assert relay.connections <= 3


@pytest.mark.parametrize("kind", ["postgresql"])
def test_plans_made_for_empty_tables_still_read_few_rows(own_url, opened):
    backend, tokens = opened(f"{own_url}&pool_size=1"), [f"t:{n:04}" for n in range(3000)]

    def rows_read():
        backend._database.fetch("SELECT pg_stat_force_next_flush()", ())
        sql = "SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE schemaname = current_schema"
        return backend._database.fetch(sql, ())[0][0]

    def use():
        at = write(backend, version(f"t:{time.time_ns()}"), receipt=receipt(str(time.time_ns())))
        backend.read(tokens[:2], at - 2)
        backend.lookup("i", tokens[:2], at)
        backend.scan(Range("i", None, None), at, 1, descending=True)
        backend.receipt("ann", "absent", 0)
        next(backend.versions())

    use()
    write(backend, *map(version, tokens), opened=[posting(t, t) for t in tokens])
    write(backend, *(version(t, 2) for t in tokens))
    backend.amend(Amendment(put=list(map(receipt, tokens))))
    before = rows_read()
    use()
    assert 0 < rows_read() - before < 500


def test_a_killed_server_loses_nothing_and_is_found_again(server, opened, prefix):
    backend, watcher = opened(server.url, prefix), opened(server.url, prefix)
    together([partial(Model, backend), partial(watcher.wait, 0, 5), backend.head, backend.head])
    head, before = backend.head(), contents(backend)
    server.kill()
    for call in (backend.head, partial(propose, backend, version("t:1"), base=head)):
        with pytest.raises(ooctx.Unavailable):
            call()
    server.start()
    until(partial(answers, backend), "the backend to recover")
    assert (backend.head(), contents(backend)) == (head, before)
    started = time.monotonic()
    together([partial(watcher.wait, 24, 5), partial(write, backend, version("t:1"))])
    assert time.monotonic() - started < 5, "the listener didn't come back"
    assert watcher.head().revision == 25  # on a connection that died while idle


def test_a_hung_server_times_out(server, opened, prefix):
    url = f"{server.url}?timeout=0.5"
    backend = opened(url, prefix)
    head = backend.head()
    server.pause()
    try:
        with pytest.raises(ooctx.Unavailable):
            backend.head()
        with pytest.raises(ooctx.Unavailable):
            opened(url, prefix)
    finally:
        server.resume()
    until(lambda: answers(backend) == head, "the backend to recover")


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        ({}, None),
        ({"maxmemory_policy": "volatile-lru"}, None),
        ({"appendonly": "no"}, "appendonly is off"),
        ({"appendfsync": "everysec"}, "appendfsync is everysec"),
        ({"no_appendfsync_on_rewrite": "yes"}, "no-appendfsync-on-rewrite"),
        ({"maxmemory_policy": "allkeys-lru"}, "maxmemory-policy is allkeys-lru"),
        ({"user": "default on nopass ~* &* +@all -config"}, "appendfsync is hidden"),
    ],
)
def test_redis_settings_that_can_lose_writes_are_warned_of(settings, warning, opened, caplog):
    with server_or_skip("redis") as redis:
        for name, value in settings.items():
            if name == "user":
                redis.ask("ACL", "SETUSER", *value.split())
            else:
                redis.ask("CONFIG", "SET", name.replace("_", "-"), value)
        opened(redis.url)
    assert [warning in message for message in caplog.messages] == [True] * bool(warning)


def test_a_full_redis_refuses_commits_whole_and_can_be_pruned(opened):
    with server_or_skip("redis", requirepass="p@ss") as redis:
        with pytest.raises(ooctx.Unavailable, match="password"):
            opened(redis.url.replace("//", "//:wrong@"))
        backend = opened(redis.url.replace("//", "//:p@ss@"))
        model = Model(backend)
        before = contents(backend)
        redis.ask("-a", "p@ss", "CONFIG", "SET", "maxmemory", 1)
        with pytest.raises(ooctx.Unavailable, match="memory"):
            model.commit()
        assert contents(backend) == before
        assert maintenance.prune(backend, 24).versions
        model.assert_matches(backend, [24])


def test_a_foreign_redis_key_stops_a_commit_before_it_starts(opened):
    with server_or_skip("redis") as redis:
        backend = opened(redis.url)
        redis.ask("SET", "ooctx:{default}:log", "foreign")
        with pytest.raises(ooctx.Unavailable, match="another program"):
            write(backend, version("t:1"))
        assert (backend.head().revision, list(backend.versions())) == (0, [])
