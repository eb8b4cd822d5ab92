"""Writes a store and a backup in today's format: python -m tests.operations.formats.make

Run it once for each new format, and never replace the files of one that was released.
"""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import ooctx
from ooctx.storage import formats
from ooctx.transfer import archive
from tests.operations.shop import fill

HERE = Path(__file__).parent


def main():
    schema = ooctx.load(HERE.parents[2] / "docs/examples/shop.proto")
    moment = datetime(2026, 3, 1, 9, tzinfo=UTC)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "shop.db")
        with ooctx.open(path, schema, actor="clerk", clock=lambda: moment) as store:
            fill(store)
        ooctx.admin.backup(path, Path(folder, "backup"))
        with closing(sqlite3.connect(path)) as database:
            database.execute("VACUUM")
        shutil.copyfile(path, HERE / f"{formats.current()}.sqlite")
        shutil.copyfile(Path(folder, "backup"), HERE / f"{archive.FORMAT}.backup")


if __name__ == "__main__":
    main()
