"""Guesses integers, money and doubles, and tells them from digits that are text."""

import re
from collections.abc import Callable, Collection
from datetime import timedelta
from decimal import Decimal
from typing import Any

from ooctx.errors import InvalidEntity, quote
from ooctx.schema.fields import Kind
from ooctx.transfer.infer.drafts import Column, word_set
from ooctx.transfer.load import cells
from ooctx.transfer.load.faults import WRONG_VALUE
from ooctx.transfer.load.literals import ACCOUNTING, Spelling, Unclear
from ooctx.transfer.table_names import singular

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
_DAYS = word_set("date day born birthday at on due")
_SERIALS = range(10_000, 60_000)  # the years 1927 to 2064
_MOST_PLACES = 4  # in money that declares no scale
# A number would lose its zeros or its plus. Programs write 1E+05 or 1.0E5, so 1E5 is a code too.
_CODED = re.compile(r"\s*(?:[-+]?0\d|\+\d{7}|\d+[eE]\d)")
_MARKS = (Spelling(decimal_mark="."), Spelling(decimal_mark=","))
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


class UnclearNumber(InvalidEntity):
    def __init__(self, column: Column, value: str, problem: str) -> None:
        super().__init__(f"{quote(value)} {problem}")
        self.column, self.value = column, value


def guess(column: Column, values: list[Any], spelling: Spelling, text: bool) -> bool:
    own = {singular(word)[0] for word in column.words if word}
    money = bool(own & _MONEY) and not column.named_like_an_id
    money &= not _NO_MONEY.intersection(singular(column.spelled)[-1:])
    if any(isinstance(value, bool | bytes | timedelta) for value in values):
        return False
    finite = [value for value in values if str(value).lower() not in cells.NOT_FINITE]
    written = [value for value in finite if isinstance(value, str)]
    if not finite or not all(map(_numeric, written)):
        return False
    if coded := next(filter(_CODED.match, written), None):
        column.why = f"Text, since a number would not keep {quote(coded)} as it is."
        return False
    if not text and not money and all(isinstance(value, str) for value in values):
        if not (column.declared.kind or column.named_like_an_id or is_code(column)):
            column.doubt("Text, since the file puts its numbers in quotes.")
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
    if max(number.copy_abs() for number in numbers) > Decimal("1e308"):
        column.why = "Text, since no type of number holds them all."
        return False
    if len(finite) == len(values):
        fits = _typed(column, numbers, money)
    else:
        fits = column.settle(Kind.FLOAT)
        if nan := next((v for v in values if isinstance(v, str) and v.lower() == "nan"), None):
            column.doubt(f"A double. If {quote(nan)} means no value, give --null {quote(nan)}.")
    _warn_of_thousands(column, written, spelling)
    return fits


def could_be_numbers(column: str, values: Collection[str]) -> bool:
    """Whether a column is numeric, and so can show which decimal mark the file uses."""
    return not is_code(Column(column, [])) and all(
        _numeric(value) and not _CODED.match(value) for value in values
    )


def is_code(column: Column) -> bool:
    return bool(_CODES.intersection(column.words))


def reads(read: Callable[[Any], Any], value: Any) -> bool:
    try:
        read(value)
    except WRONG_VALUE:
        return False
    return True


def as_decimal(column: Column, scale: int, why: str) -> bool:
    column.kind, column.type, column.why = Kind.DECIMAL, "int64", why
    column.options["decimal"] = scale
    return True


def _numeric(value: str) -> bool:
    if ACCOUNTING(value.strip()) and not re.search(r"[.,]\d", value):  # (1) may be no amount
        return False
    return any(reads(each.number, value.strip()) for each in _MARKS)


def _typed(column: Column, numbers: list[Decimal], money: bool) -> bool:
    declared = column.declared
    largest = max(number.copy_abs() for number in numbers)
    places = max(-int(number.as_tuple().exponent) for number in numbers)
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
    if whole and holds(0):
        last = column.words[-1]
        if (last in _DAYS or last.endswith("ed")) and all(n in _SERIALS for n in map(int, numbers)):
            column.doubt("Perhaps a spreadsheet's count of days. If so, save it as dates.")
        return column.settle(Kind.INT, column.why)
    if whole and places == 0:
        column.why = "Text, since a value is past 64 bits."
        return False
    if not _doubles_hold(column, numbers):
        if holds(needed):
            return as_decimal(column, needed, "Exact, since a double would lose digits.")
        column.doubt("Text, since no type of number keeps all its digits. A double would round.")
        return False
    why = f"Perhaps money, but a value has {needed} decimals." if money else ""
    return column.settle(Kind.FLOAT, why)


def _doubles_hold(column: Column, numbers: list[Decimal]) -> bool:
    """A double keeps any 15 digits, though one that was printed may show 17."""
    printed = column.declared.kind is not Kind.DECIMAL or float in map(type, column.values)
    return all(
        float(number) == number
        if number.as_tuple().exponent == 0
        else len(number.normalize().as_tuple().digits) <= (17 if printed else 15)
        for number in numbers
    )


def _warn_of_thousands(column: Column, written: list[str], spelling: Spelling) -> None:
    """Warn if a point may separate thousands, as when 1.200 is in a column with 15."""
    pointed = [value for value in written if not value.lstrip("-").isdigit()]
    mixed = 0 < len(pointed) < len(written) and all(map(_THOUSANDS.fullmatch, pointed))
    if mixed and not (spelling.decimal_mark or spelling.marks_seen):
        column.doubt(f"If {quote(pointed[0])} is in thousands, give --decimal-mark ,")


def _number(column: Column, value: Any, spelling: Spelling) -> Decimal:
    try:
        return cells.exact(value, spelling)
    except Unclear as problem:
        raise UnclearNumber(column, value, str(problem)) from None
    except ValueError:
        unfit = f"is no number with --decimal-mark {spelling.decimal_mark}"
        raise UnclearNumber(column, value, unfit) from None
