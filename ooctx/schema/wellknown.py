"""The well-known Protobuf types that Python has its own values for."""

from collections.abc import Callable
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple, Self

from google.protobuf import json_format

from ooctx.schema.fields import Kind
from ooctx.schema.ordering import EPOCH, MICROSECOND


class WellKnown(NamedTuple):
    kind: Kind
    read: Callable[[Any], Any]
    write: Callable[[type, Any], Any]  # given the message's class; raises TypeError or ValueError


class _Nanoseconds:
    """Python stops at microseconds. This carries the rest, so that a save doesn't lose it."""

    nanos = 0

    def __deepcopy__(self, memo: Any) -> Self:
        return self


class _PreciseTime(_Nanoseconds, datetime):
    pass


class _PreciseDuration(_Nanoseconds, timedelta):
    pass


def _read_time(message: Any) -> datetime:
    micros, nanos = divmod(message.nanos, 1000)
    time = EPOCH + timedelta(0, message.seconds, micros)
    if nanos:
        time = _PreciseTime.combine(time.date(), time.timetz())
        time.nanos = nanos
    return time


def _write_time(cls: type, value: Any) -> Any:
    time = datetime.fromisoformat(value) if isinstance(value, str) else value
    if not isinstance(time, datetime):
        raise TypeError
    if time.utcoffset() is None:
        raise NaiveTime
    seconds, micros = divmod((time - EPOCH) // MICROSECOND, 10**6)
    return cls(seconds=seconds, nanos=micros * 1000 + getattr(time, "nanos", 0))


class NaiveTime(ValueError):
    """A time without a zone, which could mean any of many instants."""


def _read_duration(message: Any) -> timedelta:
    micros, nanos = divmod(message.nanos, 1000)
    if not nanos:
        return timedelta(0, message.seconds, micros)
    duration = _PreciseDuration(0, message.seconds, micros)
    duration.nanos = nanos
    return duration


def _write_duration(cls: type, value: Any) -> Any:
    message = cls()
    if isinstance(value, str):
        message.FromJsonString(value)
    else:
        message.FromNanoseconds(value // MICROSECOND * 1000 + getattr(value, "nanos", 0))
    return message


def _write_date(cls: type, value: Any) -> Any:
    day = date.fromisoformat(value) if isinstance(value, str) else value
    if not isinstance(day, date) or isinstance(day, datetime):
        raise TypeError
    return cls(year=day.year, month=day.month, day=day.day)


def _write_json(cls: type, value: Any) -> Any:
    try:
        message = json_format.ParseDict(value, cls())
        json_format.MessageToDict(message)  # NaN and infinity go in, but never come out
    except json_format.Error as error:
        raise ValueError from error
    return message


def _wrapper(kind: Kind) -> WellKnown:
    return WellKnown(kind, lambda message: message.value, lambda cls, value: cls(value=value))


_JSON = WellKnown(Kind.JSON, json_format.MessageToDict, _write_json)

WELL_KNOWN = {
    "google.protobuf.Timestamp": WellKnown(Kind.TIME, _read_time, _write_time),
    "google.protobuf.Duration": WellKnown(Kind.DURATION, _read_duration, _write_duration),
    "google.type.Date": WellKnown(Kind.DATE, lambda m: date(m.year, m.month, m.day), _write_date),
    "google.protobuf.Struct": _JSON,
    "google.protobuf.Value": _JSON,
    "google.protobuf.ListValue": _JSON,
    "google.protobuf.BoolValue": _wrapper(Kind.BOOL),
    "google.protobuf.Int32Value": _wrapper(Kind.INT),
    "google.protobuf.Int64Value": _wrapper(Kind.INT),
    "google.protobuf.UInt32Value": _wrapper(Kind.INT),
    "google.protobuf.UInt64Value": _wrapper(Kind.INT),
    "google.protobuf.FloatValue": _wrapper(Kind.FLOAT),
    "google.protobuf.DoubleValue": _wrapper(Kind.FLOAT),
    "google.protobuf.StringValue": _wrapper(Kind.STRING),
    "google.protobuf.BytesValue": _wrapper(Kind.BYTES),
}
