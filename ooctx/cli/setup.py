"""Commands for getting started: the demo, a new store, and a typed module."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import ooctx
from ooctx.cli.answers import changes_table
from ooctx.cli.group import main
from ooctx.cli.options import FILE, NEW_FILE, Location, command, located
from ooctx.cli.output import Answer
from ooctx.cli.progress import progress_bar

if TYPE_CHECKING:
    from ooctx.admin import Migrated

_include = click.option(
    "--include",
    "-I",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder in which to look for imported .proto files.",
)


@main.command()
@click.option(
    "--dir",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default="ooctx-demo",
    show_default=True,
    help="Where to leave the store.",
)
def demo(folder: Path) -> None:
    """Tell a short story on a supply chain, and leave its store to explore."""
    from ooctx.examples import supply_chain
    from ooctx_servers.grpc import Server

    supply_chain.main(folder, Server)


@command()
@located("app", "actor")
@click.option(
    "--schema", "protos", multiple=True, type=FILE, help="A .proto file. May be repeated."
)
@_include
@click.option("--blobs", metavar="PLACE", help="A folder or s3://bucket/prefix for blob fields.")
@click.option("--migrate", type=FILE, help="A Python file of functions to run over the entities.")
@click.option("--config", type=FILE, help="A server's file, whose roles must fit the schema.")
@click.option("--dry-run", is_flag=True, help="Only show the plan.")
@click.option(
    "--forget-behaviour", is_flag=True, help="Free the types that no longer have hooks or actions."
)
def init(
    location: Location,
    protos: Sequence[Path],
    include: Sequence[Path],
    blobs: str | None,
    migrate: Path | None,
    config: Path | None,
    dry_run: bool,
    forget_behaviour: bool,
) -> Answer:
    """Make a store for a schema, or change a store's schema. Shows the plan, and applies it.

    \b
    ooctx init shop.db --schema shop.proto
    ooctx init shop.db --schema shop.proto --migrate split_names.py --config server.toml
    """
    if (protos and location.app) or not (protos or location.app or migrate):
        raise click.UsageError("Give either --schema FILE.proto or --app FILE.py.")
    from ooctx.entry import load_app, load_migrations

    url = location.url
    where: dict[str, Any] = {"namespace": location.namespace, "actor": location.actor}
    if protos or location.app:
        schema = load_app(location.app) if location.app else ooctx.load(*protos, include=include)
    else:
        schema = _stored_schema(location)
    functions = load_migrations(migrate) if migrate else []
    apply = partial(
        ooctx.admin.apply_schema, url, schema, forget_behaviour=forget_behaviour, **where
    )
    if config:
        apply(dry_run=True)  # so that a renamed type knows its earlier names
        _check_roles(config, location, schema)
    # A migration is checked before it applies the schema, unless that frees a type for it.
    plan = apply(dry_run=dry_run or (bool(functions) and not forget_behaviour))
    types = [prefix for prefix, each in schema.types.items() if not each.built_in]
    data: dict[str, Any] = {"plan": plan, "types": types}
    lines: list[Any] = [*plan]
    if not types:
        lines.append(
            "The schema has no entity type. To mark a message as one, import "
            '"ooctx/options.proto" and write `option (ooctx.entity) = {};` in the message.'
        )
    elif not lines:
        lines.append("The store has this schema already.")
    if functions:
        with progress_bar(lines=True) as progress:
            data["migrations"] = ooctx.admin.migrate(
                url, schema, functions, dry_run=dry_run, progress=progress, **where
            )
        lines += [line for each in data["migrations"] for line in _migrated(each, dry_run)]
    if dry_run:
        return Answer(data, [*lines, "A dry run: nothing was changed."])
    with ooctx.open(url, schema, blobs=blobs, **where) as store:
        named = f", with the types {', '.join(types)}" if types else ""
        text = f"The store is at revision {store.revision}{named}."
        return Answer(data | {"revision": store.revision}, [*lines, text])


def _stored_schema(location: Location) -> ooctx.Schema:
    with ooctx.open(location.url, namespace=location.namespace) as store:
        return store.schema


def _check_roles(file: Path, location: Location, schema: ooctx.Schema) -> None:
    from ooctx_servers import config
    from ooctx_servers.broken_roles import broken_roles

    exists = location.namespace in ooctx.admin.namespaces(location.url)
    stored = _stored_schema(location) if exists else None
    if problems := broken_roles(config.load(file), location.namespace, schema, stored):
        start = f"This schema would break roles in {file}, and the server wouldn't start."
        end = "Edit the roles, and run this again. Nothing was changed."
        raise ooctx.SchemaError("\n".join([start, *problems, end]))


def _migrated(result: Migrated, dry_run: bool) -> Iterator[Any]:
    if result.finished_before and not result.seen:
        yield f"The migration {result.name} has finished already."
        return
    verb = "would change" if dry_run else "changed"
    yield f"The migration {result.name} {verb} {result.changed:,} of {result.seen:,} entities."
    if result.older_writers:
        yield "An older process wrote removed fields. Once it has stopped, run this again."
    if result.examples:
        yield changes_table(result.examples)


@main.command()
@click.argument("protos", nargs=-1, required=True, type=FILE, metavar="FILE.proto...")
@click.option(
    "--output",
    "-o",
    type=NEW_FILE,
    help="The module to write.  [default: NAME_schema.py, beside the first file]",
)
@_include
def generate(protos: Sequence[Path], output: Path | None, include: Sequence[Path]) -> None:
    """Write a typed Python module, so that editors and mypy know a schema's classes.

    \b
    ooctx generate shop.proto -o shop.py
    """
    from ooctx.schema.generate import write_module

    output = output or protos[0].with_name(f"{protos[0].stem.replace('-', '_')}_schema.py")
    write_module(protos, output, include)
    click.echo(f"Wrote {click.format_filename(output)}.")
