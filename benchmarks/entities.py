"""Getting, saving, importing and encoding entities."""

import csv
import json
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from itertools import islice
from multiprocessing import get_context
from pathlib import Path
from threading import Event, Thread

import psutil
from langgraph.store.sqlite import SqliteStore

import ooctx
from benchmarks import peers
from benchmarks.data import SCHEMA, Trade
from benchmarks.report import Row, compared, interleaved
from ooctx.cli.transfers import import_files
from ooctx.transfer.load.rows import Rules

_MIB = 2**20
_RULE = {"order": "this.cents >= 0"}


def run(scale: float = 1.0) -> list[Row]:
    trade, schema = Trade.at(scale / 10), ooctx.load(SCHEMA)
    orders = list(islice(trade.tables()["order"], max(20, round(500 * scale))))
    with tempfile.TemporaryDirectory() as folder:
        rows = _get_and_save(Path(folder), schema, trade, orders)
        rows += _import(Path(folder), trade, Trade.at(scale))
    return rows + _codec(schema, orders)


def _as_object(schema, order):
    return schema.Order(**{**order, "items": [schema.Item(**item) for item in order["items"]]})


def _get_and_save(folder, schema, trade, orders):
    # LangGraph's store follows no links, so an order has one here: to its customer.
    plain = [{**order, "id": f"new-{order['id']}", "items": []} for order in orders]
    with (
        ooctx.open(folder / "ours", schema) as ours,
        SqliteStore.from_conn_string(str(folder / "theirs")) as theirs,
    ):
        theirs.conn.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
        theirs.setup()
        ours.import_rows({**trade.tables(), "order": orders})
        for order in orders:
            theirs.put(("order",), order["id"], order)
            assert ours.get(f"order:{order['id']}").ctx.values == order
            assert theirs.get(("order",), order["id"]).value == order
        getting = {
            "ooctx": lambda order: ours.get(f"order:{order['id']}"),
            "LangGraph": lambda order: theirs.get(("order",), order["id"]),
        }
        get, their_get = interleaved(getting, orders, 10).values()
        clerk = ours.as_role(ooctx.Role("clerk", read=["*"], write=["order"]))
        own = ours.as_role(ooctx.Role("own", read=["*"], write=["order"], where=_RULE))
        saving = {
            "ooctx": lambda order: ours.save(schema.Order(**order)),
            "LangGraph": lambda order: theirs.put(("order",), order["id"], order),
            "role": lambda o: clerk.save(schema.Order(**o | {"id": f"clerk-{o['id']}"})),
            "rule": lambda o: own.save(schema.Order(**o | {"id": f"own-{o['id']}"})),
        }
        save, put, role, rule = interleaved(saving, plain, waits=True).values()
        last = plain[-1]["id"]
        assert ours.get(f"order:{last}").ctx.values == theirs.get(("order",), last).value
    return [
        compared("Warm `get` of an order with its items", get, "LangGraph `get`", their_get, 0.5),
        compared("One durable `save` with an index and a link", save, "LangGraph `put`", put, 2),
        compared("The same under a role", role, "no role", save, 1.3),
        compared("The same under a role with a row rule", rule, "no role", save, 1.3),
    ]


def _import(folder, small, large):
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh_process:
        (less, less_memory), (more, more_memory) = (
            fresh_process.submit(_import_alone, folder / f"import-{trade.orders}", trade).result()
            for trade in (small, large)
        )
    tables = peers.flat_tables(large.tables())
    for name, rows in tables.items():
        peers.write_csv(folder / f"{name}.csv", rows)
    with ExitStack() as files:
        start = time.process_time()
        readers = {
            name: csv.reader(files.enter_context(open(folder / f"{name}.csv", newline="")))
            for name in tables
        }
        peers.fill_sqlite(folder / "peer", readers)
        theirs = time.process_time() - start

    with (
        ooctx.open(folder / f"import-{large.orders}", limits=ooctx.Limits(seconds=600)) as store,
        closing(peers.open_sqlite(folder / "peer")) as sql,
    ):
        (totals,) = store.query("MATCH (o:Order) RETURN count(*), sum(o.cents)")
        assert (*totals,) == sql.execute('SELECT count(*), sum(cents) FROM "order"').fetchone()
    work, fewer = f"Import of {large.orders:,} orders and the rest", f"{small.orders:,} orders"
    return [
        compared(f"{work}, CPU time", more, "`csv` and `executemany`", theirs, 10),
        compared("Its time an order", more / large.orders, fewer, less / small.orders, 1.5),
        Row(
            "Its growth of resident memory",
            f"{more_memory / _MIB:.0f} MiB",
            f"{fewer}: {less_memory / _MIB:.0f} MiB",
            f"{more_memory / less_memory:.2f}",
            "at most 2",
            more_memory <= 2 * less_memory,
        ),
    ]


def _import_alone(path, trade):
    """Seconds of CPU to import CSV files, as the peer does, and the peak growth in bytes."""
    process, done, schema = psutil.Process(), Event(), ooctx.load(SCHEMA)
    files = [(name, f"{path}-{name}.csv") for name in trade.tables()]
    for (_, file), rows in zip(files, trade.tables().values(), strict=True):
        peers.write_csv(Path(file), _cells(rows))
    with ooctx.open(":memory:", schema) as store:
        import_files(store, files[:1], Rules())  # loads the code
    sizes = [process.memory_info().rss]

    def sample():
        while not done.wait(0.05):
            sizes.append(process.memory_info().rss)

    Thread(target=sample, daemon=True).start()
    start = time.process_time()
    with ooctx.open(path, schema) as store:
        import_files(store, files, Rules(), notices=[])  # as the command does
    done.set()
    return time.process_time() - start, max(sizes) - sizes[0]


def _cells(rows):
    """A header, and then the rows, with an order's items as JSON in one cell."""
    for number, row in enumerate(rows):
        if not number:
            yield row.keys()
        yield [json.dumps(value) if isinstance(value, list) else value for value in row.values()]


def _codec(schema, orders):
    compact = json.JSONEncoder(separators=(",", ":")).encode
    objects = [_as_object(schema, order) for order in orders]
    encoded, texts = list(map(bytes, objects)), [compact(order).encode() for order in orders]
    assert list(map(schema.Order.parse, encoded)) == objects
    rivals = {
        "encode": lambda n: bytes(objects[n]),
        "dumps": lambda n: compact(orders[n]).encode(),
        "decode": lambda n: schema.Order.parse(encoded[n]),
        "loads": lambda n: json.loads(texts[n]),
    }
    encode, dumps, decode, loads = interleaved(rivals, range(len(orders)), 10).values()
    ours, theirs = (statistics.mean(map(len, each)) for each in (encoded, texts))
    sizes = f"{ours:.0f} bytes", f"compact JSON: {theirs:.0f} bytes", f"{ours / theirs:.2f}"
    return [
        Row("An encoded order", *sizes),
        compared("Encoding it from its object", encode, "`json`, from a dict", dumps),
        compared("Decoding it to its object", decode, "`json`, to a dict", loads),
    ]
