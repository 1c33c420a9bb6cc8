"""Messages, tables and progress bars. Users' text is never read as markup."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Table

_LOG_SECONDS = 30
_errors = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def printable(text: object) -> str:
    """One line, with no control character that a terminal would obey."""
    return "".join(char if char.isprintable() else " " for char in str(text))


def say(message: str) -> None:
    _errors.print(printable(message))


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=None, pad_edge=False)
    for name in header:
        table.add_column(printable(name), overflow="fold")
    for row in rows:
        table.add_row(*("" if cell is None else printable(cell) for cell in row))
    Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 160).print(
        table
    )


@contextmanager
def progress(title: str) -> Iterator[Callable[[float, str], None]]:
    """Yields `update(share done, detail)`: a bar on a terminal, and a line every half minute in a log."""
    columns = TextColumn(title), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    with Progress(
        *columns,
        TextColumn("{task.description}", markup=False),
        console=_errors,
        transient=True,
        disable=not _errors.is_terminal,
    ) as bar:
        task = bar.add_task("", total=1)
        # Timed from the first update, so that start-up does not count towards the time left.
        first: tuple[float, float] | None = None
        logged = time.monotonic()

        def update(done: float, detail: str) -> None:
            nonlocal first, logged
            bar.update(task, completed=done, description=detail)
            now = time.monotonic()
            started, done_at_start = first = first or (now, done)
            if bar.disable and done > done_at_start and now - max(logged, started) > _LOG_SECONDS:
                logged = now
                left = timedelta(seconds=round((now - started) * (1 - done) / (done - done_at_start)))
                say(f"{title} {done:.0%}, {detail}, about {left} left")

        yield update
