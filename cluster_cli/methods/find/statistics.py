"""Plain measurements of a catalog, which need no footprint and no haloes."""

import numpy as np

from cluster_cli.arrays import Floats, Ints, spread_rows
from cluster_cli.kernels.neighbours import nearest
from cluster_cli.kernels.tree import build_tree
from cluster_cli.methods.find.constants import LEAST_DISPERSION
from cluster_cli.sky.sphere import east_north

_PATCH_POINTS = 64
_LEAST_AREA = 1e-14  # steradians


def _neighbours(vectors: Floats, count: int, most_rows: int) -> tuple[Ints, Ints]:
    """Some rows, and the rows of the `count` nearest to each on the sky, itself included."""
    # Four coordinates, as in the search, so that the tree is compiled only once.
    points = np.column_stack([vectors, np.zeros(len(vectors))])
    tree, rows = build_tree(points), np.arange(len(points))[spread_rows(len(points), most_rows)]
    return rows, tree.order[nearest(tree, points[rows], count)[1]]


def surface_density(vectors: Floats) -> float:
    """Points per steradian at a typical place in the footprint.

    The area of a patch of neighbours comes from its second moments, which an edge hardly changes. A gap
    counts as outside the footprint once it is much wider than a patch.
    """
    rows, neighbours = _neighbours(vectors, _PATCH_POINTS, 2000)
    offsets = vectors[neighbours] - vectors[neighbours].mean(axis=1, keepdims=True)
    x, y = (np.einsum("nki,ni->nk", offsets, axis) for axis in east_north(vectors[rows]))
    xx, yy, xy = np.mean([x * x, y * y, x * y], axis=2)
    # Points in a line have no area, so a patch is given a least width.
    area = np.maximum(4 * np.pi * np.sqrt(np.abs(xx * yy - xy**2)), 0.003 * (xx + yy) + _LEAST_AREA)
    # The median by area, in which a few stray points far from the rest have no say.
    area = np.sort(np.minimum(area, np.quantile(area, 0.98)))
    return float(max(neighbours.shape[1] - 1, 1) / area[np.searchsorted(np.cumsum(area), area.sum() / 2)])


def fading(vectors: Floats) -> float:
    """How much more room the sparsest twentieth of the points have than the median one, in about standard errors.

    The ln of that ratio is 0.9 in a uniform field of any outline, 1.9 in a Gaussian clump and 1.4 in its outskirts.
    """
    if len(vectors) < 20:
        return 0.0
    rows, neighbours = _neighbours(vectors, 5, 2000)
    areas = np.sum((vectors[neighbours[:, -1]] - vectors[rows]) ** 2, axis=1) + _LEAST_AREA
    return float((np.log(np.quantile(areas, 0.95) / np.median(areas)) - 0.9) * np.sqrt(len(rows)))


def redshift_scatter(vectors: Floats, log_z: Floats) -> float:
    """The scale on which neighbours on the sky agree in redshift most significantly."""
    rows, neighbours = _neighbours(vectors, 7, 20_000)
    steps = np.sort(np.abs(log_z[neighbours[:, 1:]] - log_z[rows, None]), axis=None)
    widths = np.geomspace(LEAST_DISPERSION, max(float(np.std(log_z)), 1e-3), 40)
    ordered, sample = np.sort(log_z), np.sort(log_z[rows])
    within = [np.mean(ordered.searchsorted(sample + width) - ordered.searchsorted(sample - width)) for width in widths]
    by_chance = len(steps) * np.array(within) / len(log_z) + 1
    return float(widths[np.argmax((steps.searchsorted(widths) - by_chance) / np.sqrt(by_chance))] / 2)


def redshift_distribution(grid: Floats, log_z: Floats, weights: Floats) -> Floats:
    """A kernel estimate on an even grid, with Silverman's width, that does not sag at the ends."""
    known, step = ~np.isnan(log_z), grid[1] - grid[0]
    bins = np.rint((log_z[known] - grid[0]) / step).astype(int)
    counts = np.bincount(bins, weights[known], len(grid)) + 1 / len(grid)
    low, high = np.interp([0.25, 0.75], np.cumsum(counts) / counts.sum(), grid)
    width = max(0.7 * (high - low) * counts.sum() ** -0.2, step)
    blur = np.exp(-0.5 * (np.arange(1 - len(grid), len(grid)) * step / width) ** 2)
    density = np.convolve(counts, blur, "valid") / np.convolve(np.ones(len(grid)), blur, "valid")
    return np.asarray(density / density.sum() / step)
