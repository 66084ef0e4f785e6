"""Names for the array types that pass between the layers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
# Hot loops index with unsigned numbers, which spares numba the check for a negative one.
Index = int | np.uint64
Rows = Ints | Bools | slice
RowNumbers = NDArray[np.signedinteger]

_GOLDEN_RATIO = (5**0.5 - 1) / 2


def plain(setting: Any) -> Any:
    """NumPy's numbers, alone or in a tuple, as Python's, which a record can hold."""
    if type(setting) is tuple:
        return tuple(map(plain, setting))
    return setting.item() if isinstance(setting, np.generic) else setting


def row_type(n_rows: int) -> type[np.signedinteger]:
    """Rows take half the memory in all but the very largest catalogs."""
    return np.int32 if n_rows < 2**31 else np.int64


def some_rows(numbers: RowNumbers | None, count: int, rows: Rows) -> RowNumbers | None:
    """`numbers[rows]`, where None stands for 0, 1, 2, ... up to `count`, and takes no memory."""
    if numbers is not None:
        return numbers[rows]
    if isinstance(rows, slice):
        return None if rows == slice(None) else np.arange(*rows.indices(count))
    return (np.flatnonzero(rows) if rows.dtype == bool else rows).astype(row_type(count), copy=False)


def spread_rows(n_rows: int, most: int) -> Ints | slice:
    """At most `most` rows, one from each of as many equal runs: a sample that needs no seed.

    The place within the run moves on by the golden ratio. A fixed one would see only some of the clusters
    in a table that cycles through them.
    """
    if n_rows <= most:
        return slice(None)
    step = -(-n_rows // most)
    runs = np.arange(-(-n_rows // step))
    rows = runs * step + (runs * _GOLDEN_RATIO % 1 * step).astype(np.int64)
    return rows[rows < n_rows]


def runs(starts: Ints, lengths: Ints) -> Ints:
    """So many consecutive numbers from each start."""
    return np.asarray(np.arange(lengths.sum()) + np.repeat(starts + lengths - lengths.cumsum(), lengths))


def distinct(rising: Ints) -> Ints:
    """As `np.unique`, of numbers that are already sorted."""
    return np.append(rising[:1], rising[1:][rising[1:] != rising[:-1]])


def best_of_each(groups: Ints, merit: Floats | Ints) -> Ints:
    """For each distinct group in rising order, the first of its rows that has the greatest merit."""
    best_first = np.argsort(-merit, kind="stable")
    return best_first[np.unique(groups[best_first], return_index=True)[1]]


def bilinear(table: Floats, rows: Floats, columns: Floats, x: Floats | float, y: Floats | float) -> Floats:
    """Interpolates a table whose `rows` and `columns` stand at even steps. Beyond them it is constant."""

    def cell(grid: Floats, values: Floats | float) -> tuple[Ints, Floats]:
        place = np.clip((values - grid[0]) / (grid[1] - grid[0]), 0, len(grid) - 1)
        below = np.fmin(place, len(grid) - 2).astype(np.int64)
        return below, place - below

    (row, down), (column, across) = cell(rows, x), cell(columns, y)
    upper, lower = (table[at, column] * (1 - across) + table[at, column + 1] * across for at in (row, row + 1))
    return np.asarray(upper * (1 - down) + lower * down)
