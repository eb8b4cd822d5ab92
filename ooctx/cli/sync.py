"""The command that keeps types equal to someone's own files or database."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from datetime import timedelta
from time import sleep
from typing import TYPE_CHECKING, Any

import click

from ooctx.cli.files import Typed, load_options, report_answer, source_options
from ooctx.cli.group import main
from ooctx.cli.options import (
    Assignments,
    Location,
    branch_option,
    format_option,
    located,
    on_branch,
)
from ooctx.cli.output import Answer, counted, printable, show
from ooctx.cli.progress import progress_bar
from ooctx.errors import Error

if TYPE_CHECKING:
    from ooctx.transfer.load.tables import SyncReport


def _span(ctx: click.Context, _: click.Parameter, given: str | None) -> timedelta | None:
    from ooctx.schema.declarations import parse_lifetime

    if given is None:
        return None
    if span := parse_lifetime(given):
        return span
    raise click.BadParameter(f"{given!r} is no span of time, such as 30s, 5m or 1h.")


@main.command()
@located("app", "actor")
@source_options
@load_options
@click.option("--since", metavar="COLUMN", help="Read only the rows whose timestamp has moved on.")
@click.option(
    "--overlap",
    default="1h",
    show_default=True,
    callback=_span,
    metavar="SPAN",
    help="With --since, how late a row may commit. A PostgreSQL table needs none.",
)
@click.option("--every", callback=_span, metavar="SPAN", help="Repeat until Ctrl-C, such as 5m.")
@click.option("--yes", is_flag=True, help="Confirm an empty source, or deleting most of a type.")
@click.option("--cascade", is_flag=True, help="Let deletions cascade to types that aren't synced.")
@click.option("--reason", default="Sync", help="Why, for the history.")
@click.option("--dry-run", is_flag=True, help="Check everything, and write nothing.")
@branch_option
@format_option()
def sync(
    location: Location,
    files: Typed,
    every: timedelta | None,
    yes: bool,
    timezone: str,
    rename: Assignments,
    reason: str,
    dry_run: bool,
    branch: str | None,
    format: str,
    **rest: Any,
) -> None:
    """Make types equal to files or a SQL database: create, update and delete.

    Sources are as for `ooctx import`. Fields that the source has no column for keep their values.

    \b
    ooctx sync shop.db customers.csv orders.csv
    ooctx sync shop.db postgresql://ann@localhost/shop --since updated_at --every 1m
    """
    from ooctx.cli.transfers import sync_files
    from ooctx.transfer.load.rows import Rules

    own = {
        name: rest.pop(name)
        for name in ("cascade", "since", "overlap", "hooks", "tables", "encoding")
    }
    rules = Rules(timezone, rename=rename.texts, **rest)
    own["options"] = {"reason": reason, "dry_run": dry_run}
    with location.open() as opened:
        store = on_branch(opened, branch)

        def run(*, confirm: bool, notices: list[str] | None = None) -> SyncReport:
            with redirect_stdout(sys.stderr), progress_bar() as progress:
                return sync_files(
                    store, files, rules, confirm=confirm, progress=progress, notices=notices, **own
                )

        # A mistake in the first run ends the command, and --yes speaks for that run alone.
        notices: list[str] = []
        show(_answer(run(confirm=yes, notices=notices), dry_run, notices), format)
        while every:
            sleep(every.total_seconds())
            try:
                if (report := run(confirm=False)).changed:
                    show(_answer(report, dry_run), format)
            except Error as error:
                click.echo(printable(f"Error: {error}", lines=True), err=True)


def _answer(report: SyncReport, dry_run: bool, notices: Sequence[str] = ()) -> Answer:
    answer = report_answer(report, dry_run, notices, deleted=report.deleted)
    kept = {
        f"{counted(report.unlinked, 'entity')} lost a link to what was deleted.": report.unlinked,
        f"Kept {counted(report.kept_notes, 'note')} about what was deleted.": report.kept_notes,
    }
    return replace(answer, shown=[*answer.shown, *(line for line, count in kept.items() if count)])
