"""A watershed on the spanning tree: its edges are joined from the densest down, but for those between real peaks.

An edge's fate depends only on the denser edges of the two basins that it joins. So patches of the field are flooded
side by side, and only the edges that another patch could sway wait for a last flood of the whole.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cluster_cli.arrays import Bools, Floats, Ints, RowNumbers, row_type
from cluster_cli.kernels.components import EDGES_A_CALL, find_root, numbered
from cluster_cli.kernels.jit import inline, kernel
from cluster_cli.kernels.threads import map_chunks
from cluster_cli.methods.mst.constants import (
    ENOUGH_EVIDENCE,
    ENOUGH_MEMBERS,
    HOST_WEIGHT,
    LEAST_CONTRAST,
    NEIGHBOURS,
    SEPARATION_WEIGHT,
    USUAL_SEPARATION,
)
from cluster_cli.methods.mst.short_edges import ascending

# A basin's row holds sums over its members: of 1, of their log densities, and of their coordinates.
_COUNT, _DENSITY, _POSITION = 0, 1, 2
_JOINS, _PARTS, _WAITS = 0, 1, 2  # what an edge does
_PATCH = 1 << 17


class _Basins(NamedTuple):
    parent: Ints  # per point: its parent in the union-find forest,
    row_of: RowNumbers  # and at a root the row of its basin's sums, or -1 while it is alone,
    waits: Bools  # and whether the basin has an edge that waits
    sums: Floats
    axes: tuple[int, ...]


@dataclass(frozen=True)
class Watershed:
    """Densities, and the `levels` of edges, are logarithms. It is quickest if rows and edges are in spatial order."""

    points: Floats
    density: Floats
    ends: RowNumbers
    lengths: Floats
    levels: Floats

    def basins(self, radius: float) -> tuple[RowNumbers, Ints]:
        """The edges that part two basins, highest first, and each point's basin.

        `radius` is a typical cluster's, or 0 if unknown.
        """
        (n, d), (patches, at_borders) = self.points.shape, self._patches
        parent, row_of, waits = np.arange(n), np.full(n, -1, row_type(n)), at_borders.copy()

        def flood(falling: RowNumbers, begun: Floats) -> tuple[NDArray[np.int8], Floats]:
            """The edges' fates, and the basins' sums, which follow those already `begun`."""
            # Only a pair of lone points takes a new row. Pages that are never reached cost nothing.
            fates, sums = np.empty(len(falling), np.int8), np.empty((len(begun) + len(falling) + 2, _POSITION + d))
            basins, n_rows = _Basins(parent, row_of, waits, sums, tuple(range(d))), len(begun)
            sums[:n_rows] = begun
            for start in range(0, len(falling), EDGES_A_CALL):
                edges = falling[start : start + EDGES_A_CALL]
                ends, levels = self.ends.take(edges, axis=0), self.levels.take(edges)
                n_rows = _flood(self.points, self.density, ends, levels, radius, basins, n_rows, fates[start:])
            return fates, sums

        def flood_patch(start: int, _: int) -> tuple[RowNumbers, RowNumbers, Ints, Floats]:
            falling, own = patches[start // _PATCH], slice(start, start + _PATCH)
            fates, sums = flood(falling, np.empty((0, _POSITION + d)))
            unfinished = start + np.flatnonzero(waits[own] & (row_of[own] >= 0))
            return falling[fates == _PARTS], falling[fates == _WAITS], unfinished, sums[row_of[unfinished]]

        floods = map_chunks(flood_patch, len(self.ends), _PATCH)
        saddles, waiting, unfinished, begun = map(np.concatenate, zip(*floods, strict=True))
        del floods
        row_of[unfinished], waits[:], waiting = np.arange(len(unfinished)), False, self._falling(waiting)
        return self._falling(np.append(saddles, waiting[flood(waiting, begun)[0] == _PARTS])), numbered(parent)

    @cached_property
    def _patches(self) -> tuple[list[RowNumbers], Bools]:
        """Each patch's edges, highest first, and which points have an edge that does not lie within its patch."""
        at_borders = np.zeros(len(self.points), np.bool_)

        def prepare(start: int, stop: int) -> RowNumbers:
            ends = self.ends[start:stop]
            is_outside = (ends < start) | (ends >= start + _PATCH)
            at_borders[ends[is_outside[:, 0] | is_outside[:, 1]]] = True
            return self._falling(np.arange(start, stop, dtype=ends.dtype))

        return map_chunks(prepare, len(self.ends), _PATCH), at_borders

    def _falling(self, edges: RowNumbers) -> RowNumbers:
        """Edges down to the same galaxy share its level; the shorter goes first, whatever the order of the rows."""
        edges = np.sort(edges)
        edges = edges.take(ascending(self.lengths.take(edges)))
        return edges.take(ascending(self._top - self.levels.take(edges)))

    @cached_property
    def _top(self) -> float:
        return float(self.levels.max())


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
    for axis in range(len(basins.axes)):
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
    fates: NDArray[np.int8],
) -> int:
    """New basins take the rows from `n_rows` on; return the first that is then free."""
    parent, row_of, waits, sums, axes = basins
    for edge in range(len(levels)):
        a, b = find_root(parent, ends[edge, 0]), find_root(parent, ends[edge, 1])
        if waits[a] or waits[b]:
            fates[edge], waits[a], waits[b] = _WAITS, True, True
            continue
        row_a, row_b = _row(points, density, basins, a, n_rows), _row(points, density, basins, b, n_rows + 1)
        fates[edge] = _PARTS if _are_distinct(sums[row_a], sums[row_b], levels[edge], radius) else _JOINS
        if fates[edge] == _JOINS:
            kept, added = min(row_a, row_b), max(row_a, row_b)
            parent[max(a, b)], row_of[min(a, b)] = min(a, b), kept
            n_rows += kept == n_rows
            for column in range(_POSITION + len(axes)):
                sums[kept, column] += sums[added, column]
    return n_rows
