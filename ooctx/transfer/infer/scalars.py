"""Guesses the type of single values. A type fits only if import's own readers take them all."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import time, timedelta
from functools import partial
from typing import Any
from unicodedata import normalize

from ooctx.errors import quote
from ooctx.schema.fields import Kind
from ooctx.transfer.infer import numbers
from ooctx.transfer.infer.drafts import TYPES, Column, word_set
from ooctx.transfer.infer.numbers import could_be_numbers, is_code, reads
from ooctx.transfer.load import cells
from ooctx.transfer.load.cells import bare
from ooctx.transfer.load.faults import WITH_A_UNIT
from ooctx.transfer.load.layout import NULLS
from ooctx.transfer.load.literals import Spelling, Unclear
from ooctx.transfer.table_names import singular

_CHOICES = word_set("""
    status state type kind category reason level priority tier role source stage method gender
    severity channel plan phase mode
""")
_NO_CHOICES = word_set("""
    name title city country region address street description note comment text email url path
    password
""")
_FLAGS = word_set("""
    is has can active archived available cancelled deleted disabled discontinued enabled published
    verified
""")
_MOST_MEMBERS = 12
_SAMPLE = 200  # distinct values
_LARGE_BYTES = 2**20
_MEMBER = re.compile(r"[A-Za-z](?:[\w ()/-]{0,40}[A-Za-z0-9)])?", re.ASCII)
_DATED = re.compile(r"\s*\w+[-/.,\s]+\w+[-/.,\s]+\d+(?:,?[\sTt]+\d\d?:.*)?\s*")
_NO_CENTURY = re.compile(r"\d\d?([-/.])(?:\d\d?|[A-Za-z]{3})\1\d\d(?: +\d\d?:.*)?")


def guess(column: Column, spelling: Spelling, *, text: bool) -> None:
    """With `text`, its strings are cells, and so may be anything."""
    distinct = [value for _, value in dict.fromkeys((type(v), v) for v in column.values)]
    present = [value for value in distinct if value is not None]
    filled = [v for v in present if not (column.single and type(v) is str and v in NULLS)]
    if not filled and not present:
        _by_declaration(column)
        return
    for attempt in (_truths, numbers.guess, _times, _opaque, _members) if filled else ():
        if attempt(column, filled, spelling, text):
            break
    if column.kind is not Kind.STRING:
        column.spells_null = len(filled) < len(present)
        if column.spells_null:
            column.values = [None if type(v) is str and v in NULLS else v for v in column.values]
    elif any(isinstance(value, bool | bytes | timedelta) for value in present):
        column.settle(Kind.JSON, "Its values are of several types.")
        if any(isinstance(value, bytes) for value in present):
            column.doubt("It mixes bytes with other values, which import will refuse.")
    elif not (column.why or column.named_like_an_id or is_code(column)):
        _near_miss(column, list(map(str, filled)))
    if column.single and any(isinstance(v, str | bytes) and len(v) > _LARGE_BYTES for v in present):
        column.options["blob"] = True
        column.notes.append("A blob, since a value is over 1 MiB.")


def could_be_times(values: Collection[str]) -> bool:
    orders = [Spelling(date_order="dmy"), Spelling(date_order="mdy")]
    return all(
        _DATED.fullmatch(value) and any(reads(each.moment, value.strip()) for each in orders)
        for value in values
    )


def _by_declaration(column: Column) -> None:
    declared = column.declared
    if declared.kind is Kind.DECIMAL and declared.scale is not None:
        numbers.as_decimal(column, min(declared.scale, 18), "As declared.")
    elif not (declared.labels and _members(column, [], Spelling(), False)):
        kind = Kind.FLOAT if declared.kind is Kind.DECIMAL else declared.kind
        if kind in TYPES:
            column.settle(kind)
        elif not kind:
            column.why = "It has no values to go by."


def _near_miss(column: Column, values: list[str]) -> None:
    """Warn about a column that is text only because of a few odd values, such as `n/a`."""
    sample = values[:_SAMPLE]
    tests: dict[str, Callable[[list[str]], bool]] = {
        "number": partial(could_be_numbers, ""),
        "date": could_be_times,
    }
    for noun, fits in tests.items():
        if sample and 2 * sum(fits([value]) for value in sample) >= len(sample):
            if odd := next((value for value in values if not fits([value])), None):
                null = not any(map(str.isdigit, odd))
                advice = f" If it means that there is no value, give --null {quote(odd)}." * null
                column.doubt(f"Text, since {quote(odd)} is no {noun}.{advice}")
            return
    if sample and all(map(_NO_CENTURY.fullmatch, sample)):
        column.doubt(f"Text, since {quote(sample[0])} has no century. Save years with four digits.")
    elif sample and all(map(WITH_A_UNIT, sample)):
        column.doubt(f"Text, since {quote(sample[0])} has a unit or a currency.")


def _truths(column: Column, values: list[Any], spelling: Spelling, text: bool) -> bool:
    if all(type(value) is bool for value in values):
        return column.settle(Kind.BOOL)
    if not all(reads(cells.truth, value) for value in values) or column.named_like_an_id:
        return False
    if column.declared.kind is Kind.BOOL:
        return column.settle(Kind.BOOL)
    spelled = {str(value).strip().lower() for value in values}
    if spelled & {"0", "1", "0.0", "1.0"}:
        fits = not column.declared.kind and column.words[0] in _FLAGS
        return fits and column.settle(Kind.BOOL, "True or false, from its name and its 0s and 1s.")
    # A lone `F` or `NO` may be a sex or a country.
    fits = bool(spelled & {"true", "false", "yes"}) or len(set(map(cells.truth, values))) == 2
    return fits and column.settle(Kind.BOOL)


def _times(column: Column, values: list[Any], spelling: Spelling, text: bool) -> bool:
    if not all(isinstance(value, str) for value in values) or not could_be_times(values):
        return False
    moments, either = [], replace(spelling, date_order="dmy")
    unclear = ""
    for value in map(str.strip, values):
        try:
            moments.append(spelling.moment(value))
        except Unclear:
            moments.append(either.moment(value))
            unclear = unclear or value
        except ValueError:
            column.why = f"Text, since {quote(value)} is no date in the order that was given."
            return False
    if not any(":" in value for value in values) and all(m.time() == time() for m in moments):
        column.settle(Kind.DATE)
    else:
        naive = any(moment.tzinfo is None and moment.time() != time() for moment in moments)
        column.settle(Kind.TIME, "Read as UTC, unless import is given --timezone." * naive)
    if unclear:
        column.doubt(f"Import needs --date-order dmy or mdy, to read {quote(unclear)}.")
    return True


def _opaque(column: Column, values: list[Any], spelling: Spelling, text: bool) -> bool:
    for kind, cls in ((Kind.BYTES, bytes), (Kind.DURATION, timedelta)):
        if all(isinstance(value, cls) for value in values):
            return column.settle(kind)
    return False


def _members(column: Column, values: list[Any], spelling: Spelling, text: bool) -> bool:
    if not all(isinstance(value, str) for value in values):
        return False
    labels = column.declared.labels
    spellings = [*labels, *(normalize("NFKC", value).strip().removesuffix(".") for value in values)]
    members = {bare(each): each for each in spellings}
    # `A-B` and `AB` may be two things, while `In stock` and `IN_STOCK` are one.
    apart = {re.sub("[ _]", "", each).lower() for each in spellings}
    if not all(map(_MEMBER.fullmatch, spellings)) or len(apart) > len(members):
        return False
    if any(name.startswith(bare(column.spelled)) or name == "unspecified" for name in members):
        return False  # it would clash with the prefix of the enum's names, or with its zero
    uses, own = sum(value is not None for value in column.values), singular(column.spelled)
    if labels:
        fits = len(members) == len(labels)
    elif column.named_like_an_id or not 2 <= len(members) <= _MOST_MEMBERS:
        fits = False
    elif _CHOICES.intersection(own[-1:]):
        fits = uses >= 2 * len(members)
    else:
        fits = uses >= 20 * len(members) and not _NO_CHOICES.intersection(own)
    if fits:
        column.kind, column.members = Kind.ENUM, list(labels or sorted(members.values(), key=bare))
        guessed = f"Likely an enum: {len(members)} values in {uses:,}. Others will be refused."
        column.why = "As declared." if labels else guessed
    return fits
