"""Points grouped by the cells of a lattice. It is anchored at the origin, so is the same for any subset."""

import numpy as np
from numpy.typing import NDArray

from cluster_cli.arrays import Floats, Ints
from cluster_cli.kernels.jit import inline, kernel
from cluster_cli.kernels.threads import map_chunks

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_CHUNK = 1 << 18


def occupied_cells(points: Floats, pitch: float, rows: Ints | None = None) -> tuple[Floats, Ints]:
    """The low corners of the cells that hold points, or these `rows`, in order of appearance, and each one's cell."""
    cell_of = np.arange(len(points)) if rows is None else rows.copy()
    bits = (3 * len(cell_of) // 2 + 1).bit_length()
    slots, cells = np.zeros(1 << bits, np.int32), np.empty((len(cell_of), points.shape[1]))
    count = _number_cells(np.ascontiguousarray(points), pitch, slots, bits, cells, cell_of)
    return cells[:count], cell_of


def find_dense_cells(points: Floats, pitch: float, most: int) -> tuple[Floats, Ints, Ints]:
    """The low corners of the cells that hold more than `most` points, the rows of those points, and their cells."""
    members = _crowded_rows(points, pitch, most)
    cells, cell_of = occupied_cells(points, pitch, members)
    is_dense = np.bincount(cell_of) > most
    is_member = is_dense[cell_of]
    members = members[is_member]
    cell_of = cell_of[is_member]
    return cells[is_dense], members, (np.cumsum(is_dense) - 1)[cell_of]


def _crowded_rows(points: Floats, pitch: float, most: int) -> Ints:
    """Those in dense cells, and a few more: counting by hash is far quicker than telling all cells apart."""
    hashes, bits = np.empty(len(points), np.int64), (len(points) // 2 + 1).bit_length()
    map_chunks(lambda a, b: _hash_cells(points[a:b], pitch, bits, hashes[a:b]), len(points), _CHUNK)
    return np.flatnonzero((np.bincount(hashes) > most).take(hashes))


@inline
def _hash(points: Floats, row: int, pitch: float, bits: int) -> np.int64:
    key = np.uint64(0)
    for axis in range(points.shape[1]):
        index = np.int64(np.floor(points[row, axis] / pitch))
        key = ((key >> np.uint64(29)) ^ key ^ np.uint64(index)) * _GOLDEN
    return np.int64(key >> np.uint64(64 - bits))


@kernel
def _hash_cells(points: Floats, pitch: float, bits: int, hashes: Ints) -> None:
    for row in range(len(points)):
        hashes[row] = _hash(points, row, pitch, bits)


@kernel
def _number_cells(points: Floats, pitch: float, slots: NDArray[np.int32], bits: int, cells: Floats, rows: Ints) -> int:
    """Replace each of the `rows` with its cell. `slots` is a hash table of cell numbers, counted from 1."""
    count = 0
    for place, row in enumerate(rows):
        for axis in range(points.shape[1]):
            cells[count, axis] = np.floor(points[row, axis] / pitch) * pitch
        slot = _hash(points, row, pitch, bits)
        while slots[slot]:
            same = True
            for axis in range(points.shape[1]):
                same &= cells[slots[slot] - 1, axis] == cells[count, axis]
            if same:
                break
            slot = (slot + 1) & (len(slots) - 1)
        else:
            count += 1
            slots[slot] = count
        rows[place] = slots[slot] - 1
    return count
