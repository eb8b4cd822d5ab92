"""Binding comparisons and IN: what a string means beside a time, and what an index could answer."""

import operator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from betterproto2.casing import snake_case

from ooctx.errors import QueryError, quote, suggest
from ooctx.query import temporal, values
from ooctx.query.frame import Frame
from ooctx.query.scope import Expr, Scope, Test, reads_of
from ooctx.query.syntax import Term
from ooctx.query.types import ANY, BOOLEAN, Type
from ooctx.query.values import Column

_MIRRORED = {"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_PARSERS = {
    "datetime": temporal.to_time,
    "date": temporal.to_time,
    "duration": temporal.to_duration,
}


def compare(scope: Scope, term: Term, left: Expr, right: Expr) -> Expr:
    symbol = term.value
    for known, other in ((left, term.args[1]), (right, term.args[0])):
        _check_literal(scope, known.type, other, exact=symbol in ("=", "<>"))
    if any(side.op == "literal" and side.value[1] is None for side in term.args):
        scope.notice(term, "is always null. Use IS NULL or IS NOT NULL.")
    if left.type.kind == right.type.kind == "node" and symbol not in ("=", "<>"):
        scope.notice(term, "is always null, since nodes have no order. Compare token() of each.")
    elif left.type.kind == right.type.kind == "node":
        same = operator.eq if symbol == "=" else operator.ne
        return Expr(
            lambda frame: values.strict(same, (left.bare(frame), right.bare(frame)), True),
            BOOLEAN,
            reads_of(left, right),
        )
    left, right = _read_as(right.type, left), _read_as(left.type, right)
    tests = [
        Test(subject.stored, its_symbol, value)
        for subject, its_symbol, value in (
            (left, symbol, right),
            (right, _MIRRORED.get(symbol), left),
        )
        if subject.stored and its_symbol and symbol != "<>"
    ]
    first, second, fixed = left.evaluate, right.evaluate, not right.reads
    unknown = "any" in (left.type.kind, right.type.kind) and not (left.stored or right.stored)

    def evaluate(frame: Frame) -> Column:
        one, other = first(frame), second(frame)
        if unknown:
            one, other = _beside(other, one), _beside(one, other)
        return values.compare(frame.run, one, other, symbol, constant=fixed and not unknown)

    result = Expr(evaluate, BOOLEAN, reads_of(left, right), tests=tuple(tests))
    return _other_key(scope, left, right, result) if symbol == "<>" and fixed else result


def _other_key(scope: Scope, subject: Expr, value: Expr, general: Expr) -> Expr:
    """`n.id <> $id` as a comparison of tokens, which spares reading a key out of each."""
    slot, path = subject.stored or (-1, ())
    entities = scope.context.node_types.get(slot, ())
    if [tuple(part.name for part in each.key) for each in entities] != [path] or len(path) != 1:
        return general

    def evaluate(frame: Frame) -> Column:
        key, tokens = value.evaluate(frame)[0], frame[slot]
        if type(key) is not (str if subject.type.kind == "string" else int) or not all(tokens):
            return general.evaluate(frame)
        token = entities[0].token((key,))
        return [each != token for each in tokens]

    return Expr(evaluate, BOOLEAN, general.reads)


def member(scope: Scope, term: Term, item: Expr, choices: Expr) -> Expr:
    _check_literal(scope, choices.type.item, term.args[0], exact=True)
    for choice in term.args[1].args if term.args[1].op == "list" else term.args[1:]:
        _check_literal(scope, item.type, choice, exact=True)
    item, choices = _read_as(choices.type.item, item), _read_as(item.type, choices)
    tests = [Test(item.stored, "in", choices)] if item.stored else []
    tests += [Test(choices.stored, "has", item)] if choices.stored else []
    return Expr(
        lambda frame: values.member(frame.run, item.evaluate(frame), choices.evaluate(frame)),
        BOOLEAN,
        reads_of(item, choices),
        tests=tuple(tests),
    )


def _check_literal(scope: Scope, known: Type, term: Term, *, exact: bool) -> None:
    """Object to a literal that a value of the known type could never equal."""
    if term.op == "parameter" and known.field and exact:
        scope.context.compared.append((term.value, known))
    if term.op != "literal" or (value := term.value[1]) is None:
        return
    if exact and (fault := _outside_enum(known, value)):
        raise scope.error(term, fault)
    if known.kind in _PARSERS and type(value) is str:
        try:
            _parsed(known.kind, value)
        except QueryError as error:
            raise scope.error(term, str(error)) from None
    elif notice := _token_for_id(known, value) or _of_another_kind(known, value):
        scope.context.notices.append(notice)


def mismatch(known: Type, parameter: Any) -> str | None:
    """Why a field can't equal a parameter, or one in a list of them."""
    plain = not (known.field and known.field.enum) and not _token_for_id(known, parameter)
    if plain and values.KINDS[type(parameter)] == known.kind:
        return None
    for value in parameter if type(parameter) is list else (parameter,):
        for fault in () if value is None else (_token_for_id, _of_another_kind, _outside_enum):
            if notice := fault(known, value):
                return notice
    return None


def _token_for_id(known: Type, value: Any) -> str | None:
    """A pack shows a link as a token, which a model then copies."""
    if not (type(value) is str and ":" in value and known.field):
        return None
    prefix, _, encoded_id = value.partition(":")
    target = known.field.options.link.to.rpartition(".")[2]
    if not target or prefix != snake_case(target):
        return None
    return f"{known.field.name} holds an id, such as {quote(unquote(encoded_id))}, not a token."


def _outside_enum(known: Type, value: Any) -> str | None:
    field = known.field
    if not field or not field.enum or value in (members := field.enum.names.values()):
        return None
    short = field.enum.names.get(field.enum.numbers.get(value, value))
    advice = f"Write '{short}'." if short else suggest(value, members)
    return f"{quote(value)} is not a value of {field.name}. {advice}"


def _of_another_kind(known: Type, value: Any) -> str | None:
    kind = values.kind_of(value)
    if kind == known.kind or known.kind == "any" or not known.field:
        return None
    if known.kind in _PARSERS and kind in ("string", "date", "datetime"):
        return None
    return f"{known.field.name} is a {known.kind}, so it never matches the {kind} {quote(value)}."


def _read_as(known: Type, other: Expr) -> Expr:
    """Beside a time, the strings that a query supplies are read as times. JSON has no others."""
    supplied = other.type.item if other.type.kind == "list" else other.type
    if known.kind not in _PARSERS or supplied.kind not in ("string", "any") or other.stored:
        return other

    def convert(value: Any) -> Any:
        return _parsed(known.kind, value) if type(value) is str else value

    def evaluate(frame: Frame) -> Column:
        column = other.evaluate(frame)
        if values.types_in(column).isdisjoint((str, list)):
            return column
        distinct = column if other.reads else column[:1]
        frame.run.build(len(distinct) + values.bulk(frame.run, distinct))
        converted = [list(map(convert, it)) if type(it) is list else convert(it) for it in distinct]
        return converted if other.reads else converted * frame.size

    return Expr(evaluate, ANY, other.reads)


def _beside(others: Column, column: Column) -> Column:
    """`_read_as`, where only the values show which are times."""
    if str not in values.types_in(column):
        return column

    def read(other: Any, value: Any) -> Any:
        if type(value) is str and (parse := _PARSERS.get(values.kind_of(other))):
            with suppress(ValueError, OverflowError):
                return parse(value)
        return value

    return list(map(read, others, column))


def _parsed(kind: str, text: str) -> Any:
    try:
        return _PARSERS[kind](text)
    except (ValueError, OverflowError) as error:
        raise QueryError(f"{error}.") from None
