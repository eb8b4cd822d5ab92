"""Guesses integers, money and doubles, and tells them from digits that are text."""

import re
from collections.abc import Callable, Collection
from datetime import timedelta
from decimal import Decimal
from typing import Any

from ooctx.errors import InvalidEntity, quote
from ooctx.lifecycle.importing import cells
from ooctx.lifecycle.importing.spelling import Spelling, Unclear
from ooctx.schema.fields import Kind
from ooctx.transfer.inferring.drafts import Column, word_set
from ooctx.transfer.naming import singular

_MONEY = word_set("""
    amount balance budget charge cost fare fee freight income payment price profit refund rent
    revenue salary subtotal tax total wage eur gbp usd
""")
_NO_MONEY = word_set(
    "cent count day hour item percent pct qty quantity rate ratio unit weight year"
)
_CODES = word_set("""
    zip zipcode postal postcode plz phone telephone tel mobile fax extension iban isbn ean upc
    barcode ssn pin ip version
""")
_DAYS = word_set("date day born birthday created updated at on due")
_SERIALS = range(10_000, 60_000)  # the years 1927 to 2064
_MOST_PLACES = 4  # in money that declares no scale
_CODED = re.compile(r"\s*(?:[-+]?0\d|\+\d{7})")  # a number would lose its zeros, or its plus
_UNFIT = (TypeError, ValueError, ArithmeticError, KeyError)


class UnclearNumber(InvalidEntity):
    def __init__(self, column: Column, value: str, problem: str) -> None:
        super().__init__(f"{quote(value)} {problem}")
        self.column, self.value = column, value


def guess(column: Column, values: list[Any], spelling: Spelling, text: bool) -> bool:
    texts = [value for value in values if isinstance(value, str)]
    own = {singular(word)[0] for word in column.words if word}
    money = bool(own & _MONEY) and not column.named_like_an_id
    money &= not _NO_MONEY.intersection(singular(column.spelled)[-1:])
    if any(isinstance(value, bool | bytes | timedelta) for value in values):
        return False
    if not text and len(texts) == len(values) and not money:
        if not (column.named_like_an_id or is_code(column)) and could_be_numbers("", texts):
            column.doubt("Text, since the file puts its numbers in quotes.")
        return False
    finite = [value for value in values if str(value).lower() not in cells.NOT_FINITE]
    written = [value for value in finite if isinstance(value, str)]
    if coded := next(filter(_CODED.match, written), None):
        if all(value.strip().lstrip("+").isdigit() for value in written):
            column.why = f"Text, since a number would not keep {quote(coded)} as it is."
        return False
    if not finite or not could_be_numbers("", written):
        return False
    if written and is_code(column):
        column.why = "Text, since its name says that the digits are a code."
        return False
    if column.named_like_an_id and not all(
        re.fullmatch(r"-?[0-9]+(\.0)?", each) for each in written
    ):
        return False
    numbers = [_number(column, value, spelling) for value in finite]
    column.integers = {
        str(value): f"{number.to_integral_value():f}"
        for value, number in zip(finite, numbers, strict=True)
        if column.named_like_an_id and number.adjusted() < 19
    }
    places = max(-int(number.as_tuple().exponent) for number in numbers)
    largest = max(number.copy_abs() for number in numbers)
    if largest > Decimal("1e308"):
        column.why = "Text, since no type of number holds them all."
        return False
    if len(finite) < len(values) or largest.adjusted() > 17 + (places == 0):
        return _wide(column, places)
    return _exact(column, numbers, places, largest, money)


def could_be_numbers(column: str, values: Collection[str]) -> bool:
    """Whether a column's clear values will settle the file's other numbers."""
    marks = [Spelling(decimal_mark="."), Spelling(decimal_mark=",")]
    return not is_code(Column(column, [])) and all(
        not _CODED.match(value) and any(reads(each.number, value.strip()) for each in marks)
        for value in values
    )


def is_code(column: Column) -> bool:
    return bool(_CODES.intersection(column.words))


def reads(read: Callable[[Any], Any], value: Any) -> bool:
    try:
        read(value)
    except _UNFIT:
        return False
    return True


def as_decimal(column: Column, scale: int, why: str) -> bool:
    column.kind, column.type, column.why = Kind.DECIMAL, "int64", why
    column.options["decimal"] = scale
    return True


def _exact(
    column: Column, numbers: list[Decimal], places: int, largest: Decimal, money: bool
) -> bool:
    declared = column.declared
    needed = max(0, *(-int(number.normalize().as_tuple().exponent) for number in numbers))

    def holds(scale: int) -> bool:
        return needed <= scale <= 18 and largest.scaleb(scale) < 2**63

    if declared.kind is Kind.DECIMAL and declared.scale and holds(declared.scale):
        return as_decimal(column, declared.scale, "As declared.")
    # pandas writes 7 as 7.0 wherever a column has a gap.
    whole = places <= 1 and not needed and declared.kind is not Kind.FLOAT
    counts = whole and places <= 0 and (declared.kind is Kind.INT or "total" in column.words)
    if money and not counts and needed <= _MOST_PLACES and holds(max(needed, 2)):
        return as_decimal(column, max(needed, 2), "Money, from its name. It is kept exactly.")
    if whole:
        if _DAYS.intersection(column.words[-1:]) and all(n in _SERIALS for n in map(int, numbers)):
            column.doubt("Perhaps a spreadsheet's count of days. If so, save it as dates.")
        return column.settle(Kind.INT, column.why) if holds(0) else _wide(column, places)
    digits = max(len(number.normalize().as_tuple().digits) for number in numbers)
    if digits > 17 or (digits > 15 and declared.kind is Kind.DECIMAL):
        if holds(needed):
            return as_decimal(column, needed, "Exact, since a double would lose digits.")
        column.notes.append("A double keeps about 16 of its digits. Make it a string to keep all.")
    why = f"Perhaps money, but a value has {needed} decimals." if money else ""
    return column.settle(Kind.FLOAT, why)


def _wide(column: Column, places: int) -> bool:
    if places == 0 and not any(str(v).lower() in cells.NOT_FINITE for v in column.values):
        column.why = "Text, since a value is past 64 bits."
        return False
    return column.settle(Kind.FLOAT)


def _number(column: Column, value: Any, spelling: Spelling) -> Decimal:
    try:
        return cells.exact(value, spelling)
    except Unclear as problem:
        raise UnclearNumber(column, value, str(problem)) from None
    except ValueError:
        unfit = f"is no number with --decimal-mark {spelling.decimal_mark}"
        raise UnclearNumber(column, value, unfit) from None
