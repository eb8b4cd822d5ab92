"""A server's memory over a million operations, with a cache far smaller than its data.

An operation is one entity read or written, one query, one pack, or one watch that is opened, read
and closed. Each round makes 100 of them through the Python client: see `_round`.
"""

import random
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

import ooctx
from benchmarks.hosts import HOURS, TASKS_A_PROJECT, served_tasks, task_row
from benchmarks.report import Row

_MB = 10**6
_CACHE_BYTES = 16 * 2**20
_OPERATIONS_A_ROUND = 100
_CALLERS = 4
_SAMPLES = 100
_MOST_SECONDS = 3600


def run(scale: float = 1.0) -> list[Row]:
    projects = max(50, round(5000 * scale))
    rounds = max(1, round(1_000_000 * scale / _OPERATIONS_A_ROUND / _SAMPLES))
    sizes = []
    with (
        served_tasks(projects, _CACHE_BYTES) as host,
        ooctx.open(f"grpc://{host.address}") as store,
        ThreadPoolExecutor(_CALLERS) as callers,
    ):
        started = time.monotonic()
        while len(sizes) < _SAMPLES and time.monotonic() - started < _MOST_SECONDS:
            numbers = range(len(sizes) * rounds, (len(sizes) + 1) * rounds)
            list(callers.map(lambda number: _round(store, projects, number), numbers))
            sizes.append(psutil.Process(host.pid).memory_info().rss / _MB)
            print(f"{len(sizes)}%: {sizes[-1]:.1f} MB", file=sys.stderr, flush=True)
        seconds = time.monotonic() - started

    whole, quarter = len(sizes) == _SAMPLES, max(1, len(sizes) // 4)
    warm, last = statistics.mean(sizes[quarter : 2 * quarter]), statistics.mean(sizes[-quarter:])
    work = f"{len(sizes) * rounds * _OPERATIONS_A_ROUND:,} operations in {seconds:.0f} s"
    return [
        Row(
            f"Server's peak resident memory, {work}",
            f"{max(sizes):.0f} MB",
            f"`cache_bytes`: {_CACHE_BYTES // 2**20} MiB",
            "",
            "under 200 MB",
            whole and max(sizes) < 200,
        ),
        Row(
            "Its mean over the last quarter of them",
            f"{last:.1f} MB",
            f"the second quarter: {warm:.1f} MB",
            f"{last / warm:.2f}",
            "flat: at most 1.05",
            whole and last <= 1.05 * warm,
        ),
    ]


def _round(store, projects, number):
    """80 reads in two batches, 10 gets, 7 writes, a query, a pack and a watch."""
    choose, tasks = random.Random(number), projects * TASKS_A_PROJECT

    def any_task():
        return f"task:{choose.randint(1, tasks)}"

    for _ in range(2):
        store.get_many([any_task() for _ in range(40)])
    for _ in range(10):
        store.get(any_task())

    new = store.save(store.schema.Task(**task_row(tasks + 1 + number, projects)))
    store.transition(new.ctx.token, "take", {"turns": 1})
    store.delete(new.ctx.token)
    with store.transaction() as transaction:
        for n in range(1, 4):
            transaction.save(store.schema.Task(**task_row(2 * tasks + 3 * number + n, projects)))
    store.update(any_task(), {"hours": 100 + number})

    store.query(HOURS, {"id": choose.randint(1, projects)})
    store.pack(f"project:{choose.randint(1, projects)}", 1000, depth=1, tokenizer="bytes")
    with store.watch(new.ctx.revision - 1) as watch:
        if watch.poll(30) is None:
            raise AssertionError("A watch missed a commit")
