"""One structured NumPy array."""

from typing import Any, BinaryIO

import numpy as np

from cluster_cli.catalog.table import Catalog
from cluster_cli.catalog.writers.values import filled, has_nulls


def obstacle(catalog: Catalog, index: int) -> str:
    heading = catalog.headings[index]
    if heading.is_ragged or heading.dtype.hasobject:
        return "variable-length or nested columns"
    return "blank integers" if heading.dtype.kind in "iub" and has_nulls(catalog, index) else ""


def write(table: Catalog, file: BinaryIO) -> None:
    row = np.dtype([(h.name, _dtype(table, index), h.shape) for index, h in enumerate(table.headings)])
    file.write(_header(row, table.n_rows))
    for start, stop in table.pieces():
        rows = np.empty(stop - start, row)
        for index, name in enumerate(table.names):
            rows[name] = filled(table.stored(index, start, stop))
        file.write(rows.view(np.uint8).data)


def _dtype(table: Catalog, index: int) -> np.dtype[Any]:
    """Text has no stated width in some formats, and is as wide as its widest piece."""
    heading = table.headings[index]
    if not heading.is_text:
        return heading.dtype
    return max([heading.dtype, *(piece.dtype for piece in table.scan(index))], key=lambda d: d.itemsize)


def _header(row: np.dtype[Any], n_rows: int) -> bytes:
    """Version 1.0, or 2.0 if it is long. Names outside ASCII are escaped, which NumPy's public writers do not do."""
    text = ascii({"descr": row.descr, "fortran_order": False, "shape": (n_rows,)}).encode()
    version, size_bytes = (1, 2) if len(text) < 65_000 else (2, 4)
    magic = np.lib.format.magic(version, 0)
    text += b" " * (-(len(magic) + size_bytes + len(text) + 1) % 64) + b"\n"
    return magic + len(text).to_bytes(size_bytes, "little") + text
