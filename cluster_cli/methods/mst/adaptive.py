"""The default cut: at the saddles between real density peaks, and where a cluster fades into the field."""

from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints, RowNumbers, spread_rows
from cluster_cli.catalog.schema import FIELD_GALAXY
from cluster_cli.kernels.components import connected_components, edges_parting
from cluster_cli.kernels.neighbours import nearest
from cluster_cli.kernels.threads import map_chunks
from cluster_cli.kernels.tree import Tree, build_tree, in_input_order
from cluster_cli.methods.mst.constants import (
    CLOSEST,
    HARMLESS_REPEATS,
    LEAF_SIZE,
    LOW_SADDLE_OFFSET,
    MEMBER_OVERDENSITY,
    NEARBY_SADDLES,
    NEIGHBOURS,
)
from cluster_cli.methods.mst.pieces import centres, radii, weigh
from cluster_cli.methods.mst.spacing import mean_square_spacing
from cluster_cli.methods.mst.watershed import Watershed
from cluster_cli.sky.coverage import Coverage
from cluster_cli.sky.field import Field, SkyField
from cluster_cli.sky.footprint import OUTLINE_SAMPLE
from cluster_cli.sky.order import canonical_sample

_CHUNK = 1 << 16


def adaptive_cut(field: Field, sample: Field, tree: Tree, ends: RowNumbers, lengths: Floats) -> Ints:
    """The cluster of each row of the index, or FIELD_GALAXY. `sample` is the `canonical_sample` for a `Coverage`."""
    if not lengths.any():
        return np.zeros(len(field.points), np.int64)
    is_repeat = _repeats(ends, lengths)
    if is_repeat.mean() <= HARMLESS_REPEATS:
        measured = tree.points, mean_square_spacing(tree), _dimensions(tree)
        return _TreeDensity.of(sample, *measured, ends, lengths).clusters()
    sites = connected_components(len(field.points), ends, is_repeat).astype(ends.dtype)
    once = field.take(tree.order[np.unique(sites, return_index=True)[1]])
    sample, tree = canonical_sample(once, OUTLINE_SAMPLE), build_tree(once.points, LEAF_SIZE)
    measured = once.points, in_input_order(tree, mean_square_spacing(tree)), _dimensions(tree)
    del once, tree
    return _TreeDensity.of(sample, *measured, sites[ends[~is_repeat]], lengths[~is_repeat]).clusters()[sites]


@dataclass(frozen=True)
class _TreeDensity(Watershed):
    """The density at each galaxy and along each edge of the tree."""

    coverage: Coverage | None  # on the sky

    @classmethod
    def of(
        cls, sample: Field, points: Floats, spacing2: Floats, dimensions: float, ends: RowNumbers, lengths: Floats
    ) -> "_TreeDensity":
        """The densities overwrite the galaxies' squared spacings."""
        coverage = Coverage.of(sample) if isinstance(sample, SkyField) else None
        least = CLOSEST * np.median(lengths[lengths > 0], overwrite_input=True)
        density, levels = spacing2, np.empty(len(lengths))
        expected = _selection(points, coverage, sample.line_of_sight_scale is not None)

        def at_galaxies(start: int, stop: int) -> None:
            density[start:stop] = -dimensions * np.log(np.maximum(np.sqrt(spacing2[start:stop]), least))
            density[start:stop] -= expected[start:stop]

        def along_edges(start: int, stop: int) -> None:
            a, b = ends[start:stop].T.astype(np.int64)
            level = -dimensions * np.log(np.maximum(lengths[start:stop], least)) - (expected[a] + expected[b]) / 2
            # An edge that is longer than the spacing at either end crosses a gap emptier than both.
            levels[start:stop] = np.minimum(level, np.minimum(density[a], density[b]))

        map_chunks(at_galaxies, len(points), _CHUNK)
        map_chunks(along_edges, len(ends), _CHUNK)
        return cls(points, density, ends, lengths, levels, coverage)

    def clusters(self) -> Ints:
        """The first pass finds the plain clusters, whose typical size then helps to judge the doubtful ones."""
        return self._pass(_typical_radius(self.points, self._pass(radius=0.0)))

    def _pass(self, radius: float) -> Ints:
        """Part the tree into a region for each real peak, whose best piece above the field is its cluster."""
        background, borders, regions = self._regions(radius)
        is_kept = self.levels > background + np.log(MEMBER_OVERDENSITY)
        is_kept[borders] = False
        pieces = connected_components(len(self.points), self.ends, is_kept)
        evidence = weigh(pieces, self.density, background)
        region_of = np.empty(len(evidence), self.ends.dtype)
        region_of[pieces] = regions
        del regions
        rivals, best = np.flatnonzero(evidence >= 0), np.zeros(len(borders) + 1)
        np.maximum.at(best, region_of[rivals], evidence[rivals])
        winners = rivals[evidence[rivals] == best[region_of[rivals]]]
        clusters = np.full(len(evidence), FIELD_GALAXY)
        clusters[winners] = np.arange(len(winners))
        return clusters.take(pieces)

    def _regions(self, radius: float) -> tuple[float, RowNumbers, Ints]:
        """The field's density, the edges between regions, and each galaxy's region."""
        background = _median_by_area(self.density)
        edges, basins = self.basins(radius)
        if not len(edges):
            return background, edges, basins
        ends, levels = self.ends[edges], self.levels[edges]
        if self.coverage:  # Between two pieces of a survey the sky is not empty, but unseen.
            levels[self.coverage.are_apart(self.points[ends])] = background - LOW_SADDLE_OFFSET
        # Where there is no field, no galaxies sample the emptiness between clusters. The lowest saddles do.
        if _surroundings(levels) < background - np.log(MEMBER_OVERDENSITY):
            background = float(_surroundings(levels))
        # A basin that does not stand out from the saddles around it is a chance clump, and joins a neighbour.
        floor = _surroundings_at(centres(basins, self.points)[0], self.points[ends].mean(axis=1), levels)
        is_real = weigh(basins, self.density, np.maximum(floor, background)) > 0
        is_border = edges_parting(is_real, basins[ends])
        return background, edges[is_border], connected_components(len(is_real), basins[ends[~is_border]])[basins]


def _repeats(ends: RowNumbers, lengths: Floats) -> Bools:
    """The edges between copies of a row. Copies that fill a whole neighbourhood are a peak instead."""
    is_repeat = np.asarray(lengths == 0)
    if not is_repeat.any():
        return is_repeat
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


def _selection(points: Floats, coverage: Coverage | None, has_depth: bool) -> Floats:
    """The survey's own density, whose deep parts and whose hump in n(z) would pass for clusters."""
    expected = np.log(coverage.exposure.at(points)) if coverage and coverage.exposure else np.zeros(len(points))
    if has_depth:
        line_of_sight = points[:, -1]
        edges = np.unique(np.quantile(line_of_sight, [0, 0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99, 1]))
        if len(edges) > 1:
            counts = np.maximum(np.histogram(line_of_sight, edges)[0], 1)
            expected += np.interp(line_of_sight, (edges[1:] + edges[:-1]) / 2, np.log(counts / np.diff(edges)))
    return expected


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
    radius, sizes = radii(labels, points)
    return _weighted_median(radius, np.sqrt(sizes)) if len(sizes) else 0.0


def _weighted_median(values: Floats, weights: Floats) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
