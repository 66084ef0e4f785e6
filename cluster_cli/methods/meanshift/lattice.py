"""Points grouped by the cells of a lattice. It is anchored at the origin, so is the same for any subset."""

import numpy as np
from numpy.typing import NDArray

from cluster_cli.arrays import Floats, Ints
from cluster_cli.kernels.jit import kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def occupied_cells(points: Floats, pitch: float) -> tuple[Floats, Ints]:
    """The low corners of the cells that hold points, in order of appearance, and each point's cell."""
    bits = (3 * len(points) // 2 + 1).bit_length()
    slots = np.zeros(1 << bits, np.int32)
    cells, cell_of = np.empty(points.shape), np.empty(len(points), np.int64)
    count = _number_cells(np.ascontiguousarray(points), pitch, slots, bits, cells, cell_of)
    return cells[:count], cell_of


def find_dense_cells(points: Floats, pitch: float, most: int) -> tuple[Floats, Ints, Ints]:
    """The low corners of the cells that hold more than `most` points, their counts, and each point's cell or -1."""
    cells, cell_of = occupied_cells(points, pitch)
    counts = np.bincount(cell_of)
    dense = np.flatnonzero(counts > most)
    cells, numbers = cells[dense], np.full(len(counts), -1)
    counts, numbers[dense] = counts[dense], np.arange(len(dense))
    return cells, counts, numbers[cell_of]


@kernel
def _number_cells(
    points: Floats, pitch: float, slots: NDArray[np.int32], bits: int, cells: Floats, cell_of: Ints
) -> int:
    """`slots` is a hash table of cell numbers, counted from 1."""
    count = 0
    for row in range(len(points)):
        key = np.uint64(0)
        for axis in range(points.shape[1]):
            index = np.floor(points[row, axis] / pitch)
            cells[count, axis] = index * pitch
            key = ((key >> np.uint64(29)) ^ key ^ np.uint64(np.int64(index))) * _GOLDEN
        slot = np.int64(key >> np.uint64(64 - bits))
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
        cell_of[row] = slots[slot] - 1
    return count
