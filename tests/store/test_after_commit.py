"""`after_commit` runs at least once, whatever happens to the process that committed."""

import queue
import subprocess
import sys
import threading
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import ooctx
from ooctx import admin
from ooctx.memory import callbacks

DOOMED = """
import sys, time, ooctx
schema = ooctx.load("docs/examples/shop.proto")

@schema.extend
class Customer(schema.Customer):
    def after_commit(self, commit):
        print(commit.id, flush=True)
        time.sleep(60)

role = ooctx.Role("clerk", write=["customer"])
store = ooctx.open(sys.argv[1], schema, namespace=sys.argv[2], actor="ann")
store.as_role(role, {"desk": 7}).save(Customer(id="C-1", name="Ann"), reason="Welcome")
"""


@pytest.fixture(autouse=True)
def looks_often(monkeypatch):
    monkeypatch.setattr(callbacks, "LOOK_SECONDS", 0.02)


@pytest.fixture
def now():
    return [datetime.now(UTC)]


@pytest.fixture
def calls(schema):
    """Each call of the hook, which fails for a customer in Nowhere."""
    made = queue.Queue()

    @schema.extend
    class Customer(schema.Customer):
        def after_commit(self, commit):
            made.put((self, commit))
            if self.city == "Nowhere":
                raise OSError("no such city")

    return made


def eventually(condition):
    deadline = time.monotonic() + 30
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def test_another_process_makes_the_call_of_one_that_was_killed(
    door, request, tmp_path, schema, calls
):
    on_file = door in ("sqlite", "grpc")
    url = str(tmp_path / "shop.db") if on_file else request.getfixturevalue(f"{door}_url")
    command = [sys.executable, "-c", DOOMED, url, tmp_path.name]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE) as child:
        first_id = child.stdout.readline().decode().strip()
        child.kill()
    with ooctx.open(url, namespace=tmp_path.name) as without_the_hook:
        without_the_hook.facts["/later"] = 1
        newest = without_the_hook.revision
    assert admin.compact(url, keep=0, namespace=tmp_path.name).oldest == newest

    def after_the_lease():
        return datetime.now(UTC) + callbacks.LEASE

    with ooctx.open(url, schema, namespace=tmp_path.name, clock=after_the_lease) as store:
        customer, commit = calls.get(timeout=30)
        assert (customer.name, commit.id, commit.tries) == ("Ann", first_id, 2)
        assert (commit.revision, commit.reason) == (customer.ctx.revision, "Welcome")
        assert [(each.token, each.kind) for each in commit.changes] == [("customer:C-1", "created")]
        assert customer.ctx.store.caller == ooctx.Caller("ann", "clerk", {"desk": 7})
        eventually(lambda: not store.find("ctx.callback"))
    assert calls.empty()


def test_only_the_call_that_failed_is_repeated_and_then_put_aside(
    open_store, schema, calls, now, monkeypatch
):
    monkeypatch.setattr(callbacks, "TRIES", 2)
    store = open_store(schema, clock=lambda: now[0])
    with store.transaction() as tx:
        tx.save(schema.Customer(id="lost", city="Nowhere"))
        tx.save(schema.Customer(id="fine"))
    (_, first), (_, other) = calls.get_nowait(), calls.get_nowait()
    assert first.id != other.id
    now[0] += timedelta(seconds=2)
    customer, again = calls.get(timeout=30)
    assert (customer.id, again.id, again.changes) == ("lost", first.id, first.changes)
    (aside,) = eventually(lambda: store.find("ctx.callback", {"put_aside": True}))
    assert calls.empty()
    store.release(aside)
    assert calls.get(timeout=30)[1].id == first.id


def test_a_late_renewal_leaves_the_time_of_the_next_try(schema, now, monkeypatch):
    renewing, settled, renewed = (threading.Event() for _ in range(3))
    write = callbacks.Callbacks._write

    def late(self, command):
        if not isinstance(command, callbacks._Renew):
            return write(self, command)
        renewing.set()
        settled.wait(30)
        result = write(self, command)
        renewed.set()
        return result

    @schema.extend
    class Customer(schema.Customer):
        def after_commit(self, commit):
            renewing.wait(30)
            raise OSError("no such city")

    monkeypatch.setattr(callbacks.Callbacks, "_write", late)
    with ooctx.open(":memory:", schema, clock=lambda: now[0]) as store:
        store.save(Customer(id="lost"))
        settled.set()
        assert renewed.wait(30)
        assert store.find("ctx.callback")[0].lease_end == now[0] + timedelta(seconds=2)


def test_a_callback_that_was_put_aside_outlasts_compaction(tmp_path, schema, calls, monkeypatch):
    monkeypatch.setattr(callbacks, "TRIES", 1)
    monkeypatch.setattr("ooctx.ops.compaction.GRACE_SECONDS", 0)
    with ooctx.open(path := tmp_path / "shop.db", schema) as store:
        for city in ("Oslo", "Nowhere", "Rome", "Riga"):
            store.import_rows({"customer": [{"id": "C-1", "city": city}]}, hooks="run")
        first = [calls.get_nowait() for _ in range(4)][1][1]
        newest = store.revision
        assert admin.compact(path, keep=0).oldest == newest
        assert admin.check(path).ok
        store.release(*store.find("ctx.callback", {"put_aside": True}))
        customer, again = calls.get(timeout=30)
        assert (customer.city, again) == ("Nowhere", first)


def test_a_slow_hook_keeps_its_lease(open_store, schema, now):
    tries, done = [], threading.Event()

    @schema.extend
    class Customer(schema.Customer):
        def after_commit(self, commit):
            tries.append(commit.tries)
            done.wait(30)

    store, _other = (open_store(schema, clock=lambda: now[0]) for _ in range(2))
    saving = threading.Thread(target=store.save, args=[Customer(id="C-1")])
    saving.start()
    eventually(lambda: tries)
    for _ in range(3):
        now[0] += callbacks.LEASE / 2
        eventually(lambda: store.find("ctx.callback")[0].lease_end == now[0] + callbacks.LEASE)
    done.set()
    saving.join()
    assert (tries, store.find("ctx.callback")) == ([1], [])


def test_callbacks_are_not_among_the_changes_that_callers_see(open_store, schema, calls):
    store = open_store(schema)
    with store.watch() as watch:
        with store.transaction() as tx:
            tx.save(schema.Customer(id="C-1"))
        store.facts["/next"] = 1
        seen = [tx.changes, calls.get_nowait()[1].changes, next(watch).changes, next(watch).changes]
    assert [[each.token for each in changes] for changes in seen] == [
        *[["customer:C-1"]] * 3,
        ["ctx.fact:/next"],
    ]


def test_a_type_without_the_hook_writes_nothing_more(open_store, schema, calls):
    store = open_store(schema)
    before = store.revision
    with store.watch(types=["ctx.callback"]) as watch:
        store.save(schema.Order(id="1"))
        assert store.revision == before + 1
        saved = store.save(schema.Customer(id="C-1"))
        assert next(watch).revision == saved.ctx.revision


def test_an_undo_is_announced(open_store, schema, calls):
    store = open_store(schema)
    store.undo(store.save(schema.Customer(id="C-1")).ctx.revision)
    assert [calls.get_nowait()[1].changes[0].kind for _ in range(2)] == ["created", "deleted"]
