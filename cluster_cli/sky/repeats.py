"""Rows that list a galaxy again.

Closeness alone does not show it, since a dense field has many true neighbours within an arcsecond. Rows are merged
only out to the separation at which close pairs far outnumber those that their surroundings explain.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cluster_cli.arrays import Bools, Floats, Ints
from cluster_cli.kernels.neighbours import nearest
from cluster_cli.kernels.threads import map_chunks, thread_map
from cluster_cli.kernels.tree import Tree, build_tree
from cluster_cli.sky.rounding import Rounding, angle_grid, row_hashes
from cluster_cli.sky.sphere import CHUNK, unit_vectors
from cluster_cli.sky.window import padded

_ARCSECOND = math.radians(1 / 3600)
_RADII = _ARCSECOND * np.append(0, 1.05 * 2.0 ** np.arange(-10, 0.5, 0.5))  # at which merging may stop
_RING = 4  # the density is taken from a ring whose outer radius is this many times its inner one
_REACH = _RING * float(_RADII[-1])
_NEIGHBOURS = 32  # the ring shrinks to hold no more, which frees it of scale in tiny fields
_CLUSTERING = 3  # how much denser true neighbours may be inside the ring than in it, as in a cusp
_CELL_CLUSTERING = 5  # the same between a cell and the next, as in a group a third of a cell wide
_MOST_LISTINGS = 4  # that one cell adds to the share of repeats, so that a pile does not set it
_UNREPEATED = 100  # rows added to that share's denominator, so that a few lone cells do not
_CHANCE = 1e-3
_CHUNK = 4096


class CloseRows:
    """The rows that have another nearby, among finely written positions with RA in [0, 360).

    `alike` are the columns in which two rows at one place must agree to be one galaxy beyond doubt.
    """

    def __init__(
        self, ra: Floats, dec: Floats, z: Floats | None, z_err: Floats | None, alike: Sequence[Floats], cell: float
    ) -> None:
        self.count, self.cell = len(ra), cell
        self.rows = rows = _best_first(np.flatnonzero(_may_have_neighbours(ra, dec)), ra, dec, z, z_err)
        self.first_alike = _first_alike(row_hashes(*(column[rows] for column in (ra, dec, *alike))))
        self.is_copy = self.first_alike != np.arange(len(rows))
        if not len(rows):
            return
        _, self.first, self.site = np.unique(row_hashes(ra[rows], dec[rows]), return_index=True, return_inverse=True)
        listings = np.bincount(self.site[~self.is_copy])  # Copies are no evidence against rows that differ.
        self.tree = build_tree(padded(unit_vectors(ra[rows[self.first]], dec[rows[self.first]])), overwrite=True)
        self.inner, self.closest, self.density = _surroundings(self.tree, listings[self.tree.order])

    def tally(self, is_own: Bools | None = None) -> Floats:
        """Within each of the radii: the pairs, those that chance explains, and the copies. Parts' tallies add."""
        if not len(self.rows):
            return np.zeros((3, len(_RADII)))
        is_own = np.ones(len(self.rows), bool) if is_own is None else is_own[self.rows]
        sites = is_own[self.first[self.tree.order]]
        pairs, chance = _pairs(self.inner[sites], self.closest[sites], self.density[sites], self.cell)
        return np.array([pairs, chance, np.full(len(_RADII), np.count_nonzero(self.is_copy & is_own))])

    def representatives(self, tally: Floats) -> Ints:
        """For each row, the row that stands for its galaxy: itself, unless it is a repeat.

        That is the listing with a redshift and the smallest stated error, and all others lie close to it, not merely
        to each other. Row order decides only between identical rows.
        """
        chosen, rows = np.arange(self.count), self.rows
        if not len(rows) or (radius := _merging_radius(tally, self.cell)) is None:
            chosen[rows] = rows[self.first_alike]
            return chosen
        links = self.first[self.tree.order[_links(self.tree, np.minimum(self.inner, radius), self.closest)]]
        leader = _leaders(links.min(axis=0), links.max(axis=0), len(rows))
        chosen[rows] = rows[leader[self.first[self.site]]]
        return chosen


class SharedCells:
    """The same for rounded positions, where many galaxies share a cell and only identical rows can be repeats.

    Cells with empty neighbours show how often a galaxy is repeated. Any other keeps its likeliest number of galaxies.
    """

    def __init__(
        self,
        ra: Floats,
        dec: Floats,
        z: Floats | None,
        z_err: Floats | None,
        alike: Sequence[Floats],
        rounding: Rounding,
    ) -> None:
        self.listed, places, self.is_rounded = (ra, dec, z, z_err), [ra, dec, *alike], np.zeros(len(ra), bool)
        grids = {axis: grid for axis, grid in enumerate((rounding.ra, rounding.dec)) if grid}
        for axis, grid in grids.items():
            cells, is_held = grid.cells(places[axis]), grid.holds(places[axis])
            places[axis] = np.where(is_held, np.rint(cells), cells)
            self.is_rounded |= is_held
        keys, self.first, self.cell, self.counts = np.unique(
            row_hashes(*places), return_index=True, return_inverse=True, return_counts=True
        )
        self.n_neighbours, self.around = 2 * len(grids), np.zeros_like(self.counts)
        for axis in grids:
            moved = row_hashes(*(column[self.first] + (index == axis) for index, column in enumerate(places)))
            _, here, there = np.intersect1d(moved, keys, assume_unique=True, return_indices=True)
            self.around[here] += self.counts[there]
            self.around[there] += self.counts[here]

    def tally(self, is_own: Bools | None = None) -> Floats:
        """Of lone cells: their rows after the first, those that chance explains, and the share's two terms."""
        is_counted = (self.is_rounded if is_own is None else self.is_rounded & is_own)[self.first]
        lone = self.counts[is_counted & (self.around == 0)]
        chance = np.count_nonzero(is_counted & (self.counts == 1) & (self.around == 1)) / (2 * self.n_neighbours)
        listings = np.minimum(lone, _MOST_LISTINGS)
        return np.array([np.sum(lone - 1), chance, np.sum(listings - 1), np.sum(listings)])

    def representatives(self, tally: Floats) -> Ints:
        copies, chance, again, listings = tally
        kept = self.counts
        if copies > _CELL_CLUSTERING * chance:
            # The mode of the posterior, for Poisson galaxies that each have a geometric number of listings.
            share = max(again - chance, 1) / (listings + _UNREPEATED)
            odds = self.around / self.n_neighbours * (1 - share) ** 2 / share
            kept = 1 + (np.sqrt((1 + odds) ** 2 + 4 * odds * self.counts) - 1 - odds) // 2
        kept = np.where(self.is_rounded[self.first], kept, 1)  # Rows off the grid are as precise as any.

        rows = _best_first(np.flatnonzero((kept < self.counts)[self.cell]), *self.listed)
        rows = rows[np.argsort(self.cell[rows], kind="stable")]
        best = np.searchsorted(cells := self.cell[rows], cells)
        is_repeat = np.arange(len(rows)) - best >= kept[cells]
        chosen = np.arange(len(self.cell))
        chosen[rows[is_repeat]] = rows[best[is_repeat]]
        return chosen


def may_have_repeats(tally: Floats, cell: float) -> bool:
    """By the tally of `CloseRows`: whether any row is a copy, or close ones exceed chance."""
    return tally[2, 0] > 0 or _merging_radius(tally, cell) is not None


def _may_have_neighbours(ra: Floats, dec: Floats) -> Bools:
    """All rows with another in reach, and few more. Such a pair shares a strip of Dec in one of two staggered sets."""
    reach = math.degrees(_REACH)
    narrowing = np.cos(np.radians(np.abs(dec) + 4 * reach, dtype=np.float32)).clip(0)
    is_near = (180 - np.abs(ra - 180)) * narrowing <= reach  # Its neighbour may be across RA 0.
    row_bits = len(ra).bit_length()
    tick = 720 * (90 / reach + 2) / 2 ** (63 - row_bits)  # degrees

    def close_rows(stagger: float) -> Ints:
        keys = np.empty(len(ra), np.int64)

        def pack(start: int, stop: int) -> None:
            """Places sort several times faster with their rows packed under them than by an argsort."""
            strips = np.floor(np.add(dec[start:stop], 90, dtype=float) / (2 * reach) + stagger)
            keys[start:stop] = ((720 * strips + ra[start:stop]) / tick).astype(np.int64) << row_bits
            keys[start:stop] |= np.arange(start, stop)

        def compare(start: int, stop: int) -> Ints:
            rows, places = keys[start : stop + 1] & (1 << row_bits) - 1, keys[start : stop + 1] >> row_bits
            close = np.flatnonzero((np.diff(places) - 1) * tick * narrowing[rows[1:]] <= reach)
            return np.append(rows[close], rows[close + 1])

        map_chunks(pack, len(ra), CHUNK)
        keys.sort()
        return np.concatenate([keys[:0], *map_chunks(compare, len(ra), CHUNK)])

    is_near[np.concatenate(thread_map(close_rows, (0, 0.5)))] = True
    return np.asarray(is_near)


def cell_area(ra: Floats, dec: Floats) -> float:
    """The steradians within which positions are written alike."""
    steps = []
    for column in (ra, dec):
        grid, single = angle_grid(column), column.astype(np.float32)
        stored = float(np.spacing(np.abs(single).max())) if np.array_equal(single, column) else 0.0
        steps.append(max(grid.step if grid else 0.0, stored))
    return math.prod(map(math.radians, steps))


def _best_first(rows: Ints, *listed: Floats | None) -> Ints:
    """Of RA, Dec, z and its error. Ties go by a hash, since always taking the lower redshift would bias a cluster's."""
    ra, dec, z, z_err = (None if column is None else column[rows] for column in listed)
    order = np.argsort(row_hashes(*(column for column in (ra, dec, z, z_err) if column is not None)), kind="stable")
    if z is None:
        return rows[order]
    error = np.full(len(z), np.inf) if z_err is None else np.where(z_err > 0, z_err, np.inf)
    return rows[order[np.argsort(np.where(np.isnan(z), np.nan, error)[order], kind="stable")]]


def _first_alike(keys: NDArray[np.uint64]) -> Ints:
    _, first, kind = np.unique(keys, return_index=True, return_inverse=True)
    return first[kind]


def _surroundings(tree: Tree, listings: Ints) -> tuple[Floats, Floats, Floats]:
    """For each site: its ring's inner radius, the distance to the closest other row, and the ring's density."""
    inner, closest, density = np.empty((3, len(listings)))

    def look(start: int, stop: int) -> None:
        sites = slice(start, stop)
        distances, found = nearest(tree, tree.points[sites], _NEIGHBOURS + 1, _REACH)
        outer = distances[:, -1] if distances.shape[1] > _NEIGHBOURS else np.full(stop - start, _REACH)
        outer = np.maximum(outer, _RADII[1])
        inner[sites] = outer / _RING
        site, rank = np.nonzero((distances > inner[sites, None]) & (distances < outer[:, None] * (1 - 1e-9)))
        in_ring = np.bincount(site, listings[found[site, rank]], stop - start)
        density[sites] = in_ring / (np.pi * (outer**2 - inner[sites] ** 2))
        closest[sites] = np.where(listings[sites] > 1, 0, distances[:, 1:2].min(axis=1, initial=_REACH))

    map_chunks(look, len(listings), _CHUNK)
    return inner, closest, density


def _pairs(inner: Floats, closest: Floats, density: Floats, cell: float) -> tuple[Floats, Floats]:
    # A pair is seen from both its sites, unless they are one.
    is_close = closest <= inner
    step = np.searchsorted(_RADII, closest[is_close])
    pairs = np.cumsum(np.bincount(step, np.where(closest[is_close] > 0, 0.5, 1), len(_RADII)))
    # A site's share of chance pairs grows with the radius, as far as its ring.
    step = np.searchsorted(_RADII, inner)
    filled, begun = (
        np.bincount(step, terms, len(_RADII)).cumsum()[: len(_RADII)] for terms in (density * inner**2, density)
    )
    return pairs.astype(float), (np.pi * (filled + _RADII**2 * (density.sum() - begun)) + cell * density.sum()) / 2


def _merging_radius(tally: Floats, cell: float) -> float | None:
    """About where close pairs most exceed true neighbours; None if chance explains every excess."""
    pairs, chance, _ = tally
    # Empty rings do not show that no neighbour was to be expected, so one pair is added to them.
    chance = _CLUSTERING * (chance + (_RADII**2 + cell / np.pi) / _REACH**2) + np.finfo(float).eps
    excess = np.maximum(pairs - chance, 0)
    surprise = pairs * np.log1p(excess / chance) - excess  # Chernoff's bound on a Poisson tail
    excess[surprise < -math.log(_CHANCE)] = 0
    if not excess.any():
        return None
    # A listing is further from the best of several than from the closest, so reach on where that costs little.
    is_cheap = excess >= min(0.99 * excess.max(), excess.max() - 1)
    return float(_RADII[is_cheap & (2 * _RADII[excess.argmax()] >= _RADII)][-1])


def _links(tree: Tree, radius: Floats, closest: Floats) -> Ints:
    """Two rows of sites, each pair within the radius of both."""
    sites = np.flatnonzero(closest <= radius)

    def link(start: int, stop: int) -> Ints:
        own = sites[start:stop]
        distances, found = nearest(tree, tree.points[own], _NEIGHBOURS + 1, 2 * float(radius[own].max()) + _RADII[1])
        site, rank = np.nonzero((distances <= radius[own, None]) & (found > own[:, None]))
        other = found[site, rank]
        return np.array([own[site], other])[:, distances[site, rank] <= radius[other]]

    return np.hstack(map_chunks(link, len(sites), _CHUNK))


def _leaders(better: Ints, worse: Ints, count: int) -> Ints:
    """In rising order, each row that is still free leads free rows that it is linked to."""
    leader = np.arange(count)
    while len(better):
        leads = ~np.isin(better, worse, kind="table")
        np.minimum.at(leader, worse[leads], better[leads])
        is_open = (leader[better] == better) & (leader[worse] == worse)
        better, worse = better[is_open], worse[is_open]
    return leader
