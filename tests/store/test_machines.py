"""A state changes only by a transition whose guard holds, whatever the verb."""

import pytest

import ooctx


@pytest.fixture
def order(store, schema):
    return store.save(schema.Order(id="O-1"))


def test_a_new_entity_starts_in_an_initial_state(store, schema, order):
    assert order.status == schema.Status.OPEN
    assert (order.ctx.state, order.ctx.transitions) == ("OPEN", ["pay", "cancel"])
    with pytest.raises(ooctx.InvalidTransition, match="starts in OPEN"):
        store.save(schema.Order(id="O-2", status="PAID"))


def test_a_refusal_lists_what_is_allowed(store, order):
    with pytest.raises(ooctx.InvalidTransition, match=r"pay \(to PAID\), cancel") as refusal:
        store.transition("order:O-1", "ship")
    assert refusal.value.allowed == ["pay", "cancel"]
    with pytest.raises(ooctx.InvalidTransition, match="Did you mean cancel"):
        store.transition("order:O-1", "cancle")


@pytest.mark.parametrize("state", ["SHIPPED", "CANCELLED", "UNSPECIFIED", 77])
def test_no_verb_gets_around_the_machine(store, order, state):
    with pytest.raises(ooctx.InvalidTransition):
        store.update("order:O-1", {"status": state})
    order.status = state
    with pytest.raises(ooctx.InvalidTransition):
        store.save(order)
    assert store.get("order:O-1").ctx.version == 1


def test_setting_the_field_makes_the_matching_transition(store, order):
    store.update("order:O-1", {"status": "PAID"})
    assert store.history("order:O-1")[-1].transitions == ("pay",)


def test_a_guard_sees_the_fields_that_the_transition_sets(store, order):
    with pytest.raises(ooctx.InvalidTransition, match="size"):
        store.transition("order:O-1", "cancel")
    with pytest.raises(ooctx.InvalidEntity, match="takes cancel_reason"):
        store.transition("order:O-1", "cancel", {"cancel_reason": "x", "note": "y"})
    cancelled = store.transition("order:O-1", "cancel", {"cancel_reason": "late"})
    assert (cancelled.ctx.state, cancelled.cancel_reason) == ("CANCELLED", "late")


def test_transition_to_checks_at_once_and_again_at_the_commit(store, schema, order):
    with pytest.raises(ooctx.InvalidTransition):
        order.transition_to("SHIPPED")
    order.cancel_reason = "late"
    order.transition_to(schema.Status.CANCELLED)
    assert store.get("order:O-1").ctx.state == "OPEN"
    order.cancel_reason = ""
    with pytest.raises(ooctx.InvalidTransition, match="guard"):
        store.save(order)


def test_several_local_transitions_commit_together(store, order):
    store.save(order.transition_to("PAID").transition_to("SHIPPED"))
    assert store.history("order:O-1")[-1].transitions == ("pay", "ship")


def test_a_guard_can_look_across_links(open_store, load_text):
    schema = load_text("""
        message Account { option (ooctx.entity) = {}; string id = 1; bool frozen = 2; }
        enum Step { STEP_UNSPECIFIED = 0; STEP_NEW = 1; STEP_DONE = 2; }
        message Payout {
          option (ooctx.entity) = {machine: {field: "step" initial: "NEW" transitions: {
            name: "finish" from: "NEW" to: "DONE"
            guard: "EXISTS { (this)-[:ACCOUNT]->(a:Account) WHERE NOT a.frozen }"}}};
          string id = 1;
          Step step = 2;
          string account_id = 3 [(ooctx.field).link = {to: "Account"}];
        }""")
    store = open_store(schema)
    store.save(schema.Account(id="A", frozen=True))
    payout = store.save(schema.Payout(id="P", account_id="A"))
    with pytest.raises(ooctx.InvalidTransition):
        store.transition("payout:P", "finish")
    with pytest.raises(ooctx.InvalidTransition):
        payout.transition_to("DONE")
    with store.transaction() as tx:
        tx.update("account:A", {"frozen": False})
        assert tx.transition("payout:P", "finish").ctx.state == "DONE"
