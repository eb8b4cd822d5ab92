"""What a checkpoint and a handoff still do once time has passed."""

import ooctx
from ooctx.admin import compact


def test_rollback_reaches_a_checkpoint_whose_log_was_compacted(schema, tmp_path):
    with ooctx.open(tmp_path / "a.db", schema) as store:
        store.save(schema.Product(id=1, stock=1))
        store.save(schema.Product(id=2))
        store.checkpoint("then")
        store.update("product:1", {"stock": 9})
        store.delete("product:2")
        store.save(schema.Product(id=3))
        compact(tmp_path / "a.db", keep=0)
        store.rollback("then")
        assert [(each.id, each.stock) for each in store.find("product")] == [(1, 1), (2, 0)]


def test_a_repeated_handoff_with_a_lifetime_gives_the_same_token(store, schema):
    store.save(schema.Product(id=1))
    first = store.handoff("product:1", ttl="1h", request_id="r")
    store.update("product:1", {"stock": 1})
    assert store.handoff("product:1", ttl="1h", request_id="r") == first
