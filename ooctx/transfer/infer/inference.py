"""Reads tables, and drafts an entity type for each."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from ooctx.errors import InvalidEntity, LimitExceeded, quote
from ooctx.ops.progress import Progress, reported, silent
from ooctx.schema.fields import Kind
from ooctx.transfer import sources, table_names
from ooctx.transfer.infer import names, numbers, primary_keys, proto_file, scalars, structure
from ooctx.transfer.infer.drafts import Draft
from ooctx.transfer.infer.links import Linker
from ooctx.transfer.inputs import DeclaredColumn, Input
from ooctx.transfer.load.cells import bare, trimmed
from ooctx.transfer.load.columns import HIDDEN
from ooctx.transfer.load.faults import located, no_row
from ooctx.transfer.load.layout import NULLS
from ooctx.transfer.load.rows import Rules
from ooctx.transfer.load.tables import Source

MOST_ROWS = 200_000  # that are read of one table
MOST_COLUMNS = 1000
_ROWS_COMPARED = 1000


class Inferred(NamedTuple):
    proto: str
    warnings: list[str]


class _Row(NamedTuple):
    source: Source
    position: int
    filed_under: str | None
    fields: dict[str, Any]


def infer(
    files: Iterable[sources.Given],
    rules: Rules | None = None,
    *,
    tables: Mapping[str, str | None] | None = None,
    encoding: str = "utf-8-sig",
    progress: Progress = silent,
) -> Inferred:
    rules = rules or Rules()
    with sources.opened(files, tables or {}, encoding, rules) as found:
        read = [_draft(name, inputs, rules, progress) for name, inputs in _by_type(found).items()]
    drafts = [draft for draft, _ in read]
    for draft, filed_under in read:
        primary_keys.choose(draft, filed_under, [other for other in drafts if other is not draft])
    Linker(drafts).run()
    for draft in drafts:
        primary_keys.mark_lookups(draft)
    names.assign(drafts)
    warnings = [f"{draft.name}: {warning}" for draft in drafts for warning in draft.warnings]
    warnings += [
        f"{holder.name}.{column.name}: {column.why}"
        for draft in drafts
        for holder in draft.messages()
        for column in holder.columns
        if column.doubtful
    ]
    return Inferred(proto_file.proto(drafts), warnings)


def _by_type(found: Sequence[sources.Found]) -> dict[str, list[Input]]:
    neighbours = [each.input.name for each in found if each.one_of_several]
    spellings: dict[str, str] = {}
    grouped: dict[str, list[Input]] = {}
    for given, table, one_of_several in found:
        name = table_names.type_name(table.name, neighbours if one_of_several else ())
        if given:
            name = table_names.pascal(table_names.words(given))
            if bare(name) != bare(given) or not name[:1].isalpha() or name == "Ctx":
                raise InvalidEntity(f"A type is named like order_line, and not {quote(given)}.")
        group = grouped.setdefault(spellings.setdefault(bare(name), name), [])
        if group and not given and table.name != group[0].name:
            _check_alike(name, group[0], table)
        group.append(table)
    return grouped


def _check_alike(name: str, *tables: Input) -> None:
    """Names such as `order_item` and `OrderItem` may be of one type, or of two."""
    first, second = (
        {
            bare(column)
            for row in islice(_rows(table, Rules()), _ROWS_COMPARED)
            for column in row.fields
        }
        for table in tables
    )
    if first and second and first != second:
        raise InvalidEntity(
            f"{' and '.join(table.source.name for table in tables)} are both named like {name}, "
            "but have different columns. Give each its type, as TYPE=FILE."
        )


def _draft(
    name: str, inputs: Sequence[Input], rules: Rules, progress: Progress
) -> tuple[Draft, list[str | None]]:
    rows: list[_Row] = []
    warnings: list[str] = []
    notes, whole = [], True
    columns: dict[str, DeclaredColumn] = {}
    for table in inputs:
        declared = table.declared()
        warnings += declared.warnings
        read = list(islice(reported(_rows(table, rules), progress, table.name), MOST_ROWS + 1))
        own = dict.fromkeys([*declared.columns, *(c for row in read for c in row.fields)])
        own.pop(HIDDEN, None)
        earlier = _earlier_spellings(own, columns)
        for column in own:
            columns.setdefault(
                earlier.get(column, column), declared.columns.get(column, DeclaredColumn())
            )
        if earlier:
            read = [
                row._replace(fields={earlier.get(c, c): value for c, value in row.fields.items()})
                for row in read
            ]
        whole &= len(read) <= MOST_ROWS
        rows += read[:MOST_ROWS]
        amount = f"{len(read):,}" if len(read) <= MOST_ROWS else f"the first {MOST_ROWS:,}"
        notes.append(f"From {table.source.name}: {amount} row{'s' * (len(read) != 1)}.")
    fields = [row.fields for row in rows]
    if len(columns) > MOST_COLUMNS:
        raise LimitExceeded(f"{name} has {len(columns):,} columns. The most is {MOST_COLUMNS:,}.")

    def cells(kinds: Collection[Kind]) -> Iterator[str]:
        for column in columns:
            texts = {value for row in fields if isinstance(value := row.get(column), str)} - NULLS
            numeric = Kind.INT in kinds and numbers.could_be_numbers(column, texts)
            if numeric or (Kind.DATE in kinds and scalars.could_be_times(texts)):
                yield from texts

    spelling = replace(rules.spelling(), usual_mark=inputs[0].usual_mark, cells=cells)
    try:
        draft = structure.message(fields, spelling, columns, text=any(t.text for t in inputs))
    except numbers.UnclearNumber as error:
        column = error.column.spelled
        row = next((row for row in rows if row.fields.get(column) == error.value), rows[0])
        source = replace(row.source, columns={column: column})
        raise source.blame(InvalidEntity(str(error)), row.position, column) from None
    draft.name, draft.notes, draft.whole, draft.declared = name, notes, whole, declared
    if not whole:
        warnings.append("Not all its rows were read, and the rest may not fit.")
    draft.tables, draft.warnings = [table.name for table in inputs], warnings
    return draft, [row.filed_under for row in rows]


def _earlier_spellings(own: Collection[str], known: Collection[str]) -> dict[str, str]:
    """`Order ID` in one file of a type is `order_id` in the next."""
    others = {bare(column): column for column in known if bare(column) and column not in own}
    return {c: others[bare(c)] for c in own if c not in known and bare(c) in others}


def _rows(table: Input, rules: Rules) -> Iterator[_Row]:
    for position, filed_under, fields in table.objects():
        if not isinstance(fields, dict):
            raise located(no_row(fields, filed_under), table.source, position)
        fields.pop(HIDDEN, None)
        if rules.trim:
            fields = {column: trimmed(value) for column, value in fields.items()}
        if null := rules.null:
            fields.update({c: None for c, v in fields.items() if type(v) is str and v in null})
        yield _Row(table.source, position, filed_under, fields)
