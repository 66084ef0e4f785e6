"""An order of the galaxies that follows from their places alone, so that the order of a catalog's rows has no say.

It runs across the field's own coordinates, and so also survives a turn of the sky, which a hash would not.
"""

from typing import TypeVar

import numpy as np

from cluster_cli.arrays import Floats, Ints, runs, spread_rows
from cluster_cli.kernels.threads import map_chunks
from cluster_cli.kernels.tree import Tree, build_tree
from cluster_cli.sky.field import SkyField, TableField

AnyField = TypeVar("AnyField", bound=SkyField | TableField)


def slant(points: Floats) -> Floats:
    """How far each lies in a direction that is not special, along which the rows of a grid do not tie."""
    along = points[:, 0].copy()
    for axis in range(1, points.shape[1]):
        along += points[:, axis] * (np.log(axis + np.pi) / 100)
    return along


def canonical_order(points: Floats) -> Ints:
    """The rows by rising `slant`, and then by their coordinates."""
    # Sorting numbers that end in their rows is several times faster than `argsort`.
    row_bits, along = len(points).bit_length(), slant(points)
    along -= along.min()
    along /= along.max() or 1
    along *= 2.0 ** (62 - row_bits)
    keys = along.astype(np.int64)
    del along
    keys <<= row_bits
    keys |= np.arange(len(points))
    keys.sort()
    order = keys & ((1 << row_bits) - 1)
    keys >>= row_bits

    ties = np.flatnonzero(keys[1:] == keys[:-1])
    differ = np.any(points.take(order[ties], axis=0) != points.take(order[ties + 1], axis=0), axis=1)
    if differ.any():
        clashes = np.unique(keys[ties[differ]])
        starts, stops = np.searchsorted(keys, [clashes, clashes + 1])
        places = runs(starts, stops - starts)
        close = points[order[places]]
        order[places] = order[places[np.lexsort((*close.T, slant(close)))]]
    return order


def canonical_sample(field: AnyField, most: int | None = None) -> AnyField:
    """At most so many of the galaxies, evenly spaced in the canonical order."""
    order = canonical_order(field.points)
    return field.take(order[spread_rows(len(order), most or len(order))])  # type: ignore[return-value]


def canonical_tree(points: Floats, order: Ints, leaf_size: int) -> Tree:
    """An index whose sums round alike for any order of the rows, given their `canonical_order`."""
    tree = build_tree(_taken(points, order), leaf_size, overwrite=True)
    return tree._replace(order=_taken(order, tree.order))


def _taken(values: np.ndarray, rows: Ints) -> np.ndarray:
    """`values[rows]`, on all threads. Clipping spares `take` a buffer."""
    taken = np.empty((len(rows), *values.shape[1:]), values.dtype)
    map_chunks(lambda start, stop: values.take(rows[start:stop], 0, taken[start:stop], "clip"), len(rows), 1 << 17)
    return taken
