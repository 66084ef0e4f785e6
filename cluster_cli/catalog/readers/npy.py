"""NumPy's arrays, structured or plain. Nothing is ever unpickled."""

import math
from typing import Any

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from cluster_cli.catalog.schema import Column
from cluster_cli.catalog.source import Source
from cluster_cli.catalog.table import Catalog, Heading, MemoryCatalog
from cluster_cli.errors import ClusterError

_MAX_HEADER = 1 << 22  # NumPy's own limit is passed at about 400 columns.
_MAX_PLAIN_COLUMNS = 10_000


def read_tables(source: Source) -> list[Catalog]:
    return [NpyCatalog(source)]


def tables_of_arrays(arrays: dict[str, NDArray[Any]], format: str, group: str = "") -> list[Catalog]:
    """Named arrays as tables: those of one length side by side where any is flat, else each by itself."""
    tables: list[Catalog] = []
    by_length: dict[int, list[Column]] = {}
    flat = {len(array) for array in arrays.values() if array.ndim == 1 and not array.dtype.names}
    for name, array in arrays.items():
        if array.ndim and len(array) in flat and not array.dtype.names:
            by_length.setdefault(len(array), []).append(Column(name, array))
        if array.dtype.names or (array.ndim == 2 and array.shape[1] <= _MAX_PLAIN_COLUMNS):
            tables.append(MemoryCatalog.of(_columns(array), format))
            tables[-1].title = f"{group}/{name}".strip("/")
    for columns in by_length.values():
        tables.append(MemoryCatalog.of(columns, format))
        tables[-1].title = group
    return tables


class StoredArray:
    """An array in a file, mapped afresh for each use so that its pages are let go after it."""

    def __init__(self, source: Source) -> None:
        with source.open() as file:
            version = npy_format.read_magic(file)
            read = npy_format.read_array_header_1_0 if version == (1, 0) else npy_format.read_array_header_2_0
            self.shape, self.is_fortran, self.dtype = read(file, max_header_size=_MAX_HEADER)
            self.source, self.start = source, file.tell()
        if self.dtype.hasobject:
            raise ClusterError("holds pickled Python objects, which are never loaded; save plain arrays")
        if version == (3, 0) and self.dtype.names:  # It differs from 2.0 in having UTF-8 names.
            self.dtype.names = tuple(name.encode("latin-1").decode() for name in self.dtype.names)
        self.size = math.prod(self.shape) * self.dtype.itemsize
        source.require(self.start + self.size, f"an array of shape {self.shape}")

    def whole(self) -> NDArray[Any]:
        data = self.source.view(self.start, self.size)
        return np.ndarray(self.shape, self.dtype, data, order="F" if self.is_fortran else "C")


class NpyCatalog(Catalog):
    format = "npy"

    def __init__(self, source: Source) -> None:
        self._array = StoredArray(source)
        columns = _columns(self._array.whole())
        self.headings = [Heading(c.name, c.values.dtype, c.values.shape[1:]) for c in columns]
        self.n_rows = len(columns[0].values)
        self._mapped = 0, self._array.whole()  # The columns of a piece share their pages.

    def stored(self, index: int, start: int, stop: int) -> NDArray[Any]:
        mapped_for, array = self._mapped
        if mapped_for != start:
            self._mapped = start, (array := self._array.whole())
        if array.dtype.names:
            return array.reshape(-1)[start:stop][array.dtype.names[index]]
        return array.reshape(self.n_rows, len(self.headings))[start:stop, index]


def _columns(array: NDArray[Any]) -> list[Column]:
    if array.dtype.names:
        return [Column(name, array.reshape(-1)[name]) for name in array.dtype.names]
    if array.ndim == 1:
        return [Column("col1", array)]
    if array.ndim != 2 or not 0 < array.shape[1] <= _MAX_PLAIN_COLUMNS:
        raise ClusterError(f"an array of shape {array.shape} is no table; save it as N x 2 or N x 3")
    count = array.shape[1]
    names = ["RA", "DEC", "Z"][:count] if count in (2, 3) else [f"col{n + 1}" for n in range(count)]
    return [Column(name, array[:, index]) for index, name in enumerate(names)]
