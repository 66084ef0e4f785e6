"""ECSV 1.0, streamed. astropy's writer holds the whole table, and takes three times as long."""

import json
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from cluster_cli.catalog.cells import as_text, nulls_of
from cluster_cli.catalog.table import Catalog, Heading, distinct_names, on_one_line
from cluster_cli.catalog.writers.csv import in_quotes, write_rows
from cluster_cli.catalog.writers.values import CONTROLS, cells, filled, has_any, respelled, short_pieces
from cluster_cli.catalog.writers.yaml_header import described


def obstacle(catalog: Catalog, index: int) -> str:
    heading = catalog.headings[index]
    if heading.dtype.kind == "c" and not heading.is_scalar:
        return "vectors of complex numbers"
    return "nested values" if heading.dtype.kind == "V" else ""


def write(table: Catalog, file: BinaryIO) -> None:
    names = distinct_names(map(on_one_line, table.names))  # astropy looks for them in one line.
    headings = [replace(heading, name=name) for heading, name in zip(table.headings, names, strict=True)]
    write_rows(file, "", [[f"# {line}" for line in ("%ECSV 1.0", "---", *described(table, headings))]])
    write_rows(file, " ", [[name] for name in _quoted(np.array(names))])
    for start, stop in short_pieces(table):
        columns = [_cells(h, table.stored(index, start, stop)) for index, h in enumerate(table.headings)]
        write_rows(file, " ", columns)


def _cells(heading: Heading, values: NDArray[Any]) -> list[str]:
    if not heading.is_scalar:
        return _quoted(np.array([json.dumps(cell, separators=(",", ":"), default=_plain) for cell in values]))
    if heading.is_text:
        return _quoted(filled(as_text(values)))
    return respelled(cells(values), nulls_of(values), in_quotes)


def _plain(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return str(value)
    return (as_text(value) if value.dtype.kind in "SM" else value).tolist()


def _quoted(text: NDArray[np.str_]) -> list[str]:
    needs_quotes = has_any(text, f'" {CONTROLS}') | np.strings.startswith(text, "#") | (text == "")
    return respelled(text.tolist(), needs_quotes, in_quotes)
