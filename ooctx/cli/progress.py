"""Shows how far a long command has come, if stderr is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ooctx.cli.output import printable


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int | None], None]]:
    if not sys.stderr.isatty():
        yield lambda stage, done, total: None
        return
    from rich import console, progress

    stage_column = progress.TextColumn("{task.description}", markup=False)  # may name a table
    columns = (stage_column, progress.BarColumn(), "{task.fields[rows]}")
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bar:
        tasks: dict[str, progress.TaskID] = {}

        def show(stage: str, done: int, total: int | None) -> None:
            if stage not in tasks:
                for finished in tasks.values():
                    bar.remove_task(finished)
                tasks.clear()
                tasks[stage] = bar.add_task(printable(stage), total=total, rows="")
            bar.update(tasks[stage], completed=done, rows=f"{done:,} rows" if done else "")

        yield show
