"""A write that keeps losing gets its turn, and one that guesses is never wrong."""

import gzip
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import count

import pytest

import ooctx
from ooctx.storage.backend import TURN
from ooctx.write import turns
from ooctx_servers.grpc import server, transactions


@contextmanager
def steadily(write):
    stop = threading.Event()

    def run():
        for number in count():
            if stop.wait(0.005):
                return
            write(number)

    (thread := threading.Thread(target=run)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@pytest.fixture
def pair(open_store, schema, monkeypatch):
    monkeypatch.setattr(turns, "PATIENCE_SECONDS", 0.1)

    @schema.extend
    class Customer(schema.Customer):
        def on_update(self, previous):
            if self.name != previous.name:
                wait_to_be_overtaken(self.ctx.store.revision)

    def wait_to_be_overtaken(revision):
        deadline = time.monotonic() + 0.5
        while other.revision == revision and time.monotonic() < deadline:
            time.sleep(0.01)

    store, other = open_store(schema), open_store(schema)
    store.save(Customer(id="a"))
    return store, other, wait_to_be_overtaken


def test_a_slow_hook_gets_its_turn_and_no_other_write_is_lost(pair):
    (store, other, _), made = pair, []
    with steadily(lambda n: made.append(other.update("customer:a", {"city": str(n)}))):
        store.update("customer:a", {"name": "Ann"})
    customer = store.get("customer:a")
    assert (customer.name, customer.city) == ("Ann", made[-1].city)
    assert customer.ctx.version == len(made) + 2 == store.revision - 1


def test_the_turn_ends_before_after_commit_runs(tmp_path, schema, monkeypatch):
    monkeypatch.setattr(turns, "PATIENCE_SECONDS", 0)
    attempts, turns_seen = count(), []

    @schema.extend
    class Customer(schema.Customer):
        def after_commit(self, commit):
            note_turn()

    def note_turn():
        turns_seen.append(bool(store.engine.timeline.backend.receipt(*TURN, 0)))

    def work(tx):
        tx.update("product:1", {"name": "Tea"})
        if next(attempts):
            note_turn()
        else:
            store.update("product:1", {"stock": 1})
        tx.save(Customer(id="a"))

    with ooctx.open(tmp_path / "store.db", schema) as store:
        store.save(schema.Product(id=1))
        store.atomically(work)
    assert turns_seen == [True, False]


def test_a_slow_transaction_gets_its_turn(pair):
    store, other, wait_to_be_overtaken = pair

    def work(tx):
        tx.update("customer:a", {"email": "ann@x"})
        wait_to_be_overtaken(tx.revision)

    with steadily(lambda n: other.update("customer:a", {"city": str(n)})):
        store.atomically(work)
    assert other.get("customer:a").email == "ann@x"


def test_starved_writes_have_the_turn_one_at_a_time(open_store, schema, monkeypatch):
    monkeypatch.setattr(turns, "PATIENCE_SECONDS", 0)
    stores = [open_store(schema) for _ in range(3)]
    stores[0].save(schema.Product(id=1))
    together = threading.Barrier(12)

    def attempts_of(store):
        attempts = []

        def work(tx):
            attempts.append(stock := tx.get("product:1").stock)
            together.wait(20) if len(attempts) == 1 else time.sleep(0.02)
            tx.update("product:1", {"stock": stock + 1})

        store.atomically(work)
        return len(attempts)

    with ThreadPoolExecutor(12) as pool:
        assert sorted(pool.map(attempts_of, stores * 4)) == [1] + [2] * 11
    assert stores[0].get("product:1").stock == 12


@pytest.fixture
def few_threads(monkeypatch):
    monkeypatch.setattr(server, "_WORKERS", 2)


@pytest.mark.parametrize("door", ["grpc"])
def test_a_turn_is_served_while_waiting_writers_fill_the_servers_threads(few_threads, pair):
    (store, other, _), attempts = pair, count()

    def work(tx):
        tx.update("customer:a", {"email": "ann@x"})
        cities = "AB" if next(attempts) else "C"
        wait([pool.submit(store.update, "customer:a", {"city": city}) for city in cities], 0.5)
        time.sleep(0.15)

    with ThreadPoolExecutor(2) as pool:
        store.atomically(work)
    assert (other.get("customer:a").email, next(attempts)) == ("ann@x", 2)


@pytest.mark.parametrize("door", ["grpc"])
def test_a_client_that_stalls_in_its_turn_loses_it(pair, monkeypatch):
    monkeypatch.setattr(transactions, "LONGEST_TURN_SECONDS", 1)
    store, other, _ = pair
    attempts = []

    def work(tx):
        attempts.append(tx)
        tx.update("customer:a", {"email": "ann@x"})
        if len(attempts) <= 2:  # the second has the turn, and waits for a write that waits for it
            other.update("customer:a", {"city": str(len(attempts))})
            time.sleep(0.15)
        else:
            with pytest.raises(ooctx.Unavailable, match="has ended"):
                attempts[0].update("customer:a", {"name": "From a lost attempt"})

    store.atomically(work)
    customer = other.get("customer:a")
    assert (customer.name, customer.email, customer.city, len(attempts)) == ("", "ann@x", "2", 3)


def in_its_turn(store, other, then):
    """Loses once, after long enough to be given a turn of over two seconds."""
    attempts = count()

    def work(tx):
        tx.update("customer:a", {"email": "ann@x"})
        if next(attempts):
            then()
        else:
            other.update("customer:a", {"city": "Oslo"})
            time.sleep(0.4)

    store.atomically(work)


@pytest.mark.parametrize("door", ["sqlite"])
def test_a_backup_leaves_out_the_turn(pair, tmp_path):
    (store, other, _), file = pair, tmp_path / "backup"
    url, namespace = tmp_path / "store.db", store.engine.namespace.name
    in_its_turn(store, other, lambda: ooctx.admin.backup(url, file, namespace=namespace))
    assert b"\\u0001turn" not in gzip.decompress(file.read_bytes())


@pytest.mark.parametrize("door", ["grpc"])
def test_work_that_raises_ends_its_turn_while_writers_fill_the_servers_threads(
    few_threads, pair, monkeypatch
):
    (store, other, _), waiting = pair, []
    now = time.time_ns() // 1000
    monkeypatch.setattr(turns, "_now", lambda: now)  # so the turn can't lapse

    def fail():
        waiting.extend(pool.submit(store.update, "customer:a", {"city": city}) for city in "AB")
        wait(waiting, 0.3)
        raise KeyError

    with ThreadPoolExecutor(3) as pool:
        failing = pool.submit(in_its_turn, store, other, fail)
        unfinished = wait([failing], 10).not_done | wait(waiting, 10).not_done
        monkeypatch.undo()
    assert (type(failing.exception()), unfinished) == (KeyError, set())


@pytest.mark.parametrize("door", ["grpc"])
def test_a_client_that_has_used_up_its_turn_gets_no_other(pair, monkeypatch):
    monkeypatch.setattr(transactions, "LONGEST_TURN_SECONDS", 1)
    (store, other, _), turns_held = pair, []
    take = turns.Turns.taken
    monkeypatch.setattr(turns.Turns, "taken", lambda *own: turns_held.append(own) or take(*own))
    attempts = count()

    def work(tx):
        tx.update("customer:a", {"email": "ann@x"})
        if (attempt := next(attempts)) < 3:
            other.update("customer:a", {"city": str(attempt)})  # it waits for the turn to lapse
            time.sleep(0.15)

    store.atomically(work)
    assert (len(turns_held), other.get("customer:a").email) == (1, "ann@x")


def test_a_write_on_a_stale_cache_gives_the_answer_of_the_present(open_store, schema):
    store, other = open_store(schema), open_store(schema)
    store.save(schema.Customer(id="a", city="Oslo"))
    other.update("customer:a", {"city": "Lima"})
    store.update("customer:a", {"city": "Oslo"})  # which on the cache would change nothing
    assert other.get("customer:a").city == "Oslo"
    other.save(schema.Customer(id="b", email="b@x"))
    with pytest.raises(ooctx.AlreadyExists):
        store.save(schema.Customer(id="b"))
    other.save(schema.Customer(id="c"))
    store.save(schema.Order(id="1", customer_id="c"))
    other.delete("customer:b")
    with pytest.raises(ooctx.NotFound):
        store.save(schema.Order(id="2", customer_id="b"))
    assert open_store(schema).save(schema.Customer(id="b")).ctx.version == 3


def test_a_limited_read_in_a_transaction_skips_what_that_has_moved(store):
    rows = [{"id": f"{n:02}", "customer_id": "a", "priority": 1} for n in range(40)]
    store.import_rows({"customer": [{"id": "a"}], "order": rows})
    with store.transaction() as tx:
        for row in rows[:37]:
            tx.update(f"order:{row['id']}", {"priority": 2})
        for match in ("{priority: 1})", ") WHERE o.priority < 2"):
            assert len(tx.query(f"MATCH (o:Order {match} RETURN o LIMIT 3").rows) == 3
