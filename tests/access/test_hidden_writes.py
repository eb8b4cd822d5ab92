"""A write under a role neither shows nor harms what the role can't see."""

import pytest

import ooctx
from ooctx import Role

WALLET = """
    message Card { string name = 1; string pin = 2 [(ooctx.field).sensitive = true]; }
    message Wallet {
      option (ooctx.entity) = {};
      string id = 1;
      Card main = 2;
      map<string, Card> spare = 3;
      oneof payout { string shop = 4; string iban = 5 [(ooctx.field).sensitive = true]; }
    }"""


def refusal(write, *arguments):
    with pytest.raises(ooctx.PermissionDenied) as refused:
        write(*arguments)
    return str(refused.value)


def test_a_hidden_state_cannot_be_guessed(store, schema):
    store.save(schema.Order(id="O-1"))
    reader = store.as_role(Role("reader", read=["order.note"]))

    def save(state):
        order = reader.get("order:O-1")
        order.status = state
        reader.save(order)

    states = ("OPEN", "PAID", "SHIPPED")
    assert len({refusal(reader.update, "order:O-1", {"status": s}) for s in states}) == 1
    assert len({refusal(save, state) for state in states}) == 1
