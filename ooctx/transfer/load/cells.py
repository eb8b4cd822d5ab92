"""Reads one value of a field, from text or from Python's own type for it."""

import base64
import json
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from ooctx.errors import quote, suggest
from ooctx.schema.catalog import type_name
from ooctx.schema.fields import EnumType, Field, Kind
from ooctx.schema.index_keys import EPOCH
from ooctx.transfer.load.literals import Numeral, Spelling, Unclear

Convert = Callable[[Any], Any]

_PUNCTUATION = re.compile(r"[\W_]+")
_UNMISTAKABLE = re.compile(r"-?[0-9]+(?:\.(?:[0-9]{1,2}|[0-9]{4,}))?").fullmatch
_NANOSECONDS = re.compile(r"[.,]\d{6}(\d{1,3})").search
_UNNAMED = re.compile(r"#-?[0-9]+").fullmatch  # how an export writes an enum's bare number
_INT32 = range(-(2**31), 2**31)
NOT_FINITE = {"nan", "inf", "-inf", "infinity", "-infinity"}
_TRUTH = dict.fromkeys(("true", "t", "yes", "y", "on", "1", "1.0"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "off", "0", "0.0"), False
)
_TIME_RANGE = range(-62135596800, 253402300800)  # the years 1 to 9999, in seconds
_EXPECTED = {
    Kind.BOOL: "true or false",
    Kind.FLOAT: "a number",
    Kind.STRING: "text",
    Kind.BYTES: "base64 text",
    Kind.TIME: "a time, such as 2026-03-01T09:30:00Z",
    Kind.DATE: "a date, such as 2026-03-01",
    Kind.DURATION: "a duration, such as 90s",
    Kind.JSON: "JSON data of the field's type (an integer past 2^53 needs quotes)",
    Kind.MESSAGE: "an object, which in a cell is written as JSON",
}


def bare(name: str) -> str:
    """A name without its case and punctuation."""
    return _PUNCTUATION.sub("", unicodedata.normalize("NFKC", name)).casefold()


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        ((twice, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise Unclear(f"has the key {quote(twice)} twice.")
    return found


JSON = json.JSONDecoder(parse_float=Decimal, object_pairs_hook=_unique_keys)
"""Loses nothing: neither a number's digits, nor the first of two values with one key."""


def from_json(cell: str) -> Any:
    try:
        return JSON.decode(cell)
    except json.JSONDecodeError:
        raise Unclear('is not JSON. Write a list as ["a", "b"], an object as {"a": 1}.') from None


def expected(field: Field) -> str:
    if field.kind is Kind.INT:
        span = _integers(field.element)
        return f"a whole number from {span.start} to {span.stop - 1}"
    if field.kind is Kind.DECIMAL:
        return f"a number of 64 bits with at most {field.scale} digits after the point"
    return f"a name of {field.enum.name}" if field.enum else _EXPECTED[field.kind]


def reader(field: Field, spelling: Spelling, write: Convert) -> Convert:
    """What turns one value into what upb takes. `write` is the codec's, for a plain value."""
    read: Convert
    match field.kind:
        case Kind.STRING:
            read = text
        case Kind.INT:
            read = integer(field.element, spelling)
        case Kind.BOOL:
            read = truth
        case Kind.ENUM if field.enum:
            return _member(field.enum)
        case Kind.TIME:
            return _timestamp(spelling)
        case Kind.DECIMAL:
            return _units(spelling, write)
        case Kind.FLOAT:
            read = _float(spelling)
        case Kind.DATE:
            return lambda value: write(_date(value, spelling))
        case Kind.DURATION:
            return lambda value: write(_duration(value))
        case Kind.BYTES:
            read = _bytes
        case _:
            return lambda value: write(json.loads(json.dumps(value, default=float)))
    written_as_read = not field.element.message_type and type_name(field.element) != "float"
    return read if written_as_read else lambda value: write(read(value))


def text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        raise TypeError
    return str(value)


def trimmed(value: Any) -> Any:
    return value.strip() if type(value) is str else value


def truth(value: Any) -> bool:
    return _TRUTH[str(value).strip().lower()]


def integer(descriptor: Any, spelling: Spelling) -> Convert:
    span = _integers(descriptor)
    low, high = span.start, span.stop

    def read(value: Any) -> int:
        if type(value) is str and value.isdigit():
            number: Any = int(value)
        else:
            number = value if type(value) is int else exact(value, spelling, whole=True)
        if not low <= number < high or number != int(number):
            raise ValueError
        return int(number)

    return read


def _integers(descriptor: Any) -> range:
    wrapper = descriptor.message_type
    name = type_name(wrapper.fields[0] if wrapper else descriptor)
    size = 2 ** int(name[-2:])
    return range(size) if name.startswith(("uint", "fixed")) else range(-size // 2, size // 2)


def exact(value: Any, spelling: Spelling, *, whole: bool = False) -> Decimal:
    if isinstance(value, str) and not isinstance(value, Numeral):
        plain = spelling.decimal_mark != "," and _UNMISTAKABLE(value)
        return Decimal(value) if plain else spelling.number(value.strip(), whole=whole)
    return Decimal(text(value))


def _units(spelling: Spelling, write: Convert) -> Convert:
    def read(value: Any) -> Any:
        units = write(exact(value, spelling))
        if not -(2**63) <= units < 2**63:
            raise ValueError
        return units

    return read


def _float(spelling: Spelling) -> Convert:
    with_point = spelling.decimal_mark != ","

    def read(value: Any) -> float:
        if type(value) is str and with_point and len(value) < 300 and _UNMISTAKABLE(value):
            return float(value)
        if type(value) is float or (type(value) is str and value.lower() in NOT_FINITE):
            return float(value)
        number = float(exact(value, spelling))
        if math.isinf(number):
            raise ValueError
        return number

    return read


def _member(enum: EnumType) -> Convert:
    by_name: dict[Any, int] = {**{str(number): number for number in enum.names}, **enum.numbers}
    loose: dict[str, set[int]] = {}
    for name, number in enum.numbers.items():
        loose.setdefault(bare(name), set()).add(number)

    def read(value: Any) -> int:
        if isinstance(value, int) and value in enum.names:
            return int(value)
        name = str(int(value)) if isinstance(value, int) else text(value).strip()
        if name in by_name:
            return by_name[name]
        if _UNNAMED(name) and not enum.descriptor.is_closed and int(name[1:]) in _INT32:
            return int(name[1:])
        # Without its sign, -1 would be taken for a member named 1.
        numbers = set() if name.startswith("-") else loose.get(bare(name), set())
        if len(numbers) != 1:
            raise Unclear(f"is no name of {enum.name}. {suggest(name, enum.names.values())}")
        return min(numbers)

    return read


def _timestamp(spelling: Spelling) -> Convert:
    def read(value: Any) -> dict[str, int]:
        if isinstance(value, str):
            moment = spelling.moment(value.strip())
            finer = _NANOSECONDS(value) if len(value) > 26 else None
            nanos = int(finer[1].ljust(3, "0")) if finer else 0
        else:
            moment = value if isinstance(value, datetime) else datetime.combine(value, time())
            nanos = getattr(value, "nanos", 0)
        since = spelling.zoned(moment) - EPOCH
        seconds = since.days * 86400 + since.seconds
        if seconds not in _TIME_RANGE:
            raise ValueError
        return {"seconds": seconds, "nanos": since.microseconds * 1000 + nanos}

    return read


def _date(value: Any, spelling: Spelling) -> date:
    day = spelling.moment(value.strip()) if isinstance(value, str) else value
    if isinstance(day, datetime) and day.time() != time():
        raise Unclear("has a time of day, which a date can't hold.")
    return date(day.year, day.month, day.day)


def _duration(value: Any) -> str | timedelta:
    return value if isinstance(value, timedelta) else text(value).strip().lower()


def _bytes(value: Any) -> bytes:
    """As in Protobuf's JSON, it may be URL-safe and may lack its padding."""
    if isinstance(value, bytes):
        return value
    digits = value.strip().rstrip("=")
    return base64.b64decode(digits + "=" * (-len(digits) % 4), "-_", validate=True)
