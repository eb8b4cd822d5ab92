"""Turns rows into encoded entities. A row's columns are compiled once, into a `Shape`."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from google.protobuf.message import DecodeError, EncodeError

from ooctx import tokens
from ooctx.errors import InvalidEntity, quote, suggest
from ooctx.lifecycle.importing import cells
from ooctx.lifecycle.importing.cells import Convert, bare
from ooctx.lifecycle.importing.spelling import Spelling, Unclear
from ooctx.lifecycle.importing.tables import Row, Source
from ooctx.schema.fields import Field, Kind, MessageType, Path, dotted, leaves
from ooctx.schema.message import Message
from ooctx.schema.model import EntityType
from ooctx.schema.schema import Schema

_WRONG_VALUE = (TypeError, ValueError, ArithmeticError, AttributeError, KeyError)
_TOO_DEEP = (RecursionError, DecodeError, EncodeError)
_NULLS = frozenset({"", "NULL", "Null", "null"})


@dataclass(frozen=True)
class Rules:
    """What the person who imports may say about their rows."""

    timezone: str | tzinfo = UTC  # of times that have none
    decimal_mark: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    rename: Mapping[str, str] = field(default_factory=dict)  # from a column to its field
    ignore: Collection[str] = ()  # columns to leave out

    def spelling(self) -> Spelling:
        if self.decimal_mark not in (None, ".", ","):
            raise InvalidEntity(f"The decimal mark is '.' or ',', not {quote(self.decimal_mark)}.")
        if self.date_order not in (None, "dmy", "mdy"):
            raise InvalidEntity(f"The date order is dmy or mdy, not {quote(self.date_order)}.")
        try:
            zone = ZoneInfo(self.timezone) if isinstance(self.timezone, str) else self.timezone
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise InvalidEntity(
                f"There is no time zone {quote(self.timezone)}. Name one such as Europe/Oslo."
            ) from None
        return Spelling(zone, self.decimal_mark, self.date_order)


class _Fault(InvalidEntity):
    """A value that doesn't fit. Its path grows as it leaves each message that holds it."""

    path = ""

    def within(self, step: str) -> _Fault:
        self.path = step + ("." if self.path[:1] not in ("", "[") else "") + self.path
        return self


class Shape:
    """Makes messages from rows that have these columns. A path of None is left out."""

    def __init__(
        self, encoder: Encoder, message: MessageType, paths: Sequence[Path | None], *, text: bool
    ) -> None:
        """With `text`, a string is a cell: it may mean "unset", or hold JSON."""
        self.paths = paths
        self.named = " ".join(dotted(path) for path in paths if path)
        self._message = message
        self._wire_class = encoder.schema[message.full_name]._codec.wire_class
        self._columns: list[tuple[int, str, Collection[Any], Convert]] = []
        self._nested: list[tuple[str, Shape]] = []
        for position, path in enumerate(paths):
            if path and len(path) == 1:
                unset = _unset_texts(path[0], text=text)
                self._columns.append((position, path[0].name, unset, encoder.cell(path[0], text)))
        for head in dict.fromkeys(path[0] for path in paths if path and len(path) > 1):
            assert head.message
            inner = [path[1:] if path and path[0] is head else None for path in paths]
            self._nested.append((head.name, Shape(encoder, head.message, inner, text=text)))
        self._has_oneof = any(path[0].oneof for path in paths if path)

    def fields(self, row: Sequence[Any]) -> dict[str, Any]:
        """The fields that the row sets, as upb takes them."""
        found, name, value = {}, "", None
        try:
            for position, name, unset, convert in self._columns:
                value = row[position]
                if value is not None and not (type(value) is str and value in unset):
                    found[name] = convert(value)
            for name, shape in self._nested:
                if inner := shape.fields(row):
                    found[name] = shape.build(inner)
        except (_Fault, *_WRONG_VALUE) as error:
            raise _fault(self._message.fields[name], value, error).within(name) from None
        if self._has_oneof:
            try:
                self._message.check_oneofs(found)
            except InvalidEntity as error:
                raise _Fault(str(error)) from None
        return found

    def build(self, fields: Mapping[str, Any]) -> Any:
        try:
            return self._wire_class(**fields)
        except _WRONG_VALUE as error:  # all that is left to go wrong is half a surrogate pair
            raise _Fault("It holds text that isn't valid Unicode.") from error


class Encoder:
    """Encodes the rows of one table."""

    def __init__(self, schema: Schema, entity_type: EntityType, rules: Rules) -> None:
        self.schema, self.type = schema, entity_type
        self.spelling = rules.spelling()
        self._rename = {bare(column): name for column, name in rules.rename.items()}
        self._ignore = set(map(bare, rules.ignore))
        self._key = [part.name for part in entity_type.key]
        self._shape = lru_cache(1024)(self._compile)

    def known(self, column: str) -> Path | None:
        """The field that a column would stand for, if there is one."""
        found = _paths(self.type.message, bare(self._rename.get(bare(column), column)))
        return found[0] if found else None

    def _path_of(self, column: str, message: MessageType | None = None) -> Path | None:
        """The field that a column stands for, or None if it is to be ignored."""
        if bare(column) in self._ignore:
            return None
        name = column if message else self._rename.get(bare(column), column)
        message = message or self.type.message
        found = [(message.fields[name],)] if name in message.fields else _paths(message, bare(name))
        if len(found) > 1 and "." in name:
            found = [path for path in found if len(path) > name.count(".")] or found
        if len(found) > 1:
            raise _Fault(f"{quote(column)} could be {' or '.join(map(dotted, found))}.")
        if not found:
            raise _Fault(
                f"{message.name} has no field {quote(name)}. {suggest(name, message.fields)} "
                "Use --rename COLUMN=FIELD to match it, or --ignore COLUMN to leave it out."
            )
        return found[0]

    def shape(self, columns: Sequence[str | None], *, text: bool = True) -> Shape:
        return self._shape(None, tuple(columns), text)

    def row(self, shape: Shape, values: Sequence[Any], position: int, source: Source) -> Row:
        return self._row(shape, values, position, source, {})

    def objects(
        self, objects: Iterable[tuple[int, Any, Any]], source: Source, *, text: bool
    ) -> Iterator[Row]:
        """Rows from dicts, each with its position and the id that it was filed under, if any."""
        for position, filed_under, given in objects:
            try:
                if not isinstance(given, Mapping):
                    raise _Fault(
                        f"A row is an object of fields, but this is of type {type(given).__name__}."
                    )
                if None in given:
                    raise _Fault("It has more cells than the header. Quote any that hold a comma.")
                shape = self._shape(None, tuple(given), text)
                key = {} if filed_under is None else self._key_from(filed_under)
            except _Fault as fault:
                raise _located(fault, source, position) from None
            yield self._row(shape, list(given.values()), position, source, key)

    def value(self, field: Field, text: str, *, item: bool = False) -> Any:
        """One cell, as a read would give its field. With `item`, it is one item of a list."""
        if text in _unset_texts(field, text=True):
            return None
        codec = self.schema[field.descriptor.containing_type.full_name]._codec
        one_of_many = item and field.many
        given: Any = text
        if one_of_many:
            given = [text] if field.repeated else {0: text}
        try:
            wire = codec.wire_class(**{field.name: self.cell(field, True)(given)})
        except (_Fault, *_WRONG_VALUE) as error:
            fault = _fault(field, text, error)
            raise InvalidEntity(f"{codec.message.name}.{field.name}: {fault}") from None
        values = codec.to_values(wire)
        return leaves(values, [field])[0] if one_of_many else values[field.name]

    def cell(self, field: Field, text: bool) -> Convert:
        """What reads a field's whole value."""
        convert = self._element(field)
        if field.map_key is not None:
            convert = partial(_map, field, self._map_key(field), convert)
        elif field.repeated:
            convert = partial(_list, field, convert)
        if text and (field.many or field.kind in (Kind.MESSAGE, Kind.JSON)):
            return lambda value: convert(_from_json(value) if type(value) is str else value)
        return convert

    def _row(
        self, shape: Shape, row: Sequence[Any], position: int, source: Source, key: dict[str, Any]
    ) -> Row:
        try:
            fields = shape.fields(row)
            for name, value in key.items():
                if fields.setdefault(name, value) != value:
                    raise _Fault(f"It differs from the object's key, {quote(value)}.").within(name)
            for name in self._key:
                if name not in fields:
                    raise _Fault("It is part of the key, so it needs a value.").within(name)
            data = shape.build(fields).SerializeToString(deterministic=True)
        except _Fault as fault:
            raise _located(fault, source, position) from None
        except _TOO_DEEP:
            raise source.blame(InvalidEntity("It nests more than 100 deep."), position) from None
        return Row(position, data, shape.named)

    def _key_from(self, filed_under: Any) -> dict[str, Any]:
        parts = [filed_under]
        if len(self._key) > 1:
            parts = tokens.split(str(filed_under), composite=True)
        if len(parts) != len(self._key):
            raise _Fault(f"The key {quote(filed_under)} is not {'/'.join(self._key)}.")
        return self.shape(self._key, text=False).fields(parts)

    def _compile(self, inner: MessageType | None, columns: tuple[Any, ...], text: bool) -> Shape:
        paths = [None if c is None else self._path_of(str(c), inner) for c in columns]
        taken = [(path, column) for path, column in zip(paths, columns, strict=True) if path]
        for count, (path, column) in enumerate(taken):
            for other, earlier in taken[:count]:
                if path[: len(other)] == other[: len(path)]:
                    raise _Fault(f"{quote(earlier)} and {quote(column)} both set {dotted(path)}.")
        return Shape(self, inner or self.type.message, paths, text=text)

    def _element(self, field: Field) -> Convert:
        holder = self.schema[field.descriptor.containing_type.full_name]._codec
        write: Convert = holder._write(field)
        message = field.message
        if message is None:
            return cells.reader(field, self.spelling, write)

        def nested(value: Any) -> Any:
            if isinstance(value, Message):
                return write(value)
            values = list(value.values())
            shape = self._shape(message, tuple(value), False)
            return shape.build(shape.fields(values))

        return nested

    def _map_key(self, field: Field) -> Convert:
        if field.map_key is Kind.INT:
            return cells.integer(field.descriptor.message_type.fields[0], self.spelling)
        return cells.truth if field.map_key is Kind.BOOL else cells.text


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        ((twice, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise Unclear(f"has the key {quote(twice)} twice.")
    return found


JSON = json.JSONDecoder(parse_float=Decimal, object_pairs_hook=_unique_keys)
"""Loses nothing: neither a number's digits, nor the first of two values with one key."""


def _from_json(cell: str) -> Any:
    try:
        return JSON.decode(cell)
    except json.JSONDecodeError:
        raise Unclear('is not JSON. Write a list as ["a", "b"], an object as {"a": 1}.') from None


def _paths(message: MessageType, name: str) -> list[Path]:
    """The fields, nested ones too, whose paths are spelled so when bare. The shallowest win."""
    fields = [(bare(field.name), field) for field in message.fields.values()]
    return [(field,) for own, field in fields if own == name] or [
        (field, *rest)
        for own, field in fields
        if own and field.message and not field.many and name.startswith(own) and len(name) < 200
        for rest in _paths(field.message, name[len(own) :])
    ]


def _unset_texts(field: Field, *, text: bool) -> Collection[str]:
    if field.many or field.kind not in (Kind.STRING, Kind.BYTES, Kind.JSON):
        return _NULLS
    if not text:
        return ()
    return {"", "NULL"} if field.nullable or field.kind is not Kind.STRING else {""}


def _list(field: Field, convert: Convert, values: Any) -> list[Any]:
    if not isinstance(values, list | tuple):
        raise Unclear("is not a list.")
    return [_item(field, convert, value, index) for index, value in enumerate(values)]


def _map(field: Field, read_key: Convert, convert: Convert, values: Any) -> dict[Any, Any]:
    if not isinstance(values, Mapping):
        raise Unclear("is not an object.")
    try:
        keys = list(map(read_key, values))
    except _WRONG_VALUE:
        raise Unclear("has a key of the wrong type.") from None
    if len(set(keys)) < len(keys):
        raise Unclear("has one key in two spellings.")
    return {
        key: _item(field, convert, value, key)
        for key, value in zip(keys, values.values(), strict=True)
    }


def _item(field: Field, convert: Convert, value: Any, step: Any) -> Any:
    try:
        return convert(value)
    except (_Fault, *_WRONG_VALUE) as error:
        raise _fault(field, value, error).within(f"[{quote(step)}]") from None


def _fault(field: Field, value: Any, error: Exception) -> _Fault:
    if isinstance(error, _Fault):
        return error
    shown = str(value)[:80] if isinstance(value, Decimal) else quote(value)
    problem = str(error) if isinstance(error, Unclear) else f"is not {cells.expected(field)}."
    return _Fault(f"{'The value' if _secret(field) else shown} {problem}")


def _secret(field: Field) -> bool:
    inner = field.message.fields.values() if field.message else ()
    return any(each.options.sensitive for each in (field, *inner))


def _located(fault: _Fault, source: Source, position: int) -> Exception:
    return source.blame(InvalidEntity(str(fault)), position, fault.path)
