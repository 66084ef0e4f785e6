"""The density of galaxies around each, under a parabola on the sky times one in redshift."""

import math
from functools import cached_property

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints
from cluster_cli.kernels.jit import inline, kernel
from cluster_cli.kernels.neighbours import nearest
from cluster_cli.methods.find.constants import LEAST_COVERAGE
from cluster_cli.methods.find.density import Records, look_up
from cluster_cli.methods.find.records import Indexed
from cluster_cli.sky.wide_tree import LANES, WideTree, gather, leaves_near, rows_within, separations, with_spare_lanes

_BATCH = 100_000  # galaxies to a kernel call, so that Ctrl-C is heard


class Smoother:
    """A kernel is a `Population.kernel`, in whose table each galaxy has its `grid_rows`."""

    def __init__(self, galaxies: Indexed, grid_rows: Floats) -> None:
        self._galaxies, self._grid_rows = galaxies, grid_rows

    def smoothed(
        self, weights: Floats, gaps: Indexed, kernel: Floats, order: Ints, share: float
    ) -> tuple[Floats, Floats]:
        """The sums and the counts of `_smooth`."""
        tree = self._galaxies.wide
        sums, counts, weights = np.full(len(weights), np.nan), np.zeros(len(weights)), with_spare_lanes(weights)
        scratch = np.empty(max(tree.size, gaps.wide.size), np.int64)
        for first in range(0, len(order), _BATCH):
            part = order[first : first + _BATCH]
            _smooth(tree, gaps.wide, gaps.records, part, kernel, self._grid_rows, share, weights, sums, counts, scratch)
        return sums, counts

    def not_alone(self, rows: Ints, kernel: Floats, line_of_sight_scale: float) -> Ints:
        """Without those galaxies that surely have no other under the kernel."""
        corner = np.hypot(kernel[:, 0], kernel[:, 1] * line_of_sight_scale)
        furthest = np.maximum(corner[:-1], corner[1:])[self._grid_rows[rows].astype(np.intp)]
        return np.asarray(rows[self._crowding[1][rows] <= furthest])

    def most_crowded_first(self, is_chosen: Bools) -> Ints:
        """An order that depends neither on that of the rows nor on where the catalog ends."""
        order = self._crowding[0]
        return order[is_chosen[order]]

    @cached_property
    def _crowding(self) -> tuple[Ints, Floats]:
        """That order, and how far in the tree each galaxy is from any that its kernel could hold."""
        tree, is_blank = self._galaxies.tree, np.isnan(self._galaxies.records["log_z"])
        distances = nearest(tree, tree.points, 4)[0]
        # A galaxy with no redshift is far in the tree from all that have one, and yet under their kernels.
        isolation = distances[:, min(1, distances.shape[1] - 1)] * (is_blank.all() or not is_blank.any())
        return np.argsort(distances.sum(axis=1), kind="stable"), isolation


@inline
def _parabola(squares: tuple[float, float], radius: float, length: float, per_length: float) -> float:
    """In units of the kernel's mean over its disc. `per_length` is 1 over the share of n(z) that it takes in."""
    across, along = squares[0] * (1 / radius**2), squares[1] * (1 / length**2)
    return 2 * max(1 - across, 0.0) * (1.0 if math.isnan(along) else max(1 - along, 0.0) * per_length)


@kernel
def _smooth(
    galaxies: WideTree,
    gap_tree: WideTree,
    gaps: Records,
    order: Ints,
    table: Floats,
    grid_rows: Floats,
    share: float,
    weights: Floats,
    sums: Floats,
    counts: Floats,
    scratch: Ints,
) -> None:
    """The density of `weights` over the observed sky around the galaxies in `order`, each one's own left out.

    The first galaxy whose sum is still NaN becomes an anchor, and serves all within `share` of the kernel: so the cost
    stays linear. An anchor is given the `counts` of galaxies that its sum rests on.
    """
    places = galaxies.places
    for turn in range(len(order)):
        anchor = np.uint64(order[turn])
        if not math.isnan(sums[anchor]):
            continue
        centre = places[0, anchor], places[1, anchor], places[2, anchor], places[3, anchor]
        at = grid_rows[anchor]
        radius, length, per_length = look_up(table, at, 0), look_up(table, at, 1), look_up(table, at, 2)
        disc = area = math.pi * radius**2
        for i in range(gather(gap_tree, centre, radius, math.nan, scratch)):
            gap, (across, along) = gaps[np.uint64(scratch[i])], separations(gap_tree, scratch[i], centre)
            area -= gap.area * _parabola((across + gap.blur, along), radius, length, per_length)
        per_area = 1 / max(area, LEAST_COVERAGE * disc)

        first_leaf, end = leaves_near(galaxies, centre, radius, length, scratch)
        total, heights, squares = 0.0, 0.0, 1e-300
        for i in range(first_leaf, end):
            leaf = np.uint64(scratch[np.uint64(i)])
            first, size = galaxies.children[0, leaf], galaxies.children[1, leaf]
            for lane in range(LANES):
                height = _parabola(separations(galaxies, first + lane, centre), radius, length, per_length)
                height *= (lane < size) & (first + lane != order[turn])
                total += weights[np.uint64(first + lane)] * height
                heights, squares = heights + height, squares + height**2
        sums[anchor], counts[anchor] = total * per_area, heights**2 / squares

        total += weights[anchor] * _parabola((0.0, 0.0 * centre[3]), radius, length, per_length)
        for i in range(rows_within(galaxies, first_leaf, end, centre, share * radius, share * length, scratch)):
            row, served = scratch[i], np.uint64(scratch[i])
            if math.isnan(sums[served]) and math.isnan(places[3, served]) == math.isnan(centre[3]):
                own = weights[served] * _parabola(separations(galaxies, row, centre), radius, length, per_length)
                sums[served] = max(total - own, 0.0) * per_area
