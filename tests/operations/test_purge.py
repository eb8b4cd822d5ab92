"""A purge leaves nothing of an entity, and treats the rest as a delete would."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

import ooctx
from ooctx.admin import check, purge
from ooctx.lifecycle import purging
from tests.operations.shop import commits
from tests.operations.test_check import rewrite

WATCHERS_SECONDS = purging.WATCHERS_SECONDS


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr(purging, "WATCHERS_SECONDS", 0)


def test_an_entity_goes_with_its_history_and_aliases(place, shop):
    assert shop.get("customer:C-1").name == "Ann Lee"  # now in this process's cache
    revision = shop.revision
    plan = place.run(purge, "customer:C-1", dry_run=True)
    assert shop.revision == revision

    assert place.run(purge, "customer:C-1") == plan

    assert (len(plan.erased), plan.deleted, plan.changed) == (2, [], ["customer:C-2"])
    for read in (shop.get, shop.history, shop.at("opened").get):
        with pytest.raises(ooctx.NotFound):
            read("customer:C-1")
    assert shop.resolve("Annie") == shop.search("Ann") == []
    assert [c.id for c in shop.at("opened").find("customer", {"city": "Oslo"})] == ["C-2"]
    assert shop.get("customer:C-2").referrer_id is None
    assert "Ann" not in repr(commits(shop))


def test_a_watch_sees_the_deletion_and_goes_on(place, shop, monkeypatch):
    monkeypatch.setattr(purging, "WATCHERS_SECONDS", WATCHERS_SECONDS)
    prompt, late = shop.watch(), shop.watch(types=["order"])
    with ThreadPoolExecutor() as pool:
        heard = pool.submit(prompt.poll, 20)
        done = place.run(purge, "order:O-1", actor="officer")
    kinds = {change.token: change.kind for change in heard.result().changes}
    assert kinds == {"order:O-1": "deleted", "parcel:O-1/1": "deleted"}
    assert (done.deleted, heard.result().actor) == (["parcel:O-1/1"], "officer")
    notice = late.poll()
    assert (notice.reason, notice.changes) == ("Purge", [])
    shop.update("product:1", {"stock": 1})
    assert prompt.poll().changes[0].token == "product:1"


def test_a_link_that_restricts_stops_it(place, shop):
    with pytest.raises(ooctx.Refused, match="order:O-1"):
        place.run(purge, "customer:C-2")
    assert len(shop.history("customer:C-2")) == 1
    place.run(purge, ["customer:C-2", "order:O-1", "parcel:O-1/1"])
    assert place.run(check).ok


@pytest.mark.parametrize(
    ("token", "error"), [("product:9", ooctx.NotFound), ("product:1@2", ooctx.InvalidEntity)]
)
def test_one_bad_token_stops_all(place, shop, token, error):
    with pytest.raises(error):
        place.run(purge, ["customer:C-1", token])
    assert shop.get("customer:C-1").city == "Lima"


def test_the_deleted_the_expired_and_the_damaged_can_be_purged(place, shop):
    past = place.open(clock=lambda: datetime.now(UTC) - timedelta(days=1))
    past.facts.set("/old", 1, ttl=timedelta(minutes=1))
    (old,) = (change.token for change in commits(shop)[-1].changes)
    shop.save(shop.schema.Product(id=2, name="Rum"))
    rewrite(place.backend(), "product:2", b"Rum", b"Ram", resealed=False)
    tokens = ["shipper:1", old, "product:2"]
    place.run(purge, tokens)
    assert not {version.token for version in place.backend().versions()}.intersection(tokens)
    assert place.run(check).ok


def test_hooks_run_and_cannot_be_passed_by(place, schema):
    @schema.extend
    class Shipper(schema.Shipper):
        def on_delete(self):
            if self.name == "Held":
                raise ooctx.Refused("Under a legal hold.")

    store = place.open(schema)
    store.save(Shipper(id=1, name="Held"))
    with pytest.raises(ooctx.SchemaError, match="--app"):
        place.run(purge, "shipper:1")
    with pytest.raises(ooctx.Refused, match="legal hold"):
        place.run(purge, "shipper:1", schema=schema)
    store.update("shipper:1", {"name": "Free"})
    assert place.run(purge, "shipper:1", schema=schema).erased == ["shipper:1"]


def test_nothing_stays_in_the_bytes_of_a_sqlite_file(tmp_path, schema):
    token = "customer:zq-id"
    with ooctx.open(tmp_path / "shop.db", schema) as store:
        store.import_rows({"customer": [{"id": str(n), "name": "Other"} for n in range(300)]})
        store.save(schema.Customer(id="zq-id", name="Zq-name", email="zq-mail"), request_id="1")
        store.update(token, {"city": "zq-city", "tax_id": "zq-tax" * 2000}, request_id="2")
        store.alias(token, "zq-former")
        store.delete(store.find("ctx.alias")[0].ctx.token)
        store.alias(token, "zq-alias")

        def traces():
            return sum(file.read_bytes().lower().count(b"zq-") for file in tmp_path.iterdir())

        assert traces()
        purge(tmp_path / "shop.db", token)
        assert traces() == 0
        assert len(store.find("customer")) == 300


def test_no_request_is_carried_out_again_after_a_purge(place, schema):
    store = place.open(schema)

    def create(key):
        return store.save(schema.Customer(id=key), request_id=key)

    first = [create(key) for key in ("ann", "ann-lee", "ann@example.com")]
    place.run(purge, "customer:ann")
    assert [create(customer.id) for customer in first[1:]] == first[1:]
    with pytest.raises(ooctx.Conflict):
        create("ann")
    assert not store.exists("customer:ann")
