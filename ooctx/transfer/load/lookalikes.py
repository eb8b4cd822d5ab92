"""Notices text that is not quite what it looks like, and that an exact match would miss.

Such text may be meant, so it is kept as it is, and the person who imports it is told.
"""

import re
from typing import Any
from unicodedata import normalize

from ooctx.errors import quote
from ooctx.schema.fields import Field, MessageType
from ooctx.transfer.load.cells import Convert
from ooctx.transfer.load.tables import Source

_REMEMBERED = 1000  # different texts of a field

_CHARACTERS = {
    "a no-break space": "\u00a0\u2007\u202f",
    "an invisible character": "\u00ad\u200b\u2060\ufeff",
    "a curly quote": "\u2018\u2019\u201c\u201d",
    "a typographic dash": "\u2011\u2013\u2014\u2212",
    "full-width letters or digits": "\uff10-\uff19\uff21-\uff3a\uff41-\uff5a",
}
_CHARACTER = re.compile("|".join(f"([{each}])" for each in _CHARACTERS.values())).search
_REFORMATTED = re.compile(r"\d\.\d+E\+\d+|\d{4,}\.0|[1-9]\d{0,2}([,.])\d{3}(?:\1\d{3})?").fullmatch


class Lookalikes:
    """Finds the first in each field, unless that is sensitive or lies within one that is."""

    def __init__(self, message: MessageType, notices: list[str]) -> None:
        self._notices = notices
        self._in_this_row: list[str] = []
        self._told = _sensitive(message)  # the fields of which to say no more
        self._spellings: dict[Field, dict[str, str]] = {}

    def watching(self, field: Field, read: Convert) -> Convert:
        spellings = self._spellings.setdefault(field, {})

        def watched(value: Any) -> Any:
            untold = type(value) is str and field not in self._told
            if untold and (oddity := _oddity(value) or _respelling(value, spellings)):
                self._told.add(field)
                self._in_this_row.append(f"{field.name} {oddity}")
            return read(value)

        return watched

    def report(self, source: Source, position: int) -> None:
        """Call it after each row."""
        while self._in_this_row:
            self._notices.append(f"{source.place(position)}: {self._in_this_row.pop(0)}")


def _sensitive(message: MessageType) -> set[Field]:
    marked = {field for field in _fields_within(message) if field.options.sensitive}
    return marked.union(*(_fields_within(field.message) for field in marked if field.message))


def _fields_within(message: MessageType) -> list[Field]:
    return [field for holder in message.within for field in holder.fields.values()]


def _oddity(text: str) -> str:
    if not text.isascii() and (found := _CHARACTER(text)):
        name = list(_CHARACTERS)[(found.lastindex or 1) - 1]
        return f"has {name}. It is kept, so an exact match needs that too."
    if text != text.strip(" "):
        return "starts or ends with a space. It is kept, unless you give --trim."
    if text[:1].isdigit() and _REFORMATTED(text):
        return f"is text, but {quote(text)} looks like digits that a spreadsheet has reformatted."
    return ""


def _respelling(text: str, spellings: dict[str, str]) -> str:
    """Of a field with few values, whose groups it would split."""
    if len(spellings) >= _REMEMBERED or len(text) > 100:
        return ""
    first = spellings.setdefault(normalize("NFKC", text).casefold().removesuffix("."), text)
    return "" if first == text else f"has both {quote(first)} and {quote(text)}, which stay apart."
