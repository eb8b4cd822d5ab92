"""Compaction bounds history, and refuses what it took rather than answering wrongly."""

import pytest

import ooctx
from ooctx.admin import compact


def test_checkpoints_evidence_and_the_present_outlive_compaction(place, schema):
    store = place.open(schema)
    store.save(schema.Order(id="O-1"))
    store.save(schema.Customer(id="C-1"))
    revisions = {}
    for n in range(1, 1001):
        revisions[n] = store.update("order:O-1", {"priority": n}).ctx.revision
        if n == 400:
            store.checkpoint("half")
        if n == 500:
            note = store.note("High.", evidence=["order:O-1"])
    open_before, cursor = store.at(revisions[300]), store.watch(since=revisions[300])

    done = place.run(compact, keep=10)

    assert (done.oldest, done.versions) == (revisions[990], 988)
    assert store.get("order:O-1").priority == 1000
    assert store.at(revisions[990]).get("order:O-1").priority == 990
    assert [o.priority for o in store.at("half").find("order", {"priority": 400})] == [400]
    assert store.get(note.evidence[0]).priority == 500
    assert [version.version for version in store.history("order:O-1")] == [
        401,
        501,
        *range(991, 1002),
    ]
    for read in (
        lambda: store.at(revisions[989]),
        lambda: store.get(f"order:O-1@{revisions[2]}"),
        lambda: store.at(revisions[500]).find("order", {"priority": 500}),
        lambda: store.watch(since=revisions[500]).poll(),
        lambda: store.watch(since=0),
        lambda: open_before.get("order:O-1"),
        cursor.poll,
    ):
        with pytest.raises(ooctx.Compacted):
            read()
    assert next(store.watch(since=revisions[990])).revision == revisions[991]
    assert "compacted" in store.pack("order:O-1", since=revisions[2]).text


def test_a_transaction_that_compaction_overtook_does_not_commit(place, schema):
    store = place.open(schema)
    store.save(schema.Order(id="O-1"))

    def race():
        with store.transaction() as tx:
            tx.update("order:O-1", {"note": "late"})
            store.save(schema.Customer())
            place.run(compact, keep=0)

    with pytest.raises((ooctx.Compacted, ooctx.Conflict)):
        race()
    assert store.get("order:O-1").note == ""


def test_the_oldest_version_left_does_not_claim_to_be_the_creation(place, shop):
    shop.delete(shop.find("ctx.checkpoint")[0].ctx.token)
    place.run(compact, keep=0)
    assert [(v.version, v.kind) for v in shop.history("customer:C-1")] == [(2, "updated")]
    assert [(v.version, v.kind) for v in shop.history("shipper:1")] == [(2, "deleted")]
    assert [(v.version, v.kind) for v in shop.history("product:1")] == [(1, "created")]


def test_with_nothing_to_forget_it_makes_no_revision(place, shop):
    revision = shop.revision
    assert place.run(compact, keep=1000).versions == 0
    assert shop.revision == revision
