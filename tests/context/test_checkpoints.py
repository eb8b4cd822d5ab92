from datetime import UTC, datetime, timedelta

import pytest

import ooctx


@pytest.fixture
def changed(store):
    schema = store.schema
    store.save(schema.Customer(id="a", email="a@x"))
    store.save(schema.Order(id="1", customer_id="a"))
    store.facts.update({"/g/x": 1, "/l/x": 1})
    store.checkpoint("start")
    store.transition("order:1", "pay")
    store.update("customer:a", {"email": "new@x"})
    store.save(schema.Customer(id="b", email="a@x"))
    store.alias("customer:b", "Bee")
    store.save(schema.Order(id="2", customer_id="b"))
    store.facts["/g/x"] = 2
    del store.facts["/l/x"]
    store.checkpoint("end")
    return store


def state(store):
    return store.find("customer"), store.find("order"), store.find("ctx.alias"), dict(store.facts)


def test_rollback_is_one_new_commit_and_can_be_undone(changed):
    store, before, latest = changed, changed.revision, state(changed)
    assert len(store.rollback("start", dry_run=True)) == len(store.rollback("start")) == 7
    assert (store.revision, state(store)) == (before + 1, state(store.at("start")))
    assert store.get("order:1").ctx.state == "OPEN"
    assert store.rollback("start") == []
    store.rollback("end")
    assert state(store) == latest


def test_a_scope_narrows_it_and_integrity_holds(changed):
    store = changed
    assert store.rollback("start", scope="/l/**") == ["ctx.fact:/l/x"]
    with pytest.raises(ooctx.AlreadyExists, match="email"):
        store.rollback("start", scope="customer:a")
    with pytest.raises(ooctx.Refused, match="order:2"):
        store.rollback("start", scope="customer")
    store.rollback("start", scope=["customer", store.schema.Order])
    assert (store.facts["/g/x"], store.exists("customer:b")) == (2, False)


def test_names(changed):
    with pytest.raises(ooctx.NotFound, match="Did you mean start"):
        changed.rollback("strat")
    with pytest.raises(ooctx.AlreadyExists, match="replace=True"):
        changed.checkpoint("start")
    changed.checkpoint("start", replace=True)
    assert [checkpoint.name for checkpoint in changed.checkpoints()] == ["end", "start"]


def test_a_policy_checkpoints_when_importance_adds_up(schema):
    with ooctx.open(
        ":memory:", schema, checkpoints=ooctx.CheckpointPolicy(threshold=1, keep=2)
    ) as store:
        for number in range(9):
            store.facts.set("/small", number, importance=0.1)
        assert store.checkpoints() == []
        for number in range(3):
            store.facts.set("/big", number, importance=1)
        kept = [store.at(checkpoint.revision).facts["/big"] for checkpoint in store.checkpoints()]
        assert kept == [1, 2]


def test_rollback_passes_over_what_went_with_an_expired_entity(open_store, schema):
    now = [datetime(2026, 1, 1, tzinfo=UTC)]
    store = open_store(schema, clock=lambda: now[0])
    draft = store.facts.set("/draft", 1, ttl="1m").ctx.token
    store.alias(draft, "The draft")
    store.save(schema.Remark(id="r", subject_id=draft))
    store.facts["/budget"] = 1
    store.checkpoint("before")
    store.facts["/budget"] = 2
    now[0] += timedelta(minutes=2)
    store.sweep()
    assert store.rollback("before") == ["ctx.fact:/budget"]
    assert dict(store.facts) == {"/budget": 1}
    assert store.find("remark") == store.find("ctx.alias") == []


def test_a_rollback_takes_a_time(store):
    store.facts["/budget"] = 1
    then = store.now
    store.facts["/budget"] = 2
    assert store.rollback(then) == [store.facts.token("/budget")]
    assert store.facts["/budget"] == 1
