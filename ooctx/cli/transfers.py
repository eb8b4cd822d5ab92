"""Connects an open store to `ooctx.transfer`, which knows nothing of stores."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any, cast

from ooctx.cli.cursors import Cursors
from ooctx.errors import AlreadyExists, NotFound, quote, suggest
from ooctx.ops.progress import Progress
from ooctx.schema.model import EntityType
from ooctx.schema.schema import Schema
from ooctx.store import ContextStore
from ooctx.transfer import exporter, sources, table_names
from ooctx.transfer.load.rows import Encoder, Rules
from ooctx.transfer.load.tables import Hooks, ImportReport, Sync, SyncReport
from ooctx.write.requests import WriteOptions


def import_files(
    store: ContextStore,
    files: Iterable[sources.Given],
    rules: Rules | None = None,
    *,
    hooks: Hooks | None = None,
    tables: Mapping[str, str | None] | None = None,
    encoding: str = "utf-8-sig",
    options: WriteOptions | None = None,
    progress: Progress | None = None,
    notices: list[str] | None = None,
) -> ImportReport:
    """Import each table as its entity type, as `import_rows` would."""
    schema, rules, options = store.schema, rules or Rules(), {"reason": "Import", **(options or {})}
    with sources.opened(files, tables or {}, encoding, rules) as found:

        def run(
            options: WriteOptions, hooks: Hooks | None, notices: list[str] | None
        ) -> ImportReport:
            encoders = [Encoder(schema, _type(schema, each), rules, notices) for each in found]
            encoded = [
                each.input.table(by)._replace(hooks=hooks)
                for each, by in zip(found, encoders, strict=True)
            ]
            report = store.engine.import_tables(encoded, options, progress)
            for encoder in encoders:
                if encoder.numbered and (count := report.updated.get(encoder.type.prefix)):
                    raise AlreadyExists(
                        f"Counting rows from 1 would overwrite {count:,} of {encoder.type.name} "
                        "with other values. Give the rows a column for their key."
                    )
            return report

        if rules.number_rows and not options.get("dry_run"):
            run({**options, "dry_run": True}, "skip" if hooks else None, None)
        return run(options, hooks, notices)


def sync_files(
    store: ContextStore,
    files: Iterable[sources.Given],
    rules: Rules | None = None,
    *,
    confirm: bool = False,
    cascade: bool = False,
    since: str | None = None,
    overlap: timedelta = timedelta(hours=1),
    hooks: Hooks | None = None,
    tables: Mapping[str, str | None] | None = None,
    encoding: str = "utf-8-sig",
    options: WriteOptions | None = None,
    progress: Progress | None = None,
    notices: list[str] | None = None,
) -> SyncReport:
    """Sync each table's entity type, as `sync_rows` would. `since` names a timestamp column."""
    schema, rules, options = store.schema, rules or Rules(), {"reason": "Sync", **(options or {})}
    cursors = Cursors(store, rules, since, overlap) if since else None
    if cursors:
        options["correlation_id"] = cursors.run_id
    with sources.opened(files, tables or {}, encoding, rules) as found:
        inputs = [
            (each.input, Encoder(schema, _type(schema, each), rules, notices)) for each in found
        ]
        encoded = cursors.tables(inputs) if cursors else [each.table(by) for each, by in inputs]
        encoded = [each._replace(hooks=hooks) for each in encoded]
        done = store.engine.import_tables(encoded, options, progress, Sync(confirm, cascade))
    report = cast(SyncReport, done)
    if cursors and report.changed and not options.get("dry_run"):
        cursors.save(options)
        return replace(report, revision=store.revision)
    return report


def export(store: ContextStore, folder: Path, *args: Any, **options: Any) -> exporter.Export:
    """Export one revision, whatever is committed meanwhile."""
    past = store.at(store.revision)
    return exporter.export(past.engine.snapshot(), past.engine.blob, folder, *args, **options)


def _type(schema: Schema, found: sources.Found) -> EntityType:
    name = found.input.name
    if found.type:
        return table_names.type_called(schema, found.type) or schema.type_named(found.type)
    if entity_type := table_names.type_for(schema, name):
        return entity_type
    advice = (
        "Name each table to read, with --table NAME or --table TYPE=NAME."
        if found.one_of_several
        else "Give the file as TYPE=FILE."
    )
    choices = suggest(name, (each.prefix for each in schema.types.values() if not each.built_in))
    raise NotFound(f"No entity type is named like {quote(name)}. {choices} {advice}")
