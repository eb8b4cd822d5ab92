"""The commands for people's own files and databases: infer, import and export."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, Literal

import click

import ooctx
from ooctx.cli.group import main
from ooctx.cli.options import (
    NEW_FILE,
    Assignments,
    Location,
    as_of,
    assignments_option,
    at_option,
    branch_option,
    format_option,
    located,
    on_branch,
    store_command,
)
from ooctx.cli.output import Answer, Table, counted, printable, show
from ooctx.cli.progress import progress_bar

Typed = Sequence[tuple[str | None, str]]


def _typed(ctx: click.Context, _: click.Parameter, given: Sequence[str]) -> Typed:
    """An `=` may also be part of a file's name or of a URL."""
    found = []
    for each in given:
        match = None if os.path.exists(each) else re.fullmatch(r"([\w.-]+)=(.+)", each, re.DOTALL)
        found.append((match[1], os.path.expanduser(match[2])) if match else (None, each))
    return found


def _tables(ctx: click.Context, _: click.Parameter, given: Sequence[str]) -> dict[str, str | None]:
    return {name: kind or None for kind, _, name in (each.rpartition("=") for each in given)}


def source_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """What `infer`, `import` and `sync` take, so that one line serves for all."""
    options = (
        click.argument("files", nargs=-1, required=True, callback=_typed, metavar="[TYPE=]FILE..."),
        click.option(
            "--table",
            "tables",
            multiple=True,
            callback=_tables,
            metavar="[TYPE=]NAME",
            help="Only this table or sheet. May be repeated.",
        ),
        click.option(
            "--separator",
            metavar="CHAR",
            callback=lambda ctx, option, given: "\t" if given in ("tab", "\\t") else given,
            help="Of CSV files, such as ';' or tab.",
        ),
        click.option(
            "--header",
            type=click.IntRange(1),
            metavar="LINE",
            help="The line that names the columns.",
        ),
        click.option(
            "--no-header",
            is_flag=True,
            help="There is none. The columns are column_1, column_2 and so on.",
        ),
        click.option(
            "--footer", type=click.Choice(["skip", "keep"]), help="Last rows that look like totals."
        ),
        click.option(
            "--null", multiple=True, metavar="TEXT", help="Means no value. May be repeated."
        ),
        click.option("--trim", is_flag=True, help="Drop the spaces around each text."),
        click.option("--decimal-mark", type=click.Choice([".", ","]), help="Settles 1,234."),
        click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="Settles 03/04/2026."),
        click.option("--encoding", default="utf-8-sig", help="Such as cp1252.  [default: UTF-8]"),
    )

    @wraps(function)
    def run(*args: Any, header: int | None, no_header: bool, **rest: Any) -> Any:
        if no_header and header:
            raise click.UsageError("Give --header or --no-header, not both.")
        return function(*args, header=0 if no_header else header, **rest)

    for option in reversed(options):
        option(run)
    return run


def load_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """How `import` and `sync` turn rows into entities."""
    options = (
        click.option(
            "--hooks",
            type=click.Choice(["run", "skip"]),
            help="Needed if a type has hooks. With run, all is one transaction.",
        ),
        click.option(
            "--timezone", default="UTC", show_default=True, help="Of times that have none."
        ),
        assignments_option(
            "--rename", metavar="COLUMN=FIELD", help="Read a column as a field of another name."
        ),
        click.option("--ignore", multiple=True, metavar="COLUMN", help="Leave a column out."),
    )
    for option in reversed(options):
        function = option(function)
    return function


@main.command()
@source_options
@click.option("--output", "-o", type=NEW_FILE, help="A new file to write, in place of stdout.")
def infer(
    files: Typed, tables: dict[str, str | None], encoding: str, output: Path | None, **rules: Any
) -> None:
    """Draft a .proto schema from CSV, JSON or Excel files, or from a SQL database's URL.

    \b
    ooctx infer customers.csv orders.json -o shop.proto
    ooctx infer postgresql://ann@localhost/shop -o shop.proto
    """
    from ooctx.storage.files import named_if_full
    from ooctx.transfer.infer import inference
    from ooctx.transfer.load.rows import Rules

    if output and output.exists():
        raise click.ClickException(f"{output} is there already. Delete it, or name another file.")
    with progress_bar() as progress:
        proto, warnings = inference.infer(
            files, Rules(**rules), tables=tables, encoding=encoding, progress=progress
        )
    if output:
        with named_if_full(output):
            output.write_bytes(proto.encode())
        click.echo(f"Wrote {click.format_filename(output)}. Read it, then run `ooctx init`.")
    else:
        click.echo(proto.encode(), nl=False)
    for warning in warnings:
        click.echo(printable(warning), err=True)


@store_command("import")
@source_options
@load_options
@click.option("--number-rows", is_flag=True, help="Count from 1 where no column holds the key.")
@click.option("--reason", default="Import", help="Why, for the history.")
@click.option("--dry-run", is_flag=True, help="Check everything, and write nothing.")
def import_(
    store: ooctx.ContextStore,
    files: Typed,
    tables: dict[str, str | None],
    hooks: Literal["run", "skip"] | None,
    timezone: str,
    encoding: str,
    rename: Assignments,
    reason: str,
    dry_run: bool,
    **rules: Any,
) -> Answer:
    """Import CSV, JSON, JSON Lines or Excel files in any order, or a SQL database by its URL.

    All is checked before anything is written. An import that was interrupted can be run again.

    \b
    ooctx import shop.db customers.csv order=sales-2026.json
    ooctx import shop.db postgresql://ann@localhost/shop
    """
    from ooctx.cli.transfers import import_files
    from ooctx.transfer.load.rows import Rules

    notices: list[str] = []
    with progress_bar() as progress:
        report = import_files(
            store,
            files,
            Rules(timezone, rename=rename.texts, **rules),
            hooks=hooks,
            tables=tables,
            encoding=encoding,
            options={"reason": reason, "dry_run": dry_run},
            progress=progress,
            notices=notices,
        )
    return report_answer(report, dry_run, notices)


def report_answer(
    report: ooctx.ImportReport, dry_run: bool, notices: Sequence[str], **more: dict[str, int]
) -> Answer:
    counts = {
        "created": report.created,
        "updated": report.updated,
        **more,
        "unchanged": report.unchanged,
    }
    prefixes = dict.fromkeys(prefix for each in counts.values() for prefix in each)
    rows = [[prefix, *(each.get(prefix, 0) for each in counts.values())] for prefix in prefixes]
    total = counted(sum(sum(each.values()) for each in counts.values()), "entity")
    ending = (
        "A dry run: nothing was written"
        if dry_run
        else f"The store is at revision {report.revision}"
    )
    table = Table(["type", *counts], rows)
    return Answer(report, [table, f"{total}. {ending}."], notices)


@main.command()
@located()
@click.argument("folder", type=click.Path(path_type=Path))
@format_option("jsonl", "csv")
@click.option("--type", "types", multiple=True, help="Only this entity type. May be repeated.")
@at_option
@branch_option
def export(
    location: Location,
    folder: Path,
    format: Literal["jsonl", "csv"],
    types: Sequence[str],
    at: str | None,
    branch: str | None,
) -> None:
    """Write a file for each type into a new folder. `ooctx import` reads them back.

    \b
    ooctx export shop.db out --format csv
    """
    from ooctx.cli.transfers import export as export_store

    with location.open() as store, progress_bar() as progress:
        made = export_store(as_of(on_branch(store, branch), at), folder, format, types, progress)
    table = Table(["file", "entities"], [[str(folder / name), n] for name, n in made.files.items()])
    total = counted(sum(made.files.values()), "entity")
    show(Answer(made, [table, f"{total}, as of revision {made.revision}."]), "text")
