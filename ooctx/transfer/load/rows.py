"""Turns rows into encoded entities."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from functools import lru_cache, partial
from itertools import count
from typing import Any, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from google.protobuf.message import DecodeError, EncodeError

from ooctx import tokens
from ooctx.errors import InvalidEntity, quote
from ooctx.schema.fields import Field, Kind, MessageType, dotted, leaves
from ooctx.schema.message import Message
from ooctx.schema.model import EntityType
from ooctx.schema.schema import Schema
from ooctx.transfer.load import cells
from ooctx.transfer.load.bad_rows import BadRows
from ooctx.transfer.load.cells import Convert, from_json
from ooctx.transfer.load.columns import HIDDEN, Columns
from ooctx.transfer.load.faults import WRONG_VALUE, Fault, fault_of, located, no_row
from ooctx.transfer.load.layout import Layout, unset_texts
from ooctx.transfer.load.literals import Spelling, Unclear
from ooctx.transfer.load.lookalikes import Lookalikes
from ooctx.transfer.load.tables import LEFT_OUT, Row, Source

_TOO_DEEP = (RecursionError, DecodeError, EncodeError)
_KEYLESS = "It is part of the key, so it needs a value. Delete any row of units or remarks."


@dataclass(frozen=True)
class Rules:
    """What the person who imports may say about their rows."""

    timezone: str | tzinfo = UTC  # of times that have none
    decimal_mark: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    rename: Mapping[str, str] = field(default_factory=dict)  # from a column to its field
    ignore: Collection[str] = ()  # columns to leave out
    number_rows: bool = False  # a table with no column for its key counts its rows from 1
    null: Collection[str] = ()  # texts that mean "no value", in any column
    separator: str | None = None  # of a CSV file
    header: int | None = None  # its line in a CSV file or a sheet, or 0 if there is none
    footer: Literal["skip", "keep"] | None = None  # last rows that look like totals
    trim: bool = False  # drop the spaces around each text

    def __post_init__(self) -> None:
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise InvalidEntity(f"A separator is one character, not {quote(self.separator)}.")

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


class Encoder:
    """Encodes the rows of one table."""

    def __init__(
        self,
        schema: Schema,
        entity_type: EntityType,
        rules: Rules,
        notices: list[str] | None = None,
    ) -> None:
        """If `notices` is given, it gains a line for each field that has lookalike text."""
        self.schema, self.type = schema, entity_type
        self.spelling = rules.spelling()
        self.columns = Columns(entity_type.message, rules.rename, rules.ignore)
        self._null, self._trim = rules.null, rules.trim
        self._key = [part.name for part in entity_type.key]
        self._numbers = count(1) if rules.number_rows and len(self._key) == 1 else None
        self.numbered = False  # whether it has made up a key
        self._lookalikes = None if notices is None else Lookalikes(entity_type.message, notices)
        self._layout = lru_cache(1024)(self._compile)

    def layout(self, columns: Sequence[str | None], *, text: bool = True) -> Layout:
        return self._layout(None, tuple(columns), text)

    def row(self, layout: Layout, values: Sequence[Any], position: int, source: Source) -> Row:
        return self._row(layout, values, position, source, self._number(layout))

    def check_key(self, layout: Layout) -> None:
        for name in () if self._numbers else self._key:
            if name not in layout.names:
                hint = " Add one, or give --number-rows." if len(self._key) == 1 else ""
                raise Fault(f"No column holds {name}, which is part of the key.{hint}")

    def objects(
        self, objects: Iterable[tuple[int, Any, Any]], source: Source, *, text: bool
    ) -> Iterator[Row]:
        """Rows from dicts, each with its position and the id that it was filed under, if any."""
        bad = BadRows()
        for position, filed_under, given in objects:
            try:
                row = self._object(position, filed_under, given, source, text)
            except InvalidEntity as error:
                bad.add(error)
            else:
                yield row
        bad.check()

    def value(self, field: Field, text: str, *, item: bool = False) -> Any:
        """One cell, as a read would give its field. With `item`, it is one item of a list."""
        if text in unset_texts(field, text=True):
            return None
        codec = self.schema[field.descriptor.containing_type.full_name]._codec
        one_of_many = item and field.many
        given: Any = text
        if one_of_many:
            given = [text] if field.repeated else {0: text}
        try:
            wire = codec.wire_class(**{field.name: self.cell(field, True)(given)})
        except (Fault, *WRONG_VALUE) as error:
            fault = fault_of(field, text, error)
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
            return lambda value: convert(from_json(value) if type(value) is str else value)
        return convert

    def _object(
        self, position: int, filed_under: Any, given: Any, source: Source, text: bool
    ) -> Row:
        try:
            if not isinstance(given, Mapping):
                raise no_row(given, filed_under)
            if None in given:
                raise Fault("It has more cells than the header. Quote any that hold a comma.")
            layout = self._layout(None, tuple(given), text)
            if filed_under is None and self._key[0] not in layout.names:
                self.check_key(layout)
            key = self._number(layout) if filed_under is None else self._key_from(filed_under)
        except Fault as fault:
            raise located(fault, source, position) from None
        values = map(cells.trimmed, given.values()) if self._trim else given.values()
        return self._row(layout, list(values), position, source, key)

    def _row(
        self, layout: Layout, row: Sequence[Any], position: int, source: Source, key: dict[str, Any]
    ) -> Row:
        try:
            fields = layout.fields(row)
            for name, value in key.items():
                if fields.setdefault(name, value) != value:
                    raise Fault(f"It differs from the object's key, {quote(value)}.").within(name)
            for name in self._key:
                if name not in fields:
                    raise Fault(_KEYLESS).within(name)
            wire = layout.build(fields)  # on which a field may hide the method
            data = type(wire).SerializeToString(wire, deterministic=True)
        except Fault as fault:
            blank = [name for name in self._key if name not in key and layout.blank(name, row)]
            cause = Fault(_KEYLESS).within(blank[0]) if blank else fault
            raise located(cause, source, position) from None
        except _TOO_DEEP:
            raise source.blame(InvalidEntity("It nests more than 100 deep."), position) from None
        if self._lookalikes:
            self._lookalikes.report(source, position)
        if layout.hidden_at is None:
            return Row(position, data, layout.named)
        hidden = (LEFT_OUT + path for path in str(row[layout.hidden_at] or "").split())
        return Row(position, data, " ".join([layout.named, *hidden]))

    def _number(self, layout: Layout) -> dict[str, Any]:
        if self._numbers and self._key[0] not in layout.names:
            self.numbered = True
            return self._key_from(next(self._numbers))
        return {}

    def _key_from(self, filed_under: Any) -> dict[str, Any]:
        parts = [filed_under]
        if len(self._key) > 1:
            parts = tokens.split(str(filed_under), composite=True)
        if len(parts) != len(self._key):
            raise Fault(f"The key {quote(filed_under)} is not {'/'.join(self._key)}.")
        return self.layout(self._key, text=False).fields(parts)

    def _compile(self, inner: MessageType | None, columns: tuple[Any, ...], text: bool) -> Layout:
        paths = [None if c is None else self.columns.path_of(str(c), inner) for c in columns]
        taken = [(path, column) for path, column in zip(paths, columns, strict=True) if path]
        for before, (path, column) in enumerate(taken):
            for other, earlier in taken[:before]:
                if path[: len(other)] == other[: len(path)]:
                    raise Fault(f"{quote(earlier)} and {quote(column)} both set {dotted(path)}.")
        layout = Layout(
            self.schema, self.cell, inner or self.type.message, paths, text=text, null=self._null
        )
        if HIDDEN in columns and not self.columns.ignores(HIDDEN):
            layout.hidden_at = columns.index(HIDDEN)
        return layout

    def _element(self, field: Field) -> Convert:
        holder = self.schema[field.descriptor.containing_type.full_name]._codec
        write: Convert = holder._write(field)
        message = field.message
        if message is None:
            read = cells.reader(field, self.spelling, write)
            if field.kind is not Kind.STRING:
                return read
            if self._lookalikes:
                read = self._lookalikes.watching(field, read)
            return (lambda value: read(cells.text(value).strip())) if self._trim else read

        def nested(value: Any) -> Any:
            if isinstance(value, Message):
                return write(value)
            values = list(value.values())
            layout = self._layout(message, tuple(value), False)
            return layout.build(layout.fields(values))

        return nested

    def _map_key(self, field: Field) -> Convert:
        if field.map_key is Kind.INT:
            return cells.integer(field.descriptor.message_type.fields[0], self.spelling)
        return cells.truth if field.map_key is Kind.BOOL else cells.text


def _list(field: Field, convert: Convert, values: Any) -> list[Any]:
    if not isinstance(values, list | tuple):
        raise Unclear("is not a list.")
    return [_item(field, convert, value, index) for index, value in enumerate(values)]


def _map(field: Field, read_key: Convert, convert: Convert, values: Any) -> dict[Any, Any]:
    if not isinstance(values, Mapping):
        raise Unclear("is not an object.")
    try:
        keys = list(map(read_key, values))
    except WRONG_VALUE:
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
    except (Fault, *WRONG_VALUE) as error:
        raise fault_of(field, value, error).within(f"[{quote(step)}]") from None
