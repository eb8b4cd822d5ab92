"""Characters that don't show in a cell, but make a key differ from the one that people type.

They come along with text that is copied from a page, or padded. An apostrophe before the key says
that they are meant, so an export still imports back equal.
"""

import re
import unicodedata
from typing import Any

from ooctx.errors import quote
from ooctx.schema.fields import Kind, Path
from ooctx.schema.model import EntityType
from ooctx.transfer.load.faults import Fault

_INVISIBLE = re.compile(
    r"[\u00a0\u00ad\u2007\u200b\u200e\u200f\u202f\u2060\ufeff]|\A'*[ \t\r\n]|[ \t\r\n]\Z"
).search


def id_paths(entity_type: EntityType) -> set[Path]:
    """The fields that hold its own key or another's, as a single text."""
    paths: set[Path] = {(part,) for part in entity_type.key}
    paths.update(path for link in entity_type.links if not link.many for path in link.paths)
    return {path for path in paths if path[-1].kind is Kind.STRING}


def with_marks(ids: set[Path], row: dict[str, Any]) -> dict[str, Any]:
    """A row for a CSV file. Its nested ids need no marks, since they are in cells of JSON."""
    names = (path[0].name for path in ids if len(path) == 1)
    return row | {name: f"'{row[name]}" for name in names if _INVISIBLE(row.get(name) or "")}


def unmarked(cell: str) -> str:
    if not (found := _INVISIBLE(cell)):
        return cell
    if cell[0] == "'":
        return cell[1:]
    if found[0].isascii():
        cause, remedy = "starts or ends with a space", "Give --trim"
    else:
        cause, remedy = f"holds a {unicodedata.name(found[0]).lower()}", "Type it again"
    raise Fault(
        f"{quote(cell)} {cause}, so it is another key than it seems. "
        f"{remedy}, or put an apostrophe before it to keep it as it is."
    )
