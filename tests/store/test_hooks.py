"""Hooks and actions: their order, their transaction and their limits."""

from decimal import Decimal

import pytest

import ooctx


def test_hooks_run_in_the_stated_order(open_store, schema):
    calls = []

    @schema.extend
    class Order(schema.Order):
        def on_create(self):
            calls.append("create")

        def on_transition(self, name, previous):
            calls.append(f"{name} from {previous.status.name}")

        def on_update(self, previous):
            calls.append(f"update to {self.status.name}")

        def on_delete(self):
            calls.append(f"delete with {len(self.parcels)} parcel")

        def after_commit(self, commit):
            calls.append(f"committed {commit.changes[0].kind}")

    @schema.extend
    class Parcel(schema.Parcel):
        def on_delete(self):
            calls.append(f"delete parcel of {self.order.id}")

    store = open_store(schema)
    store.save(Order(id="O-1"))
    store.save(Parcel(order_id="O-1", number=1))
    store.transition("order:O-1", "pay")
    store.update("order:O-1", {"note": ""})
    store.delete("order:O-1")
    assert calls == [
        *("create", "committed created"),
        *("pay from OPEN", "update to PAID", "committed updated"),
        *("delete with 1 parcel", "delete parcel of O-1", "committed deleted"),
    ]


def test_a_hook_changes_itself_and_others_in_the_same_commit(open_store, schema):
    @schema.extend
    class Order(schema.Order):
        def on_create(self):
            self.note = "seen"
            assert self.ctx.store.get(self.ctx.token) is self
            self.customer.balance -= self.total
            self.ctx.store.save(self.customer)
            self.ctx.store.save(schema.Parcel(order_id=self.id, number=1))

    store = open_store(schema)
    store.save(schema.Customer(id="C-1"))
    order = store.save(Order(customer_id="C-1", total=Decimal("2.50")))
    assert (order.note, order.ctx.version) == ("seen", 1)
    assert order.customer.balance == Decimal("-2.50")
    assert order.customer.ctx.revision == order.parcels[0].ctx.revision == order.ctx.revision


def test_a_transition_made_by_a_hook_is_checked_and_announced(open_store, schema):
    moves = []

    @schema.extend
    class Order(schema.Order):
        def on_update(self, previous):
            self.status = self.note

        def on_transition(self, name, previous):
            moves.append(name)

    store = open_store(schema)
    store.save(Order(id="O-1"))
    with pytest.raises(ooctx.InvalidTransition):
        store.update("order:O-1", {"note": "SHIPPED"})
    assert store.update("order:O-1", {"note": "PAID"}).ctx.state == "PAID"
    assert moves == ["pay"]


def test_a_failing_hook_rolls_everything_back(open_store, schema, door):
    @schema.extend
    class Order(schema.Order):
        def on_create(self):
            self.ctx.store.save(schema.Customer(id="side effect"))
            if self.note:
                raise ooctx.Refused("Not today.", code="closed")
            raise RuntimeError("a secret")

    store = open_store(schema)
    with pytest.raises(ooctx.Refused, match=r"^Not today\.$") as refusal:
        store.save(Order(note="x"))
    assert refusal.value.code == "closed"
    with pytest.raises(ooctx.Error if door == "grpc" else RuntimeError) as failure:
        store.save(Order())
    assert ("a secret" in str(failure.value)) == (door != "grpc")
    assert store.find("customer") == store.find("order") == []


def test_hooks_that_set_each_other_off_are_stopped(open_store, schema):
    @schema.extend
    class Product(schema.Product):
        def on_update(self, previous):
            self.ctx.store.update(f"product:{3 - self.id}", {"stock": self.stock + 1})

    store = open_store(schema)
    store.save(Product(id=1))
    store.save(Product(id=2))
    with pytest.raises(ooctx.LimitExceeded, match="16 deep"):
        store.update("product:1", {"stock": 1})
    assert [product.stock for product in store.find("product")] == [0, 0]


def test_after_commit_skips_dry_runs_and_cannot_undo_a_commit(open_store, schema, caplog):
    revisions = []

    @schema.extend
    class Customer(schema.Customer):
        def after_commit(self, commit):
            revisions.append((commit.revision, self.ctx.revision, self.ctx.store.revision))
            raise OSError("the mail server is down")

    store = open_store(schema)
    store.save(Customer(id="C-1"), dry_run=True)
    saved = store.save(Customer(id="C-1"))
    assert revisions == [(saved.ctx.revision,) * 3]
    assert "mail server" in caplog.text


@pytest.fixture
def shop(open_store, schema):
    @schema.extend
    class Order(schema.Order):
        @ooctx.action
        def refund(self, amount: Decimal) -> Decimal:
            if amount > self.total:
                raise ooctx.Refused("More than was paid.")
            self.total -= amount
            return self.total

        @ooctx.action
        def cancel(self, why: str = "asked") -> None:
            self.refund(self.total)
            self.ctx.store.transition(self.ctx.token, "cancel", {"cancel_reason": why})

        @classmethod
        @ooctx.action
        def place(cls, store, customer: schema.Customer, total: Decimal) -> "Order":
            return store.save(cls(customer_id=customer.id, total=total))

    store = open_store(schema)
    store.save(schema.Customer(id="C-1"))
    store.save(Order(id="O-1", total=10))
    return store


def test_an_action_is_one_transaction_with_typed_arguments(shop):
    assert shop.call("order:O-1", "refund", {"amount": 2.5}) == Decimal("7.50")
    placed = shop.call("order", "place", {"customer": "customer:C-1", "total": "3"})
    assert (placed.customer.id, placed.ctx.revision) == ("C-1", shop.revision)
    with pytest.raises(ooctx.InvalidEntity, match=r"amount: Field required.*amout"):
        shop.call("order:O-1", "refund", {"amout": 1})
    with pytest.raises(ooctx.NotFound, match="Did you mean refund"):
        shop.call("order:O-1", "refnd")


def test_an_action_hides_the_transition_of_its_name(shop):
    with pytest.raises(ooctx.InvalidTransition, match="use call"):
        shop.transition("order:O-1", "cancel", {"cancel_reason": "x"})
    with pytest.raises(ooctx.InvalidTransition, match="use call"):
        shop.update("order:O-1", {"status": "CANCELLED", "cancel_reason": "x"})
    shop.call("order:O-1", "cancel")
    order = shop.get("order:O-1")
    assert (order.ctx.state, order.total, order.ctx.version) == ("CANCELLED", 0, 2)


def test_an_action_can_be_called_as_a_method(shop, schema):
    order = shop.save(schema.Order(id="O-2", total=10))
    assert order.refund(4) == order.total == shop.get("order:O-2").total == 6
    assert schema.Order.place(shop, shop.get("customer:C-1"), 1).customer_id == "C-1"


def test_a_repeated_request_gets_the_first_answer(shop):
    first = shop.call("order:O-1", "refund", {"amount": 3}, request_id="r-1")
    revision = shop.revision
    assert shop.call("order:O-1", "refund", {"amount": 3}, request_id="r-1") == first == 7
    assert (shop.revision, shop.get("order:O-1").total) == (revision, 7)
    with pytest.raises(ooctx.Conflict, match="other arguments"):
        shop.call("order:O-1", "refund", {"amount": 4}, request_id="r-1")


def test_a_process_without_the_hooks_cannot_write_their_types(shop, open_store):
    plain = open_store()
    assert plain.get("order:O-1").total == 10
    plain.update("customer:C-1", {"name": "Ann"})
    with pytest.raises(ooctx.SchemaError, match="Order has hooks or actions"):
        plain.update("order:O-1", {"total": 0})


def test_call_takes_a_class_for_a_classmethod(open_store, schema):
    @schema.extend
    class Order(schema.Order):
        @classmethod
        @ooctx.action
        def place(cls, store) -> "Order":
            return store.save(cls(id="O-1"))

    assert open_store(schema).call(Order, "place").ctx.token == "order:O-1"


def test_on_update_does_not_run_on_what_on_transition_has_deleted(open_store, schema):
    calls = []

    @schema.extend
    class Order(schema.Order):
        def on_transition(self, name, previous):
            self.ctx.store.delete(self.ctx.token)

        def on_update(self, previous):
            calls.append("update")

    store = open_store(schema)
    store.save(Order(id="O-1"))
    store.transition("order:O-1", "pay")
    assert (calls, store.exists("order:O-1")) == ([], False)


def test_calling_a_transition_names_the_right_verb(store, schema):
    store.save(schema.Order(id="O-1"))
    with pytest.raises(ooctx.NotFound, match="use transition"):
        store.call("order:O-1", "pay")


def test_hooks_that_come_after_opening_are_recorded_with_the_next_write(open_store, schema):
    store = open_store(schema)

    @schema.extend
    class Product(schema.Product):
        def on_update(self, previous):
            self.stock += 1

    store.save(Product(id=1))
    with pytest.raises(ooctx.SchemaError, match="Product has hooks"):
        open_store().update("product:1", {"name": "x"})


def test_a_hook_that_trips_over_a_link_to_nothing_names_the_link(open_store, schema):
    @schema.extend
    class Order(schema.Order):
        def on_create(self):
            self.note = self.customer.name

    with pytest.raises(ooctx.NotFound, match="links to customer:NOPE"):
        open_store(schema).save(Order(customer_id="NOPE"))


def test_an_entity_argument_may_be_an_id(open_store, schema):
    @schema.extend
    class Shipper(schema.Shipper):
        @ooctx.action
        def greet(self, customer: schema.Customer, product: schema.Product) -> str:
            return f"{customer.name} {product.name}"

    store = open_store(schema)
    store.import_rows(
        {
            "shipper": [{"id": 1}],
            "customer": [{"id": "a b", "name": "Ann"}],
            "product": [{"id": 7, "name": "Tea"}],
        }
    )
    assert store.call("shipper:1", "greet", {"customer": "a b", "product": 7}) == "Ann Tea"
    with pytest.raises(ooctx.InvalidEntity, match="starts with customer:"):
        store.call("shipper:1", "greet", {"customer": "product:7", "product": 7})
