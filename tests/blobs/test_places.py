"""Where blobs are kept, and how they are collected."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import closing

import pytest

import ooctx
from ooctx.lifecycle import collecting, compacting, writer
from ooctx.lifecycle.collecting import collect_blobs
from ooctx.opening import open_timeline
from ooctx.storage.blobs import Blobs


@pytest.fixture
def url(tmp_path):
    return tmp_path / "store.db"


@pytest.fixture
def collect(url, monkeypatch):
    """Collects as another process would, by itself or as a part of compaction."""
    monkeypatch.setattr(compacting, "GRACE_SECONDS", 0)

    def run(compact=False, namespace="default"):
        timeline = open_timeline(str(url), None, namespace)
        with closing(timeline.backend):
            if compact:
                return compacting.compact(timeline, "", 0).blobs
            return collect_blobs(timeline)

    return run


@pytest.fixture
def store(url, schema):
    with ooctx.open(url, schema) as store:
        yield store


@pytest.fixture
def s3(tmp_path, monkeypatch):
    """A real S3 server on loopback with one bucket, which is also a folder that it gives."""
    pytest.importorskip("s3fs", reason="S3 needs the `s3` extra")
    if not shutil.which("rclone"):
        pytest.skip("S3 is tested against `rclone serve s3`, and rclone isn't on the PATH")
    bucket = tmp_path / "s3" / "bucket"
    bucket.mkdir(parents=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
        monkeypatch.delenv(name)
    settings = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "test-key",
        "AWS_SECRET_ACCESS_KEY": "test-secret",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    options = [f"--addr=127.0.0.1:{port}", "--auth-key=test-key,test-secret", "--config=", "-q"]
    with subprocess.Popen(["rclone", "serve", "s3", *options, bucket.parent]) as server:
        try:
            deadline = time.monotonic() + 30
            while not _listening(port):
                assert server.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.05)
            yield bucket
        finally:
            server.kill()


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_s3(s3, url, schema, collect, files, monkeypatch, caplog):
    large = os.urandom(6 * 2**20)
    with ooctx.open(url, schema, blobs="s3://bucket/shop") as store:
        assert collect() == 0
        store.save(schema.Document(id="a", scan=b"old"))
        store.update("document:a", {"scan": large})
    assert [path.is_relative_to(s3 / "shop") for path in files()] == [True, True]

    assert collect(compact=True) == 1
    assert [path.read_bytes() for path in files()] == [large]
    with ooctx.open(url) as store:
        assert store.get("document:a").scan == large

    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with ooctx.open(url, schema) as store:
        with pytest.raises(ooctx.Unavailable, match="use the blobs"):
            store.save(schema.Document(id="b", scan=b"x"))
        assert not store.exists("document:b")
    assert "s3://bucket/shop" in caplog.text


def test_other_urls_are_refused_without_echoing_them(url, schema):
    for place in ("ftp://files/x", "s3://key:hunter2@bucket/x"):
        with pytest.raises(ooctx.InvalidEntity, match="a folder or s3://") as raised:
            ooctx.open(url, schema, blobs=place)
        assert "hunter2" not in str(raised.value)


def test_memory(schema, files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ooctx.open(":memory:", schema) as store:
        store.save(schema.Document(id="a", scan=b"x"))
        assert store.get("document:a").scan == b"x"
    assert files() == []


def test_a_server_database_needs_a_place_once(redis_url, schema, tmp_path):
    options = {"namespace": tmp_path.name}
    with ooctx.open(redis_url, schema, **options) as store:
        store.save(schema.Document(id="a"))
        with pytest.raises(ooctx.SchemaError, match="blobs="):
            store.update("document:a", {"scan": b"x"})
        ooctx.open(redis_url, blobs=tmp_path, **options).close()
        assert store.update("document:a", {"scan": b"x"}).scan == b"x"


@pytest.mark.parametrize("folder", [None, "scans"])
def test_a_file_moves_with_its_folder(schema, tmp_path, folder):
    (here := tmp_path / "here").mkdir()
    with ooctx.open(here / "s.db", schema, blobs=folder and here / folder) as store:
        store.save(schema.Document(id="a", scan=b"x"))
    with ooctx.open(here.rename(tmp_path / "there") / "s.db") as store:
        assert store.get("document:a").scan == b"x"


def test_a_new_place_must_hold_the_blobs(url, schema, tmp_path):
    with ooctx.open(url, schema, blobs=tmp_path / "old") as store:
        store.save(schema.Document(id="a", scan=b"x"))
        with pytest.raises(ooctx.InvalidEntity, match="Copy them there first"):
            ooctx.open(url, blobs=tmp_path / "new")
        (tmp_path / "old").rename(tmp_path / "new")
        ooctx.open(url, blobs=tmp_path / "new").close()
        assert store.get("document:a").scan == b"x"


def test_only_what_no_kept_version_names_is_collected(store, schema, collect, files):
    store.save(schema.Document(id="a", body="checkpointed"))
    store.checkpoint("kept")
    store.update("document:a", {"body": "replaced"})
    store.update("document:a", {"body": "shared"})
    store.save(schema.Document(id="b", body="shared"))
    store.delete("document:b")
    revision = store.revision
    assert (collect(), store.revision) == (0, revision)

    assert collect(compact=True) == 1
    assert {path.read_text() for path in files()} == {"checkpointed", "shared"}
    assert store.at("kept").get("document:a").body == "checkpointed"


def test_namespaces_and_stores_share_a_place(url, schema, collect, tmp_path):
    place = tmp_path / "blobs"
    with (
        ooctx.open(url, schema, blobs=place) as store,
        ooctx.open(url, schema, blobs=place, namespace="../other") as neighbour,
        ooctx.open(tmp_path / "other.db", schema, blobs=place) as stranger,
    ):
        for each in (store, neighbour, stranger):
            each.save(schema.Document(id="a", scan=b"same"))
        store.delete("document:a")
        assert collect(compact=True) == 1
        assert neighbour.get("document:a").scan == stranger.get("document:a").scan == b"same"


def _once_after(monkeypatch, owner, name, interlude):
    original = getattr(owner, name)

    def interrupted(*arguments):
        monkeypatch.setattr(owner, name, original)
        result = original(*arguments)
        interlude()
        return result

    monkeypatch.setattr(owner, name, interrupted)


def test_a_collection_between_upload_and_commit(store, schema, collect, monkeypatch):
    collected = []
    _once_after(monkeypatch, Blobs, "put", lambda: collected.append(collect()))
    store.save(schema.Document(id="a", scan=b"x"))
    assert collected == [1]
    assert store.get("document:a").scan == b"x"


@pytest.fixture
def orphan(store, schema):
    """An unsaved entity whose content a refused import has left behind."""
    store.save(schema.Document(id="a"))
    with pytest.raises(ooctx.AlreadyExists):
        store.import_rows({"document": [{"id": "b", "scan": b"orphan"}] * 2})
    return schema.Document(id="b", scan=b"orphan")


def test_a_commit_between_scan_and_deletion(store, orphan, collect, monkeypatch):
    _once_after(monkeypatch, collecting, "referenced", lambda: store.save(orphan))
    assert collect() == 0
    assert store.get("document:b").scan == b"orphan"


def test_only_writers_of_blobs_wait_while_it_deletes(store, orphan, collect, monkeypatch):
    def write():
        store.update("document:a", {"title": "goes ahead"})
        with pytest.raises(ooctx.Conflict, match="being collected"):
            store.save(orphan)

    monkeypatch.setattr(writer, "RETRY_SECONDS", 0)
    _once_after(monkeypatch, collecting, "_referenced_since", write)
    assert collect() == 1
    assert store.save(orphan).scan == b"orphan"


def test_a_collector_that_outlasts_its_hold_stops(store, orphan, collect, monkeypatch):
    monkeypatch.setattr(collecting, "HOLD_MICROS", 200_000)
    _once_after(monkeypatch, collecting, "_referenced_since", lambda: store.save(orphan))
    with pytest.raises(ooctx.Conflict, match="stalled"):
        collect()
    assert store.get("document:b").scan == b"orphan"
