from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest

import ooctx

SHOP = Path(__file__).parents[2] / "docs/examples/shop.proto"
NOW = datetime(2026, 3, 31, 12, tzinfo=UTC)


def stock(store):
    """Five customers, each referred by the one before, with three orders between them."""
    types = store.schema
    with store.transaction() as tx:
        referrer = None
        for name, city in zip("abcde", ["Oslo", "Lima", "Oslo", "Pune", "Oslo"], strict=True):
            customer = types.Customer(id=name, name=name.upper(), email=f"{name}@x", city=city)
            customer.referrer_id, referrer = referrer, name
            customer.tags = ["vip"] if name in "ab" else []
            tx.save(customer)
        tx.save(types.Product(id=1, name="Tea", related_ids=[2, 99]))
        tx.save(types.Product(id=2, name="Pot", related_ids=[2]))
        for day, (key, customer, total, items) in enumerate(
            [("o 1", "a", "0.10", [1, 1, 2]), ("o2", "a", "0.20", [2]), ("o3", "b", "19.99", [])], 1
        ):
            order = types.Order(id=key, customer_id=customer, total=Decimal(total), priority=day)
            order.placed_at = datetime(2026, 3, day, tzinfo=UTC)
            order.items = [types.Item(product_id=p, quantity=n) for n, p in enumerate(items, 1)]
            order.address = types.Address(city="Oslo") if day == 1 else None
            tx.save(order)
        tx.save(types.Parcel(order_id="o 1", number=1, weight=2.5))
        tx.save(types.Remark(id="r", subject_id="customer:b", order_id="o 1", parcel_number=1))
    store.transition("order:o2", "pay")
    return store


@pytest.fixture(scope="session")
def shop():
    with ooctx.open(":memory:", ooctx.load(SHOP), clock=lambda: NOW) as store:
        yield stock(store)


@pytest.fixture
def stocked(store):
    """The same data, through each door."""
    return stock(store)
