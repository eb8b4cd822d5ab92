"""Guesses the type of single values. A type fits only if import's own readers take them all."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import time, timedelta
from decimal import Decimal
from typing import Any

from ooctx.errors import InvalidEntity, quote
from ooctx.lifecycle.importing import cells
from ooctx.lifecycle.importing.cells import bare
from ooctx.lifecycle.importing.shapes import NULLS
from ooctx.lifecycle.importing.spelling import Spelling, Unclear
from ooctx.schema.fields import Kind
from ooctx.transfer.inferring.drafts import Column
from ooctx.transfer.naming import singular


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_MONEY = _set("""
    amount balance budget charge cost fare fee freight income payment price profit refund rent
    revenue salary subtotal tax total wage eur gbp usd
""")
_NO_MONEY = _set("cent count day hour item percent pct qty quantity rate ratio unit weight year")
_CODES = _set("""
    zip zipcode postal postcode plz phone telephone tel mobile fax extension iban isbn ean upc
    barcode ssn pin ip version
""")
_CHOICES = _set("""
    status state type kind category reason level priority tier role source stage method gender
    severity channel plan phase mode
""")
_NO_CHOICES = _set("""
    name title city country region address street description note comment text email url path
    password
""")
_MOST_MEMBERS = 12
_MOST_PLACES = 4  # in money that declares no scale
_LARGE_BYTES = 2**20
_MEMBER = re.compile(r"[A-Za-z](?:[\w ()/-]{0,40}[A-Za-z0-9)])?", re.ASCII)
_CODED = re.compile(r"\s*(?:[-+]?0\d|\+\d{7})")  # a number would lose its zeros, or its plus
_DATED = re.compile(r"\s*\w+[-/., ]+\w+[-/., ]+\d+(?:,?[ Tt]+\d\d?:.*)?\s*")
_UNFIT = (TypeError, ValueError, ArithmeticError, KeyError)
_TYPES = {
    Kind.BOOL: "bool",
    Kind.INT: "int64",
    Kind.FLOAT: "double",
    Kind.BYTES: "bytes",
    Kind.TIME: "google.protobuf.Timestamp",
    Kind.DATE: "google.type.Date",
    Kind.DURATION: "google.protobuf.Duration",
    Kind.JSON: "google.protobuf.Value",
}


class UnclearNumber(InvalidEntity):
    def __init__(self, column: Column, value: str, problem: Unclear) -> None:
        super().__init__(f"{quote(value)} {problem}")
        self.column, self.value = column, value


def guess(column: Column, spelling: Spelling, *, text: bool) -> None:
    """With `text`, its strings are cells, and so may be anything."""
    distinct = [value for _, value in dict.fromkeys((type(v), v) for v in column.values)]
    present = [value for value in distinct if value is not None]
    filled = [v for v in present if not (column.single and type(v) is str and v in NULLS)]
    if not filled and not present:
        return _by_declaration(column)
    for attempt in (_truths, _numbers, _times, _opaque, _members) if filled else ():
        if attempt(column, filled, spelling, text):
            break
    if column.kind is not Kind.STRING:
        if len(filled) < len(present):
            column.values = [None if type(v) is str and v in NULLS else v for v in column.values]
    elif any(isinstance(value, bool | bytes | timedelta) for value in present):
        settle(column, Kind.JSON, "Its values are of several types.")
    if column.single and any(isinstance(v, str | bytes) and len(v) > _LARGE_BYTES for v in present):
        column.options["blob"] = True
        column.notes.append("A blob, since a value is over 1 MiB.")
    return None


def settle(column: Column, kind: Kind, why: str = "") -> bool:
    column.kind, column.type, column.why = kind, _TYPES.get(kind, "string"), why
    return True


def could_be_numbers(column: str, values: Collection[str]) -> bool:
    """Whether a column's clear values will settle the file's other numbers."""
    marks = [Spelling(decimal_mark="."), Spelling(decimal_mark=",")]
    return not _is_code(Column(column, [])) and all(
        not _CODED.match(value) and any(_fits(each.number, value.strip()) for each in marks)
        for value in values
    )


def could_be_times(values: Collection[str]) -> bool:
    orders = [Spelling(date_order="dmy"), Spelling(date_order="mdy")]
    return all(
        _DATED.fullmatch(value) and any(_fits(each.moment, value.strip()) for each in orders)
        for value in values
    )


def _by_declaration(column: Column) -> None:
    declared = column.declared
    if declared.kind is Kind.DECIMAL and declared.scale is not None:
        _decimal(column, min(declared.scale, 18), "As declared.")
    elif not (declared.labels and _members(column, [], Spelling(), False)):
        kind = Kind.FLOAT if declared.kind is Kind.DECIMAL else declared.kind
        if kind in _TYPES:
            settle(column, kind)
        elif not kind:
            column.why = "It has no values to go by."


def _truths(column: Column, values: list[Any], spelling: Spelling, text: bool) -> bool:
    if all(type(value) is bool for value in values):
        return settle(column, Kind.BOOL)
    if not all(_fits(cells.truth, value) for value in values) or column.named_like_an_id:
        return False
    if column.declared.kind is Kind.BOOL:
        return settle(column, Kind.BOOL)
    spelled = {str(value).strip().lower() for value in values}
    if spelled & {"0", "1"}:
        flag = column.words[0] in ("is", "has", "can") or column.words[-1].endswith(
            ("ed", "active")
        )
        fits = flag and column.words[-1] not in ("speed", "seed") and not column.declared.kind
        return fits and settle(column, Kind.BOOL, "True or false, from its name and its 0s and 1s.")
    # A lone `F` or `NO` may be a sex or a country.
    fits = spelled & {"true", "false", "yes"} or len(set(map(cells.truth, values))) == 2
    return bool(fits) and settle(column, Kind.BOOL)


def _numbers(column: Column, values: list[Any], spelling: Spelling, text: bool) -> bool:
    texts = [value for value in values if isinstance(value, str)]
    own = {singular(word)[0] for word in column.words if word}
    money = bool(own & _MONEY) and not column.named_like_an_id
    money &= not _NO_MONEY.intersection(singular(column.spelled)[-1:])
    if any(isinstance(value, bool | bytes | timedelta) for value in values):
        return False
    if not text and len(texts) == len(values) and not money:
        return False  # whoever wrote them quoted them
    finite = [value for value in values if str(value).lower() not in cells.NOT_FINITE]
    written = [value for value in finite if isinstance(value, str)]
    if coded := next(filter(_CODED.match, written), None):
        if all(value.strip().lstrip("+").isdigit() for value in written):
            column.why = f"Text, since a number would not keep {quote(coded)} as it is."
        return False
    if not finite or not could_be_numbers("", written):
        return False
    if written and _is_code(column):
        column.why = "Text, since its name says that the digits are a code."
        return False
    if column.named_like_an_id and not all(re.fullmatch("-?[0-9]+", each) for each in written):
        return False
    numbers = [_number(column, value, spelling) for value in finite]
    places = max(-int(number.as_tuple().exponent) for number in numbers)
    largest = max(number.copy_abs() for number in numbers)
    if largest > Decimal("1e308"):
        column.why = "Text, since no type of number holds them all."
        return False
    if len(finite) < len(values) or largest.adjusted() > 17 + (places == 0):
        return _wide(column, places)
    return _exact(column, numbers, places, largest, money)


def _exact(
    column: Column, numbers: list[Decimal], places: int, largest: Decimal, money: bool
) -> bool:
    declared = column.declared
    needed = max(0, *(-int(number.normalize().as_tuple().exponent) for number in numbers))

    def holds(scale: int) -> bool:
        return needed <= scale <= 18 and largest.scaleb(scale) < 2**63

    if declared.kind is Kind.DECIMAL and declared.scale and holds(declared.scale):
        return _decimal(column, declared.scale, "As declared.")
    whole = places <= 0 and declared.kind is not Kind.FLOAT
    counts = whole and (declared.kind is Kind.INT or "total" in column.words)
    if money and not counts and needed <= _MOST_PLACES and holds(max(needed, 2)):
        return _decimal(column, max(needed, 2), "Money, from its name. It is kept exactly.")
    if whole:
        return settle(column, Kind.INT) if holds(0) else _wide(column, places)
    digits = max(len(number.normalize().as_tuple().digits) for number in numbers)
    if digits > 17 or (digits > 15 and declared.kind is Kind.DECIMAL):
        if holds(needed):
            return _decimal(column, needed, "Exact, since a double would lose digits.")
        column.notes.append("A double keeps about 16 of its digits. Make it a string to keep all.")
    why = f"Perhaps money, but a value has {needed} decimals." if money else ""
    return settle(column, Kind.FLOAT, why)


def _wide(column: Column, places: int) -> bool:
    if places == 0 and not any(str(v).lower() in cells.NOT_FINITE for v in column.values):
        column.why = "Text, since a value is past 64 bits."
        return False
    return settle(column, Kind.FLOAT)


def _decimal(column: Column, scale: int, why: str) -> bool:
    column.kind, column.type, column.why = Kind.DECIMAL, "int64", why
    column.options["decimal"] = scale
    return True


def _number(column: Column, value: Any, spelling: Spelling) -> Decimal:
    try:
        return cells.exact(value, spelling)
    except Unclear as problem:
        raise UnclearNumber(column, value, problem) from None
    except ValueError:
        problem = Unclear(f"is no number with --decimal-mark {spelling.decimal_mark}")
        raise UnclearNumber(column, value, problem) from None


def _times(column: Column, values: list[Any], spelling: Spelling, text: bool) -> bool:
    if not all(isinstance(value, str) for value in values) or not could_be_times(values):
        return False
    moments, either = [], replace(spelling, date_order="dmy")
    for value in map(str.strip, values):
        try:
            moments.append(spelling.moment(value))
        except Unclear:
            moments.append(either.moment(value))
            column.notes[:] = [f"Import needs --date-order dmy or mdy, to read {quote(value)}."]
        except ValueError:
            column.why = f"Text, since {quote(value)} is no date in the order that was given."
            return False
    if not any(":" in value for value in values) and all(m.time() == time() for m in moments):
        return settle(column, Kind.DATE)
    naive = any(moment.tzinfo is None and moment.time() != time() for moment in moments)
    return settle(column, Kind.TIME, "Read as UTC, unless import is given --timezone." * naive)


def _opaque(column: Column, values: list[Any], spelling: Spelling, text: bool) -> bool:
    for kind, cls in ((Kind.BYTES, bytes), (Kind.DURATION, timedelta)):
        if all(isinstance(value, cls) for value in values):
            return settle(column, kind)
    return False


def _members(column: Column, values: list[Any], spelling: Spelling, text: bool) -> bool:
    if not all(isinstance(value, str) for value in values):
        return False
    labels = column.declared.labels
    spellings = [*labels, *(value.strip() for value in values)]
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


def _is_code(column: Column) -> bool:
    return bool(_CODES.intersection(column.words))


def _fits(read: Callable[[Any], Any], value: Any) -> bool:
    try:
        read(value)
    except _UNFIT:
        return False
    return True
