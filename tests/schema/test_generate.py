"""The typed module, as mypy and Python see it."""

import ast
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import ooctx
from ooctx.schema.generate import write_module

HERE = Path(__file__).parent
SHOP = HERE.parents[1] / "docs/examples/shop.proto"

GOOD = """
from decimal import Decimal
from typing import assert_type

import every
import odd
import ooctx
import shop
from shop import schema

@schema.extend
class Order(shop.Order):
    @property
    def units(self) -> int:
        return sum(item.quantity for item in self.items)

    @ooctx.action
    def discount(self, amount: Decimal) -> Decimal:
        self.total -= amount
        return self.total

with ooctx.open(":memory:", schema) as store:
    store.save(schema.Customer(id="C", tags=["new"]))
    store.save(Order(id="O", customer_id="C", total=Decimal(9), items=[Order.Item(quantity=2)]))
    order = store.get(Order.token_for("O"))
    assert order.customer and order.status is shop.Status.OPEN
    assert_type(order.customer.orders, list[shop.Order])
    assert_type(every.Tree.Leaf().outer, every.Tier)
    assert_type(every.Tree.Leaf().own, every.Tree.Leaf.Tier)
    assert_type(every.Names(self="a", from_="b").list, list[str])
    assert odd.schema_(list=odd.list_(), in_=odd.None_()).in_
    print(order.units, order.discount(Decimal(1)), len(order.customer.orders))
"""

BAD = """import shop
shop.Order(idd="O")
shop.Order(id=5)
shop.Order().totl
shop.Order().priority = "high"
shop.Order().customer.name
shop.Customer().orders = []
shop.Status.LOST
shop.Order.Item(quantity="2")
shop.schema.Order(status=7.5)
"""

ODD = '''syntax = "proto3";
// Ends with a backslash \\
message list {}
// """; raise SystemExit("escaped") # \\N{ \u2028 {braces} "
message None { message load {} message _Schema {} load it = 1; }
message schema { list list = 1; None in = 2; }
'''


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated")
    (folder / "odd.proto").write_text(ODD, "utf-8")
    write_module([SHOP], folder / "shop.py")
    write_module([HERE / "everything.proto"], folder / "every.py")
    write_module([folder / "odd.proto"], folder / "odd.py")
    (folder / "odd.proto").unlink()
    (folder / "good.py").write_text(GOOD)
    (folder / "bad.py").write_text(BAD)
    return folder


def test_mypy_passes_a_good_program_and_finds_each_fault_of_a_bad_one(folder):
    root = Path(ooctx.__file__).parent.parent
    # A cache that outlasts the run spares mypy from reading every library again.
    flags = ["--strict", "--follow-imports=silent", f"--cache-dir={root / '.mypy_cache/generated'}"]
    files = ["good.py", "bad.py", "shop.py", "every.py", "odd.py"]
    report = subprocess.run(
        [sys.executable, "-m", "mypy", *flags, *files],
        cwd=folder,
        env={**os.environ, "MYPYPATH": str(root)},
        capture_output=True,
        text=True,
    )
    faults = set(re.findall(r"^(\S+):(\d+): error", report.stdout, re.MULTILINE))
    assert faults == {("bad.py", str(line)) for line in range(2, 11)}, report.stdout + report.stderr


def test_the_good_program_runs_from_anywhere(folder, tmp_path):
    run = subprocess.run([sys.executable, folder / "good.py"], cwd=tmp_path, capture_output=True)
    assert run.stdout.split() == [b"2", b"8.00", b"1"], run.stderr.decode()


def test_comments_become_docstrings_and_stay_there(folder):
    tree = ast.parse((folder / "odd.py").read_text("utf-8"))
    docs = {n.name: ast.get_docstring(n) for n in ast.walk(tree) if isinstance(n, ast.ClassDef)}
    assert docs["list_"] == "Ends with a backslash \\"
    assert docs["None_"] == '"""; raise SystemExit("escaped") # \\N{ {braces} "'


def test_its_schema_is_the_one_that_load_gives(folder):
    assert runpy.run_path(str(folder / "shop.py"))["schema"].files == ooctx.load(SHOP).files


def test_it_replaces_only_what_it_wrote(folder, tmp_path):
    output = tmp_path / "new/shop.py"
    for _ in range(2):
        write_module([SHOP], output)
    assert output.read_text() == (folder / "shop.py").read_text()
    output.write_text("mine = 1")
    with pytest.raises(ooctx.AlreadyExists, match="shop.py"):
        write_module([SHOP], output)
    assert output.read_text() == "mine = 1"
    with pytest.raises(ooctx.Unavailable, match="Can't write"):
        write_module([SHOP], tmp_path)
