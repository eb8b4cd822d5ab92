"""The log: history, past revisions and watches."""

import threading
from datetime import UTC, datetime, timedelta

import pytest

import ooctx


def test_history_says_who_changed_what_and_why(open_store, schema):
    now = datetime(2026, 1, 1, tzinfo=UTC)
    store = open_store(schema, actor="billing", clock=lambda: now)
    store.save(schema.Order(id="O-1", address={"city": "Oslo"}))
    with store.transaction(reason="moved", correlation_id="case-7") as tx:
        tx.update("order:O-1", {"address.city": "Lima"})
    store.delete("order:O-1", reason="spam")
    created, moved, deleted = store.history("order:O-1")
    assert [v.kind for v in (created, moved, deleted)] == ["created", "updated", "deleted"]
    assert (moved.version, moved.time, moved.actor) == (2, now, "billing")
    assert (moved.reason, moved.correlation_id, deleted.reason) == ("moved", "case-7", "spam")
    assert moved.fields == {"address.city": ooctx.FieldChange("Oslo", "Lima")}
    with pytest.raises(ooctx.NotFound):
        store.history("order:never")


def test_a_long_history_is_whole(store, schema):
    store.save(schema.Product(id=1))
    for stock in range(1, 120):
        store.update("product:1", {"stock": stock})
    assert [version.version for version in store.history("product:1")] == list(range(1, 121))


def test_the_past_keeps_its_entities_indexes_and_links(store, schema):
    store.save(schema.Customer(id="C-1", city="Oslo"))
    then = store.save(schema.Order(id="O-1", customer_id="C-1")).ctx.revision
    store.update("customer:C-1", {"city": "Lima"})
    store.delete("order:O-1")
    past = store.at(then)
    assert store.find("customer", {"city": "Oslo"}) == past.find("customer", {"city": "Lima"}) == []
    assert past.find("customer", {"city": "Oslo"})[0].orders[0].id == "O-1"
    assert store.get(f"customer:C-1@{then}").city == "Oslo"
    assert store.get(f"order:O-1@{then}").customer.city == "Oslo"
    assert store.query("MATCH (c:Customer {city: 'Oslo'}) RETURN c.id", at=then).rows == [["C-1"]]
    assert (past.revision, len(past.history("customer:C-1"))) == (then, 1)
    with pytest.raises(ooctx.PermissionDenied, match="read-only"):
        past.delete("customer:C-1")
    with pytest.raises(ooctx.InvalidEntity, match="pinned"):
        store.update(f"customer:C-1@{then}", {"city": "Rome"})
    with pytest.raises(ooctx.NotFound, match="The newest is"):
        store.at(store.revision + 1)


def test_a_cache_that_missed_a_brief_change_neither_hides_nor_keeps_it(open_store, schema):
    reader, writer = open_store(schema), open_store(schema)
    assert reader.find("customer") == reader.find("customer", {"city": "Oslo"}) == []
    brief = writer.save(schema.Customer(id="C-1", city="Oslo")).ctx.revision
    writer.delete("customer:C-1")
    for where in ({}, {"city": "Oslo"}):
        assert [customer.id for customer in reader.at(brief).find("customer", where)] == ["C-1"]
    assert reader.query("MATCH (c:Customer) RETURN count(*)").rows == [[0]]


def test_the_past_can_be_named_by_time(open_store, schema):
    now = [datetime(2026, 1, 1, tzinfo=UTC)]
    store = open_store(schema, clock=lambda: now[0])
    store.save(schema.Product(id=1))
    for stock in (1, 2, 3):
        now[0] += timedelta(days=1)
        store.update("product:1", {"stock": stock})
    assert store.at(datetime(2026, 1, 3, 12, tzinfo=UTC)).get("product:1").stock == 2
    assert store.at("2026-01-03T12:00Z").get("product:1").stock == 2
    assert store.at(datetime(2020, 1, 1, tzinfo=UTC)).find("product") == []


def test_a_watch_gives_each_later_commit_once_and_whole(store, schema):
    store.save(schema.Customer(id="before"))
    since = store.revision
    with store.transaction() as tx:
        tx.save(schema.Customer(id="a"))
        tx.save(schema.Customer(id="b"))
    with store.watch(since=since) as watch:
        assert [change.token for change in next(watch).changes] == ["customer:a", "customer:b"]
        store.update("customer:a", {"name": "Ann"})
        commit = next(watch)
        assert commit.revision == watch.revision == since + 2
        assert commit.changes[0].fields == {"name": ooctx.FieldChange("", "Ann")}
        assert watch.poll(0.01) is None


def test_a_watch_hears_another_connection_and_ends_when_closed(open_store, schema):
    store, other = open_store(schema), open_store(schema)
    watch, seen, heard = store.watch(), [], threading.Event()

    def listen():
        for commit in watch:
            seen.append(commit.changes[0].token)
            heard.set()

    listener = threading.Thread(target=listen)
    listener.start()
    other.save(schema.Customer(id="a"))
    assert heard.wait(20)
    watch.close()
    listener.join(20)
    assert (seen, listener.is_alive()) == (["customer:a"], False)


def test_a_watch_can_be_filtered_by_type_token_or_fact(store, schema):
    with store.watch(types=["shipper"], tokens=["customer:a"], facts=["/global/**"]) as watch:
        store.save(schema.Customer(id="unwatched"))
        with store.transaction() as tx:
            tx.save(schema.Customer(id="a"))
            tx.save(schema.Customer(id="b"))
            tx.save(schema.Shipper(id=1))
        store.facts["/local/draft"] = 1
        store.facts["/global/the budget"] = 2
        assert [[change.token for change in next(watch).changes] for _ in range(2)] == [
            ["customer:a", "shipper:1"],
            ["ctx.fact:/global/the%20budget"],
        ]


def test_a_watch_takes_one_filter_for_a_list_and_refuses_a_glob_that_cant_match(store, schema):
    with store.watch(types="shipper", facts="/limits/*") as commits:
        store.save(schema.Customer(id="C-9"))
        store.save(schema.Shipper(id=9))
        assert commits.poll(10).changes[0].token == "shipper:9"
    with pytest.raises(ooctx.InvalidEntity, match="starts with a slash"):
        store.watch(facts=["limits/*"])
