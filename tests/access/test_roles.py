"""What a role may read, write and call."""

import dataclasses
from datetime import timedelta

import pytest

import ooctx
from ooctx import Role

SUPPORT = Role(
    "support",
    read=["order", "customer.name"],
    write=["order.address"],
    call=["order.cancel"],
    where={"order": "this.customer_id = $me"},
)


@dataclasses.dataclass
class Report:
    orders: list
    customer: object


@pytest.fixture
def shop(open_store, schema):
    @schema.extend
    class Order(schema.Order):
        def on_transition(self, name, previous):
            self.customer.balance += 1
            self.ctx.store.save(self.customer)

        @ooctx.action
        def report(self) -> Report:
            return Report(self.ctx.store.find("order"), self.customer)

        @ooctx.action
        def compare(self, other: "Order") -> bool:
            return self.total > other.total

        @ooctx.action
        def crash(self) -> None:
            raise ValueError(self.customer.tax_id)

    store = open_store(schema)
    with store.transaction() as tx:
        tx.save(schema.Customer(id="ann", name="Ann", email="a@x", tax_id="TX-4471", city="Oslo"))
        tx.save(schema.Customer(id="bo", name="Bo", email="b@x"))
        tx.save(Order(id="mine", customer_id="ann", note="gift"))
        tx.save(Order(id="theirs", customer_id="bo"))
        tx.save(schema.Shipper(id=1))
    return store


@pytest.fixture
def support(shop):
    return shop.as_role(SUPPORT, {"me": "ann"})


def test_only_named_fields_and_the_key_are_read(support, schema):
    assert support.get("customer:ann") == schema.Customer(id="ann", name="Ann")
    assert support.get("order:mine").customer.email == ""


def test_a_sensitive_field_must_be_named_outright(shop):
    assert shop.as_role(Role("all", read=["*"])).get("customer:ann").tax_id == ""
    auditor = shop.as_role(Role("auditor", read=["customer", "customer.tax_id"]))
    assert auditor.get("customer:ann").tax_id == "TX-4471"


@pytest.mark.parametrize("token", ["order:theirs", "shipper:1"])
def test_a_hidden_row_looks_like_a_missing_one(support, token):
    absent = f"{token.partition(':')[0]}:404"
    verbs = [support.get, support.history, support.delete, lambda t: support.update(t, {})]
    for verb in verbs:
        with pytest.raises(ooctx.NotFound) as hidden:
            verb(token)
        with pytest.raises(ooctx.NotFound) as missing:
            verb(absent)
        assert str(hidden.value).replace(token, absent) == str(missing.value)


def test_lists_links_and_counts_hold_only_visible_rows(support):
    assert [order.id for order in support.find("order")] == ["mine"]
    assert support.get("customer:bo").orders == []
    assert support.query("MATCH (c:Customer)<--(o:Order) RETURN c.name, count(o)").rows == [
        ["Ann", 1]
    ]
    assert set(support.graph) == {"customer:ann", "customer:bo", "order:mine"}


@pytest.mark.parametrize(
    "text",
    [
        "MATCH (c:Customer) WHERE c.tax_id STARTS WITH 'TX' RETURN c.name",
        "MATCH (c:Customer {city: 'Oslo'}) RETURN c.name",
        "MATCH (c:Customer) RETURN c.name ORDER BY c.tax_id",
        "MATCH (o:Order)-[:PLACED_BY]->(c) WITH c RETURN c.email",
        "MATCH (s:Shipper) RETURN count(*)",
    ],
)
def test_a_query_that_names_something_hidden_is_refused(support, text):
    with pytest.raises(ooctx.PermissionDenied, match="may not read"):
        support.query(text)


def test_find_by_a_hidden_field_is_refused(support):
    with pytest.raises(ooctx.PermissionDenied, match="customer.tax_id"):
        support.find("customer", {"tax_id": "TX-4471"})


def test_only_named_fields_are_written(support, schema):
    assert support.update("order:mine", {"address.city": "Lima"}).address.city == "Lima"
    order = support.get("order:mine")
    order.note = "changed"
    for write in (
        lambda: support.save(order),
        lambda: support.update("order:mine", {"note": "gift"}),
        lambda: support.update("customer:ann", {"tax_id": "TX-4471"}),
        lambda: support.save(schema.Order(customer_id="ann")),
        lambda: support.delete("order:mine"),
        lambda: support.link("order:mine", "SHIPPED_VIA", "shipper:1"),
        lambda: support.import_rows({"shipper": [{"id": 2}]}),
        lambda: support.as_role(Role("root", read=["*"])).get("shipper:1"),
    ):
        with pytest.raises(ooctx.PermissionDenied):
            write()


@pytest.mark.parametrize("read", ["order", "order.note"])
def test_a_part_of_a_message_grants_no_more_than_that_part(shop, read):
    shop.update("order:mine", {"address": {"city": "Oslo", "zip": "1"}})
    clerk = shop.as_role(Role("clerk", read=[read], write=["order.address.zip"]))
    for address in (None, {"zip": "2"}):
        with pytest.raises(ooctx.PermissionDenied):
            clerk.update("order:mine", {"address": address})
    clerk.update("order:mine", {"address.zip": "3"})
    assert shop.get("order:mine").ctx.values["address"] == {"city": "Oslo", "zip": "3"}


def test_saving_keeps_the_fields_that_the_role_cannot_see(shop):
    clerk = shop.as_role(Role("clerk", read=["customer.name"], write=["customer"]))
    customer = clerk.get("customer:ann")
    customer.name = "Anne"
    assert clerk.save(customer).email == ""
    clerk.update("customer:ann", {"city": ""})
    whole = shop.get("customer:ann")
    assert (whole.name, whole.email, whole.tax_id, whole.city) == ("Anne", "a@x", "TX-4471", "")


def test_hidden_values_stay_with_their_elements(open_store, load_text):
    schema = load_text("""
        message Card { string name = 1; string pin = 2 [(ooctx.field).sensitive = true]; }
        message Wallet {
          option (ooctx.entity) = {};
          string id = 1; repeated Card cards = 2; map<string, Card> spare = 3;
        }""")
    store, cards = open_store(schema), [{"name": name, "pin": name * 4} for name in "abc"]
    store.save(schema.Wallet(id="w", cards=cards, spare={"x": cards[0]}))
    owner = store.as_role(Role("owner", read=["wallet"], write=["wallet"]))

    def pins_after(names):
        owner.update("wallet:w", {"cards": [{"name": n} for n in names], "spare": {"x": {}}})
        return [card.pin for card in store.get("wallet:w").cards]

    assert pins_after("cab") == ["cccc", "aaaa", "bbbb"]
    assert pins_after("czbn") == ["cccc", "aaaa", "bbbb", ""]
    assert pins_after("zb") == ["aaaa", "bbbb"]
    assert store.get("wallet:w").spare["x"].pin == "aaaa"
    with pytest.raises(ooctx.PermissionDenied, match="isn't clear"):
        pins_after("q")
    with pytest.raises(ooctx.PermissionDenied, match="wallet.cards.pin"):
        owner.update("wallet:w", {"cards": [{"name": "z", "pin": "aaaa"}, {"name": "b"}]})


def test_the_row_rule_holds_before_and_after(shop, schema):
    rule = {"order": "this.customer_id = $me"}
    own = shop.as_role(Role("own", read=["order"], write=["order"], where=rule), {"me": "ann"})
    assert own.save(schema.Order(customer_id="ann")).ctx.version == 1
    with pytest.raises(ooctx.PermissionDenied, match="row rule"):
        own.save(schema.Order(customer_id="bo"))
    with pytest.raises(ooctx.PermissionDenied, match="row rule"):
        own.update("order:mine", {"customer_id": "bo"})


def test_a_link_to_a_hidden_row_fails_like_one_to_a_missing_row(shop, schema):
    role = Role("r", read=["*"], write=["order"], where={"customer": "this.id = 'ann'"})
    messages = set()
    for target in ("bo", "nobody"):
        with pytest.raises(ooctx.NotFound) as error:
            shop.as_role(role).update("order:mine", {"customer_id": target})
        messages.add(str(error.value).replace(f"customer:{target}", "X"))
    assert len(messages) == 1


def test_a_state_changes_only_with_call_which_grants_its_fields(shop, support):
    writer = shop.as_role(Role("writer", read=["order"], write=["order"]))
    for write in (
        lambda: writer.update("order:mine", {"status": "PAID"}),
        lambda: support.transition("order:mine", "pay"),
        lambda: support.update("order:mine", {"cancel_reason": "x"}),
    ):
        with pytest.raises(ooctx.PermissionDenied):
            write()
    changes = support.transition("order:mine", "cancel", {"cancel_reason": "x"}, dry_run=True)
    assert [change.token for change in changes] == ["order:mine"]
    assert (
        support.transition("order:mine", "cancel", {"cancel_reason": "x"}).ctx.state == "CANCELLED"
    )
    assert shop.get("customer:ann").balance == 1  # the hook had full rights


def test_a_refusal_keeps_a_hidden_state_hidden(shop):
    blind = shop.as_role(Role("blind", read=["order.note"], call=["order.*"]))
    blind.transition("order:mine", "pay")
    with pytest.raises(ooctx.InvalidTransition) as refusal:
        blind.transition("order:mine", "pay")
    assert "PAID" not in f"{refusal.value} {refusal.value.details}"
    assert blind.transition("order:mine", "ship").status == 0


def test_actions_have_full_rights_and_their_results_are_filtered(shop):
    role = dataclasses.replace(SUPPORT, call=["order.report", "order.compare", "order.crash"])
    caller = shop.as_role(role, {"me": "ann"})
    for _ in range(2):
        report = caller.call("order:mine", "report", request_id="r")
        report = report if isinstance(report, dict) else vars(report)
        assert [order.id for order in report["orders"]] == ["mine"]
        assert (report["customer"].name, report["customer"].tax_id) == ("Ann", "")
    with pytest.raises(ooctx.NotFound):
        caller.call("order:mine", "compare", {"other": "order:theirs"})
    with pytest.raises(ooctx.Error) as failure:
        caller.call("order:mine", "crash")
    assert "TX-4471" not in str(failure.value)
    with pytest.raises(ooctx.PermissionDenied, match="call order.report"):
        shop.as_role(SUPPORT, {"me": "ann"}).call("order:mine", "report")


def test_a_refusal_by_a_constraint_names_no_hidden_token(shop):
    role = Role("r", read=["customer"], write=["customer"], where={"customer": "this.id = 'ann'"})
    own = shop.as_role(role)
    with pytest.raises(ooctx.AlreadyExists) as taken:
        own.update("customer:ann", {"email": "b@x"})
    with pytest.raises(ooctx.Refused) as linked:
        own.delete("customer:ann")
    assert "customer:bo" not in f"{taken.value} {taken.value.details}"
    assert "order:mine" not in f"{linked.value} {linked.value.details}"


def test_a_transaction_under_a_role(shop, support):
    with support.transaction() as tx:
        order, customer = tx.get("order:mine"), tx.get("customer:ann")
        tx.transition("order:mine", "cancel", {"cancel_reason": "x"})
        with pytest.raises(ooctx.PermissionDenied):
            tx.update("order:mine", {"note": "no"})
        assert tx.find("order") == [order]
        assert (order.ctx.state, order.note, customer.balance) == ("CANCELLED", "gift", 0)
    assert [change.token for change in tx.changes] == ["order:mine"]
    assert (order.ctx.revision, order.customer.email) == (shop.revision, "")


def test_history_and_watches_show_only_visible_changes(shop, support):
    watch = support.watch()
    shop.update("customer:ann", {"tax_id": "TX-9"})
    shop.update("order:theirs", {"note": "x"})
    shop.update("order:theirs", {"customer_id": "ann"})
    shop.update("order:mine", {"customer_id": "bo"})
    assert [(c.token, c.kind) for _ in range(2) for c in next(watch).changes] == [
        ("order:theirs", "created"),
        ("order:mine", "deleted"),
    ]
    watch.close()
    assert [list(version.fields) for version in support.history("customer:ann")] == [["id", "name"]]


def test_facts_are_granted_by_glob(shop):
    shop.facts["/global/budget"], shop.facts["/secret/plan"] = 5, "x"
    agent = shop.as_role(Role("agent", read=["/global/**", "/local/*"], write=["/local/*"]))
    agent.facts["/local/draft"] = "mine"
    assert dict(agent.facts) == {"/global/budget": 5, "/local/draft": "mine"}
    for path in ("/global/budget", "/secret/new"):
        with pytest.raises(ooctx.PermissionDenied):
            agent.facts[path] = 0


def test_a_pack_holds_the_facts_that_the_role_requires(shop):
    agent = shop.as_role(Role("agent", read=["order"], require=["/global/limit"]))
    with pytest.raises(ooctx.NotFound, match="/global/limit"):
        agent.pack(["order:mine"])
    shop.facts["/global/limit"] = 4242
    assert "4242" in agent.pack(["order:mine"]).text


def test_a_handoff_grants_nothing(shop, support):
    text = support.pack(shop.handoff(["order:mine", "order:theirs"], note="look")).text
    assert "gift" in text
    assert "theirs" not in text
    assert "gift" in shop.pack(support.handoff(["order:mine"])).text


def test_describe_lists_only_what_the_role_can_use(support):
    text = support.describe()
    assert all(word in text for word in ("Order", "name", "cancel"))
    assert not any(word in text for word in ("tax_id", "Shipper", "pay", "report"))


@pytest.mark.parametrize(
    ("role", "words"),
    [
        (Role("r", read=["ordr"]), "Did you mean order"),
        (Role("r", write=["order.adress"]), "Did you mean address"),
        (Role("r", call=["order.cancle"]), "Did you mean cancel"),
        (Role("r", where={"order": "this.customer_id = $me"}), r"\$me"),
        (Role("r", where={"order": "this.owner = 1"}), "owner"),
    ],
)
def test_a_faulty_role_is_refused_at_once(shop, role, words):
    with pytest.raises(ooctx.SchemaError, match=words):
        shop.as_role(role)


def test_a_role_cannot_set_the_clock_that_its_rule_reads(store, schema):
    store.save(schema.Order(id="embargoed", placed_at=store.now + timedelta(days=1)))
    press = Role("press", read=["order"], where={"order": "this.placed_at <= datetime()"})
    later = store.now + timedelta(days=2)
    assert store.as_role(press).at(later).find("order") == []
    assert store.at(later).as_role(press).find("order") == []
    assert store.as_role(press).query("MATCH (o:Order) RETURN o", at=later).rows == []


def test_the_graph_has_no_edge_to_a_hidden_node(shop, support):
    shop.link("order:mine", "SHIPPED_VIA", "shipper:1")
    graph = support.graph
    assert list(graph.successors("order:mine")) == ["customer:ann"]
    assert "shipper:1" not in graph


def test_a_refused_delete_doesnt_count_hidden_rows(shop, schema):
    clerk, told = shop.as_role(Role("clerk", read=["customer"], write=["customer"])), set()
    for _ in range(5):
        with pytest.raises(ooctx.Refused) as linked:
            clerk.delete("customer:ann")
        told.add(str(linked.value))
        shop.save(schema.Order(customer_id="ann"))
    assert len(told) == 1


def test_what_is_no_role_is_refused_by_name(store):
    for arguments in (["support"], [SUPPORT, ["ann"]]):
        with pytest.raises(ooctx.InvalidEntity, match="takes an ooctx.Role"):
            store.as_role(*arguments)
    for parts in ({"read": None}, {"read": "order"}, {"where": {"order": True}}):
        with pytest.raises(ooctx.SchemaError, match=next(iter(parts))):
            Role("r", **parts)
    assert Role("r", read=iter(["order"])).read == ("order",)


def test_a_parameter_that_its_field_could_never_equal_is_refused(store):
    role = ooctx.Role("r", read=["order"], where={"order": "this.shipper_id = $me"})
    with pytest.raises(ooctx.SchemaError, match="me:=5 a number"):
        store.as_role(role, {"me": "5"})
