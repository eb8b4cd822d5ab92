"""Counts the round trips of queries on the wire, where nothing can go uncounted."""

import uuid
from pathlib import Path
from typing import NamedTuple

import ooctx
from tests.robustness.relay import Relay

SHOP = Path(__file__).parents[2] / "docs/examples/shop.proto"

_ORDERS = "MATCH (:Customer {id: $id})<-[:PLACED_BY]-(o:Order)"
WALKS = {
    1: f"{_ORDERS} RETURN o.note",
    2: f"{_ORDERS}-[:CONTAINS]->(p:Product) RETURN p.name",
    3: f"{_ORDERS}-[:CONTAINS]->(:Product)-[:RELATED_TO]->(r:Product) RETURN r.name",
}


class Trips(NamedTuple):
    cold: int  # the first query of a newly opened store, which also prepares statements
    warm: int  # the same again


def count_trips(url, sizes):
    """By hops and by the number of rows in the answer."""
    schema, namespace, found = ooctx.load(SHOP), uuid.uuid4().hex, {}
    with ooctx.open(url, schema, namespace=namespace) as store:
        store.import_rows(_tables(sizes))
    with Relay(url) as relay:

        def trips(store, hops, rows):
            before = relay.round_trips
            assert len(store.query(WALKS[hops], {"id": f"C{rows}"}).rows) == rows
            return relay.round_trips - before

        for case in ((hops, rows) for hops in WALKS for rows in sizes):
            with ooctx.open(relay.url, schema, namespace=namespace) as store:
                found[case] = Trips(trips(store, *case), trips(store, *case))
    return found


def _tables(sizes):
    """Each order has a product of its own, and each of those a related one."""
    most = max(sizes)
    return {
        "customer": [{"id": f"C{size}"} for size in sizes],
        "product": [{"id": n + 1, "related_ids": [n + 1 + most]} for n in range(2 * most)],
        "order": [
            {"id": f"{size}-{n}", "customer_id": f"C{size}", "items": [{"product_id": n + 1}]}
            for size in sizes
            for n in range(size)
        ],
    }
