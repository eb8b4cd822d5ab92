"""The commands that infer, import and export, as someone types them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import ooctx
from tests.cli.conftest import Shell

MANUAL = (Path(__file__).parents[2] / "docs/guide/your-data.md").read_text("utf-8")


@pytest.fixture
def sh(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in re.findall(r"`(\w+\.csv)`:\n\n```csv\n(.*?)```", MANUAL, re.DOTALL):
        Path(name).write_text(text, "utf-8")
    return Shell()


def test_an_export_imports_into_another_store(sh):
    sh.text("infer customers.csv orders.csv -o shop.proto")
    sh.text("init shop.db --schema shop.proto")
    sh.text("import shop.db customers.csv orders.csv")
    sh.text("export shop.db out --format csv")
    sh.text("init copy.db --schema shop.proto")
    sh.text("import copy.db out/order.csv out/customer.csv")
    with ooctx.open("shop.db") as one, ooctx.open("copy.db") as other:
        assert one.get("order:2").ctx.values == other.get("order:2").ctx.values


def test_an_unquoted_comma_writes_nothing(sh):
    sh.text("infer customers.csv -o shop.proto")
    sh.text("init shop.db --schema shop.proto")
    Path("a=b.csv").write_text("id,name\n1,Bo\n2,Lee, Ann\n")
    assert "a=b.csv, line 3: It has 3 cells" in sh.refusal("import shop.db customer=a=b.csv")
    assert "named like 'a=b'" in sh.refusal("import shop.db a=b.csv")
    with ooctx.open("shop.db") as store:
        assert store.revision == 1


def test_infer_replaces_no_file_and_prints_only_the_schema(sh):
    assert "there already" in sh.refusal("infer customers.csv -o orders.csv")
    Path("hits.csv").write_text("ms\n5\n5\n")
    result = sh.run("infer PageView=hits.csv")
    Path("hits.proto").write_text(result.stdout)
    assert "page_view" in ooctx.load("hits.proto").types
    assert "--number-rows" in result.stderr


def test_an_export_of_the_past(sh):
    for line in ("infer customers.csv -o s.proto", "init s.db --schema s.proto"):
        sh.text(line)
    sh.text("import s.db customers.csv")
    assert "0 entities, as of revision 1" in sh.text("export s.db out --at 1 --type customer")


@pytest.mark.skipif(os.name != "posix", reason="It needs a pseudo-terminal")
def test_a_terminal_shows_progress(sh):
    sh.text("infer customers.csv -o shop.proto")
    sh.text("init shop.db --schema shop.proto")
    screen, terminal = os.openpty()
    command = [sys.executable, "-m", "ooctx", "import", "shop.db", "customers.csv"]
    subprocess.run(command, stderr=terminal, check=True, env=os.environ | {"TERM": "xterm"})
    shown = os.read(screen, 2**16)
    os.close(screen), os.close(terminal)
    assert re.search(rb"writing.*2 rows", shown)


@pytest.mark.parametrize(
    ("verb", "file", "text", "said"),
    [
        ("import", "t.csv", "id,name\n1,Bo\n2,O\u2019Neil\n", "line 3: name has a curly quote"),
        ("sync", "t.csv", "id,name\n1,A\xa0B\n2,C\u2013D\n", "line 2: name has a no-break space"),
        ("import", "t.jsonl", '{"id": 1, "to": {"tags": ["a\u2013b"]}}', "line 1: tags .* dash"),
        ("import", "t.csv", "id,city\n1,Oslo \n", "line 2: city .* space.* --trim"),
        (
            "import",
            "t.csv",
            "id,city\n1,Oslo\n2,OSLO.\n",
            "line 3: city has both 'Oslo' and 'OSLO.'",
        ),
        ("import", "t.csv", "id,zip\n1,10115.0\n", "line 2: zip .* '10115.0' .* spreadsheet"),
        ("import", "t.csv", "id,name,size,ip\n1,Zo\xeb,1\xa0000,10.100.100.100\n", None),
        ("import", "t.csv", "id,password\n1,hunter\n2,Hunter\n", None),
    ],
)
def test_text_that_is_not_what_it_looks_like_is_named_once(sh, verb, file, text, said):
    Path(file).write_text(text, "utf-8")
    sh.text(f"infer {file} -o s.proto")
    sh.text("init s.db --schema s.proto")
    result = sh.run(f"{verb} s.db {file}")
    assert "The store is at revision 2" in result.stdout
    named = [bool(re.match(f"{file}, {said}", each)) for each in result.stderr.splitlines()]
    assert named == [True] * bool(said)


@pytest.mark.parametrize(
    ("file", "text", "said"),
    [
        ("t.csv", "id,health.illness\n1,secret\n2,SECRET\n", ""),
        ("t.csv", "id,health.weight\n1,secret\n", "health.weight: The value is not a whole"),
        ("t.jsonl", '{"id": 1, "health": {"weight": "secret"}}', "health.weight: The value is"),
        ("t.jsonl", '{"id": 1, "doses": {"secret": "many"}}', "doses: The value is not a whole"),
        ("t.jsonl", '{"id": 1, "ward": [{"bed": {"pin": "secret"}}]}', "ward: The value is not"),
    ],
)
def test_nothing_within_a_sensitive_field_is_quoted(sh, file, text, said):
    Path("s.proto").write_text("""syntax = "proto3"; import "ooctx/options.proto";
        message Health { string illness = 1; int32 weight = 2; }
        message Bed { string pin = 1 [(ooctx.field).sensitive = true]; }
        message Ward { Bed bed = 1; }
        message T {
          option (ooctx.entity) = {};
          int32 id = 1;
          Health health = 2 [(ooctx.field).sensitive = true];
          map<string, int32> doses = 3 [(ooctx.field).sensitive = true];
          Ward ward = 4;
        }""")
    Path(file).write_text(text)
    sh.text("init s.db --schema s.proto")
    shown = (sh.refusal if said else sh.text)(f"import s.db {file}")
    assert said in shown
    assert "secret" not in shown + sh.run(f"import s.db {file}").stderr
