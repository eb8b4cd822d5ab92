"""A small shop with some of everything, and a way to compare two stores."""

from datetime import UTC, datetime
from decimal import Decimal


def fill(store):
    schema = store.schema
    with store.transaction(reason="Open the shop") as tx:
        tx.save(schema.Customer(id="C-1", name="Ann Lee", email="ann@example.com", city="Oslo"))
        tx.save(schema.Customer(id="C-2", name="Bø Tanaka 田中", city="Oslo", referrer_id="C-1"))
        tx.save(schema.Product(id=1, name="Tea"))
        tx.save(schema.Shipper(id=1, name="Swift"))
    store.save(
        schema.Order(
            id="O-1",
            customer_id="C-2",
            note="Gift wrap",
            total=Decimal("12.50"),
            placed_at=datetime(2026, 3, 1, tzinfo=UTC),
            items=[schema.Order.Item(product_id=1, quantity=2)] * 2,
        )
    )
    store.save(schema.Parcel(order_id="O-1", number=1, weight=0.5))
    store.checkpoint("opened")
    store.transition("order:O-1", "pay", request_id="pay-1")
    store.note("Paid at once.", about=["order:O-1"], evidence=["order:O-1"])
    store.update("customer:C-1", {"city": "Lima"}, reason="Moved")
    store.alias("customer:C-1", "Annie")
    store.delete("shipper:1")
    store.facts["/shop/budget"] = 1000


def commits(store, since=0):
    with store.watch(since=since) as watch:
        return list(iter(watch.poll, None))


def everything(store):
    """The revision, the log and each entity's history."""
    log = commits(store)
    tokens = sorted({change.token for commit in log for change in commit.changes})
    return store.revision, log, [store.history(token) for token in tokens]
