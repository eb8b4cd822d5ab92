"""A header with rows of cells below it, as a CSV file or a sheet holds them."""

import json
import re
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from itertools import islice

from ooctx.errors import Error, InvalidEntity, quote
from ooctx.schema.fields import Kind, dotted
from ooctx.transfer import formulas, headers, invisibles
from ooctx.transfer.inputs import Declared, DeclaredColumn, Input, Objects
from ooctx.transfer.load.bad_rows import BadRows
from ooctx.transfer.load.faults import Fault, located
from ooctx.transfer.load.literals import Unclear
from ooctx.transfer.load.rows import Encoder, Rules
from ooctx.transfer.load.tables import Row, Source, Table

Records = Iterator[tuple[int, list[str]]]
"""Those that aren't empty, each with the line on which it starts."""

SAMPLE_LINES = 100

_WORD = re.compile(r"[^\W\d]{4}").search  # longer than a currency or a unit
_TOTAL = re.compile(formulas.TOTAL).fullmatch
_SUBTOTAL = re.compile(r"\s*subtotal", re.IGNORECASE).match
_ASK_ABOUT_SUBTOTALS = (
    "This looks like a subtotal. To leave out such rows, give --footer skip. "
    "If they are data, give --footer keep."
)
_USUAL_NAME = re.compile(r"(?:\b|_)(?:id|key|code|name)\b", re.IGNORECASE).search


class Grid(Input):
    text = True

    def __init__(self, name: str, source: Source, rules: Rules) -> None:
        self.name, self.source, self._rules = name, source, rules

    @abstractmethod
    def samples(self) -> Mapping[str, headers.Sample]:
        """By each separator that it may have. They start at the header, if that was given."""

    @abstractmethod
    def records(self, start: headers.Header) -> Records: ...

    def declared(self) -> Declared:
        self._find_header()
        columns = dict.fromkeys(filter(None, self._columns), DeclaredColumn())
        warnings = [
            f"{self.source.name} has several columns called {quote(name)}, which make one list."
            for name in self._lists
        ]
        if self._rules.header is None:
            warnings += self._doubts(list(columns))
        return Declared(columns, warnings=warnings)

    def objects(self) -> Objects:
        self.declared()
        bad = BadRows()
        for line, cells in self._rows(bad):
            pairs = zip(self._columns, cells, strict=True)
            yield line, None, {column: cell for column, cell in pairs if column}
        bad.check()

    def table(self, encoder: Encoder) -> Table:
        self.limit_rows(encoder)
        self._find_header(encoder.columns.known)
        try:
            layout = self._layout = encoder.layout(self._columns)
            encoder.check_key(layout)
            for name, (first, *_) in self._lists.items():
                if (path := layout.paths[first]) and not path[-1].repeated:
                    raise InvalidEntity(
                        f"Several columns are called {quote(name)}, but {dotted(path)} is no list."
                    )
        except InvalidEntity as error:
            raise self.refusal(str(error), self._header.line) from None
        pairs = zip(layout.paths, self._columns, strict=True)
        by_path = {dotted(path): str(column) for path, column in pairs if path}
        source = Source(self.source.name, self.source.unit, by_path)
        encoder.spelling.cells, encoder.spelling.usual_mark = self._cells, self.usual_mark
        id_paths = invisibles.id_paths(encoder.type)
        ids = [(at, dotted(path)) for at, path in enumerate(layout.paths) if path in id_paths]

        def encoded(cells: list[str], line: int) -> Row:
            for position, name in ids:
                try:
                    cells[position] = invisibles.unmarked(cells[position])
                except Fault as fault:
                    raise located(fault.within(name), source, line) from None
            return encoder.row(layout, cells, line, source)

        def rows() -> Iterator[Row]:
            bad = BadRows()
            for line, cells in self._rows(bad):
                try:
                    row = encoded(cells, line)
                except InvalidEntity as error:
                    bad.add(error)
                else:
                    yield row
            bad.check()

        return Table(encoder.type.prefix, source, rows())

    def refusal(self, problem: str, line: int) -> Error:
        return self.source.blame(InvalidEntity(problem), line)

    def _find_header(self, known: Callable[[str], Hashable] | None = None) -> None:
        samples, given = self.samples(), self._rules.header
        try:
            named = headers.by_names(samples, known) if known and given is None else None
            header = named or headers.by_layout(samples)
        except Unclear as problem:
            raise InvalidEntity(f"{self.source.name} {problem}") from None
        self._sample = samples[header.separator]
        self._header = header if given is None else header._replace(line=given or 1)
        # Spreadsheets write semicolons where the comma is the decimal mark.
        self.usual_mark = None if header.separator == ";" else "."
        _, first = next(self.records(self._header), (0, list[str]()))
        if not first:
            raise InvalidEntity(f"{self.source.name} is empty. Its first line names the columns.")
        self._names = [f"column_{n + 1}" for n in range(len(first))] if given == 0 else first
        places = defaultdict(list)
        for position, name in enumerate(self._names):
            places[name.strip()].append(position)
        self._nameless = places.pop("", [])
        self._lists = {name: positions for name, positions in places.items() if positions[1:]}
        by_position = {positions[0]: name for name, positions in places.items()}
        self._columns = list(map(by_position.get, range(len(first))))
        above = self._above()
        if len(above) == len(first) > 1 and all(above) and headers.looks_like_a_row(above):
            raise self.refusal("Rows stand above this header. Move it to the top.", header.line)

    def _above(self) -> list[str]:
        """The last line of the title."""
        lines = [line for line in self._sample if line < self._header.line]
        return self._sample[max(lines)] if lines else []

    def _doubts(self, names: list[str]) -> Iterator[str]:
        """Without a schema, only the cells can show that the header is one."""
        line, unit = self._header.line, self.source.unit
        below = {number: cells for number, cells in self._sample.items() if number > line}
        rows = list(below.values())
        if headers.looks_like_a_row(names):
            problem = (
                f"This looks like a row. If so, give --no-header, and if not, --header {line}."
            )
            raise self.refusal(problem, line)
        if rows[2:] and headers.heads_values(rows[0], rows[1:]) and not self._has_null(rows[0]):
            problem = (
                f"This looks like a header too. If it is the header, give --header {min(below)}. "
                f"If {unit} {line} is, give --header {line}."
            )
            raise self.refusal(problem, min(below))
        taken = f"The header of {self.source.name} is taken to be {unit} {line}"
        if title := (self._header.separator or " ").join(filter(None, self._above())):
            yield f"{taken}, below the title {quote(title)}. To choose another, give --header."
        elif not (headers.heads_values(names, rows) or any(map(_USUAL_NAME, names))):
            yield f"{taken}: {quote(', '.join(names))}. If that is a row, give --no-header."

    def _has_null(self, cells: list[str]) -> bool:
        return any(cell in ("NULL", *self._rules.null) for cell in cells)

    def _data(self) -> Records:
        return islice(self.records(self._header), self._rules.header != 0, None)

    def _rows(self, bad: BadRows) -> Records:
        for line, cells in (
            self._data() if self._rules.footer == "keep" else self._above_footer(bad)
        ):
            if problem := self._problem(cells):
                bad.add(self.refusal(problem, line))
                continue
            row = list(map(str.strip, cells)) if self._rules.trim else cells
            row = list(map(formulas.unescaped, row)) if "'" in "".join(row) else row
            for positions in self._lists.values():
                items = (row[position] for position in positions)
                row[positions[0]] = json.dumps([i for i in items if i and not self._has_null([i])])
            yield line, row

    def _above_footer(self, bad: BadRows) -> Records:
        """Holds back what looks like totals, and remarks below them, until a row follows."""
        held: list[tuple[int, list[str]]] = []
        for line, cells in self._data():
            if _totals(cells) or (held and sum(map(bool, cells)) == 1 < len(self._columns)):
                held.append((line, cells))
            else:
                for each in held:
                    if not _SUBTOTAL("".join(each[1])):
                        yield each
                    elif not self._rules.footer:
                        bad.add(self.refusal(_ASK_ABOUT_SUBTOTALS, each[0]))
                held.clear()
                yield line, cells
        if held and not self._rules.footer:
            problem = (
                "This looks like a row of totals or a remark. To leave out the rows from here on, "
                "give --footer skip. If they are data, give --footer keep."
            )
            bad.add(self.refusal(problem, held[0][0]))

    def _problem(self, cells: list[str]) -> str:
        count, width = len(cells), len(self._columns)
        if count != width:
            advice = (
                f"Put quotes around a cell that holds {quote(self._header.separator)}."
                if count > width
                else "Give every column a cell, even an empty one."
            )
            return f"It has {count} cell{'s' * (count > 1)}, but the header has {width}. {advice}"
        for position in self._nameless:
            if cells[position].strip():
                return f"Column {position + 1} has a value but no header. Give it one."
        return "This is the header again. Delete it." if cells == self._names and width > 1 else ""

    def _cells(self, kinds: Collection[Kind]) -> Iterable[str]:
        paths = self._layout.paths
        wanted = [
            position
            for position, path in enumerate(paths)
            if path and path[-1].kind in kinds and not path[-1].many
        ]
        for _, cells in self._data():
            if len(cells) == len(paths):
                yield from (cells[position] for position in wanted)


def _totals(cells: list[str]) -> bool:
    """Whether a row looks like totals: it starts with such a word, and has gaps or amounts."""
    if not _TOTAL(cells[0] or next(filter(str.strip, cells))):
        return False
    return not (all(map(str.strip, cells)) and any(map(_WORD, cells[1:])))
