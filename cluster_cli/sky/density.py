"""The density of galaxies on the sky, measured with no footprint."""

import numpy as np

from cluster_cli.arrays import Floats, Ints, spread_rows
from cluster_cli.kernels.neighbours import nearest
from cluster_cli.kernels.tree import build_tree
from cluster_cli.sky.sphere import east_north
from cluster_cli.sky.window import padded

_PATCH_POINTS = 64
_LEAST_AREA = 1e-14  # steradians


def sampled_neighbours(vectors: Floats, count: int, most_rows: int) -> tuple[Ints, Ints]:
    """Some rows, and the rows of the `count` nearest to each on the sky, itself included."""
    points = padded(vectors)
    tree, rows = build_tree(points), np.arange(len(points))[spread_rows(len(points), most_rows)]
    return rows, tree.order[nearest(tree, points[rows], count)[1]]


def surface_density(vectors: Floats) -> float:
    """Points per steradian at a typical place in the footprint.

    The area of a patch of neighbours comes from its second moments, which an edge hardly changes. A gap
    counts as outside the footprint once it is much wider than a patch.
    """
    rows, neighbours = sampled_neighbours(vectors, _PATCH_POINTS, 2000)
    offsets = vectors[neighbours] - vectors[neighbours].mean(axis=1, keepdims=True)
    x, y = (np.einsum("nki,ni->nk", offsets, axis) for axis in east_north(vectors[rows]))
    xx, yy, xy = np.mean([x * x, y * y, x * y], axis=2)
    # Points in a line have no area, so a patch is given a least width.
    area = np.maximum(4 * np.pi * np.sqrt(np.abs(xx * yy - xy**2)), 0.003 * (xx + yy) + _LEAST_AREA)
    # The median by area, in which a few stray points far from the rest have no say.
    area = np.sort(np.minimum(area, np.quantile(area, 0.98)))
    return float(max(neighbours.shape[1] - 1, 1) / area[np.searchsorted(np.cumsum(area), area.sum() / 2)])
