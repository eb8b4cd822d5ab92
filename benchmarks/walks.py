"""The anchored queries, each written for every rival.

Ladybug lets a match use an edge twice and openCypher doesn't. No answer here depends on that.
"""

import json
import random
import sqlite3
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from benchmarks.data import Trade
from ooctx import ContextStore

_FRONTIER = "IN (SELECT value FROM json_each(:frontier))"
_ORDERS_OF_CUSTOMER = 'SELECT id FROM "order" WHERE customer_id = :id'
_PRODUCTS_IN = f"SELECT DISTINCT product_id FROM item WHERE order_id {_FRONTIER}"
_ORDERS_WITH = f"SELECT DISTINCT order_id FROM item WHERE product_id {_FRONTIER}"
_CUSTOMERS_OF = f'SELECT DISTINCT customer_id FROM "order" WHERE id {_FRONTIER}'
_LARGEST = """SELECT id, cents FROM "order" WHERE customer_id = :id AND cents > 20000
              ORDER BY cents DESC, id LIMIT 3"""


class Walk(NamedTuple):
    name: str
    anchor: str
    cypher: str
    hops: list[str]  # SQL, a statement for each frontier
    join: str  # SQL, all in one statement
    network: Callable  # of a NetworkX graph and the anchor's node

    def anchors(self, trade: Trade, count: int) -> list[dict]:
        """Parameters, no two the same."""
        customers = self.anchor == "customer"
        numbers = range(trade.customers) if customers else range(1, trade.suppliers + 1)
        chosen = random.Random(self.name).sample(numbers, min(count, len(numbers)))
        return [{"id": f"C{n}" if customers else n} for n in chosen]

    def by_query(self, store: ContextStore, params: dict) -> list:
        return store.query(self.cypher, params).rows

    def by_hops(self, connection: sqlite3.Connection, params: dict) -> list:
        rows = connection.execute(self.hops[0], params).fetchall()
        for statement in self.hops[1:]:
            frontier = json.dumps([row[0] for row in rows])
            rows = connection.execute(statement, {**params, "frontier": frontier}).fetchall()
        return rows

    def by_join(self, connection: sqlite3.Connection, params: dict) -> list:
        return connection.execute(self.join, params).fetchall()


def _step(adjacency, nodes, relation):
    return {far for node in nodes for far, keys in adjacency[node].items() if relation in keys}


def _ids(graph, nodes):
    fields = graph.nodes
    return [(fields[node]["id"],) for node in nodes]


def _largest(graph, customer):
    orders = (graph.nodes[order] for order in graph.pred[customer])
    rows = [(order["id"], order["cents"]) for order in orders if order["cents"] > 20000]
    return sorted(rows, key=lambda row: (-row[1], row[0]))[:3]


def _quantities(graph, customer):
    totals = Counter()
    for order in graph.pred[customer]:
        for product, keys in graph.succ[order].items():
            if "CONTAINS" in keys:
                totals[graph.nodes[product]["name"]] += keys["CONTAINS"]["quantity"]
    return list(totals.items())


def _products(graph, customer):
    return _step(graph.succ, graph.pred[customer], "CONTAINS")


def _buyers(graph, products):
    orders = {order for product in products for order in graph.pred[product]}
    return _step(graph.succ, orders, "PLACED_BY")


WALKS = [
    Walk(
        "1 hop: a customer's orders",
        "customer",
        "MATCH (:Customer {id: $id})<-[:PLACED_BY]-(o:Order) RETURN o.id",
        [_ORDERS_OF_CUSTOMER],
        _ORDERS_OF_CUSTOMER,
        lambda graph, customer: _ids(graph, graph.pred[customer]),
    ),
    Walk(
        "1 hop: the largest three, filtered and sorted",
        "customer",
        """MATCH (:Customer {id: $id})<-[:PLACED_BY]-(o:Order) WHERE o.cents > 20000
           RETURN o.id, o.cents ORDER BY o.cents DESC, o.id LIMIT 3""",
        [_LARGEST],
        _LARGEST,
        _largest,
    ),
    Walk(
        "2 hops: quantities by product name",
        "customer",
        """MATCH (:Customer {id: $id})<-[:PLACED_BY]-(:Order)-[item:CONTAINS]->(p:Product)
           RETURN p.name, sum(item.quantity)""",
        [
            _ORDERS_OF_CUSTOMER,
            f"""SELECT name, sum(quantity) FROM item JOIN product ON product.id = product_id
                WHERE order_id {_FRONTIER} GROUP BY name""",
        ],
        """SELECT name, sum(quantity) FROM "order" o JOIN item ON order_id = o.id
           JOIN product ON product.id = product_id WHERE customer_id = :id GROUP BY name""",
        _quantities,
    ),
    Walk(
        "3 hops: a customer's suppliers",
        "customer",
        """MATCH (:Customer {id: $id})<-[:PLACED_BY]-(:Order)-[:CONTAINS]->(:Product)
                 -[:SUPPLIED_BY]->(s:Supplier)
           RETURN DISTINCT s.id""",
        [
            _ORDERS_OF_CUSTOMER,
            _PRODUCTS_IN,
            f"SELECT DISTINCT supplier_id FROM product WHERE id {_FRONTIER}",
        ],
        """SELECT DISTINCT supplier_id FROM "order" o JOIN item ON order_id = o.id
           JOIN product ON product.id = product_id WHERE customer_id = :id""",
        lambda graph, c: _ids(graph, _step(graph.succ, _products(graph, c), "SUPPLIED_BY")),
    ),
    Walk(
        "3 hops: a supplier's customers",
        "supplier",
        """MATCH (:Supplier {id: $id})<-[:SUPPLIED_BY]-(:Product)<-[:CONTAINS]-(:Order)
                 -[:PLACED_BY]->(c:Customer)
           RETURN DISTINCT c.id""",
        ["SELECT id FROM product WHERE supplier_id = :id", _ORDERS_WITH, _CUSTOMERS_OF],
        """SELECT DISTINCT customer_id FROM product CROSS JOIN item ON product_id = product.id
           CROSS JOIN "order" o ON o.id = order_id WHERE supplier_id = :id""",
        lambda graph, supplier: _ids(graph, _buyers(graph, graph.pred[supplier])),
    ),
    Walk(
        "4 hops: who bought the same products",
        "customer",
        """MATCH (c:Customer {id: $id})<-[:PLACED_BY]-(:Order)-[:CONTAINS]->(:Product)
                 <-[:CONTAINS]-(:Order)-[:PLACED_BY]->(other:Customer)
           WHERE other.id <> $id RETURN DISTINCT other.id""",
        [
            _ORDERS_OF_CUSTOMER,
            _PRODUCTS_IN,
            _ORDERS_WITH,
            f"{_CUSTOMERS_OF} AND customer_id <> :id",
        ],
        """SELECT DISTINCT theirs.customer_id FROM "order" own
           CROSS JOIN item a ON a.order_id = own.id
           CROSS JOIN item b ON b.product_id = a.product_id
           CROSS JOIN "order" theirs ON theirs.id = b.order_id
           WHERE own.customer_id = :id AND theirs.customer_id <> :id""",
        lambda graph, c: _ids(graph, _buyers(graph, _products(graph, c)) - {c}),
    ),
]
