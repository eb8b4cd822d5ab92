"""Servers in processes of their own, on loopback: ooctx over a SQLite file, and a bare echo."""

import asyncio
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import grpc

import ooctx

SCHEMA = Path(__file__).with_name("team.proto")
TASKS_A_PROJECT = 20
ECHO = "/bare.Echo/Echo"
HOURS = """MATCH (t:Task)-[:PART_OF]->(:Project {id: $id})
           RETURN t.state, count(*) AS tasks, sum(t.hours) AS hours"""

_WORDS = ["review", "the", "draft", "ship", "audit", "invoice", "supplier", "before", "Friday"]


class Host(NamedTuple):
    address: str
    pid: int


def task_row(number: int, projects: int) -> dict:
    choose = random.Random(number)
    text = " ".join(choose.choices(_WORDS, k=28))  # which makes a task about 200 bytes
    project = number % projects + 1
    return {"id": number, "project_id": project, "hours": choose.randint(1, 40), "text": text}


@contextmanager
def served_tasks(projects: int, cache_bytes: int = 512 * 2**20) -> Iterator[Host]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "team.db")
        with ooctx.open(path, ooctx.load(SCHEMA)) as store:
            names = ({"id": n, "name": f"Project {n}"} for n in range(1, projects + 1))
            tasks = (task_row(n, projects) for n in range(1, projects * TASKS_A_PROJECT + 1))
            store.import_rows({"project": names, "task": tasks})
        with _process(str(path), str(cache_bytes)) as host:
            yield host


def served_echo():
    return _process()


@contextmanager
def _process(*arguments: str) -> Iterator[Host]:
    command, root = [sys.executable, "-m", __name__, *arguments], Path(__file__).parent.parent
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True) as process:
        try:
            if not (address := process.stdout.readline().strip()):
                raise RuntimeError("The server didn't start.")
            yield Host(address, process.pid)
        finally:
            process.terminate()


def _serve_store(path: str, cache_bytes: str) -> None:
    from ooctx_servers.grpc import Server

    with (
        ooctx.open(path, cache_bytes=int(cache_bytes)) as store,
        Server(store, "127.0.0.1:0") as server,
    ):
        print(server.address, flush=True)
        server.wait()


async def _serve_echo() -> None:
    async def echo(request, context):
        return request

    methods = {"Echo": grpc.unary_unary_rpc_method_handler(echo)}
    server = grpc.aio.server(handlers=[grpc.method_handlers_generic_handler("bare.Echo", methods)])
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    print(f"127.0.0.1:{port}", flush=True)
    await server.wait_for_termination()


if __name__ == "__main__":
    if sys.argv[1:]:
        _serve_store(*sys.argv[1:])
    else:
        asyncio.run(_serve_echo())
