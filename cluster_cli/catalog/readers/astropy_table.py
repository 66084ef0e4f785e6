"""An astropy Table, from the caller or from one of astropy's readers, as a catalog."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cluster_cli.catalog.cells import nulls_of, with_nulls
from cluster_cli.catalog.table import Heading, MemoryCatalog
from cluster_cli.errors import UsageError


def from_astropy(table: Any, format: str) -> MemoryCatalog:
    """A SkyCoord or a Time becomes plain columns, such as `coord.ra`, as it does in a file."""
    from astropy.table import Table, represent_mixins_as_columns
    from astropy.units import Quantity

    if not isinstance(table, Table):
        raise UsageError(f"a catalog is a path or an astropy Table, not {type(table).__name__}")
    frames = {name: _frame(column) for name, column in table.columns.items() if hasattr(column, "representation_type")}
    if table.has_mixin_columns:
        table = represent_mixins_as_columns(Table(table, copy=False), exclude_classes=(Quantity,))
    headings, arrays = [], []
    for column in table.itercols():
        values = np.asarray(column)
        values, cell = _plain(values if values.dtype.names else with_nulls(values, nulls_of(column)))
        if values.shape[1:] == (1,):
            values = values[:, 0]
        meta = {**(column.info.meta or {}), **frames.get(column.info.name.rpartition(".")[0], {})}
        headings.append(
            Heading(
                column.info.name,
                (values if cell is None else cell).dtype,
                values.shape[1:],
                str(column.info.unit or ""),
                str(meta.pop("ucd", None) or ""),
                column.info.description or "",
                is_ragged=cell is not None,
                extras={
                    "meta": meta,
                    "format": column.info.format if type(column.info.format) is str else None,
                },
            )
        )
        arrays.append(values)
    return MemoryCatalog(format, headings, arrays, table.meta)


def _frame(coordinates: Any) -> dict[str, str]:
    frame = getattr(coordinates, "frame", coordinates)
    if "equinox" not in frame.frame_attributes:
        return {"frame": frame.name}
    equinox = frame.equinox.byear_str if frame.name.startswith("fk4") else frame.equinox.jyear_str
    return {"frame": frame.name, "equinox": str(equinox).rstrip("0").rstrip(".")}


def _plain(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """Columns of objects are mostly text, or arrays of unequal length, of which one is returned too."""
    if values.dtype.kind not in "OT" or values.ndim > 1:
        return values, None
    cells = values.tolist()
    nulls = np.array([cell is None for cell in cells], bool)
    known = [cell for cell in cells if cell is not None]
    if all(isinstance(cell, str | bytes) for cell in known):
        return with_nulls(np.array([cell or "" for cell in cells], str), nulls), None
    if not all(isinstance(cell, np.ndarray) and cell.ndim == 1 for cell in known):
        return values, None
    # An empty cell may be of floats, whatever the others hold.
    empty = np.empty(0, np.result_type(*{cell.dtype for cell in known if len(cell)} or {known[0].dtype}))
    return np.fromiter((empty if cell is None or not len(cell) else cell for cell in cells), object), empty
