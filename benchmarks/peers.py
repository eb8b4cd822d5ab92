"""The same graph in Ladybug, in SQLite tables and in NetworkX."""

import csv
import sqlite3
import tempfile
import warnings
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path

import ladybug
import networkx

from benchmarks.data import Trade, cached

# Every look-up that a query makes is answered from one index alone.
SQL_TABLES = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    CREATE TABLE supplier (id INTEGER PRIMARY KEY, name);
    CREATE TABLE product (id INTEGER PRIMARY KEY, name, supplier_id INTEGER);
    CREATE TABLE customer (id TEXT PRIMARY KEY, name, city) WITHOUT ROWID;
    CREATE TABLE "order" (
        id TEXT PRIMARY KEY, customer_id TEXT, status, channel, cents INTEGER
    ) WITHOUT ROWID;
    CREATE TABLE item (
        order_id TEXT, product_id INTEGER, quantity INTEGER, PRIMARY KEY (order_id, product_id)
    ) WITHOUT ROWID;
    CREATE INDEX product_by_supplier ON product (supplier_id);
    CREATE INDEX customer_by_city ON customer (city);
    CREATE INDEX order_by_customer ON "order" (customer_id, cents);
    CREATE INDEX order_by_status ON "order" (status);
    CREATE INDEX item_by_product ON item (product_id);
"""
_LADYBUG_TABLES = {
    "Supplier": "NODE TABLE Supplier(id INT64 PRIMARY KEY, name STRING)",
    "Product": "NODE TABLE Product(id INT64 PRIMARY KEY, name STRING)",
    "Customer": "NODE TABLE Customer(id STRING PRIMARY KEY, name STRING, city STRING)",
    "`Order`": "NODE TABLE `Order`"
    "(id STRING PRIMARY KEY, status STRING, channel STRING, cents INT64)",
    "SUPPLIED_BY": "REL TABLE SUPPLIED_BY(FROM Product TO Supplier, MANY_ONE)",
    "PLACED_BY": "REL TABLE PLACED_BY(FROM `Order` TO Customer, MANY_ONE)",
    "`CONTAINS`": "REL TABLE `CONTAINS`(FROM `Order` TO Product, quantity INT64)",
}


def flat_tables(tables: dict[str, Iterable[dict]]) -> dict[str, list[tuple]]:
    """The rows of `SQL_TABLES`."""
    flat = {name: [] for name in (*tables, "item")}
    for name, rows in tables.items():
        for row in rows:
            flat[name].append(tuple(value for field, value in row.items() if field != "items"))
            flat["item"] += [(row["id"], *item.values()) for item in row.get("items", ())]
    return flat


def write_csv(path: Path, rows: Iterable[Iterable]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def fill_sqlite(path: Path, tables: dict[str, Iterable]) -> None:
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executescript(SQL_TABLES)
        for name, rows in tables.items():
            marks = ", ".join("?" for _ in connection.execute(f'PRAGMA table_info("{name}")'))
            connection.executemany(f'INSERT INTO "{name}" VALUES ({marks})', rows)


def sqlite_file(name: str, tables: Callable[[], dict]) -> Path:
    return cached(f"sqlite-{name}", lambda path: fill_sqlite(path, flat_tables(tables())))


def open_sqlite(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path)
    connection.execute("SELECT 1 FROM supplier")  # reading the schema is part of opening
    return connection


class Ladybug:
    def __init__(self, trade: Trade) -> None:
        path = cached(f"ladybug-{ladybug.__version__}-{trade.orders}", lambda p: _copy(trade, p))
        self._database = ladybug.Database(path, read_only=True)

    def rivals(self, query: str) -> dict[str, Callable[[dict], list]]:
        """The prepared query on one thread and on all. Either can be the faster."""
        query = query.replace(":Order", ":`Order`").replace(":CONTAINS", ":`CONTAINS`")
        return {"Ladybug": self._prepared(query, 1), "Ladybug, all cores": self._prepared(query, 0)}

    def close(self) -> None:
        self._database.close()

    def _prepared(self, query, threads):
        connection = ladybug.Connection(self._database, num_threads=threads)
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            statement = connection.prepare(query)
        return lambda params: connection.execute(statement, params).get_all()


def _copy(trade, path):
    flat = flat_tables(trade.tables())
    contents = [
        flat["supplier"],
        [row[:2] for row in flat["product"]],
        flat["customer"],
        [(row[0], *row[2:]) for row in flat["order"]],
        [row[::2] for row in flat["product"]],
        [row[:2] for row in flat["order"]],
        flat["item"],
    ]
    with (
        tempfile.TemporaryDirectory() as folder,
        ladybug.Database(path) as database,
        ladybug.Connection(database) as connection,
    ):
        file = Path(folder, "rows.csv")
        for (name, definition), rows in zip(_LADYBUG_TABLES.items(), contents, strict=True):
            write_csv(file, rows)
            connection.execute(f"CREATE {definition}")
            connection.execute(f"COPY {name} FROM '{file.as_posix()}' (header = false)")


def network(trade: Trade) -> networkx.MultiDiGraph:
    """Nodes are tokens, and an edge's key is its relation."""
    graph = networkx.MultiDiGraph()
    for name, rows in trade.tables().items():
        for row in rows:
            node = f"{name}:{row['id']}"
            for item in row.pop("items", ()):
                graph.add_edge(node, f"product:{item.pop('product_id')}", "CONTAINS", **item)
            if name == "order":
                graph.add_edge(node, f"customer:{row['customer_id']}", "PLACED_BY")
            if name == "product":
                graph.add_edge(node, f"supplier:{row['supplier_id']}", "SUPPLIED_BY")
            graph.add_node(node, **row)
    return graph
