"""Reads the objects of JSON and JSON Lines files, each with its line."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

from ooctx.errors import Error, InvalidEntity
from ooctx.lifecycle.importing.rows import JSON
from ooctx.lifecycle.importing.spelling import Unclear
from ooctx.lifecycle.importing.tables import Source

Objects = Iterator[tuple[int, str | None, Any]]
"""Each object with its line, and the key that it stands under, if any."""

_SPACE = re.compile(r"\s*")


def has_one_a_line(file: TextIO) -> bool:
    """Whether the first line is a whole object, and another line follows it."""
    lines = (line.strip() for line in iter(file.readline, "") if not line.isspace())
    first, second = next(lines, ""), next(lines, "")
    file.seek(0)
    return first.startswith("{") and first.endswith("}") and second.startswith("{")


def one_a_line(lines: Iterable[str], source: Source) -> Objects:
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                yield number, None, JSON.decode(line.rstrip())
        except (ValueError, RecursionError) as error:
            raise _unreadable(error, source, number, number - 1) from None


def members(text: str, source: Source) -> Objects:
    """Of the list or the object that is the whole text. Only one is decoded at a time."""
    cursor = _Cursor(text)
    line = 1
    try:
        closing = "]" if cursor.take("[{") == "[" else "}"
        ended = cursor.peek() == closing
        cursor.at += ended
        while not ended:
            line, key = cursor.line(), None
            if closing == "}":
                cursor.expect('"')
                key = cursor.value()
                cursor.take(":")
            yield line, key, cursor.value()
            ended = cursor.take("," + closing) == closing
        if cursor.peek():
            advice = "More follows the end"
            raise json.JSONDecodeError(advice, text, cursor.at)
    except (ValueError, RecursionError) as error:
        raise _unreadable(error, source, line, 0) from None


class _Cursor:
    """`json` decodes each member. This only steps over the punctuation between them."""

    def __init__(self, text: str) -> None:
        self.at = 0
        self._text = text
        self._line, self._counted = 1, 0

    def peek(self) -> str:
        space = _SPACE.match(self._text, self.at)
        self.at = space.end() if space else self.at
        return self._text[self.at : self.at + 1]

    def expect(self, choices: str) -> str:
        found = self.peek()
        if not found or found not in choices:
            raise json.JSONDecodeError(f"Expecting {' or '.join(choices)}", self._text, self.at)
        return found

    def take(self, choices: str) -> str:
        found = self.expect(choices)
        self.at += 1
        return found

    def value(self) -> Any:
        self.peek()
        value, self.at = JSON.raw_decode(self._text, self.at)
        return value

    def line(self) -> int:
        self.peek()
        self._line += self._text.count("\n", self._counted, self.at)
        self._counted = self.at
        return self._line


def _unreadable(error: Exception, source: Source, line: int, lines_before: int) -> Error:
    if isinstance(error, json.JSONDecodeError):
        problem = f"This isn't valid JSON at column {error.colno}: {error.msg}."
        line = lines_before + error.lineno
    elif isinstance(error, Unclear):
        problem = f"An object {error}"
    else:
        problem = "It nests too deeply, or holds a number that is too long."
    return source.blame(InvalidEntity(problem), line)
