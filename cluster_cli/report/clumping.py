"""How far a cluster's members are from independent, where its subclumps move apart."""

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.report.grouped import Grouped

_QUADRANTS = 4


def variance_inflation(places: Floats, residuals: Floats, members: Grouped) -> Floats:
    """Of each cluster's mean: the variance between its quadrants over that between its members, if beyond noise.

    Two columns of `places`, and the `residuals`, stand beside the members.
    """
    counts = np.maximum(members.counts, 1)
    x, y, residuals = (values - members.spread(members.sums(values) / counts) for values in (*places.T, residuals))
    cells = members.spread(_QUADRANTS * np.arange(len(counts))) + 2 * (x > 0) + (y > 0)
    sizes, sums = (
        np.bincount(cells, weights, _QUADRANTS * len(counts)).reshape(-1, _QUADRANTS) for weights in (None, residuals)
    )
    freedom = np.maximum(np.count_nonzero(sizes, axis=1) - 1, 1)
    between = np.sum(sums**2 / np.maximum(sizes, 1), axis=1) / freedom
    overall = members.sums(residuals**2) / np.maximum(counts - 1, 1)
    return np.asarray(np.maximum(between / np.where(overall > 0, overall, np.inf) - np.sqrt(2 / freedom), 1))
