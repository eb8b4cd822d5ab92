"""`check` finds each kind of damage, and nothing in a sound store."""

import sqlite3
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

import ooctx
from ooctx.admin import apply_schema, check, compact, purge
from ooctx.schema.entity import digest
from ooctx.storage.backend import Amendment
from tests.operations.shop import fill


def found(report):
    return {(problem.kind, problem.token) for problem in report.problems}


def version(backend, token, number):
    return next(v for v in backend.versions() if (v.token, v.version) == (token, number))


def spans(backend, token, key, *, closed=False):
    return [s for s in backend.postings(closed=closed) if s.token == token and key in s.key]


def rewrite(backend, token, old, new, *, resealed):
    stored = next(v for v in backend.versions(newest=True) if v.token == token)
    data = stored.data.replace(old, new)
    forged = stored._replace(data=data, digest=digest(data) if resealed else stored.digest)
    assert backend.amend(Amendment(remove=[stored], put=[forged]))


def test_a_sound_store_passes_after_every_kind_of_upkeep(place, shop):
    report = place.run(check)
    assert (report.ok, report.revision, report.entities) == (True, shop.revision, 9)
    place.run(purge, "customer:C-1")
    assert place.run(check).problems == []
    for keep in (4, 0):
        place.run(compact, keep=keep)
        assert place.run(check).problems == []


def test_indexes_and_types_may_come_and_go(place, load_text):
    def edition(options="", spare=""):
        entity = "option (ooctx.entity) = {}; string id = 1;"
        spare = spare and f"message Spare {{ {entity} }}"
        return load_text(f"message Person {{ {entity} string city = 2 {options}; }} {spare}")

    store = place.open(edition(spare="yes"))
    store.import_rows({"person": [{"id": "ann", "city": "Oslo"}], "spare": [{"id": "x"}]})
    store.note("Odd.", about=["spare:x"])
    store.delete("spare:x")
    for n, options in enumerate(["[(ooctx.field).index = true]", ""] * 2):
        place.run(apply_schema, edition(options))
        assert place.run(check).problems == []
        place.open().update("person:ann", {"city": f"City {n}"})
        assert place.run(check).problems == []


def test_an_expired_entity_holds_no_value_and_needs_no_target(place, load_text):
    schema = load_text("""
        message User { option (ooctx.entity) = {}; string id = 1; }
        message Seat {
          option (ooctx.entity) = {ttl: "1m"};
          string id = 1;
          string row = 2 [(ooctx.field).unique = true];
          string user_id = 3 [(ooctx.field).link = {to: "User"}];
        }""")
    now = datetime.now(UTC)
    store = place.open(schema, clock=lambda: now)
    store.save(schema.User(id="ann"))
    store.save(schema.Seat(id="a", row="A", user_id="ann"))
    now += timedelta(days=1)
    store.save(schema.Seat(id="b", row="A"))
    store.delete("user:ann")
    assert place.run(check).problems == []


def test_writers_cause_no_false_alarm(place, shop, schema):
    shop.import_rows({"order": [{"id": str(n), "customer_id": "C-1"} for n in range(300)]})
    stop, before = threading.Event(), shop.revision

    def write():
        for n in range(100_000):
            shop.delete(f"order:{n % 300}")
            shop.save(schema.Order(id=str(n % 300), priority=n, customer_id="C-2"))
            if stop.is_set():
                return

    writer = threading.Thread(target=write)
    writer.start()
    try:
        reports = [place.run(check) for _ in range(3)]
    finally:
        stop.set()
        writer.join()
    assert [report.problems for report in reports] == [[]] * 3
    assert reports[-1].revision > before


@pytest.mark.parametrize(
    "upkeep", [partial(compact, keep=0), partial(purge, tokens="customer:C-1")]
)
def test_a_check_that_upkeep_overtakes_starts_again(place, shop, upkeep):
    waiting = [upkeep]
    report = place.run(check, progress=lambda *_: waiting and place.run(waiting.pop()))
    assert (report.problems, report.revision) == ([], shop.revision)


def test_changed_bytes_are_reported_and_not_repaired(place, shop):
    rewrite(place.backend(), "customer:C-1", b"Lima", b"Lime", resealed=False)
    report = place.run(check, repair=True)
    assert (found(report), report.repaired) == ({("checksum", "customer:C-1")}, 0)


def test_a_lost_version_is_reported(place, shop):
    backend = place.backend()
    backend.amend(Amendment(remove=[version(backend, "order:O-1", 1)]))
    assert ("log", "order:O-1") in found(place.run(check))


def test_a_write_that_the_log_lacks_is_reported(place, shop):
    backend = place.backend()
    (entry,) = backend.log(shop.get("order:O-1").ctx.revision - 1, 1)
    backend.amend(Amendment(put=[entry._replace(tokens=[])]))
    assert found(place.run(check)) == {("log", "order:O-1")}


def test_a_dangling_link_and_a_shared_value_are_reported(place, shop):
    shop.update("customer:C-2", {"email": "bob@example.com"})
    rewrite(place.backend(), "customer:C-2", b"bob@", b"ann@", resealed=True)
    rewrite(place.backend(), "order:O-1", b"C-2", b"C-9", resealed=True)
    report = place.run(check, repair=True)
    assert found(report) == {("unique", "customer:C-1"), ("link", "order:O-1")}
    assert "example.com" not in repr(report)


def test_wrong_indexes_are_rebuilt_with_their_past(place, shop):
    backend = place.backend()
    (lima,) = spans(backend, "customer:C-1", "Lima")
    (oslo,) = spans(backend, "customer:C-1", "Oslo", closed=True)
    strays = [lima._replace(token="customer:C-2"), lima._replace(token="customer:GONE")]
    backend.amend(Amendment(remove=[lima, oslo], put=strays))
    reader = place.open()
    assert "C-1" not in [c.id for c in reader.find("customer", {"city": "Lima"})]
    assert found(place.run(check)) == {("index", f"customer:{c}") for c in ("C-1", "C-2", "GONE")}

    report = place.run(check, repair=True)

    assert (report.ok, report.repaired) == (True, 4)
    assert [c.id for c in reader.find("customer", {"city": "Lima"})] == ["C-1"]
    assert [c.id for c in reader.at("opened").find("customer", {"city": "Oslo"})] == ["C-1", "C-2"]


def test_all_postings_can_be_rebuilt_and_the_report_stays_short(place, shop):
    shop.import_rows({"order": [{"id": str(n)} for n in range(400)]})
    backend = place.backend()
    postings = sorted(backend.postings())
    backend.amend(Amendment(remove=postings))
    report = place.run(check)
    assert report.counts["index"] > 1000
    assert len(report.problems) == 100
    assert place.run(check, repair=True).ok
    assert sorted(backend.postings()) == postings


@pytest.mark.parametrize(
    ("statement", "kind"),
    [
        ("UPDATE ooctx_past_entities SET data = x'00' WHERE token = 'order:O-1'", "checksum"),
        ("UPDATE ooctx_entities SET data = NULL WHERE token = 'product:1'", "checksum"),
        ("UPDATE ooctx_entities SET data = x'7b' WHERE token LIKE 'ctx.schema:%'", "checksum"),
        ("DELETE FROM ooctx_entities WHERE token = 'order:O-1'", "log"),
        ("DELETE FROM ooctx_entities WHERE token = 'product:1'", "link"),
        ("DELETE FROM ooctx_log WHERE revision = 3", "log"),
        ("UPDATE ooctx_namespaces SET revision = revision - 1", "log"),
        ("UPDATE ooctx_namespaces SET revision = revision + 1", "log"),
        ("UPDATE ooctx_postings SET since = since + 1", "index"),
        ("DELETE FROM ooctx_past_postings", "index"),
    ],
)
def test_damage_to_the_tables_is_reported(tmp_path, schema, statement, kind):
    with ooctx.open(tmp_path / "shop.db", schema) as store:
        fill(store)
    with closing(sqlite3.connect(tmp_path / "shop.db", isolation_level=None)) as database:
        assert database.execute(statement).rowcount
    assert kind in check(tmp_path / "shop.db").counts


def test_a_damaged_schema_is_not_used_and_the_namespace_can_be_dropped(place, shop):
    backend = place.backend()
    (stored,) = backend.read(["ctx.schema:current"], shop.revision)
    damaged = stored._replace(data=stored.data.replace(b'"floor": 0', b'"floor": 9'))
    assert backend.amend(Amendment(remove=[stored], put=[damaged]))
    with pytest.raises(ooctx.Unavailable, match="damaged"):
        place.open()
    place.run(ooctx.admin.drop_namespace)
