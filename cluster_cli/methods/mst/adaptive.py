"""The default cut: at the saddles between real density peaks, and where a cluster fades into the field."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints, RowNumbers, spread_rows
from cluster_cli.catalog.schema import FIELD_GALAXY
from cluster_cli.kernels.components import connected_components, edges_parting
from cluster_cli.kernels.neighbours import nearest
from cluster_cli.kernels.threads import map_chunks
from cluster_cli.kernels.tree import Tree, build_tree
from cluster_cli.methods.clustering import cluster_means
from cluster_cli.methods.mst.constants import (
    CLOSEST,
    HARMLESS_REPEATS,
    LOW_SADDLE_OFFSET,
    MEMBER_OVERDENSITY,
    NEARBY_SADDLES,
    NEIGHBOURS,
)
from cluster_cli.methods.mst.short_edges import ascending
from cluster_cli.methods.mst.spacing import LANES, mean_square_spacing
from cluster_cli.methods.mst.watershed import watershed
from cluster_cli.sky.coverage import Coverage
from cluster_cli.sky.field import Field, SkyField


def adaptive_cut(field: Field, ends: RowNumbers, lengths: Floats) -> Ints:
    """Each galaxy's cluster, or FIELD_GALAXY. Some numbers go unused."""
    if not lengths.any():
        return np.zeros(len(field.points), np.int64)
    is_repeat = _repeats(ends, lengths)
    if is_repeat.mean() <= HARMLESS_REPEATS:
        return _TreeDensity.of(field, ends, lengths).clusters()
    sites = connected_components(len(field.points), ends, is_repeat).astype(ends.dtype)
    once = field.take(np.unique(sites, return_index=True)[1])
    return _TreeDensity.of(once, sites[ends[~is_repeat]], lengths[~is_repeat]).clusters()[sites]


@dataclass(frozen=True)
class _TreeDensity:
    """The density at each galaxy and along each edge of the tree. Densities are logarithms."""

    points: Floats
    density: Floats
    ends: RowNumbers
    levels: Floats
    falling: RowNumbers  # the edges, densest first
    coverage: Coverage | None  # on the sky

    @classmethod
    def of(cls, field: Field, ends: RowNumbers, lengths: Floats) -> "_TreeDensity":
        points, least = field.points, CLOSEST * np.median(lengths[lengths > 0])
        density, dimensions = _spacing(points)
        density = -dimensions * np.log(np.maximum(density, least))
        levels = -dimensions * np.log(np.maximum(lengths, least))
        coverage = Coverage.of(field) if isinstance(field, SkyField) else None
        for expected in _selection(field, coverage):
            density -= expected
            levels -= (expected[ends[:, 0]] + expected[ends[:, 1]]) / 2
        # An edge that is longer than the spacing at either end crosses a gap emptier than both.
        for end in ends.T:
            np.minimum(levels, density[end], out=levels)
        # Edges down to the same galaxy share its level; the shorter goes first, whatever the order of the rows.
        by_length = ascending(lengths).astype(ends.dtype)
        return cls(points, density, ends, levels, by_length[ascending(levels.max() - levels[by_length])], coverage)

    def clusters(self) -> Ints:
        """The first pass finds the plain clusters, whose typical size then helps to judge the doubtful ones."""
        return self._pass(_typical_radius(self.points, self._pass(radius=0.0)))

    def _pass(self, radius: float) -> Ints:
        """Part the tree into a region for each real peak, whose best piece above the field is its cluster."""
        background, borders, regions = self._regions(radius)
        is_kept = self.levels > background + np.log(MEMBER_OVERDENSITY)
        is_kept[borders] = False
        pieces = connected_components(len(self.points), self.ends, is_kept)
        evidence, best = self._evidence(pieces, background)[pieces], np.zeros(len(borders) + 1)
        np.maximum.at(best, regions, evidence)
        pieces[evidence != best[regions]] = FIELD_GALAXY
        return pieces

    def _regions(self, radius: float) -> tuple[float, RowNumbers, Ints]:
        """The field's density, the edges between regions, and each galaxy's region."""
        background = _median_by_area(self.density)
        edges, basins = watershed(self.points, self.density, self.ends, self.levels, self.falling, radius)
        if not len(edges):
            return background, edges, basins
        ends, levels = self.ends[edges], self.levels[edges]
        if self.coverage:  # Between two pieces of a survey the sky is not empty, but unseen.
            levels[self.coverage.are_apart(self.points[ends])] = background - LOW_SADDLE_OFFSET
        # Where there is no field, no galaxies sample the emptiness between clusters. The lowest saddles do.
        if _surroundings(levels) < background - np.log(MEMBER_OVERDENSITY):
            background = float(_surroundings(levels))
        # A basin that does not stand out from the saddles around it is a chance clump, and joins a neighbour.
        floor = _surroundings_at(cluster_means(self.points, basins), self.points[ends].mean(axis=1), levels)
        is_real = self._evidence(basins, np.maximum(floor, background)[basins]) > 0
        is_border = edges_parting(is_real, basins[ends])
        return background, edges[is_border], connected_components(len(is_real), basins[ends[~is_border]])[basins]

    def _evidence(self, pieces: Ints, floor: Floats | float) -> Floats:
        """Each piece's Poisson log likelihood ratio against `floor`, less what noise and so many tries give."""
        ratios = np.asarray(np.bincount(pieces, _log_likelihood_ratios(self.density, floor)), np.float64)
        ratios -= np.log(len(pieces))
        ratios -= np.maximum(np.bincount(pieces) / NEIGHBOURS - 2, 2)
        return ratios


def _log_likelihood_ratios(density: Floats, floor: Floats | float) -> Floats:
    shortfall = np.minimum(floor - density, 0)
    return np.asarray(np.expm1(shortfall) - shortfall)


def _repeats(ends: RowNumbers, lengths: Floats) -> Bools:
    """The edges between copies of a row. Copies that fill a whole neighbourhood are a peak instead."""
    is_repeat = np.asarray(lengths == 0)
    copies = connected_components(len(lengths) + 1, ends, is_repeat)
    is_repeat[is_repeat] = (np.bincount(copies) <= NEIGHBOURS)[copies[ends[is_repeat, 0]]]
    return is_repeat


def _surroundings(saddle_levels: Floats) -> Floats:
    """The density of the field in which these saddles lie."""
    return np.asarray(np.quantile(saddle_levels, 0.1, axis=-1) + LOW_SADDLE_OFFSET)


def _surroundings_at(places: Floats, saddle_points: Floats, saddle_levels: Floats) -> Floats:
    tree = build_tree(saddle_points)

    def around(start: int, stop: int) -> Floats:
        return _surroundings(saddle_levels[tree.order[nearest(tree, places[start:stop], NEARBY_SADDLES)[1]]])

    return np.concatenate(map_chunks(around, len(places), 4096))


def _selection(field: Field, coverage: Coverage | None) -> Iterator[Floats]:
    """Terms of the survey's own density, whose deep parts and whose hump in n(z) would pass for clusters."""
    if coverage and coverage.exposure:
        yield np.log(coverage.exposure.at(field.points))
    if field.line_of_sight_scale is None:
        return
    line_of_sight = field.points[:, -1]
    edges = np.unique(np.quantile(line_of_sight, [0, 0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99, 1]))
    if len(edges) > 1:
        counts = np.maximum(np.histogram(line_of_sight, edges)[0], 1)
        yield np.interp(line_of_sight, (edges[1:] + edges[:-1]) / 2, np.log(counts / np.diff(edges)))


def _spacing(points: Floats) -> tuple[Floats, float]:
    """Each galaxy's root-mean-square distance to its neighbours, and the power of it that gives a volume."""
    tree = build_tree(points, LANES)
    spacing = mean_square_spacing(tree)
    return np.sqrt(spacing, out=spacing), _dimensions(tree)


def _dimensions(tree: Tree) -> float:
    """How many the galaxies really fill, as on a sphere or along a line (Levina and Bickel's estimate)."""
    distances = nearest(tree, tree.points[spread_rows(len(tree.points), 5000)], NEIGHBOURS + 1)[0]
    inner = distances[:, :-1]
    steps = np.log(np.broadcast_to(distances[:, -1:], inner.shape)[inner > 0] / inner[inner > 0])
    return float(np.clip(np.round(len(steps) / steps.sum()), 1, len(tree.axes)) if steps.any() else len(tree.axes))


def _median_by_area(density: Floats) -> float:
    """Half the area is emptier than this. The emptiest 1% of galaxies may be strays, so their areas are capped."""
    rising = np.sort(density[spread_rows(len(density), 100_000)])
    areas = np.exp(np.minimum(rising[len(rising) // 100] - rising, 0))
    return _weighted_median(rising, areas)


def _typical_radius(points: Floats, labels: Ints) -> float:
    """The median root-mean-square radius, weighted so that chance clumps cannot outvote one rich cluster."""
    is_member = labels >= 0
    if not is_member.any():
        return 0.0
    labels = labels[is_member]
    labels = (np.cumsum(np.bincount(labels) > 0) - 1)[labels]
    sizes = np.bincount(labels)
    squares = np.zeros(len(sizes))
    for axis in points.T:
        along = axis[is_member]
        along -= (np.bincount(labels, along) / sizes)[labels]
        squares += np.bincount(labels, np.square(along, out=along))
    return _weighted_median(np.sqrt(squares / sizes), np.sqrt(sizes))


def _weighted_median(values: Floats, weights: Floats) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
