"""What a key's role or namespace hides stays hidden, through every call."""

from datetime import UTC, datetime, timedelta

import pytest

import ooctx
from ooctx import wire
from tests.doors import served
from tests.grpc_door.company import code_of

SECRET = "TX-4471"


def spelled(answer):
    """Every byte of it. An entity's repr leaves out what is sensitive."""
    return str(wire.encode(answer))


def refusal(work):
    with pytest.raises(ooctx.Error) as refused:
        work()
    return refused.value


def test_a_hidden_value_is_in_nothing_that_a_role_gets(shop):
    admin, ann = shop.client("admin"), shop.client("ann")
    before = admin.revision
    admin.update("customer:ann", {"tax_id": SECRET, "city": "Oslo"})
    handoff = admin.handoff(["customer:ann", "order:bob"])

    def everything(store):
        with store.watch(before) as watch, store.transaction() as tx:
            return [
                store.get("customer:ann"),
                store.get("customer:ann"),  # warm this time
                store.get(f"customer:ann@{before + 1}"),
                store.get_many(["customer:ann", "customer:bob"]),
                store.find("customer"),
                store.get("order:ann").customer,
                store.query("MATCH (c:Customer) RETURN c, properties(c)").rows,
                dict(store.graph.nodes["customer:ann"]),
                store.history("customer:ann"),
                watch.poll(20),
                tx.get("customer:ann"),
            ]

    assert all(SECRET in spelled(answer) for answer in everything(admin))
    packs = [ann.pack([handoff]), ann.pack(["customer:ann"], since=before)]
    assert all("Oslo" in spelled(answer) for answer in [*everything(ann), *packs])
    errors = [
        refusal(lambda: ann.find("customer", {"tax_id": "x"})),
        refusal(lambda: ann.query("MATCH (c:Customer) WHERE c.tax_id > 'T' RETURN c.id")),
        refusal(lambda: ann.query("MATCH (c:Customer) RETURN c.id ORDER BY c.tax_id")),
        refusal(lambda: ann.update("customer:ann", {"tax_id": "x"}, dry_run=True)),
    ]
    as_json = shop.bare("ann", format="json").get(
        token="customer:ann", read_mask={"paths": ["tax_id"]}
    )
    told = spelled([everything(ann), packs, str(as_json), [(str(e), e.details) for e in errors]])
    assert SECRET not in told
    assert "order:bob" not in told
    assert ann.search(SECRET) == ann.resolve(SECRET) == []


def test_reading_an_index_shows_only_visible_rows_and_fields(shop, schema):
    shop.add('[roles.names]\nread = ["customer.name"]')
    shop.key("names", "names")

    def reach(name):
        bare, indexes = shop.bare(name), (i for t in schema.types.values() for i in t.indexes)
        runs = {i.name: bare.read_index(index=i.name, range={}).runs for i in indexes}
        return {(index, t) for index, found in runs.items() for run in found for t in run.tokens}

    everything = reach("admin")
    hidden = {i.name for i in schema.types["customer"].indexes if i.paths[0][0].name == "email"}
    assert hidden & {index for index, _ in everything}
    assert reach("ann") == {pair for pair in everything if pair[1] != "order:bob"} < everything
    assert not any(index in hidden or token.startswith("order") for index, token in reach("names"))


def test_a_page_token_is_no_use_to_another_key(shop):
    token = shop.bare("admin").find(type="order", page_size=1).next_page_token
    assert code_of(shop.bare("admin").find, type="order", page_token=token) == "OK"
    assert code_of(shop.bare("ann").find, type="order", page_token=token) == "INVALID_ARGUMENT"


def test_an_overflow_is_only_for_the_key_that_caused_it(shop):
    shop.key("twin")
    shop.client("admin").update("order:bob", {"cancel_reason": "x" * 100_000})
    small = shop.bare("admin", max_reply_bytes="65536")
    handle = small.get(token="order:bob").header.overflow
    for name, code in {"ann": "NOT_FOUND", "twin": "NOT_FOUND", "admin": "OK"}.items():
        assert code_of(shop.bare(name).read_overflow, overflow=handle) == code


def test_watchers_at_one_position_share_nothing_across_parameters(shop):
    admin = shop.client("admin")
    watches = {name: shop.client(name).watch() for name in ("admin", "ann", "bob")}
    with admin.transaction() as tx:
        for name in ("ann", "bob"):
            tx.update(f"order:{name}", {"priority": 9})
    seen = {name: [c.token for c in watch.poll(20).changes] for name, watch in watches.items()}
    assert seen == {"admin": ["order:ann", "order:bob"], "ann": ["order:ann"], "bob": ["order:bob"]}


def test_a_request_id_gives_no_other_key_its_answer(shop):
    shop.key("also-bob", "support", actor="bob", me="ann")
    shop.client("bob").update("order:bob", {"priority": 7}, request_id="r")
    again = shop.client("also-bob")
    told = refusal(lambda: again.update("order:bob", {"priority": 7}, request_id="r"))
    assert isinstance(told, ooctx.Conflict)


def test_procedures_and_imports_are_for_full_rights(shop):
    ann, before = shop.bare("ann"), shop.client("admin").revision
    steps = {"rollback": {"revision": 1}, "sweep": {}, "thaw": {"token": "order:ann"}}
    steps |= {"checkpoint": {"name": "c"}, "merge": {"into": "order:ann", "duplicate": "order:bob"}}
    for verb, fields in steps.items():
        assert code_of(getattr(ann, verb), **fields) == "PERMISSION_DENIED", verb
    assert code_of(ann.import_, [{"finish": {}}]) == "PERMISSION_DENIED"
    responses = ann.transact([{"begin": {}}, {"rollback": {"revision": 1}}, {"commit": {}}])
    assert [r.failure.reason for r in responses] == ["", "PERMISSION_DENIED", ""]
    for name in ("Rollback", "_write", "__class__"):
        assert code_of(ann.call, receiver="order:ann", action=name) == "PERMISSION_DENIED"
    assert shop.client("admin").revision == before


@pytest.mark.parametrize("claimed", ["order:ann", "order:bob", "customer:ann"])
def test_a_made_up_origin_reaches_no_hidden_row(shop, schema, claimed):
    ann, before = shop.bare("ann"), shop.client("admin").revision
    forged = wire.encode_entity(schema.Order(id="bob", customer_id="ann", status="OPEN"))
    forged.token, forged.version = claimed, 1
    assert code_of(ann.save, entity=forged) in ("NOT_FOUND", "INVALID_ARGUMENT")
    steps = [
        {"begin": {}},
        {"save": {"entity": forged}},
        {"update": {"token": claimed}, "edited": forged},
        {"get": {"token": "order:bob"}},
        {"changes": {}},
        {"commit": {"return_changes": True}},
    ]
    responses = list(ann.transact(steps))
    assert [bool(r.failure.reason) for r in responses] == [False, True, True, True, False, False]
    assert "for-bob" not in str(responses)
    assert shop.client("admin").revision == before


def test_an_edit_sent_with_a_step_is_checked_like_any_other(shop):
    edited = shop.client("ann").get("customer:ann")
    edited.city = "Rome"
    step = {"update": {"token": "customer:ann"}, "edited": wire.encode_entity(edited)}
    responses = shop.bare("ann").transact([{"begin": {}}, step, {"commit": {}}])
    assert [r.failure.reason for r in responses] == ["", "PERMISSION_DENIED", ""]


def test_a_transaction_hears_nothing_of_what_hooks_wrote_out_of_sight(company, schema):
    @schema.extend
    class Order(schema.Order):
        def on_update(self, previous):
            self.ctx.store.save(schema.Shipper(id=1, name=SECRET))
            self.ctx.store.update("customer:ann", {"tax_id": SECRET, "city": "Oslo"})

    local = company.local()
    local.save(schema.Customer(id="ann"))
    local.save(Order(id="ann", customer_id="ann"))
    company.key("ann", "support", me="ann")
    update = {"token": "order:ann", "fields": {"json": '{"priority": 2}'}}
    steps = [{"begin": {}}, {"update": update}, {"commit": {"return_changes": True}}]
    told = str(list(company.start(local).bare("ann").transact(steps)))
    assert local.get("customer:ann").tax_id == SECRET
    assert ("Oslo" in told, SECRET in told, "shipper:1" in told) == (True, False, False)


def test_a_role_cannot_set_the_clock_that_its_rule_reads(company, schema):
    start = datetime(2030, 1, 1, tzinfo=UTC)
    now, day = [start], timedelta(days=1)
    local = company.local(clock=lambda: now[0])
    local.save(schema.Order(id="embargoed", placed_at=start + day))
    first = local.revision
    company.add('[roles.press]\nread = ["order"]\nwhere.order = "this.placed_at <= datetime()"')
    company.key("press", "press")
    press = company.start(local).bare("press")
    for at in ({"time": start + 2 * day}, {"revision": first, "time": start + 2 * day}):
        assert not press.find(type="order", at=at).entities
    local.update("order:embargoed", {"placed_at": start + 9 * day})
    now[0] += 2 * day
    assert not press.find(type="order", at={"revision": first, "time": now[0]}).entities
    now[0] += 9 * day
    assert press.find(type="order", at={"time": now[0]}).entities


def test_a_caller_isnt_told_where_blobs_are_kept(load_text, tmp_path, closing, caplog):
    schema = load_text("""message Scan {
      option (ooctx.entity) = {}; string id = 1; bytes image = 2 [(ooctx.field).blob = true];
    }""")
    folder = tmp_path / "vault"
    remote = closing(served(closing(ooctx.open(":memory:", schema, blobs=folder))))
    remote.save(remote.schema.Scan(id="a", image=b"x"))
    (file,) = (path for path in folder.rglob("*") if path.is_file())
    for damage in (lambda: file.write_bytes(b"y"), file.unlink, file.mkdir):
        damage()
        caplog.clear()
        with pytest.raises(ooctx.Error, match="blob") as error:
            _ = remote.get("scan:a").image
        assert "vault" not in str(error.value)
        assert "vault" in caplog.text
