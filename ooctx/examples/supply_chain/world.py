"""A seeded, made-up supply chain, as rows to import.

One shipment is overdue, and the site that waits for it has run short. Other shipments are late
to no ill effect, and most complaints are about something else.
"""

import random
from datetime import date, timedelta
from decimal import Decimal
from itertools import product
from typing import Any

Row = dict[str, Any]

_SEED = 56
_PORTS = {
    "BEANR": "Antwerp",
    "BRSSZ": "Santos",
    "CNSHA": "Shanghai",
    "KRPUS": "Busan",
    "NLRTM": "Rotterdam",
    "SGSIN": "Singapore",
    "USLAX": "Los Angeles",
}
_MATERIALS = {
    "bearings": "Ball bearings",
    "boards": "Circuit boards",
    "cable": "Shielded cable",
    "cells": "Lithium cells",
    "copper": "Copper wire",
    "gears": "Helical gears",
    "housings": "Aluminium housings",
    "magnets": "Neodymium magnets",
    "resin": "Epoxy resin",
    "seals": "Rubber seals",
    "sensors": "Hall sensors",
    "steel": "Electrical steel",
}
_SITES = ["Brno", "Leeds", "Lyon", "Turin"]
_SUPPLIER_NAMES = (
    ["Alder", "Basalt", "Cobalt", "Fjord", "Harbor", "Kestrel", "Meridian", "Onyx"],
    ["Alloys", "Components", "Industries", "Materials", "Supply", "Trading", "Works"],
)
_CUSTOMER_NAMES = (
    ["Amber", "Birch", "Cedar", "Delta", "Ember", "Flint", "Heron", "Iris", "Juniper", "Lark"],
    ["Bikes", "Boats", "Cranes", "Drones", "Lifts"],
    ["AB", "GmbH", "Ltd"],
)
_CAUSES = ["Customs inspection", "Missed a connection", "Storm at sea"]
_GRIPES = ["The invoice is wrong.", "A crate arrived dented.", "The manual is missing."]
_PLEAS = ["Our order is overdue.", "Still no delivery date.", "Our line stops without this."]


def rows(today: date) -> dict[str, list[Row]]:
    rng = random.Random(_SEED)
    prices = {material: Decimal(rng.randint(150, 9000)) / 100 for material in _MATERIALS}
    stocks: list[Row] = [
        {"id": f"{material}-{site.lower()}", "site": site, "material_id": material, "promised": 0}
        for material, site in product(_MATERIALS, _SITES)
    ]
    suppliers = _suppliers(rng)
    customers = [
        {"id": f"C{n}", "name": " ".join(words)}
        for n, words in enumerate(product(*_CUSTOMER_NAMES), 1)
    ]
    orders = [_order(rng, n, customers, stocks, prices) for n in range(1, 1251)]
    shipments = [_shipment(rng, n, suppliers, stocks, today) for n in range(1, 601)]

    overdue = rng.choice([each for each in shipments if each["status"] == "AT_SEA"])
    overdue["due"] = overdue["eta"] = today - timedelta(3)
    short = overdue["inventory_id"]
    for stock in stocks:
        spare = -overdue["units"] if stock["id"] == short else rng.randint(200, 900)
        stock["on_hand"] = stock["promised"] + spare
    return {
        "port": [{"id": code, "name": name} for code, name in _PORTS.items()],
        "material": [{"id": m, "name": _MATERIALS[m], "unit_price": prices[m]} for m in prices],
        "supplier": suppliers,
        "inventory": stocks,
        "shipment": shipments,
        "customer": customers,
        "sales_order": orders,
        "complaint": _complaints(rng, orders, short),
    }


def _suppliers(rng: random.Random) -> list[Row]:
    return [
        {
            "id": f"S{n}",
            "name": " ".join(words),
            "sla_days": rng.randint(3, 7),
            "port_id": rng.choice(list(_PORTS)),
            "material_ids": rng.sample(list(_MATERIALS), rng.randint(2, 4)),
            "bank_account": f"XX{rng.randrange(10**12):012}",
        }
        for n, words in enumerate(product(*_SUPPLIER_NAMES), 1)
    ]


def _order(
    rng: random.Random, n: int, customers: list[Row], stocks: list[Row], prices: dict[str, Decimal]
) -> Row:
    """An order, whose units are promised from its stocks while it is open."""
    is_open, lines, total = rng.random() < 0.15, [], Decimal(0)
    for stock in rng.sample(stocks, rng.randint(4, 10)):
        units = rng.randint(5, 60)
        lines.append({"inventory_id": stock["id"], "units": units})
        total += units * prices[stock["material_id"]]
        stock["promised"] += units if is_open else 0
    customer = rng.choice(customers)["id"]
    return {"id": n, "customer_id": customer, "open": is_open, "total": total, "lines": lines}


def _shipment(
    rng: random.Random, n: int, suppliers: list[Row], stocks: list[Row], today: date
) -> Row:
    supplier = rng.choice(suppliers)
    stock = rng.choice([s for s in stocks if s["material_id"] in supplier["material_ids"]])
    due = today + timedelta(rng.randint(-180, 30))
    late = due > today and rng.random() < 0.08
    return {
        "id": n,
        "status": "DELAYED" if late else "AT_SEA" if due > today else "RECEIVED",
        "supplier_id": supplier["id"],
        "inventory_id": stock["id"],
        "port_id": supplier["port_id"],
        "units": rng.randint(10, 40) * 10,
        "due": due,
        "eta": due + timedelta(rng.randint(1, supplier["sla_days"]) if late else 0),
        "cause": rng.choice(_CAUSES) if late else "",
    }


def _complaints(rng: random.Random, orders: list[Row], short: str) -> list[Row]:
    found: list[Row] = []
    for order in orders:
        waiting = order["open"] and any(line["inventory_id"] == short for line in order["lines"])
        if rng.random() < (0.7 if waiting else 0 if order["open"] else 0.15):
            text = rng.choice(_PLEAS if waiting else _GRIPES)
            found.append({"id": len(found) + 1, "order_id": order["id"], "text": text})
    return found
