"""Links: their integrity, their delete rules and their lazy attributes."""

from datetime import UTC, datetime, timedelta

import pytest

import ooctx


@pytest.fixture
def shop(store, schema):
    with store.transaction() as tx:
        tx.save(
            schema.Order(id="O-1", customer_id="C-1", items=[{"product_id": n} for n in (1, 2, 1)])
        )
        tx.save(schema.Customer(id="C-1", email="ann@example.com"))
        tx.save(schema.Customer(id="C-2", referrer_id="C-1"))
        tx.save(schema.Parcel(order_id="O-1", number=1))
        for number in (1, 2):
            tx.save(schema.Product(id=number))
            tx.save(schema.Shipper(id=number))
    return store


def test_links_load_in_both_directions(shop):
    order = shop.get("order:O-1")
    assert order.customer.id == "C-1"
    assert order.customer.orders == [order]
    assert order.shipper is None
    assert [product.id for product in order.products] == [1, 2, 1]
    assert shop.get("product:1").orders == [order]
    assert [parcel.ctx.token for parcel in order.parcels] == ["parcel:O-1/1"]


def test_a_link_follows_the_field_and_the_store(shop, schema):
    order, customer = shop.get("order:O-1"), shop.get("customer:C-1")
    assert (order.customer.id, len(customer.orders)) == ("C-1", 1)
    order.customer_id = "C-2"
    assert order.customer.id == "C-2"
    shop.save(schema.Order(id="O-2", customer_id="C-1"))
    assert len(customer.orders) == 2


def test_a_linked_entity_can_be_edited_and_saved(shop):
    order = shop.get("order:O-1")
    order.customer.name = "Ann"
    shop.update("product:1", {"stock": 1})
    shop.save(order.customer)
    assert shop.get("customer:C-1").name == "Ann"


def test_links_load_in_batches(store, schema, monkeypatch):
    with store.transaction() as tx:
        for n in range(50):
            tx.save(schema.Customer(id=f"C-{n}"))
            tx.save(schema.Order(id=f"O-{n}", customer_id=f"C-{n}"))
    orders, loads = store.find("order"), []
    load = type(orders[0]._source)._load
    monkeypatch.setattr(type(orders[0]._source), "_load", lambda *a: loads.append(1) or load(*a))
    assert all(order.customer.orders == [order] for order in orders)
    assert len(loads) == 2


def test_a_link_to_nothing_fails_the_whole_transaction(shop, schema):
    revision = shop.revision

    def write():
        with shop.transaction() as tx:
            tx.save(schema.Order(id="good", customer_id="C-1"))
            tx.save(schema.Order(id="bad", customer_id="NOPE"))

    with pytest.raises(ooctx.NotFound, match="customer:NOPE"):
        write()
    assert shop.revision == revision
    assert not shop.exists("order:good")


def test_a_weak_link_leads_somewhere_whenever_its_target_exists(shop, schema):
    product = shop.update("product:1", {"related_ids": [2, 3]})
    assert [each.id for each in product.related] == [2]
    shop.save(schema.Product(id=3))
    shop.delete("product:2")
    assert [each.id for each in product.related] == [3]


def test_restrict_refuses_until_the_sources_go_too(shop):
    with pytest.raises(ooctx.Refused, match="order:O-1") as refusal:
        shop.delete("customer:C-1")
    assert refusal.value.code == "still_linked"
    with shop.transaction() as tx:
        tx.delete("customer:C-1")
        tx.delete("order:O-1")
    assert not shop.exists("customer:C-1")


def test_cascade_goes_all_the_way_in_one_commit(shop, schema):
    with shop.transaction() as tx:
        subject = "parcel:O-1/1"
        for n in range(40):
            subject = tx.save(schema.Remark(id=str(n), subject_id=subject)).ctx.token
    revision = shop.revision
    shop.delete("order:O-1")
    assert shop.find("parcel") == shop.find("remark") == []
    assert shop.revision == revision + 1


def test_unlink_clears_a_field_or_drops_an_element(shop):
    shop.delete("product:1")
    assert [item.product_id for item in shop.get("order:O-1").items] == [2]
    shop.delete("order:O-1")
    shop.delete("customer:C-1")
    assert shop.get("customer:C-2").referrer_id is None


def test_link_and_unlink_edit_the_field(shop):
    assert shop.link("order:O-1", "SHIPPED_VIA", "shipper:1").shipper_id == 1
    assert shop.unlink("order:O-1", "SHIPPED_VIA", "shipper:2").shipper_id == 1
    assert shop.unlink("order:O-1", "SHIPPED_VIA", "shipper:1").shipper_id == 0
    shop.link("product:1", "RELATED_TO", "product:2")
    assert shop.link("product:1", "RELATED_TO", "product:2").related_ids == [2]
    assert len(shop.unlink("order:O-1", "CONTAINS", "product:1").items) == 1
    added = shop.link("order:O-1", "CONTAINS", "product:1", {"quantity": 3}).items[-1]
    assert (added.product_id, added.quantity) == (1, 3)
    with pytest.raises(ooctx.InvalidEntity, match="Did you mean SHIPPED_VIA"):
        shop.link("order:O-1", "SHIPED_VIA", "shipper:1")
    with pytest.raises(ooctx.InvalidEntity, match="to Shipper"):
        shop.link("order:O-1", "SHIPPED_VIA", "customer:C-1")


def test_links_to_composite_keys_and_to_any_type(shop, schema):
    remark = shop.save(schema.Remark(id="R", subject_id="product:2"))
    assert remark.subject.id == 2
    remark = shop.link("remark:R", "ON_PARCEL", "parcel:O-1/1")
    assert (remark.order_id, remark.parcel.number) == ("O-1", 1)
    with pytest.raises(ooctx.InvalidEntity, match="subject_id holds tokens"):
        shop.save(schema.Remark(subject_id="nonsense"))


def test_unique_values_are_unique_but_may_be_empty_or_swapped(shop, schema):
    with pytest.raises(ooctx.AlreadyExists, match="customer:C-1 already has that email"):
        shop.save(schema.Customer(email="ann@example.com"))
    shop.save(schema.Customer(id="C-3"))
    with shop.transaction() as tx:
        tx.update("customer:C-2", {"email": "ann@example.com"})
        tx.update("customer:C-1", {"email": "other@example.com"})
    assert shop.find("customer", {"email": "ann@example.com"})[0].id == "C-2"


@pytest.fixture
def lapsed(open_store, load_text):
    """A store in which the only hold on book 1 has expired."""
    schema = load_text("""
        message Book { option (ooctx.entity) = {}; int32 id = 1; }
        message Hold {
          option (ooctx.entity).ttl = "15m";
          int32 id = 1;
          int32 book_id = 2 [(ooctx.field).link = {to: "Book"}];
        }""")
    times = [datetime(2026, 1, 1, tzinfo=UTC)]
    store = open_store(schema, clock=lambda: times[-1])
    store.save(schema.Book(id=1))
    store.save(schema.Hold(id=1, book_id=1))
    times.append(times[0] + timedelta(hours=1))
    return store


def test_an_expired_entity_cannot_return_with_a_link_to_nothing(lapsed):
    lapsed.delete("book:1")
    with pytest.raises(ooctx.NotFound, match="book:1"):
        lapsed.save(lapsed.schema.Hold(id=1, book_id=1))


def test_a_delete_notices_an_expired_source_that_returns_meanwhile(lapsed):
    with pytest.raises(ooctx.Conflict), lapsed.transaction() as tx:  # noqa: PT012
        tx.delete("book:1")
        lapsed.save(lapsed.schema.Hold(id=1, book_id=1))
    assert lapsed.get("hold:1").book.id == 1


def test_a_link_that_the_field_cannot_hold_is_refused(shop):
    shop.link("order:O-1", "SHIPPED_VIA", "shipper:1")
    with pytest.raises(ooctx.InvalidEntity, match="optional"):
        shop.link("order:O-1", "SHIPPED_VIA", "shipper:0")
    assert shop.get("order:O-1").shipper_id == 1


def test_a_zero_link_field_makes_no_edge_whatever_its_siblings_hold(shop, schema):
    assert shop.save(schema.Remark(id="R-1", order_id="O-1")).parcel is None
    assert shop.link("remark:R-1", "ON_PARCEL", "parcel:O-1/1").parcel.number == 1
    remark = shop.unlink("remark:R-1", "ON_PARCEL", "parcel:O-1/1")
    assert (remark.parcel, remark.order_id) == (None, "O-1")
