"""A handoff names a view, so whoever packs it reads the source."""

from datetime import UTC, datetime, timedelta

import pytest

import ooctx
from tests.context.pack_reader import read


@pytest.fixture
def shop(store, schema):
    store.save(schema.Customer(id="C", city="Oslo"))
    store.save(schema.Order(id="1", customer_id="C"))
    store.save(schema.Shipper(id=1, name="Speedy"))
    return store


def test_the_receiver_sees_the_present_and_what_changed(shop, schema, open_store):
    shop.update("order:1", {"note": "gift"})
    assert shop.update("order:1", {"priority": 1}).ctx.version == 3
    token = shop.handoff(["order:1"], note="Check\n# the payment")
    assert token.startswith("ctx:")
    assert len(token.encode()) <= 30
    assert "no changes since" in shop.pack(token).text
    shop.transition("order:1", "pay")

    pack = open_store(schema).pack(token)
    reading = read(schema, pack.text)
    assert reading.notes == ["Check\n# the payment"]
    assert reading.entities["order:1"]["status"] == "PAID"
    assert reading.edits == {"order:1": {("status",): ("OPEN", "PAID")}}
    assert "# order:1 changed to version 4 by [pay]" in pack.text
    assert pack.included == ["order:1", "customer:C"]


def test_a_pinned_token_gives_the_state_as_it_was(shop):
    token = shop.handoff(f"order:1@{shop.revision}")
    shop.update("customer:C", {"city": "Lima"})
    shop.delete("order:1")
    text = shop.pack(token).text
    assert "city: Oslo" in text
    assert "Lima" not in text


def test_its_view_settings_hold_unless_the_receiver_gives_others(shop):
    shop.link("order:1", "SHIPPED_VIA", "shipper:1")
    token = shop.handoff("order:1", depth=1, via="SHIPPED_VIA")
    assert shop.pack(token).included == ["order:1", "shipper:1"]
    assert shop.pack(token, via="PLACED_BY").included == ["order:1", "customer:C"]
    assert shop.pack(token, depth=0).included == ["order:1"]


def test_its_focus_travels(shop):
    rows = [{"id": f"O{n}", "customer_id": "C", "note": f"bell {n}"} for n in range(99)]
    shop.import_rows({"order": [*rows, {"id": "O7x", "customer_id": "C", "note": "cracked"}]})
    assert "cracked" not in shop.pack(shop.handoff("customer:C"), 250).text
    assert "cracked" in shop.pack(shop.handoff("customer:C", focus="cracked"), 250).text


def test_nothing_decays_along_a_chain(shop, schema):
    token = shop.handoff("order:1", note="first")
    shop.update("customer:C", {"city": "Lima"})
    for n in range(20):
        token = shop.handoff([token, "shipper:1"], note=f"agent {n}")
    reading = read(schema, shop.pack(token).text)
    assert reading.entities == read(schema, shop.pack(["order:1", "shipper:1"]).text).entities
    assert (len(reading.notes), reading.notes[-1]) == (21, "first")
    assert reading.edits == {"customer:C": {("city",): ("Oslo", "Lima")}}


def test_a_cycle_of_handoffs_ends(shop):
    token = shop.handoff("shipper:1")
    shop.update(token, {"roots": ["shipper:1", token]})
    assert shop.pack(token).included == ["shipper:1"]


def test_a_root_that_was_deleted_is_reported(shop):
    token = shop.handoff(["order:1", "shipper:1"])
    shop.delete("order:1")
    pack = shop.pack(token)
    assert pack.included == ["shipper:1"]
    assert "# gone [order:1]" in pack.text


def test_since_gives_a_plain_delta_of_its_view(shop):
    token = shop.handoff("order:1", note="once is enough")
    seen = shop.pack(token)
    shop.update("order:1", {"priority": 3})
    assert shop.pack(token, since=seen.revision).text.splitlines()[1:-1] == ["priority: 0 -> 3"]


def test_its_note_is_never_dropped(shop):
    with pytest.raises(ooctx.BudgetTooSmall):
        shop.pack(shop.handoff("order:1", note="word " * 300), 200)


def test_it_can_expire(schema):
    now = [datetime(2026, 1, 1, tzinfo=UTC)]
    with ooctx.open(":memory:", schema, clock=lambda: now[0]) as store:
        store.facts["/plan"] = "go"
        inner = store.handoff("/plan", ttl="15m")
        outer = store.handoff(inner, ttl=timedelta(days=1))
        assert store.pack(outer).included == ["ctx.fact:/plan"]
        now[0] += timedelta(minutes=16)
        with pytest.raises(ooctx.NotFound, match="expired"):
            store.pack(inner)
        assert f"# gone [{inner}]" in store.pack(outer).text


def test_a_repeated_request_makes_one_handoff(shop):
    first, second = (shop.handoff("order:1", request_id="r") for _ in range(2))
    shop.update("order:1", {"priority": 3})
    assert first == second
    assert "priority: 0 -> 3" in shop.pack(first).text


def test_a_faulty_handoff_is_refused_and_stores_nothing(shop):
    revision = shop.revision
    for error, arguments in [
        (ooctx.NotFound, {"tokens": "order:nope"}),
        (ooctx.NotFound, {"tokens": "ctx:nope"}),
        (ooctx.LimitExceeded, {"tokens": "order:1", "depth": 4}),
        (ooctx.InvalidEntity, {"tokens": "order:1", "ttl": "soon"}),
        (ooctx.InvalidEntity, {"tokens": "order:1", "note": 7}),
    ]:
        with pytest.raises(error):
            shop.handoff(**arguments)
    assert len(shop.handoff("order:1", dry_run=True)) == 1
    assert shop.revision == revision


def test_a_handoff_can_be_pinned_to_the_revision_that_it_names(shop, schema):
    revision, token = shop.revision, shop.handoff("customer:C", depth=0)
    shop.update("customer:C", {"city": "Lima"})
    entities = read(schema, shop.pack(f"{token}@{revision}").text).entities
    assert entities[f"customer:C@{revision}"]["city"] == "Oslo"
