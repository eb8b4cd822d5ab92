"""Says which value of a row didn't fit, and why."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import Any

from ooctx.errors import Error, InvalidEntity, quote
from ooctx.schema.fields import Field, Kind
from ooctx.transfer.load import cells
from ooctx.transfer.load.literals import Unclear
from ooctx.transfer.load.tables import Source

WRONG_VALUE = (TypeError, ValueError, ArithmeticError, AttributeError, KeyError)
WITH_A_UNIT = re.compile(
    r"\(?-?(?:[$€£¥] ?-?\d[\d., ]*|\d[\d., ]*(?:[$€£¥%]|[A-Za-z]{1,3}))\)?"
).fullmatch

_DAY_COUNT = re.compile(r"\d{5}(?:[.,]\d+)?").fullmatch
_LONGEST_NULL = 16  # characters


class Fault(InvalidEntity):
    """A value that doesn't fit. Its path grows as it leaves each message that holds it."""

    path = ""
    unquoted = ""  # the message without the value

    def within(self, step: str) -> Fault:
        self.path = step + ("." if self.path[:1] not in ("", "[") else "") + self.path
        return self

    def discreet(self) -> Fault:
        """With neither the value nor the key of a map that holds it."""
        fault = Fault(self.unquoted or str(self))
        return fault.within(self.path.partition("[")[0])


def fault_of(field: Field, value: Any, error: Exception) -> Fault:
    if isinstance(error, Fault):
        return error.discreet() if field.options.sensitive else error
    shown = str(value)[:80] if isinstance(value, Decimal) else quote(value)
    problem = str(error) if isinstance(error, Unclear) else f"is not {cells.expected(field)}."
    advised = isinstance(value, str) and not isinstance(error, Unclear)
    fault = Fault(f"{shown} {problem}{_advice(field.kind, value) if advised else ''}")
    fault.unquoted = f"The value {problem}"
    return fault.discreet() if field.may_be_sensitive else fault


def _advice(kind: Kind, text: str) -> str:
    if len(text) < _LONGEST_NULL and not any(map(str.isdigit, text)):
        return f" If it means that there is no value, give --null {quote(text)}."
    if kind in (Kind.INT, Kind.FLOAT, Kind.DECIMAL) and WITH_A_UNIT(text):
        return " Remove its unit or currency."
    if kind in (Kind.DATE, Kind.TIME) and _DAY_COUNT(text):
        return " If it is a spreadsheet's count of days, format its column as dates."
    return ""


def no_row(given: Any, filed_under: Any) -> Fault:
    advice = "" if filed_under is None else " If the whole is one row, put it in a list."
    kind = type(given).__name__
    return Fault(f"A row is an object of fields, but this is of type {kind}.{advice}")


def located(fault: Fault, source: Source, position: int) -> Error:
    return source.blame(InvalidEntity(str(fault)), position, fault.path)
