"""Imports CSV, JSON and JSON Lines files."""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import TextIO

from ooctx.errors import InvalidEntity, NotFound, quote
from ooctx.lifecycle.commands import WriteOptions
from ooctx.lifecycle.importing.rows import Encoder, Rules
from ooctx.lifecycle.importing.tables import ImportReport, Progress, Source, Table
from ooctx.schema.fields import Kind
from ooctx.store.facade import ContextStore
from ooctx.transfer import jsonfiles
from ooctx.transfer.delimited import Delimited, Opener

_DELIMITED = (".csv", ".tsv")
_ONE_A_LINE = (".jsonl", ".ndjson")


def import_files(
    store: ContextStore,
    files: Iterable[tuple[str, str | os.PathLike[str]]],
    rules: Rules | None = None,
    *,
    encoding: str = "utf-8-sig",
    options: WriteOptions | None = None,
    progress: Progress | None = None,
) -> ImportReport:
    """Import each file as the entity type that it is paired with, as `import_rows` would."""
    with ExitStack() as stack:
        tables = []
        for type_name, file in files:
            encoder = Encoder(store.schema, store.schema.type_named(type_name), rules or Rules())
            name = os.fspath(file)
            opener = partial(_opened, name, _rereadable(name, stack), encoding)
            tables.append(_table(name, opener, encoder))
        return store._import(tables, {"reason": "Import", **(options or {})}, progress)


def _table(name: str, opener: Opener, encoder: Encoder) -> Table:
    suffix = Path(name).suffix.lower()
    with opener() as file:
        start = file.read(1024)
        if "\0" in start[:8]:
            raise UnicodeError
    looks_like_json = start.lstrip().startswith(("[", "{"))
    if suffix in _DELIMITED or not (looks_like_json or suffix in (".json", *_ONE_A_LINE)):
        return Delimited(name, opener, encoder).table()
    source = Source(name, "line")
    named_lines = suffix in _ONE_A_LINE and not start.lstrip().startswith("[")

    def objects() -> jsonfiles.Objects:
        with opener() as file:
            if named_lines or jsonfiles.has_one_a_line(file):
                yield from jsonfiles.one_a_line(file, source)
            else:
                yield from jsonfiles.members(file.read(), source)

    def cells(kinds: Collection[Kind]) -> Iterator[str]:
        known = lru_cache(encoder.known)
        for _, _, row in objects():
            for key, value in row.items() if isinstance(row, dict) else ():
                if isinstance(value, str) and (path := known(key)) and path[-1].kind in kinds:
                    yield value

    encoder.spelling.cells = cells
    return Table(encoder.type.prefix, source, encoder.objects(objects(), source, text=False))


def _rereadable(name: str, stack: ExitStack) -> Path:
    """A pipe gives its bytes once, so they are copied."""
    if not Path(name).is_fifo():
        return Path(name)
    copy = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "piped"
    with open(name, "rb") as pipe, copy.open("wb") as file:
        shutil.copyfileobj(pipe, file)
    return copy


@contextmanager
def _opened(name: str, path: Path, encoding: str) -> Iterator[TextIO]:
    try:
        file = path.open(encoding=encoding, newline="")
    except OSError as error:
        raise NotFound(f"Can't read {name}: {error.strerror}.") from None
    except LookupError:
        raise InvalidEntity(f"There is no text encoding {quote(encoding)}.") from None
    with file:
        try:
            yield file
        except UnicodeError:
            with path.open(encoding=encoding, errors="replace") as lines:
                line = _first_unreadable(lines)
            problem = (
                f"This isn't {encoding.removesuffix('-sig').upper()} text. Save the file as "
                "UTF-8, or name its encoding, such as --encoding cp1252 or --encoding utf-16."
            )
            raise Source(name, "line").blame(InvalidEntity(problem), line) from None


def _first_unreadable(lines: Iterable[str]) -> int:
    try:
        return next((number for number, line in enumerate(lines, 1) if "\ufffd" in line), 1)
    except UnicodeError:  # UTF-16 without its mark
        return 1
