"""Tables in JSON: an object for each row, rows under a list of names, or a list for each column."""

import json
from typing import Any

import numpy as np
import pyarrow as pa

from cluster_cli.catalog.readers.arrow import ArrowCatalog
from cluster_cli.catalog.table import Catalog, Heading, distinct_names
from cluster_cli.errors import ClusterError

_NAMES_KEYS = ("header", "columns", "fields", "metadata", "names")
_ROWS_KEYS = ("data", "rows", "Rows", "results")


def read_json(text: bytes) -> Catalog:
    lines = text.strip().split(b"\n")
    is_row_a_line = len(lines) > 1 and lines[0].startswith(b"{") and lines[0].rstrip().endswith(b"}")
    described, columns = _columns([*map(json.loads, filter(bytes.strip, lines))] if is_row_a_line else json.loads(text))
    if len(described) != len(columns) or len(set(map(len, columns))) != 1:
        raise ClusterError("the JSON holds no table whose rows all have a cell for each name")
    entries = [entry if isinstance(entry, dict) else {"name": entry} for entry in described]  # TAP gives objects.
    headings = list(map(_heading, distinct_names(str(entry["name"]) for entry in entries), entries))
    return ArrowCatalog("json", headings, [pa.chunked_array([_typed(column)]) for column in columns], {})


def _heading(name: str, entry: dict[str, Any]) -> Heading:
    unit, ucd, description = (str(entry.get(key) or "") for key in ("unit", "ucd", "description"))
    return Heading(name, np.dtype(str), (), unit, ucd, description)


def _columns(table: Any) -> tuple[list[Any], list[Any]]:
    """The names and the cells of each column; none of either, if this is no table."""
    names = None
    if isinstance(table, dict):
        names = next((table[key] for key in _NAMES_KEYS if isinstance(table.get(key), list)), None)
        if (rows := next((table[key] for key in _ROWS_KEYS if key in table), None)) is not None:
            table = rows
        elif _are_all(table.values(), list):
            return list(table), list(table.values())
        elif _are_all(table.values(), dict):  # pandas' default: each column's cells by their row's label.
            labels = _keys(table.values())
            return list(table), [[column.get(label) for label in labels] for column in table.values()]
    if isinstance(table, list) and _are_all(table, dict):
        return (names := _keys(table)), [[row.get(name) for row in table] for name in names]
    if not (isinstance(table, list) and _are_all(table, list) and len(set(map(len, table))) == 1):
        return [], []
    if names is None and _are_all(table[0], str):
        names, *table = table
    return names or [""] * len(table[0]), list(zip(*table, strict=True))


def _are_all(values: Any, kind: type) -> bool:
    return all(isinstance(value, kind) for value in values)


def _keys(objects: Any) -> list[str]:
    return list(dict.fromkeys(key for each in objects for key in each))


def _typed(cells: Any) -> Any:
    """Text, where no one type holds every cell exactly."""
    try:
        return pa.array(cells)
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
        return pa.array([cell if cell is None or isinstance(cell, str) else json.dumps(cell) for cell in cells])
