"""The asyncio interface, through every door."""

import asyncio
import threading

import pytest

import ooctx
from ooctx import query
from ooctx.aio import AsyncStore
from ooctx_servers.grpc import Server
from tests.grpc_door.test_client import ENDLESS, GENEROUS


def test_every_verb_can_be_awaited():
    verbs = {name for name in dir(ooctx.ContextStore) if not name.startswith("_")}
    assert verbs - {*dir(AsyncStore), *AsyncStore.__annotations__} == {"facts", "graph"}


def test_concurrent_verbs(store, schema):
    async def main(store):
        await store.save(schema.Customer(id="C-1"))
        orders = (schema.Order(id=f"O-{n}", customer_id="C-1") for n in range(20))
        await asyncio.gather(*map(store.save, orders))
        past = await store.at(await store.revision())
        await store.transition("order:O-1", "pay")
        assert [len(await s.find("order", {"status": "PAID"})) for s in (past, store)] == [0, 1]
        clerk = await store.as_role(ooctx.Role("clerk", read=["customer"]))
        assert not await clerk.exists("order:O-1")
        order = await store.get("order:O-1")
        assert len(await store.run(lambda: order.customer.orders)) == 20
        with pytest.raises(ooctx.InvalidTransition):
            await store.transition("order:O-1", "pay")

    asyncio.run(main(AsyncStore(store)))


def test_transactions_nest_and_a_cancelled_one_writes_nothing(store, schema):
    async def stall(store, written):
        async with store.transaction() as transaction:
            await transaction.save(schema.Shipper(id=3))
            written.set()
            await asyncio.Future()

    async def main(store):
        async with store.transaction() as transaction:
            await transaction.save(schema.Shipper(id=1))
            async with transaction.transaction(dry_run=True):
                await transaction.save(schema.Shipper(id=2))
            assert len(await transaction.changes()) == 1
        task = asyncio.create_task(stall(store, written := asyncio.Event()))
        await written.wait()
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled()

    asyncio.run(main(AsyncStore(store)))
    assert [shipper.id for shipper in store.find("shipper")] == [1]


def test_a_cancelled_wait_loses_no_commit(store, schema):
    async def main(store):
        async with await store.watch() as watch:
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(anext(watch), 0.05)
            assert await watch.poll() is None
            saved = await store.save(schema.Shipper(id=1))
            assert (await anext(watch)).revision == watch.revision == saved.ctx.revision
        assert [commit async for commit in watch] == []

    asyncio.run(main(AsyncStore(store)))


def test_cancelling_a_task_stops_its_query_on_the_server(schema, closing, monkeypatch):
    started, stopped, run = threading.Event(), threading.Event(), query.run

    def watched(*arguments, **options):
        started.set()
        try:
            return run(*arguments, **options)
        finally:
            stopped.set()

    async def main(url):
        async with await ooctx.aio.open(url) as store:
            task = asyncio.create_task(store.query(ENDLESS))
            assert await asyncio.to_thread(started.wait, 20)
            task.cancel()
            assert await asyncio.to_thread(stopped.wait, 5)

    monkeypatch.setattr(query, "run", watched)
    store = closing(ooctx.open(":memory:", schema, limits=GENEROUS))
    asyncio.run(main(f"grpc://{closing(Server(store, '127.0.0.1:0')).address}"))
