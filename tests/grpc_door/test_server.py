"""Starting, stopping, and the standard services."""

import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

import ooctx
from ooctx_servers.grpc import Server

ROOT = Path(__file__).parents[2]


def test_a_taken_port_is_an_error(server, local):
    with pytest.raises(ooctx.Unavailable, match="port is taken"):
        Server(local, server.address).start()


@pytest.mark.parametrize("listen", ["0.0.0.0:0", "[::]:0"])
def test_only_loopback_is_allowed(local, listen):
    with pytest.raises(ooctx.PermissionDenied, match="127.0.0.1"):
        Server(local, listen)


@pytest.mark.parametrize("listen", ["127.0.0.1", "127.0.0.1:65536", "127.0.0.1:-1", ""])
def test_a_faulty_address_is_refused(local, listen):
    with pytest.raises(ooctx.InvalidEntity, match="127.0.0.1:50051"):
        Server(local, listen)


@pytest.mark.parametrize("service", ["", "ooctx.v1.StoreService"])
def test_health(bare, service):
    stub = health_pb2_grpc.HealthStub(bare.channel)
    response = stub.Check(health_pb2.HealthCheckRequest(service=service))
    assert response.status == response.SERVING


def test_a_warm_get_needs_no_thread_and_is_never_stale(server, remote, schema, tmp_path, closing):
    remote.save(schema.Shipper(id=1, name="first"))
    run, trips = server._service._run, []
    server._service._run = lambda *work: trips.append(work) or run(*work)
    assert (remote.get("shipper:1").name, trips) == ("first", [])
    other = closing(ooctx.open(tmp_path / "shop.db"))
    other.update("shipper:1", {"name": "second"})
    assert (remote.get("shipper:1").name, len(trips)) == ("second", 1)
    with pytest.raises(ooctx.NotFound):
        remote.as_role(ooctx.Role("nobody")).get("shipper:1")
    remote.delete("shipper:1")
    with pytest.raises(ooctx.NotFound):
        remote.get("shipper:1")


def test_shutdown_lets_a_running_call_finish(schema, closing):
    inside, leave = threading.Event(), threading.Event()

    @schema.extend
    class Shipper(schema.Shipper):
        def on_create(self):
            inside.set()
            leave.wait(20)

    server = Server(closing(ooctx.open(":memory:", schema)), "127.0.0.1:0", grace_seconds=30)
    remote = closing(ooctx.open(f"{server.start().url}?retry=0"))
    # gRPC leaves a call that arrives at the very moment unanswered until the grace ends.
    probe = closing(ooctx.open(f"{server.url}?retry=0&timeout=3"))
    with ThreadPoolExecutor() as pool:
        saving = pool.submit(remote.save, Shipper(id=1))
        assert inside.wait(20)
        stopping = pool.submit(server.stop)
        with pytest.raises(ooctx.Unavailable):
            list(iter(lambda: probe.revision, None))
        leave.set()
        assert saving.result().ctx.version == 1
        stopping.result()


def test_sigterm_ends_serve_cleanly_with_a_watch_open(local, tmp_path):
    code = (
        "import ooctx, sys; from ooctx_servers.grpc import Server\n"
        "with Server(ooctx.open(sys.argv[1]), '127.0.0.1:0') as server:\n"
        "    server.wait(lambda: print(server.address, flush=True))"
    )
    command = [sys.executable, "-c", code, tmp_path / "shop.db"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        try:
            with (
                ooctx.open(f"grpc://{process.stdout.readline().strip()}") as remote,
                remote.watch(),
            ):
                process.send_signal(signal.SIGTERM)
                assert (process.wait(20), process.stderr.read()) == (0, "")
        finally:
            process.kill()


def test_the_generated_modules_are_fresh(tmp_path):
    """If this fails, run `make protos`."""
    modules = sorted((ROOT / "ooctx/v1").glob("*_pb2.py"))
    sources = [f"ooctx/v1/{module.name.removesuffix('_pb2.py')}.proto" for module in modules]
    protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{ROOT / 'proto'}"]
    subprocess.run([*protoc, f"--python_out={tmp_path}", *sources], check=True)

    def descriptor(path):  # the rest varies with the version of protoc
        return [line for line in path.read_text().splitlines() if line.startswith("DESCRIPTOR =")]

    assert "ooctx/v1/store.proto" in sources
    for module in modules:
        assert descriptor(module) == descriptor(tmp_path / "ooctx/v1" / module.name) != []
