from contextlib import closing

import pytest

import ooctx
from ooctx.storage.backend import Amendment
from ooctx.storage.urls import list_namespaces, open_backend
from tests.bridges.conftest import QUOTES


@pytest.fixture
def changed(store, exchange, clock):
    """quote:A is stored at 1, is no longer fresh, and is 7 at its source."""
    store.get("quote:A")
    exchange.quotes["A"]["price"] = 7
    clock.advance(minutes=5)


@pytest.mark.usefixtures("changed")
class TestSourceChanged:
    @pytest.mark.parametrize("choice", [None, "refresh"])
    def test_refresh(self, store, hook, choice):
        hook.choice = choice
        assert store.get("quote:A").price == 7
        ((entity, drift),) = hook.heard
        assert (drift.cause, drift.token, drift.version) == ("source_changed", "quote:A", 1)
        assert (entity.price, drift.found.price) == (1, 7)

    @pytest.mark.parametrize("choice", ["warn", "nonsense", ValueError("a bug in the hook")])
    def test_warn_keeps_the_value_and_asks_again_later(self, store, hook, clock, caplog, choice):
        hook.choice = choice
        for _ in range(2):
            quote = store.get("quote:A")
            assert (quote.price, quote.ctx.stale, len(hook.heard)) == (1, True, 1)
        assert "quote:A has drifted" in caplog.text
        hook.choice = "refresh"
        clock.advance(minutes=5)
        assert store.get("quote:A").price == 7

    def test_freeze_holds_for_all_until_thawed(self, store, open_store, hook, exchange, clock):
        hook.choice = "freeze"
        store.get("quote:A")
        clock.advance(hours=1)
        quote = store.get("quote:A")
        assert (quote.price, quote.ctx.stale, exchange.calls) == (1, True, ["A", "A"])
        other = open_store()
        for write in (
            lambda: other.update("quote:A", {"price": 3}),
            lambda: other.delete("quote:A"),
            lambda: other.import_rows({"quote": [{"id": "A", "price": 3}]}),
        ):
            with pytest.raises(ooctx.Refused, match="thaw") as raised:
                write()
            assert raised.value.code == "frozen"
        with pytest.raises(ooctx.PermissionDenied):
            store.as_role(ooctx.Role("all", read=["quote"], write=["quote"])).thaw("quote:A")

        store.thaw("quote:A")
        quote = store.get("quote:A")
        assert (quote.price, quote.ctx.stale, len(hook.heard)) == (7, False, 1)
        assert other.update("quote:A", {"price": 3}).price == 3


@pytest.mark.parametrize("door", ["sqlite", "grpc"])
class TestCorrupt:
    @pytest.fixture
    def damage(self, open_store, schema, clock, tmp_path):
        """Damages an entity's newest bytes, and gives a store that has yet to read them."""

        def damage(token):
            url = str(tmp_path / "store.db")
            with closing(open_backend(url, *list_namespaces(url), create=False)) as backend:
                (good,) = backend.read([token], backend.head().revision)
                bad = good._replace(data=good.data[:-1] + b"?")
                assert backend.amend(Amendment(remove=[good], put=[bad]))
            return open_store(schema, clock=clock)

        return damage

    @pytest.fixture
    def damaged(self, store, schema, damage):
        store.save(schema.Memo(id="m", topic="first"))
        store.update("memo:m", {"topic": "second"})
        return damage("memo:m")

    @pytest.mark.parametrize("choice", [None, "warn"])
    def test_warn_serves_nothing(self, damaged, hook, caplog, choice):
        hook.choice, revision = choice, damaged.revision
        with pytest.raises(ooctx.Unavailable, match="don't match their hash"):
            damaged.get("memo:m")
        ((entity, drift),) = hook.heard
        assert (entity.topic, drift.cause, drift.version) == ("first", "corrupt", 2)
        assert "memo:m has drifted" in caplog.text
        assert damaged.revision == revision

    def test_refresh_restores_the_last_intact_version(self, damaged, store, schema, hook):
        hook.choice = "refresh"
        memo = damaged.get("memo:m")
        assert (memo.topic, memo.ctx.version) == ("first", 3)
        for each in (damaged, store):
            assert [m.id for m in each.find("memo", {"topic": "first"})] == ["m"]
            assert [m.id for m in each.find("memo")] == ["m"]
        damaged.save(schema.Memo(id="n", topic="second"))  # the unique value is free again

    def test_refresh_with_nothing_to_restore(self, store, schema, damage, hook):
        store.save(schema.Memo(id="m", topic="only"))
        hook.choice = "refresh"
        with pytest.raises(ooctx.Unavailable, match="don't match their hash"):
            damage("memo:m").get("memo:m")
        assert [(entity.id, entity.topic) for entity, _ in hook.heard] == [("m", "")]

    def test_a_bridge_repairs_from_its_source_by_default(self, store, damage, exchange):
        store.get("quote:A")
        damaged, exchange.down = damage("quote:A"), True
        with pytest.raises(ooctx.Unavailable, match="don't match their hash"):
            damaged.get("quote:A")
        exchange.quotes["A"]["price"], exchange.down = 7, False
        assert damaged.get("quote:A").desk == "east"
        assert [len(damaged.find("quote", {"price": price})) for price in (1, 7)] == [0, 1]

    def test_freeze_leaves_it_as_it_is_until_thawed(self, damaged, hook):
        for hook.choice in ("freeze", "refresh"):
            with pytest.raises(ooctx.Unavailable, match="don't match their hash"):
                damaged.get("memo:m")
        damaged.thaw("memo:m")
        assert (damaged.get("memo:m").topic, len(hook.heard)) == ("first", 1)


def test_an_old_bridge_keeps_newer_fields_and_sees_no_drift_in_them(
    schema, load_text, exchange, clock, hook, tmp_path
):
    newer = load_text(QUOTES.replace("string desk = 3;", "string desk = 3; string unit = 9;"))
    with ooctx.open(tmp_path / "s.db", schema, clock=clock) as old:
        old.get("quote:A")
        with ooctx.open(tmp_path / "s.db", newer, clock=clock) as new:
            new.update("quote:A", {"unit": "EUR"})
            clock.advance(minutes=6)
            assert (old.get("quote:A").ctx.version, hook.heard) == (2, [])
            exchange.quotes["A"]["price"] = 7
            clock.advance(minutes=6)
            old.get("quote:A")
            assert (new.get("quote:A").price, new.get("quote:A").unit) == (7, "EUR")
