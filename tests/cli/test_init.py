"""`ooctx init` with a migration, and with a server's file."""

import re
from pathlib import Path

import pytest

from tests.test_docs import blocks

PAGE = "docs/operations/migrations.md"
ROLES = """
[roles.support]
read = ["customer.name", "customer.city", "order"]
call = ["order.pay", "order.an_action_of_the_app"]
where = {customer = "this.city = $city"}
[roles.keyless]
write = ["customer.city"]
[roles.elsewhere]
read = ["ticket"]
"""


def edit(old, new):
    file = Path("shop.proto")
    text, count = re.subn(old, new, file.read_text())
    assert count
    file.write_text(text)


def test_the_migration_of_the_manual_prints_what_the_manual_shows(sh):
    before, after = blocks(PAGE, "proto")
    start = 'syntax = "proto3"; import "ooctx/options.proto";\n'
    Path("people.proto").write_text(start + before)
    Path("person.csv").write_text("id,name\nann,Ann Lee\n")
    sh.text("init people.db --schema people.proto")
    sh.text("import people.db person.csv")
    Path("people.proto").write_text(start + after)
    Path("split_names.py").write_text(blocks(PAGE, "python")[0])
    for block in blocks(PAGE, "console"):
        line, _, shown = block.removeprefix("$ ooctx ").partition("\n")
        assert sh.text(line) == shown
    assert sh.json("get people.db person:ann")["fields"]["last_name"] == "Lee"
    assert "has finished already" in sh.text(line)
    assert sh.json(line)["migrations"][0]["finished_before"]


def test_a_failing_function_is_named_with_its_line_and_its_entity(sh, shop):
    Path("m.py").write_text("import ooctx\n@ooctx.migration('Order')\ndef f(order):\n    1 / 0\n")
    message = sh.refusal("init shop.db --migrate m.py")
    assert "m.py, line 4: ZeroDivisionError" in message
    assert "The migration f stopped at order:10248." in message


def test_a_file_without_a_migration_is_refused(sh, shop):
    Path("m.py").write_text("def migrate(order): pass")
    assert "@ooctx.migration" in sh.refusal("init shop.db --migrate m.py")


@pytest.fixture
def config(sh, shop):
    Path("server.toml").write_text(ROLES)
    sh.text("keys create server.toml bot --role support --param city=Oslo")


def test_the_roles_that_a_rename_would_break_are_reported_first(sh, config):
    edit("string city", "string town")
    message = sh.refusal("init shop.db --schema shop.proto --config server.toml")
    places = re.findall(r"^roles\.(\S+):", message, re.M)
    assert places == ["support.read", "support.where", "keyless.write"]
    assert "city" in sh.json("get shop.db customer:C-1")["fields"]
    file = Path("server.toml")
    file.write_text(file.read_text().replace(".city", ".town"))
    assert "city to town" in sh.text("init shop.db --schema shop.proto --config server.toml")


def test_a_renamed_transition_is_reported_and_a_renamed_type_breaks_nothing(sh, config):
    file = Path("shop.proto")
    file.write_text(re.sub(r"\bCustomer\b", "Client", file.read_text()))
    assert "Customer to Client" in sh.text("init shop.db --schema shop.proto --config server.toml")
    edit('"pay"', '"settle"')
    assert "roles.support.call" in sh.refusal(
        "init shop.db --schema shop.proto --config server.toml"
    )


def test_a_schema_that_marks_no_entity_is_told_how_to(sh):
    Path("plain.proto").write_text('syntax = "proto3"; message Thing { string id = 1; }')
    said = sh.text("init plain.db --schema plain.proto")
    assert re.search(r"no entity type.*option \(ooctx.entity\) = \{\};", said)
    assert "already" not in said
