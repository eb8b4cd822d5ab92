"""Reads CSV, with whichever separator, and finds its header."""

import csv
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from itertools import islice
from typing import TextIO

from ooctx.errors import InvalidEntity, quote
from ooctx.lifecycle.importing.rows import Encoder
from ooctx.lifecycle.importing.tables import Row, Source, Table
from ooctx.schema.fields import Kind, dotted

Opener = Callable[[], AbstractContextManager[TextIO]]

_SEPARATORS = ",;\t|"
_TOTAL = re.compile(r"\s*((grand )?totals?|sum)\W*", re.IGNORECASE)
_HEADER_WITHIN = 30  # lines
_LONGEST_CELL = 2**23  # characters; past what an entity can hold, even as base64


class Delimited:
    def __init__(self, name: str, opener: Opener, encoder: Encoder) -> None:
        self._open, self._encoder = opener, encoder
        self._source = Source(name, "line")
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
        self._separator, self._header_line, header = self._find_header()
        # Where the header has a space after each separator, that space is no part of a cell.
        self._spaced = header.count(self._separator + " ") == header.count(self._separator) > 0

    def table(self) -> Table:
        encoder = self._encoder
        _, cells = next(self._records(), (0, []))
        if not cells:
            raise InvalidEntity(f"{self._source.name} is empty. Its first line names the columns.")
        header = [cell.strip() or None for cell in cells]
        try:
            self._shape = encoder.shape(header)
            columns = {
                dotted(path): str(column)
                for path, column in zip(self._shape.paths, header, strict=True)
                if path
            }
            for part in encoder.type.key:
                if part.name not in columns:
                    raise InvalidEntity(f"No column holds {part.name}, which is part of the key.")
        except InvalidEntity as error:
            raise self._source.blame(InvalidEntity(str(error)), self._header_line) from None
        self._source = Source(self._source.name, "line", columns)
        encoder.spelling.cells = self._cells
        # Spreadsheets write semicolons where the comma is the decimal mark.
        encoder.spelling.usual_mark = None if self._separator == ";" else "."
        return Table(encoder.type.prefix, self._source, self._rows(header))

    def _rows(self, header: Sequence[str | None]) -> Iterator[Row]:
        encode, shape, source = self._encoder.row, self._shape, self._source
        nameless = [position for position, column in enumerate(header) if column is None]
        line, cells = 0, [""]
        for line, cells in islice(self._records(), 1, None):
            if len(cells) != len(header):
                raise source.blame(self._miscounted(len(cells), len(header)), line)
            for position in nameless:
                if cells[position].strip():
                    problem = f"Column {position + 1} has a value but no header. Give it one."
                    raise source.blame(InvalidEntity(problem), line)
            yield encode(shape, cells, line, source)
        if _TOTAL.fullmatch(cells[0]) and not all(map(str.strip, cells)):
            problem = "This looks like a row of totals. Delete it, or if it is data, move it up."
            raise source.blame(InvalidEntity(problem), line)

    def _miscounted(self, cells: int, columns: int) -> InvalidEntity:
        advice = (
            f"Put quotes around a cell that holds {quote(self._separator)}."
            if cells > columns
            else "Give every column a cell, even an empty one."
        )
        return InvalidEntity(
            f"It has {cells} cell{'s' * (cells > 1)}, but the header has {columns}. {advice}"
        )

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """The header and the rows that aren't empty, each with the line on which it starts."""
        line = self._header_line
        with self._open() as file:
            lines = islice(file, line - 1, None)
            reader = csv.reader(
                lines, delimiter=self._separator, skipinitialspace=self._spaced, strict=True
            )
            try:
                for cells in reader:
                    if (cells and cells[0].strip()) or "".join(cells).strip():
                        yield line, cells
                    line = self._header_line + reader.line_num
            except csv.Error as error:
                problem = f"This isn't valid CSV: {error}. Is a quote left open, or not doubled?"
                raise self._source.blame(InvalidEntity(problem), line) from None

    def _cells(self, kinds: Collection[Kind]) -> Iterator[str]:
        paths = self._shape.paths
        wanted = [
            position
            for position, path in enumerate(paths)
            if path and path[-1].kind in kinds and not path[-1].many
        ]
        for _, cells in islice(self._records(), 1, None):
            if len(cells) == len(paths):
                yield from (cells[position] for position in wanted)

    def _find_header(self) -> tuple[str, int, str]:
        """The separator, number and text of the line that names most fields. Above is a title."""
        with self._open() as file:
            lines = list(enumerate(islice(file, _HEADER_WITHIN), 1))
        choices = [(mark, number, text) for number, text in lines for mark in _SEPARATORS]
        filled = [choice for choice in choices if choice[2].strip(_SEPARATORS + " \r\n")]
        if not filled:
            return ",", 1, ""
        scores = [self._known(text, mark) for mark, _, text in filled]
        if not any(scores):  # the refusal should then quote the first line's first cell
            scores = [text.count(mark) for mark, _, text in filled[: len(_SEPARATORS)]]
        return filled[scores.index(max(scores))]

    def _known(self, line: str, separator: str) -> int:
        paths = set()
        with suppress(csv.Error):
            for cell in next(csv.reader([line[:100_000]], delimiter=separator)):
                paths.add(self._encoder.known(cell))
        return len(paths - {None})
