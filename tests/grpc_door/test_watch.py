"""Watches over a connection that may be slow, break or be left."""

import gc
import threading

import pytest

import ooctx
from ooctx import admin
from ooctx.client.watch import whole_commits
from ooctx_servers.grpc import Server, watches


def names(commit):
    return [change.fields["name"].new for change in commit.changes]


def test_a_watch_resumes_after_a_restart(server, remote, local, schema, closing):
    with remote.watch() as watch:
        local.save(schema.Shipper(name="before"))
        server.stop()
        local.save(schema.Shipper(name="between"))
        closing(Server(local, server.address))
        local.save(schema.Shipper(name="after"))
        assert [names(watch.poll(20)) for _ in range(3)] == [["before"], ["between"], ["after"]]
        assert watch.poll() is None
        assert watch.revision == local.revision


def test_a_watch_doesnt_resume_on_another_store(server, remote, schema, closing):
    watch = remote.watch()
    server.stop()
    closing(Server(closing(ooctx.open(":memory:", schema)), server.address))
    with pytest.raises(ooctx.Compacted, match="not the store"):
        watch.poll(20)


def test_a_large_commit_that_is_cut_off_arrives_once_and_whole(relay, local, schema, closing):
    watch = closing(ooctx.open(relay.url)).watch()
    sent = [str(n) * 900_000 for n in range(6)]
    relay.cut_after_bytes = 3_000_000
    with local.transaction() as transaction:
        for name in sent:
            transaction.save(schema.Shipper(name=name))
    assert names(watch.poll(20)) == sent
    assert relay.cut_after_bytes is None
    assert watch.poll() is None


def test_changes_past_the_limit_reach_a_default_client(bare, local, schema):
    for n in (1, 2):
        local.save(schema.Shipper(id=n, name="a" * 2_500_000))
    stream = bare.watch(since=local.revision)
    with local.transaction() as transaction:
        for n in (1, 2):
            transaction.update(f"shipper:{n}", {"name": "b" * 2_500_000})
        transaction.save(schema.Shipper(id=3, name="c"))
    commit = next(commit for commit, _ in whole_commits(stream) if commit)
    assert commit.revision == local.revision
    new = [change.fields[-1].new.string_value for change in commit.changes]
    assert new == ["b" * 2_500_000] * 2 + ["c"]


def test_a_filtered_watch_moves_on_past_what_it_skips(remote, local, schema):
    with remote.watch(types=["shipper"], facts=["/a/*"]) as watch:
        local.facts["/a/x"] = local.facts["/b/x"] = 1
        local.save(schema.Order(id="O-1"))
        assert [change.token for change in watch.poll().changes] == ["ctx.fact:/a/x"]
        assert watch.poll() is None
        assert watch.revision == local.revision


def test_a_watcher_that_doesnt_read_is_only_a_position(remote, local, schema, monkeypatch):
    read, furthest = watches._read, []
    monkeypatch.setattr(watches, "_read", lambda *given: furthest.append(given[2]) or read(*given))
    local.save(schema.Shipper(id=1))
    with remote.watch() as watch:
        for n in range(40):
            local.update("shipper:1", {"name": f"{n:02}" * 400_000})
        assert max(furthest) < local.revision - 10
        assert [names(next(watch))[0][:2] for _ in range(40)] == [f"{n:02}" for n in range(40)]


def test_a_hundred_watchers_share_the_work_and_hold_no_thread(bare, local, schema, monkeypatch):
    read, reads, threads = watches._read, [], threading.active_count()
    monkeypatch.setattr(watches, "_read", lambda *given: reads.append(1) or read(*given))
    streams = []
    for _ in range(100):
        streams.append(bare.watch())
        next(streams[-1])
    local.save(schema.Shipper(id=1))
    assert {next(stream).commit.revision for stream in streams} == {local.revision}
    assert len(reads) == 1
    assert threading.active_count() < threads + 20


def test_an_abandoned_watch_is_freed(server, remote, eventually):
    watch = remote.watch()
    eventually(lambda: len(server._service.watches) == 1)
    del watch
    gc.collect()
    eventually(lambda: len(server._service.watches) == 0)


def test_closing_the_store_ends_its_watches(remote):
    watch = remote.watch()
    remote.close()
    with pytest.raises(ooctx.Unavailable, match="closed"):
        watch.poll(20)


def test_a_watch_goes_on_after_a_purge(tmp_path, schema, closing):
    local = closing(ooctx.open(tmp_path / "purged.db", schema))
    remote = closing(ooctx.open(f"grpc://{closing(Server(local, '127.0.0.1:0')).address}"))
    start = local.revision
    with remote.watch() as watch:
        local.save(schema.Shipper(id=1, name="erased"))
        assert names(watch.poll(20)) == ["erased"]
        admin.purge(tmp_path / "purged.db", "shipper:1")
        local.save(schema.Shipper(id=2, name="after"))
        assert watch.poll(20).reason == "Purge"
        assert names(watch.poll(20)) == ["after"]
    with remote.watch(start) as late, local.watch(start) as embedded:
        assert list(iter(late.poll, None)) == list(iter(embedded.poll, None))
