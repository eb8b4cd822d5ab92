"""A store behind a real PgBouncer in transaction mode. The conformance suite runs there too."""

import time
from functools import partial
from urllib.parse import urlsplit

import pytest

import ooctx
from tests.proxies import PgBouncer
from tests.robustness.relay import Relay
from tests.storage.conformance.kit import together, version, write

psycopg = pytest.importorskip("psycopg")

LEFT_BEHIND = """
    SELECT name FROM pg_settings
    WHERE source = 'session' AND name NOT IN ('application_name', 'client_encoding')
    UNION ALL SELECT name FROM pg_prepared_statements
    UNION ALL SELECT pg_listening_channels()
    UNION ALL SELECT locktype FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
"""


@pytest.fixture
def bouncer(postgresql_url, prefix):
    """Starts one in front of a new database, whose own defaults don't suit ooctx."""
    with psycopg.connect(postgresql_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE d{prefix}")
        for setting in ("synchronous_commit = off", "default_transaction_isolation = serializable"):
            connection.execute(f"ALTER DATABASE d{prefix} SET {setting}")

    def start(pool_size):
        started = PgBouncer(urlsplit(postgresql_url).port, pool_size)
        started.url = f"{started.url.rpartition('/')[0]}/d{prefix}"
        return started

    return start


def test_stores_share_one_connection_and_leave_nothing_on_it(bouncer, schema):
    with bouncer(1) as pool, ooctx.open(pool.url, schema) as store, ooctx.open(pool.url) as other:
        with other.watch() as watch:
            assert watch.poll(0.1) is None
            together([partial(store.save, schema.Product(id=1)), partial(watch.poll, 20)])
            assert watch.revision == store.revision
        assert other.get("product:1").id == 1
        assert ooctx.admin.compact(pool.url, keep=1)
        with psycopg.connect(pool.url, prepare_threshold=None) as neighbour:
            assert neighbour.execute(LEFT_BEHIND).fetchall() == []


def test_a_slow_client_keeps_no_connection_from_the_others(bouncer, opened, monkeypatch):
    """A Flush that follows a pipeline's Sync would take a connection, and never give it back."""
    fetch = psycopg.Pipeline._fetch_gen

    def late(pipeline, *, flush):
        time.sleep(0.05)
        return fetch(pipeline, flush=flush)

    with bouncer(1) as pool:
        slow, other = (opened(f"{pool.url}?timeout=5") for _ in "ab")
        monkeypatch.setattr(psycopg.Pipeline, "_fetch_gen", late)
        assert slow.head() == other.head()


def test_each_transaction_has_the_settings_in_one_round_trip(bouncer, opened):
    names = ("synchronous_commit", "transaction_isolation", "enable_seqscan")
    sql = "SELECT current_setting(%s), current_setting(%s), current_setting(%s)"
    with bouncer(2) as pool, Relay(pool.url) as relay:
        backend = opened(relay.url)
        together(partial(write, backend, version(f"t:{n}")) for n in range(12))
        before = relay.round_trips
        assert backend._database.fetch(sql, names) == [("on", "read committed", "off")]
        assert relay.round_trips == before + 1
        with backend._database.writing() as cursor:
            assert cursor.execute(sql, names).fetchall() == [("on", "read committed", "off")]
        assert backend.head().revision == 12
