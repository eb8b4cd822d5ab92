"""Stores and backups that earlier releases wrote must go on opening."""

import shutil
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest

import ooctx
from ooctx.admin import check, restore
from ooctx.schema.entity import digest
from ooctx.storage import formats
from ooctx.storage.backend import Proposal
from ooctx.transfer import archive

FORMATS = Path(__file__).parent / "formats"


def check_contents(store):
    order = store.get("order:O-1")
    assert (order.status.name, order.total, order.ctx.version) == ("PAID", Decimal("12.50"), 2)
    assert (order.customer.name, order.customer.referrer.city) == ("Bø Tanaka 田中", "Lima")
    assert [(v.revision, v.kind, v.actor, v.reason) for v in store.history("customer:C-1")] == [
        (2, "created", "clerk", "Open the shop"),
        (8, "updated", "clerk", "Moved"),
    ]
    assert store.history("shipper:1")[-1].time == datetime(2026, 3, 1, 9, tzinfo=UTC)
    assert [c.id for c in store.at("opened").find("customer", {"city": "Oslo"})] == ["C-1", "C-2"]
    assert [hit.token for hit in store.search("gift")] == ["order:O-1"]
    assert store.resolve("annie")[0].token == "customer:C-1"
    (note,) = store.find("ctx.note")
    assert (note.text, store.get(note.evidence[0]).ctx.version) == ("Paid at once.", 2)
    assert store.facts["/shop/budget"] == 1000
    assert store.transition("order:O-1", "ship").status.name == "SHIPPED"


@pytest.mark.parametrize("number", range(1, formats.current() + 1))
@pytest.mark.parametrize("with_schema", [False, True])
def test_a_store_of_each_format_opens(number, with_schema, schema, tmp_path):
    path = shutil.copyfile(FORMATS / f"{number}.sqlite", tmp_path / "shop.db")
    with ooctx.open(path, schema if with_schema else None) as store:
        check_contents(store)
    assert check(path).problems == []


@pytest.mark.parametrize("number", range(1, archive.FORMAT + 1))
def test_a_backup_of_each_format_restores(number, place):
    assert place.run(restore, FORMATS / f"{number}.backup").revision == 11
    check_contents(place.open())
    assert place.run(check).problems == []


def test_a_setting_from_a_later_release_is_refused_by_name(tmp_path, schema):
    with ooctx.open(tmp_path / "shop.db", schema) as store:
        stored = store._stored().registration.revised()
        data = stored.data.replace(b"{", b'{"shards": 2, ', 1)
        proposal = Proposal(store._stored().head, 0)
        proposal.writes = [stored._replace(data=data, digest=digest(data))]
        store._timeline.backend.commit([proposal])
    with pytest.raises(ooctx.SchemaError, match="setting shards. Upgrade ooctx"):
        ooctx.open(tmp_path / "shop.db")


def test_a_restore_into_memory_is_refused():
    with pytest.raises(ooctx.InvalidEntity, match="gone at once"):
        restore(":memory:", Path(__file__).with_name("formats") / "1.backup")
