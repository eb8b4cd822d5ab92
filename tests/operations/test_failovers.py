"""An open store follows a planned failover. tests/robustness has failovers under load."""

from contextlib import ExitStack, suppress

import pytest

import ooctx
from tests.databases import HOST, free_ports, server_or_skip, until
from tests.robustness.relay import Relay
from tests.storage.test_servers import restricted


@pytest.fixture
def closing():
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def pair(door, closing):
    primary = closing(server_or_skip(door))
    replica = closing(server_or_skip(door, primary_port=primary.port))
    until(replica.follows, "the replica")
    return primary, replica


redis = pytest.mark.parametrize("door", ["redis"])


@redis
def test_redis_behind_an_address_that_moves(pair, schema, closing):
    old, new = pair
    address = closing(Relay(old.url))
    writer, reader = (closing(ooctx.open(address.url, schema)) for _ in "wr")
    watch = closing(reader.watch())
    writer.save(schema.Product(id=1))
    assert watch.poll(20)
    old.hand_over(new)
    address.port = new.port  # as with DNS, the open connections stay where they were
    cut_off = closing(Relay(new.url))
    cut_off.port = None
    old.ask("REPLICAOF", HOST, cut_off.url.rpartition(":")[2])  # so it hears of no more commits
    writer.update("product:1", {"stock": 7})
    assert reader.get("product:1").stock == 7
    assert watch.poll(20).changes[0].fields["stock"].new == 7


@redis
def test_redis_at_the_old_primarys_own_address(pair, schema, closing):
    first, second = pair
    url = restricted(first)
    restricted(second)
    store = closing(ooctx.open(url, schema))
    store.save(schema.Product(id=1))
    for stock, (old, new) in enumerate([(first, second), (second, first), (first, second)], 1):
        old.hand_over(new)
        assert store.update("product:1", {"stock": stock}).ctx.version == stock + 1
    with ooctx.open(url) as newcomer:
        assert newcomer.update("product:1", {"name": "Tea"}).stock == 3
    first.stop()
    second.ask("CLIENT", "KILL", "USER", "ooctx")
    with suppress(ooctx.Unavailable):
        store.get("product:1")
    assert store.get("product:1").name == "Tea"
    second.stop()
    with pytest.raises(ooctx.Unavailable):
        store.get("product:1")
    second.start()  # a third server may have taken over meanwhile
    restricted(second)
    with pytest.raises(ooctx.Unavailable, match="restarted"):
        store.update("product:1", {"stock": 9})


@redis
def test_a_followed_primary_that_restarts_is_not_trusted_again(pair, schema, closing):
    first, second = pair
    address = closing(Relay(first.url))
    store = closing(ooctx.open(address.url, schema))
    first.hand_over(second)
    store.save(schema.Product(id=1))  # at the second's own address, which the first named
    until(first.follows, "the replica")
    second.stop()
    first.promote()
    second.start()  # as a primary, since nobody has told it otherwise
    with suppress(ooctx.Unavailable, ooctx.NotFound):
        store.get("product:1")
    store.save(schema.Product(id=2))
    assert closing(ooctx.open(address.url)).get("product:2").id == 2


@redis
def test_a_replica_that_has_lost_its_primary_serves_no_old_data(pair, schema, closing):
    old, new = pair
    store = closing(ooctx.open(old.url, schema))
    store.save(schema.Product(id=1))
    old.hand_over(new)
    new.stop()
    with pytest.raises(ooctx.Unavailable):
        store.get("product:1")
    old.promote()
    assert store.update("product:1", {"stock": 7}).stock == 7


def test_a_redis_cluster(schema, closing):
    cluster = closing(server_or_skip("cluster"))
    store = closing(ooctx.open(cluster.url, schema))
    watch = closing(store.watch())
    store.save(schema.Product(id=1))
    old = max(cluster.nodes, key=lambda node: int(node.ask("DBSIZE")))
    port, bus = free_ports(2)
    new = closing(server_or_skip("redis", port=port, cluster_enabled="yes", cluster_port=bus))
    old.ask("CLUSTER", "MEET", HOST, port, bus)
    old_id = old.ask("CLUSTER", "MYID").strip()
    until(lambda: new.ask("CLUSTER", "REPLICATE", old_id).strip() == "OK", "the nodes to meet")
    until(new.follows, "the replica")
    until(lambda: all("slave" in n.ask("CLUSTER", "NODES") for n in cluster.nodes), "the gossip")

    def is_up():
        return all("cluster_state:ok" in n.ask("CLUSTER", "INFO") for n in (*cluster.nodes, new))

    until(is_up, "the new node to know every slot")
    new.ask("CLUSTER", "FAILOVER")
    until(lambda: old.ask("ROLE").startswith("slave") and is_up(), "the failover")
    assert store.update("product:1", {"stock": 7}).ctx.version == 2
    assert [watch.poll(20).changes[0].kind for _ in "ab"] == ["created", "updated"]


@pytest.mark.parametrize("door", ["postgresql"])
def test_postgresql_with_both_hosts_in_the_url(pair, schema, closing):
    old, new = pair
    with pytest.raises(ooctx.Unavailable, match="standby"):
        ooctx.open(new.url)
    url = f"postgresql://ooctx@{HOST}:{new.port},{HOST}:{old.port}/postgres"
    store = closing(ooctx.open(url, schema))
    watch = closing(store.watch())
    store.save(schema.Product(id=1))
    old.hand_over(new)
    assert store.update("product:1", {"stock": 7}).ctx.version == 2
    assert [watch.poll(20).changes[0].kind for _ in "ab"] == ["created", "updated"]
