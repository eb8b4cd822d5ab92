import json
import shlex
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import ooctx
from ooctx.cli import main

SHOP = Path(__file__).parents[2] / "docs/examples/shop.proto"


class Shell:
    """Runs command lines, written without the leading `ooctx`."""

    def run(self, line, **options):
        return CliRunner().invoke(main, shlex.split(line), catch_exceptions=False, **options)

    def text(self, line, **options):
        result = self.run(line, **options)
        assert result.exit_code == 0, result.stderr
        return result.stdout

    def json(self, line, **options):
        return json.loads(self.text(f"{line} --format json", **options))

    def refusal(self, line):
        result = self.run(line)
        assert (result.exit_code != 0, result.stdout) == (True, "")
        assert "Traceback" not in result.stderr
        return result.stderr


@pytest.fixture
def sh(tmp_path, monkeypatch):
    """In a folder that holds shop.proto."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))  # --app adds to it
    (tmp_path / "shop.proto").write_bytes(SHOP.read_bytes())
    return Shell()


@pytest.fixture
def shop(sh, schema):
    """Fills shop.db."""
    order = {"id": "10248", "customer_id": "C-1", "total": "19.90", "placed_at": "2026-03-01"}
    with ooctx.open("shop.db", schema) as store:
        store.import_rows(
            {
                "customer": [{"id": "C-1", "name": "Ann Lee"}, {"id": "C-2", "name": "Lee, Ann"}],
                "product": [{"id": 10248, "name": "true"}],
                "order": [{**order, "note": "refund wanted", "address.zip": "01581"}],
            }
        )
