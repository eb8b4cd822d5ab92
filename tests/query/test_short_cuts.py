"""Each quick way to read gives what the plain way does."""

import tracemalloc

import pytest

import ooctx
from ooctx.graph.targets import targets_reader
from tests.query.conftest import SHOP


@pytest.fixture(scope="module")
def store():
    items = [{"product_id": key, "quantity": n} for n, key in enumerate([2, 0, 1, 2])]
    with ooctx.open(":memory:", ooctx.load(SHOP)) as store:
        store.import_rows(
            {
                "customer": [{"id": "a b/%", "tags": ["x"]}, {"id": "c", "referrer_id": "a b/%"}],
                "product": [{"id": 1, "name": "P", "related_ids": [2, 9]}, {"id": 2, "name": "P"}],
                "order": [
                    {"id": "1", "customer_id": "a b/%", "items": items, "address": {"zip": "1"}},
                    {"id": "2", "customer_id": "c", "items": items[2:], "total": "1.50"},
                    {"id": "3", "status": "PAID", "placed_at": "2026-01-02T03:04:05Z"},
                ],
            }
        )
        yield store


@pytest.mark.parametrize("prefix", ["customer", "product", "order"])
def test_targets_and_objects_are_those_of_the_bytes(store, prefix):
    for entity in store.find(prefix):
        record = entity._origin
        assert repr(entity) == repr(type(entity).parse(record.data))
        for link in record.type.links:
            assert targets_reader(store.schema, link)(record) == tuple(link.keys(record.values))


def test_an_object_shares_nothing_with_the_cache(store):
    order, customer = store.get("order:1"), store.get("customer:a%20b/%25")
    order.items[0].quantity, order.address.zip = 99, "2"
    order.items.pop()
    customer.tags.clear()
    assert bytes(store.get("order:1")) == order._origin.data
    assert bytes(store.get(customer.ctx.token)) == customer._origin.data


@pytest.mark.parametrize(
    ("ending", "rows"),
    [
        ("RETURN DISTINCT p.id", [[1], [2]]),
        ("RETURN DISTINCT p.name", [["P"]]),
        ("RETURN DISTINCT p.id, p.name ORDER BY p.id DESC LIMIT 1", [[2, "P"]]),
        ("RETURN DISTINCT o.id, p.name", [["1", "P"], ["2", "P"]]),
        ("WHERE o.id = '1' RETURN p.id, item.quantity", [[1, 2], [2, 0], [2, 3]]),
        ("WHERE o.id = '2' RETURN p.id, item.quantity", [[1, 2], [2, 3]]),
        ("MATCH (o)-->(c:Customer) RETURN DISTINCT c.id", [["a b/%"], ["c"]]),
    ],
)
def test_distinct_rows_and_edge_properties(store, ending, rows):
    assert sorted(store.query(f"MATCH (o:Order)-[item:CONTAINS]->(p) {ending}").rows) == rows


def test_the_cache_keeps_within_its_limit(tmp_path):
    limit, schema = 300_000, ooctx.load(SHOP)
    items = [{"product_id": 1, "quantity": 300 + n} for n in range(5)]
    with ooctx.open(tmp_path / "db", schema, cache_bytes=limit) as store:
        orders = [{"id": f"{n}", "items": items} for n in range(600)]
        store.import_rows({"product": [{"id": 1}], "order": orders})
    query = "MATCH (:Order {id: $id})-[item:CONTAINS]->() RETURN sum(item.quantity)"
    with ooctx.open(tmp_path / "db", schema, cache_bytes=limit) as store:
        store.query(query, {"id": "0"})
        tracemalloc.start()
        try:
            for order in orders:
                assert store.query(query, order).rows == [[1510]]
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert peak < limit


def test_rows_that_hold_one_node_share_it(shop):
    def peak(item):
        query = f"MATCH (c:Customer) UNWIND range(1, 4000) AS n RETURN size(collect({item}))"
        shop.query(query)
        tracemalloc.start()
        try:
            assert shop.query(query).rows == [[20_000]]
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak("c") < 1.5 * peak("c.name")


def test_a_label_in_where_spares_the_other_types(shop):
    query = "MATCH (n) WHERE (n:Customer OR n:Product) AND n.name > 'D' RETURN n.name"
    assert sorted(shop.query(query).rows) == [["E"], ["Pot"], ["Tea"]]
    assert shop.query(f"EXPLAIN {query}").rows[0] == ["Find n: scan Customer, scan Product"]
    assert shop.query("MATCH (n:Order) WHERE n:Customer RETURN n").rows == []
    query = "MATCH (a), (b:Parcel) WHERE a:Product OR b:Parcel RETURN count(*)"
    assert shop.query(query).rows == shop.query("MATCH (a) RETURN count(*)").rows
