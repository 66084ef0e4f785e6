"""Everything that is printed. Users' text is never read as markup or as terminal controls."""

import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

import click

from cluster_cli import progress

if TYPE_CHECKING:
    from cluster_cli.catalog.schema import Column, Columns

SHOWN_ROWS = 20
_PATIENCE = 0.5  # seconds of work before a bar is worth drawing
_BLOCK_ROWS = 10_000
_Shown = list[tuple["Column", list[str]]]  # columns, each with its cells as text


def printable(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else c.encode("unicode_escape").decode() for c in text)


def tell(message: str) -> None:
    """A line for the user, on standard error."""
    print(printable(message), file=sys.stderr, flush=True)


def print_table(columns: "Columns", brief: Sequence[str] = ("*",)) -> None:
    """On a terminal, the first rows of the filled columns that match `brief`. In a pipe, all of it, tab-separated."""
    if sys.stdout.isatty():
        _draw([column for column in columns if any(fnmatchcase(column.name, name) for name in brief)])
        return
    click.echo("\t".join(printable(column.name) for column in columns))
    for start in range(0, len(columns[0].values), _BLOCK_ROWS):
        block = [_texts(column.values[start : start + _BLOCK_ROWS]) for column in columns]
        # With no colours to strip, click need not search the text for them.
        click.echo("\n".join(map("\t".join, zip(*block, strict=True))), color=True)


def _texts(values: Any) -> list[str]:
    """Numbers keep every digit, as in the files."""
    from cluster_cli.catalog.writers.values import cells

    if values.dtype.kind in "US":
        return [printable(text).replace("\n", " ") for text in values.astype(str).tolist()]
    return cells(values.astype(int) if values.dtype.kind == "b" else values)


def _draw(columns: "Columns") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    hidden = len(columns[0].values) - SHOWN_ROWS
    caption = f"and {hidden:,} more" if hidden > 0 else None
    shown = [(column, cells) for column in columns if any(cells := _rounded(column))]
    console = Console()
    for part in _parts(shown, console.width):
        padding = (0, 1, 0, 0) if _width(part, gap=2) <= console.width else 0
        table = Table(box=box.SIMPLE_HEAD, caption=caption, pad_edge=False, padding=padding)
        for column, _ in part:
            heading = Text.assemble(printable(column.name), "\n", (column.unit.replace(" ", ""), "dim"))
            table.add_column(heading, justify="left" if column.values.dtype.kind in "US" else "right", overflow="fold")
        for row in zip(*(cells for _, cells in part), strict=True):
            table.add_row(*map(Text, row))
        console.print(table)


def _parts(shown: _Shown, room: int) -> Iterator[_Shown]:
    """Columns that do not fit go on below, since a folded number is misread. The first tells several rows apart."""
    key = [(column, cells) for column, cells in shown[:1] if len(cells) > 1]
    part: _Shown = []
    for column in shown:
        if len(part) > len(key) and _width([*part, column], gap=1) > room:
            yield part
            part = [*key]
        part.append(column)
    if part:
        yield part


def _width(part: _Shown, gap: int) -> int:
    return 1 + sum(gap + max(map(len, [column.name, column.unit, *cells])) for column, cells in part)


def _rounded(column: "Column") -> list[str]:
    if column.values.dtype.kind != "f":
        return _texts(column.values[:SHOWN_ROWS])
    values = column.values[:SHOWN_ROWS].tolist()
    largest = max((abs(value) for value in values if value == value), default=0)
    style = ".5f" if column.name in ("RA", "DEC") else ".0f" if largest >= 300 else ".2f" if largest >= 3 else ".4f"
    return [format(value, style if largest > 1e-3 else ".3g") if value == value else "" for value in values]


@contextmanager
def showing_progress(wanted: bool = True) -> Iterator[None]:
    with progress.watched_by(_Bars() if wanted else progress.Watcher()):
        yield


class _Bars(progress.Watcher):
    """A bar for the outermost task, on a terminal, once it has lasted long enough to need one."""

    def __init__(self) -> None:
        self.busy = threading.Lock()

    def announce(self, message: str) -> None:
        tell(message)

    @contextmanager
    def task(self, label: str, total: int | None) -> Iterator[progress.Advance]:
        if not (sys.stderr.isatty() and self.busy.acquire(blocking=False)):
            yield lambda steps: None
            return
        steps: list[int] = []
        finished = threading.Event()
        drawer = threading.Thread(target=_draw_bar, args=(label, total, steps, finished), daemon=True)
        drawer.start()
        try:
            yield steps.append
        finally:
            finished.set()
            drawer.join()
            self.busy.release()


def _draw_bar(label: str, total: int | None, steps: list[int], finished: threading.Event) -> None:
    if finished.wait(_PATIENCE):
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bars:
        bar = bars.add_task(escape(printable(label)), total=total)
        while not finished.wait(0.1):
            bars.update(bar, completed=sum(steps))
