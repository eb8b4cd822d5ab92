"""The operations as commands."""

import json
import os
import pty
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import pytest

import ooctx
from tests.cli.conftest import SHOP, Shell
from tests.operations.shop import fill


@pytest.fixture
def sh(tmp_path, monkeypatch, schema):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))  # --app adds to it
    with ooctx.open("shop.db", schema) as store:
        fill(store)
    return Shell()


def on_terminal(*arguments, typed=b""):
    screen, terminal = pty.openpty()
    command, shown = [sys.executable, "-m", "ooctx", *arguments], b""
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    with subprocess.Popen(command, env={**os.environ, "TERM": "xterm"}, **streams):
        os.close(terminal)
        os.write(screen, typed)
        with suppress(OSError):  # how Linux says that the other end has closed
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    return shown.decode()


def test_backup_restore_list_and_drop(sh):
    held = sh.json("backup shop.db shop.backup")
    assert sh.json("restore shop.db shop.backup --namespace copy") == held
    assert "isn't empty" in sh.refusal("restore shop.db shop.backup")
    assert "no folder nowhere" in sh.refusal("backup shop.db nowhere/shop.backup")
    assert sh.text("namespaces shop.db") == "copy\ndefault\n"
    sh.text("drop-namespace shop.db default --yes")
    assert sh.json("namespaces shop.db") == ["copy"]


@pytest.mark.parametrize(
    "line",
    ["compact shop.db --keep 0", "purge shop.db customer:C-1", "drop-namespace shop.db default"],
)
def test_a_script_must_say_yes(sh, line):
    assert "--yes" in sh.refusal(line)
    sh.text("get shop.db customer:C-1@2")
    sh.text(f"{line} --yes")
    sh.refusal("get shop.db customer:C-1@2")


def test_a_terminal_is_asked_and_shown_progress(sh):
    shown = on_terminal("purge", "shop.db", "order:O-1", typed=b"n\n")
    assert "This would delete parcel:O-1/1" in shown
    sh.text("get shop.db order:O-1")
    assert "erasing" in on_terminal("purge", "shop.db", "order:O-1", typed=b"y\n")
    sh.refusal("get shop.db order:O-1")


def test_check_exits_0_only_if_all_agree(sh):
    assert "agree" in sh.text("check shop.db")
    with closing(sqlite3.connect("shop.db", isolation_level=None)) as database:
        database.execute("DELETE FROM ooctx_postings WHERE key = 'customer:C-2'")
    result = sh.run("check shop.db --format json")
    assert (result.exit_code, json.loads(result.stdout)["counts"]) == (1, {"index": 1})
    assert "Order.customer_id disagrees with order:O-1" in sh.run("check shop.db").stdout
    assert "Repaired 1 index entry" in sh.text("check shop.db --repair")
    assert sh.json("check shop.db")["ok"]
    assert "no store" in sh.refusal("check shpo.db")


def test_init_shows_a_plan_and_applies_it(sh):
    text = SHOP.read_text().replace("int32 stock = 3;", "reserved 3; string colour = 9;")
    Path("shop.proto").write_text(text)
    line, plan = "init shop.db --schema shop.proto", ["remove field Product.stock"]
    plan.append("add field Product.colour")
    assert sh.json(f"{line} --dry-run")["plan"] == plan
    assert "colour" not in sh.text("describe shop.db")
    assert sh.text(line).splitlines()[:2] == plan
    assert "colour" in sh.text("describe shop.db")
    assert sh.json(line)["plan"] == []
    Path("shop.proto").write_text(text.replace("string colour", "int32 colour"))
    assert "held string" in sh.refusal(line)


def test_init_forgets_behaviour_when_told(sh):
    Path("app.py").write_text(
        f"import ooctx\nschema = ooctx.load({str(SHOP)!r})\n@schema.extend\n"
        "class Product(schema.Product):\n    def on_delete(self): pass\n"
    )
    assert sh.json("init shop.db --app app.py")["plan"] == ["add the behaviour of product"]
    assert "--app" in sh.refusal("purge shop.db product:1 --yes")
    sh.text(f"init shop.db --schema {SHOP} --forget-behaviour")
    sh.text("update shop.db product:1 stock=1")
