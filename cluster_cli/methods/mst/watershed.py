"""A watershed on the spanning tree: its edges are joined from the densest down, but for those between real peaks."""

from typing import NamedTuple

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints, RowNumbers, row_type
from cluster_cli.kernels.components import EDGES_A_CALL, find_root, numbered
from cluster_cli.kernels.jit import inline, kernel
from cluster_cli.methods.mst.constants import (
    ENOUGH_EVIDENCE,
    ENOUGH_MEMBERS,
    HOST_WEIGHT,
    LEAST_CONTRAST,
    NEIGHBOURS,
    SEPARATION_WEIGHT,
    USUAL_SEPARATION,
)

# A basin's row holds sums over its members: of 1, of their log densities, and of their coordinates.
_COUNT, _DENSITY, _POSITION = 0, 1, 2


class _Basins(NamedTuple):
    parent: Ints  # per point: its parent in the union-find forest,
    row_of: RowNumbers  # and at a root the row of its basin's sums, or -1 while it is alone
    sums: Floats


def watershed(
    points: Floats, density: Floats, ends: RowNumbers, levels: Floats, falling: RowNumbers, radius: float
) -> tuple[RowNumbers, Ints]:
    """The edges that part two basins, highest first, and each point's basin.

    `falling` orders the edges by their log density `levels`. `radius` is a typical cluster's, or 0 if unknown.
    """
    n, d = points.shape
    # Only a pair of lone points takes a new row. Pages that are never reached cost nothing.
    basins = _Basins(np.arange(n), np.full(n, -1, row_type(n)), np.empty((n // 2 + 2, _POSITION + d)))
    is_saddle, n_rows = np.empty(len(falling), np.bool_), 0
    for start in range(0, len(falling), EDGES_A_CALL):
        edges = falling[start : start + EDGES_A_CALL]
        some_ends, some_levels = ends.take(edges, axis=0), levels.take(edges)
        n_rows = _flood(points, density, some_ends, some_levels, radius, basins, n_rows, is_saddle[start:])
    return falling[is_saddle], numbered(basins.parent)


@inline
def _contrast(basin: Floats, level: float) -> float:
    """How far a basin's mean log density stands above `level`, in the Poisson errors of the two."""
    return float((basin[_DENSITY] / basin[_COUNT] - level) / np.sqrt(1 / basin[_COUNT] + 1 / NEIGHBOURS))


@inline
def _separation(a: Floats, b: Floats, radius: float) -> float:
    """The log of the distance between two basins over the usual, within bounds; 0 if that is unknown."""
    apart2 = 0.0
    for axis in range(_POSITION, len(a)):
        apart2 += (a[axis] / a[_COUNT] - b[axis] / b[_COUNT]) ** 2
    return float(min(max(np.log(np.sqrt(apart2) / (USUAL_SEPARATION * radius)), -1.0), 0.5)) if radius > 0 else 0.0


@inline
def _are_distinct(a: Floats, b: Floats, level: float, radius: float) -> bool:
    """Whether two basins that meet at `level` are two clusters, rather than one and a chance clump in it."""
    contrast = min(_contrast(a, level), _contrast(b, level))
    if contrast <= LEAST_CONTRAST:
        return False
    members = np.log(min(a[_COUNT], b[_COUNT], ENOUGH_MEMBERS))
    host = np.log(a[_COUNT] + b[_COUNT])
    return bool(
        contrast + members - HOST_WEIGHT * host + SEPARATION_WEIGHT * _separation(a, b, radius) > ENOUGH_EVIDENCE
    )


@inline
def _row(points: Floats, density: Floats, basins: _Basins, root: int, spare: int) -> int:
    """The row of a basin's sums. A lone point's are written to the `spare` one."""
    if basins.row_of[root] >= 0:
        return int(basins.row_of[root])
    basins.sums[spare, _COUNT], basins.sums[spare, _DENSITY] = 1.0, density[root]
    for axis in range(points.shape[1]):
        basins.sums[spare, _POSITION + axis] = points[root, axis]
    return spare


@kernel
def _flood(
    points: Floats,
    density: Floats,
    ends: RowNumbers,
    levels: Floats,
    radius: float,
    basins: _Basins,
    n_rows: int,
    is_saddle: Bools,
) -> int:
    """Return the number of rows that are then in use."""
    parent, row_of, sums = basins
    for edge in range(len(levels)):
        a, b = find_root(parent, ends[edge, 0]), find_root(parent, ends[edge, 1])
        row_a, row_b = _row(points, density, basins, a, n_rows), _row(points, density, basins, b, n_rows + 1)
        is_saddle[edge] = _are_distinct(sums[row_a], sums[row_b], levels[edge], radius)
        if not is_saddle[edge]:
            kept, added = min(row_a, row_b), max(row_a, row_b)
            parent[max(a, b)], row_of[min(a, b)] = min(a, b), kept
            n_rows += kept == n_rows
            for column in range(sums.shape[1]):
                sums[kept, column] += sums[added, column]
    return n_rows
