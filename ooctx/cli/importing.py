"""The command that imports files."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import click

import ooctx
from ooctx.cli.options import Assignments, assignments, on_store
from ooctx.cli.output import Answer, Table, counted
from ooctx.cli.progress import progress_bar


def _pairs(ctx: click.Context, _: click.Parameter, given: Sequence[str]) -> list[tuple[str, str]]:
    pairs = [each.partition("=")[::2] for each in given]
    for each, pair in zip(given, pairs, strict=True):
        if not all(pair):
            raise click.BadParameter(f"{each!r} is not TYPE=FILE, such as order=orders.csv.")
    return pairs


@on_store("import")
@click.argument("files", nargs=-1, required=True, callback=_pairs, metavar="TYPE=FILE...")
@click.option("--timezone", default="UTC", show_default=True, help="Of times that have none.")
@click.option("--decimal-mark", type=click.Choice([".", ","]), help="Settles 1.234 and 1,234.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="Settles 03/04/2026.")
@click.option("--encoding", default="utf-8-sig", help="Such as cp1252.  [default: UTF-8]")
@click.option(
    "--rename",
    multiple=True,
    callback=assignments,
    metavar="COLUMN=FIELD",
    help="Read a column as a field of another name.",
)
@click.option("--ignore", multiple=True, metavar="COLUMN", help="Leave a column out.")
@click.option("--reason", default="Import", help="Why, for the history.")
@click.option("--dry-run", is_flag=True, help="Check everything, and write nothing.")
def import_(
    store: ooctx.ContextStore,
    files: Sequence[tuple[str, str]],
    timezone: str,
    encoding: str,
    rename: Assignments,
    reason: str,
    dry_run: bool,
    **rules: Any,
) -> Answer:
    """Import CSV, JSON or JSON Lines files, in any order.

    All is checked before anything is written. An import that was interrupted can be run again.

    \b
    ooctx import shop.db customer=customers.csv order=orders.json
    """
    from ooctx.lifecycle.importing.rows import Rules
    from ooctx.transfer.files import import_files

    with progress_bar() as progress:
        report = import_files(
            store,
            [(name, os.path.expanduser(file)) for name, file in files],
            Rules(timezone, rename=rename.texts, **rules),
            encoding=encoding,
            options={"reason": reason, "dry_run": dry_run},
            progress=progress,
        )
    counts = (report.created, report.updated, report.unchanged)
    rows = [[prefix, *(each[prefix] for each in counts)] for prefix in report.created]
    total = counted(sum(sum(each.values()) for each in counts), "entity", "entities")
    ending = (
        "A dry run: nothing was written"
        if dry_run
        else f"The store is at revision {report.revision}"
    )
    table = Table(["type", "created", "updated", "unchanged"], rows)
    return Answer(report, [table, f"{total}. {ending}."])


COMMANDS = [import_]
