"""Transactions are atomic and serializable. Request ids and dry runs work on every write."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

import ooctx


@pytest.fixture
def shop(store, schema):
    store.save(schema.Customer(id="C-1", city="Oslo"))
    store.save(schema.Order(id="O-1", priority=1))
    return store


def test_a_transaction_sees_its_own_writes_and_nobody_else_does(shop, schema):
    with shop.transaction() as tx:
        order = tx.save(schema.Order(id="O-2", customer_id="C-1"))
        tx.delete("order:O-1")
        assert tx.find("order") == tx.get("customer:C-1").orders == [order]
        assert tx.get("order:O-2") is order
        assert tx.query("MATCH (o:Order)-->(c:Customer) RETURN o.id").rows == [["O-2"]]
        assert [each.id for each in shop.find("order")] == ["O-1"]
    assert order.ctx.revision == shop.revision
    assert [(c.token, c.kind) for c in tx.changes] == [
        ("order:O-2", "created"),
        ("order:O-1", "deleted"),
    ]
    assert order.customer.orders == [order]
    with pytest.raises(ooctx.Unavailable, match="ended"):
        tx.get("order:O-2")


def test_many_writes_to_one_entity_make_one_version(shop):
    with shop.transaction() as tx:
        order = tx.get("order:O-1")
        tx.update("order:O-1", {"note": "a"})
        tx.transition("order:O-1", "pay")
        assert (order.note, order.ctx.state) == ("a", "PAID")
    assert order.ctx.version == shop.get("order:O-1").ctx.version == 2


def test_an_error_writes_nothing_and_leaves_objects_usable(shop, schema):
    order, new = shop.get("order:O-1"), schema.Customer(id="C-2")
    order.note = "kept"
    with suppress(KeyError), shop.transaction() as tx:
        tx.save(order)
        tx.save(new)
        raise KeyError
    assert not shop.exists("customer:C-2")
    assert (shop.save(order).ctx.version, shop.save(new).ctx.version) == (2, 1)
    assert shop.get("order:O-1").note == "kept"


def test_a_failed_verb_or_inner_block_leaves_the_rest_standing(shop, schema):
    with shop.transaction() as tx:
        tx.update("order:O-1", {"note": "kept"})
        with pytest.raises(ooctx.InvalidTransition):
            tx.update("order:O-1", {"note": "lost", "status": "SHIPPED"})
        with suppress(KeyError), tx.transaction() as inner:
            inner.save(schema.Customer(id="lost"))
            inner.update("order:O-1", {"priority": 9})
            raise KeyError
        assert (tx.get("order:O-1").note, tx.get("order:O-1").priority) == ("kept", 1)
    assert (shop.get("order:O-1").note, shop.exists("customer:lost")) == ("kept", False)


READS_AND_RIVALS = {
    "a version": (
        lambda tx: tx.get("customer:C-1"),
        lambda store: store.update("customer:C-1", {"name": "x"}),
    ),
    "an absence": (
        lambda tx: tx.exists("customer:C-2"),
        lambda store: store.save(store.schema.Customer(id="C-2")),
    ),
    "an index value": (
        lambda tx: tx.find("customer", {"city": "Lima"}),
        lambda store: store.save(store.schema.Customer(city="Lima")),
    ),
    "a range": (
        lambda tx: tx.query("MATCH (o:Order) WHERE o.priority > 5 RETURN count(*)"),
        lambda store: store.save(store.schema.Order(priority=7)),
    ),
    "a whole type": (
        lambda tx: tx.find("shipper"),
        lambda store: store.save(store.schema.Shipper()),
    ),
    "the links to an entity": (
        lambda tx: tx.delete("customer:C-1"),
        lambda store: store.update("order:O-1", {"customer_id": "C-1"}),
    ),
    "a link's target": (
        lambda tx: tx.update("order:O-1", {"customer_id": "C-1"}),
        lambda store: store.delete("customer:C-1"),
    ),
}


@pytest.mark.parametrize(("read", "rival"), READS_AND_RIVALS.values(), ids=READS_AND_RIVALS)
def test_a_commit_fails_if_what_it_read_has_changed(shop, schema, read, rival):
    def race():
        with shop.transaction() as tx:
            read(tx)
            tx.save(schema.Product(id=1))
            rival(shop)

    with pytest.raises(ooctx.Conflict):
        race()
    assert not shop.exists("product:1")


def test_changes_that_it_did_not_read_are_no_conflict(shop, schema):
    with shop.transaction() as tx:
        tx.find("customer", {"city": "Lima"})
        tx.save(schema.Order(id="O-2", customer_id="C-1"))
        shop.update("customer:C-1", {"city": "Rome"})
        shop.save(schema.Order(id="O-3", customer_id="C-1"))
    assert len(shop.get("customer:C-1").orders) == 2


def test_a_transaction_reads_one_revision(shop):
    with shop.transaction() as tx:
        tx.get("order:O-1")
        shop.update("customer:C-1", {"city": "Lima"})
        assert tx.get("customer:C-1").city == "Oslo"
        assert tx.find("customer", {"city": "Lima"}) == []


def test_a_dry_run_returns_the_changes_and_makes_none(shop, schema):
    revision, new = shop.revision, schema.Customer(name="Bo")
    (change,) = shop.transition("order:O-1", "pay", dry_run=True)
    assert (change.token, change.version, change.transitions) == ("order:O-1", 2, ("pay",))
    assert change.fields == {"status": ooctx.FieldChange("OPEN", "PAID")}
    assert [c.kind for c in shop.save(new, dry_run=True)] == ["created"]
    assert [c.kind for c in shop.delete("order:O-1", dry_run=True)] == ["deleted"]
    with pytest.raises(ooctx.NotFound, match="shipper:1"):
        shop.link("order:O-1", "SHIPPED_VIA", "shipper:1", dry_run=True)
    with shop.transaction(dry_run=True) as tx:
        tx.delete("order:O-1")
    assert [c.kind for c in tx.changes] == ["deleted"]
    with shop.transaction() as tx:
        assert len(tx.update("order:O-1", {"note": "x"}, dry_run=True)) == 1
        assert tx.get("order:O-1").note == ""
    assert (shop.revision, new.id, new.ctx.version) == (revision, "", 0)


def test_a_repeated_save_returns_the_first_entity(shop, schema):
    customer = schema.Customer(name="Bo")
    first = shop.save(customer, request_id="r").ctx
    token, revision = first.token, first.revision
    assert shop.save(customer, request_id="r").ctx.token == token
    shop.update(token, {"name": "changed"})
    again = shop.save(schema.Customer(name="Bo"), request_id="r")
    assert (again.ctx.token, again.ctx.revision, again.name) == (token, revision, "Bo")
    assert len(shop.find("customer")) == 2


def test_a_repeated_transaction_commits_once(shop, schema):
    def run(step):
        with shop.transaction(request_id="t") as tx:
            order = tx.get("order:O-1")
            order.priority += step
            tx.save(order)
            made = tx.save(schema.Customer())
        return made.ctx.token, made.ctx.revision

    assert run(1) == run(1)
    assert (shop.get("order:O-1").priority, len(shop.find("customer"))) == (2, 2)
    with pytest.raises(ooctx.Conflict, match="other arguments"):
        run(5)


def test_a_request_id_belongs_to_one_actor_for_a_day(open_store, schema):
    now = [datetime(2026, 1, 1, tzinfo=UTC)]
    ann, bo = (open_store(schema, actor=name, clock=lambda: now[0]) for name in ("ann", "bo"))

    def create(store):
        return store.save(schema.Product(), request_id="r").id

    assert (create(ann), create(bo)) == (1, 2)
    now[0] += timedelta(hours=23)
    assert create(ann) == 1
    now[0] += timedelta(hours=2)
    assert (create(ann), ann.now) == (3, now[0])


def test_an_undone_action_leaves_nothing_on_what_it_reached_by_a_link(open_store, schema):
    @schema.extend
    class Order(schema.Order):
        @ooctx.action
        def charge(self, amount: int) -> None:
            self.customer.balance += amount
            self.ctx.store.save(self.customer)
            if amount > 50:
                raise ooctx.Refused("Too much.")

    store = open_store(schema)
    store.save(schema.Customer(id="C-1"))
    store.save(Order(id="O-1", customer_id="C-1"))
    with store.transaction() as tx:
        customer = tx.get("order:O-1").customer
        for _ in range(2):
            tx.call("order:O-1", "charge", {"amount": 10}, dry_run=True)
            with pytest.raises(ooctx.Refused):
                tx.call("order:O-1", "charge", {"amount": 100})
        tx.call("order:O-1", "charge", {"amount": 1})
    assert customer.balance == store.get("customer:C-1").balance == 1


def test_a_stale_copy_cannot_undo_a_write_of_the_same_transaction(store, schema):
    order = store.save(schema.Order(id="O-1"))
    with store.transaction() as tx:
        tx.get("order:O-1")  # so `order` is a second object for the token
        for order.note in ("first", "second"):
            tx.save(order)
        tx.update("order:O-1", {"priority": 2})
        order.note = "third"
        with pytest.raises(ooctx.Conflict, match="Get it again"):
            tx.save(order)
    stored = store.get("order:O-1")
    assert (stored.note, stored.priority) == ("second", 2)


def test_a_link_leads_to_an_entity_that_was_made_anew(shop, schema):
    with shop.transaction() as tx:
        order = tx.update("order:O-1", {"customer_id": "C-1"})
        tx.update("customer:C-1", {"name": "old"})
        assert order.customer.name == "old"
        tx.delete("customer:C-1")
        tx.save(schema.Customer(id="C-1", name="new"))
        assert order.customer.name == "new"


def test_a_repeated_import_gets_the_first_report(store):
    rows = {"customer": [{"id": "C-1", "name": "Ann"}]}
    first = store.import_rows(rows, request_id="r")
    store.update("customer:C-1", {"name": "Anne"})
    assert store.import_rows(rows, request_id="r") == first
    assert (first.created, store.get("customer:C-1").name) == ({"customer": 1}, "Anne")
    with pytest.raises(ooctx.Conflict, match="other arguments"):
        store.import_rows({"customer": [{"id": "C-2"}]}, request_id="r")


def test_a_dry_run_uses_up_no_key(store, schema):
    with store.transaction() as tx:
        (quoted,) = tx.save(schema.Product(), dry_run=True)
        tx.save(schema.Product(id=1000), dry_run=True)
        assert tx.save(schema.Product()).ctx.token == quoted.token == "product:1"


def test_a_commit_does_not_take_its_reason_from_an_undone_part(shop):
    with shop.transaction() as tx:
        tx.delete("order:O-1", dry_run=True, reason="only asking")
        with suppress(ooctx.InvalidTransition):
            tx.transition("order:O-1", "ship", reason="too early", correlation_id="a")
        tx.transition("order:O-1", "pay", reason="paid by card")
    last = shop.history("order:O-1")[-1]
    assert (last.reason, last.correlation_id) == ("paid by card", "")


@pytest.fixture
def cashier(open_store, schema):
    """A role whose action changes a customer, which it has not read itself."""

    @schema.extend
    class Order(schema.Order):
        @ooctx.action
        def charge(self, show: bool) -> schema.Customer | None:
            self.customer.balance += 1
            customer = self.ctx.store.save(self.customer)
            return customer if show else None

    store = open_store(schema)
    store.save(schema.Customer(id="C-1"))
    store.save(Order(id="O-1", customer_id="C-1"))
    both = ["order", "customer"]
    return store.as_role(ooctx.Role("cashier", read=both, write=both, call=["order.charge"]))


def test_a_roles_dry_run_is_not_committed_by_a_later_write(cashier):
    with cashier.transaction() as tx:
        tx.call("order:O-1", "charge", {"show": False})
        tx.call("order:O-1", "charge", {"show": True}, dry_run=True)
        tx.update("customer:C-1", {"name": "Ann"})
    assert cashier.get("customer:C-1").balance == 1


def test_an_object_from_a_roles_failed_transaction_holds_the_stored_values(cashier):
    with suppress(KeyError), cashier.transaction() as tx:
        customer = tx.call("order:O-1", "charge", {"show": True})
        raise KeyError
    assert cashier.save(customer).balance == 0


def test_a_composed_verb_refuses_a_request_id_with_other_arguments(store, schema):
    token = store.save(schema.Shipper(id=8)).ctx.token
    for name in ("Ace", "Bolt"):
        store.alias(token, name)
    store.alias(token, "Ace", request_id="alias")
    with pytest.raises(ooctx.Conflict, match="other arguments"):
        store.alias(token, "Bolt", request_id="alias")

    store.note("Late", about=token, request_id="note")
    later = store.save(schema.Shipper(id=9))
    with pytest.raises(ooctx.Conflict, match="other arguments"):
        store.note("Late", about=later, request_id="note")
