"""Many threads and processes on one store."""

import multiprocessing
import random
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

import ooctx


def together(jobs):
    """Each job's result or error, having started them all at once."""
    barrier = threading.Barrier(len(jobs))

    def run(job):
        barrier.wait()
        try:
            return job()
        except ooctx.Error as error:
            return error

    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(run, jobs))


def test_every_acknowledged_write_is_there_after_reopening(open_store, schema):
    store = open_store(schema)
    with store.transaction() as tx:
        tx.save(schema.Shipper(id=1))
        for n in range(25):
            tx.save(schema.Order(id=str(n)))
    jobs = [lambda: store.save(schema.Product()) for _ in range(25)]
    jobs += [lambda n=n: store.link(f"order:{n}", "SHIPPED_VIA", "shipper:1") for n in range(25)]
    jobs += [lambda n=n: store.update(f"order:{n}", {"note": "done"}) for n in range(25)]
    assert not [result for result in together(jobs) if isinstance(result, ooctx.Error)]
    reopened = open_store()
    assert [product.id for product in reopened.find("product")] == list(range(1, 26))
    assert [order.note for order in reopened.get("shipper:1").orders] == ["done"] * 25


def test_one_of_sixteen_gets_a_unique_value(store, schema):
    jobs = [lambda n=n: store.save(schema.Customer(id=f"C-{n}", email="a@b.c")) for n in range(16)]
    results = together(jobs)
    (winner,) = store.find("customer")
    losers = [result for result in results if isinstance(result, ooctx.AlreadyExists)]
    assert len(losers) == 15
    assert all(f"{winner.ctx.token} already" in str(error) for error in losers)


def test_contended_actions_lose_no_update_and_twins_run_once(open_store, schema):
    @schema.extend
    class Product(schema.Product):
        @ooctx.action
        def restock(self) -> int:
            self.stock += 1
            return self.stock

    stores = [open_store(schema), open_store(schema)]
    stores[0].save(Product(id=1))
    jobs = [
        lambda store=store, n=n: store.call("product:1", "restock", request_id=f"r-{n}")
        for store in stores
        for n in range(12)
    ]
    results = together(jobs)
    assert results[:12] == results[12:]
    assert sorted(results[:12]) == list(range(1, 13))


@pytest.mark.parametrize("cache_bytes", [2**20, 2000])
def test_readers_never_see_half_a_transfer(schema, tmp_path, cache_bytes):
    stores = [ooctx.open(tmp_path / "a.db", schema, cache_bytes=cache_bytes) for _ in range(2)]
    for n in range(1, 6):
        stores[0].save(schema.Customer(id=str(n), balance=10, city="Oslo"))

    def move(store, seed):
        choose = random.Random(seed)
        for _ in range(40):
            try:
                with store.transaction() as tx:
                    for customer, step in zip(
                        choose.sample(tx.find("customer"), 2), (1, -1), strict=True
                    ):
                        customer.balance += step
                        customer.city = choose.choice(["Oslo", "Lima"])
                        tx.save(customer)
            except ooctx.Conflict:
                continue
        return {(5, 50)}

    def count(store):
        text = "MATCH (c:Customer) WHERE c.city IN ['Oslo', 'Lima'] RETURN count(*), sum(c.balance)"
        return {tuple(store.query(text).rows[0]) for _ in range(150)}

    jobs = [lambda s=s, n=n: move(s, n) for n, s in enumerate(stores)]
    assert together(jobs + [lambda s=s: count(s) for s in stores]) == [{(5, 50)}] * 4
    for store in stores:
        store.close()


def read_stock(path):
    with ooctx.open(path) as store:
        return [store.get("product:1").stock for _ in range(200)]


def write_stock(path):
    with ooctx.open(path) as store:
        return [store.update("product:1", {"stock": n}).stock for n in range(200)]


def test_processes_share_one_file_without_a_lock_error(schema, tmp_path):
    path = tmp_path / "shared.db"
    with ooctx.open(path, schema) as store:
        store.save(schema.Product(id=1))
    with ProcessPoolExecutor(5, multiprocessing.get_context("spawn")) as pool:
        runs = [pool.submit(job, path) for job in [read_stock] * 4 + [write_stock]]
        seen = [run.result() for run in runs]
    assert all(len(stocks) == 200 and stocks == sorted(stocks) for stocks in seen)
