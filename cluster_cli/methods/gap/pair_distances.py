"""Sums of distances between the members of each cluster."""

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.kernels.jit import kernel
from cluster_cli.methods.gap.constants import MOST_PAIRS

METRICS = ("sqeuclidean", "euclidean", "cityblock", "chebyshev")


def pair_dispersion(points: Floats, labels: Ints, metric: str) -> float:
    """W: over clusters, the sum of distances between ordered pairs over twice the cluster's size."""
    # Shuffled, so that the points which follow one are a fair sample of its cluster.
    order = np.random.default_rng(0).permutation(len(points))
    order = order[np.argsort(labels[order], kind="stable")]
    partners = max(16, MOST_PAIRS // len(points))
    return _dispersion(points[order], np.cumsum(np.bincount(labels)), partners, METRICS.index(metric))


@kernel
def _dispersion(points: Floats, stops: Ints, partners: int, metric: int) -> float:
    dispersion, start = 0.0, 0
    for stop in stops:
        members, start = points[start:stop], stop
        size, total = len(members), 0.0
        met = min(partners, size - 1)
        for row in range(size):
            for ahead in range(row + 1, row + met + 1):
                other = ahead - size if ahead >= size else ahead
                squares = absolutes = largest = 0.0
                for axis in range(members.shape[1]):
                    step = abs(members[row, axis] - members[other, axis])
                    squares, absolutes, largest = squares + step * step, absolutes + step, max(largest, step)
                total += (squares, np.sqrt(squares), absolutes, largest)[metric]
        if met > 0:
            dispersion += total * (size - 1) / met / (2 * size)
    return dispersion
