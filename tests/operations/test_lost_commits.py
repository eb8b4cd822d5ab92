"""A database that comes back without its newest commits, as after a failover."""

import ooctx
from tests.databases import server_or_skip


def test_a_store_serves_no_lost_commit_and_reads_its_next_write(schema):
    with server_or_skip("redis", appendonly="no") as redis, ooctx.open(redis.url, schema) as store:
        store.save(schema.Product(id=1, stock=1))
        redis.ask("SAVE")
        for stock in (2, 3):
            store.update("product:1", {"stock": stock})
        redis.kill()
        redis.start()
        assert store.get("product:1").stock == 1
        store.update("product:1", {"name": "Tea"})
        assert store.get("product:1").name == "Tea"
