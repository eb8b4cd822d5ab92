"""How the demo looks. Everything is printed as plain text, never as markup."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

_WIDEST = 100


class Page:
    def __init__(self) -> None:
        self._console = Console(markup=False, highlight=False, emoji=False)
        self._console.width = min(self._console.width, _WIDEST)

    def heading(self, text: str) -> None:
        self._console.print(f"\n{text}", style="bold")

    def say(self, text: str) -> None:
        self._indented(Text(text), 3)

    def code(self, text: str) -> None:
        self._indented(Text(text, "cyan"), 5)

    def answer(self, text: str, style: str = "green") -> None:
        self._indented(Text(text.rstrip(), style), 5)

    def table(self, columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for name, cell in zip(columns, rows[0], strict=True):
            table.add_column(name, justify="right" if str(cell)[0].isdigit() else "left")
        for row in rows:
            table.add_row(*(f"{c:,}" if isinstance(c, int) else str(c) for c in row), style="green")
        self.gap()
        self._indented(table, 5)

    def commands(self, lines: Iterable[str]) -> None:
        for line in lines:  # unbroken, so that each can be pasted
            self._console.print(f"     {line}", style="cyan", soft_wrap=True)

    def gap(self) -> None:
        self._console.print()

    def _indented(self, content: RenderableType, indent: int) -> None:
        options = self._console.options.update_width(max(self._console.width - indent, 1))
        for segments in self._console.render_lines(content, options, pad=False):
            line = Text.assemble(" " * indent, *((s.text, s.style or "") for s in segments))
            line.rstrip()
            self._console.print(line, soft_wrap=True)
