"""Comma-separated text that spreadsheets take as it is."""

from itertools import islice
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from cluster_cli.arrays import Bools
from cluster_cli.catalog.cells import FORMULA_STARTS, as_text, guard_formula
from cluster_cli.catalog.table import Catalog, Labelled, on_one_line
from cluster_cli.catalog.writers.values import (
    cells,
    filled,
    has_any,
    joined_rows,
    nested_obstacle,
    respelled,
    short_pieces,
)


def obstacle(catalog: Catalog, index: int) -> str:
    heading = catalog.headings[index]
    return nested_obstacle(heading) or ("" if heading.is_scalar else "vector columns")


def write(table: Labelled, file: BinaryIO) -> None:
    """The rows of a CSV input are copied where they can be, so that each cell keeps its spelling."""
    write_rows(file, ",", [[name] for name in _text_cells(np.array([*map(on_one_line, table.names)]))])
    lines = table.base.csv_lines()
    for start, stop in short_pieces(table):
        copied = list(islice(lines, stop - start))
        if copied and not _has_formulas(table.base, start, stop):
            write_rows(file, ",", [copied, *_columns(table.added, start, stop)])
        else:
            write_rows(file, ",", _columns(table, start, stop))


def _columns(table: Catalog, start: int, stop: int) -> list[list[str]]:
    return [(_text_cells if h.is_text else cells)(table.stored(i, start, stop)) for i, h in enumerate(table.headings)]


def _text_cells(values: NDArray[Any]) -> list[str]:
    text = filled(as_text(values))
    guarded = respelled(text.tolist(), _may_be_formula(text), guard_formula)
    needs_quotes = has_any(text, ',;"\r\n\t') | np.strings.startswith(text, "#") | (np.strings.strip(text) != text)
    return respelled(guarded, needs_quotes, in_quotes)


def _may_be_formula(text: NDArray[np.str_]) -> Bools:
    return has_any(text.astype("U1"), FORMULA_STARTS)


def _has_formulas(table: Catalog, start: int, stop: int) -> bool:
    texts = (filled(as_text(table.stored(index, start, stop))) for index, h in enumerate(table.headings) if h.is_text)
    return any(guard_formula(cell) != cell for text in texts for cell in text[_may_be_formula(text)].tolist())


def write_rows(file: BinaryIO, separator: str, columns: list[list[str]]) -> None:
    """Cells that are quoted already. The csv module, which looks at every letter of every number, is far slower."""
    file.write(joined_rows(columns, "", separator, "\n").encode("utf-8", "backslashreplace"))


def in_quotes(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'
