"""Comma-separated text that spreadsheets take as it is."""

import re
from itertools import islice
from typing import BinaryIO

from cluster_cli.catalog.cells import guard_formula
from cluster_cli.catalog.table import Catalog, Labelled
from cluster_cli.catalog.writers.values import cells, nested_obstacle

_NEEDS_QUOTES = re.compile(r'[,;"\r\n\t]|^[\s#]|\s$')


def obstacle(catalog: Catalog, index: int) -> str:
    heading = catalog.headings[index]
    return nested_obstacle(heading) or ("" if heading.is_scalar else "vector columns")


def write(table: Labelled, file: BinaryIO) -> None:
    """The rows of a CSV input are copied where they can be, so that each cell keeps its spelling."""
    write_rows(file, ",", [[_quoted(name)] for name in table.names])
    lines = table.base.csv_lines()
    for start, stop in table.pieces():
        copied = list(islice(lines, stop - start))
        if copied and not _has_formulas(table.base, start, stop):
            write_rows(file, ",", [copied, *_columns(table.added, start, stop)])
        else:
            write_rows(file, ",", _columns(table, start, stop))


def _columns(table: Catalog, start: int, stop: int) -> list[list[str]]:
    columns = [cells(table.stored(index, start, stop)) for index in range(len(table.names))]
    return [list(map(_quoted, text)) if h.is_text else text for h, text in zip(table.headings, columns, strict=True)]


def _has_formulas(table: Catalog, start: int, stop: int) -> bool:
    texts = (cells(table.stored(index, start, stop)) for index, h in enumerate(table.headings) if h.is_text)
    return any(guard_formula(cell) != cell for text in texts for cell in text)


def write_rows(file: BinaryIO, separator: str, columns: list[list[str]]) -> None:
    """Cells that are quoted already. The csv module, which looks at every letter of every number, is far slower."""
    file.write("\n".join(map(separator.join, zip(*columns, strict=True))).encode("utf-8", "backslashreplace"))
    file.write(b"\n")


def in_quotes(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def _quoted(cell: str) -> str:
    cell = guard_formula(cell)
    return in_quotes(cell) if _NEEDS_QUOTES.search(cell) else cell
