import pytest

import ooctx
from ooctx.context.search import names


def customers(store, **names):
    for key, name in names.items():
        store.save(store.schema.Customer(id=key, name=name, email=key))


def found(hits):
    return [hit.token for hit in hits]


def test_case_accents_and_width_make_no_difference(store):
    customers(store, a="Café Müller", b="Søren Straße", c="张总监")
    for name, key in [
        ("ＣＡＦＥ  muller", "a"),
        ("soren STRASSE", "b"),
        ("张总监", "c"),
        ("A", "a"),
    ]:
        assert [(hit.token, hit.score) for hit in store.resolve(name)] == [(f"customer:{key}", 1)]


def test_near_misses_rank_lower(store):
    customers(store, a="Alfreds Futterkiste", b="Alfreds", c="Ernst Handel", d="张总监")
    assert found(store.resolve("alfreds")) == ["customer:b", "customer:a"]
    for name in ("Handel", "Xrnst Handel", "Handel, Ernst", "Ernts", "hand"):
        (hit,) = store.resolve(name)
        assert (hit.token, hit.score < 1) == ("customer:c", True)
    assert found(store.resolve("张总")) == ["customer:d"]
    assert store.resolve("Zebra") == store.resolve(" ") == []


def test_an_ambiguous_name_gives_every_candidate(store):
    customers(store, a="Royal Dutch", b="Kings")
    store.alias("customer:a", "KLM")
    assert found(store.resolve("klm")) == ["customer:a"]
    alias = store.alias("customer:b", "KLM")
    assert found(store.resolve("klm", limit=1)) == ["customer:a", "customer:b"]
    assert store.alias("customer:b", "KLM").ctx.revision == store.revision == alias.ctx.revision
    store.delete("customer:b")
    customers(store, b="Kings")
    assert found(store.resolve("klm")) == ["customer:a"]
    with pytest.raises(ooctx.NotFound, match="customer:nobody"):
        store.alias("customer:nobody", "Nemo")


def test_merge_moves_links_and_keeps_names_in_one_commit(store):
    customers(store, keep="Acme", dup="Apex Holdings", friend="Friend")
    store.save(store.schema.Order(id="1", customer_id="dup"))
    store.save(store.schema.Remark(id="r", subject_id="customer:dup"))
    store.update("customer:dup", {"referrer_id": "friend"})
    store.update("customer:keep", {"referrer_id": "dup"})
    store.alias("customer:dup", "Old Zed")
    before = store.revision
    assert store.merge("customer:dup", "customer:keep", dry_run=True)
    assert store.merge("customer:dup", into="customer:keep").referrer_id == "friend"
    assert (store.revision, store.exists("customer:dup")) == (before + 1, False)
    assert store.get("order:1").customer_id == "keep"
    assert store.get("remark:r").subject_id == "customer:keep"
    for name in ("dup", "apex holdings", "old zed"):
        assert found(store.resolve(name)) == ["customer:keep"]


def test_merge_moves_entities_whose_key_is_the_link(store):
    schema = store.schema
    for key in "ab":
        store.save(schema.Order(id=key))
        store.save(schema.Parcel(order_id=key, number=1, weight=ord(key)))
    store.save(schema.Parcel(order_id="b", number=2))
    store.save(schema.Remark(id="r", order_id="b", parcel_number=2))
    with pytest.raises(ooctx.AlreadyExists, match="parcel:a/1"):
        store.merge("order:b", "order:a")
    store.delete("parcel:b/1")
    store.merge("order:b", "order:a")
    assert [parcel.ctx.token for parcel in store.find("parcel")] == ["parcel:a/1", "parcel:a/2"]
    assert store.get("remark:r").parcel.ctx.token == "parcel:a/2"


def test_merge_reaches_lists_and_nested_links(store):
    schema = store.schema
    for key, related in [(1, []), (2, [3]), (3, [1, 2])]:
        store.save(schema.Product(id=key, related_ids=related))
    store.save(schema.Order(id="o", items=[{"product_id": 2, "quantity": 5}]))
    assert store.merge("product:2", "product:1").related_ids == [3]
    assert store.get("product:3").related_ids == [1]
    assert store.get("order:o").items == [schema.Order.Item(product_id=1, quantity=5)]
    for other in ("product:1", "order:o"):
        with pytest.raises(ooctx.InvalidEntity, match="two different entities"):
            store.merge("product:1", other)


def test_a_word_too_common_to_read_whole_does_not_hide_a_rare_one(store, monkeypatch):
    monkeypatch.setattr(names, "_MOST_SHARERS", 10)
    monkeypatch.setattr(names, "_SHORTLIST", 3)
    many = [{"id": f"A{n}", "name": f"Trading Post {n}"} for n in range(30)]
    store.import_rows({"customer": [*many, {"id": "Z", "name": "Zanzibar Trading"}]})
    for name in ("Trading Zanzibar", "Trading Zanzibur"):
        assert store.resolve(name, limit=1)[0].token == "customer:Z"
