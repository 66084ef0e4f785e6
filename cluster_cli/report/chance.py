"""The mutual information that two labellings have by chance (Vinh et al. 2010)."""

import numpy as np
from numpy.polynomial.chebyshev import chebpts2, chebvander

from cluster_cli.arrays import Floats, Ints

_NODES = 16  # to an octave of sizes; each gains a factor of six in precision


def expected_mutual_information(sizes_a: Ints, sizes_b: Ints) -> float:
    """From the sizes of the classes on each side."""
    total, (b, b_weights) = int(sizes_a.sum()), _representatives(sizes_b)
    terms = (
        weight * (b_weights @ _information(a, b, total)) for a, weight in zip(*_representatives(sizes_a), strict=True)
    )
    return float(sum(terms) / total)


def _representatives(sizes: Ints) -> tuple[Ints, Floats]:
    """A few sizes, and weights with which a smooth function's sum over them is its sum over all `sizes`.

    Thousands of distinct sizes on each side would otherwise make millions of pairs.
    """
    distinct, repeats = np.unique(sizes, return_counts=True)
    octaves = np.frexp(distinct)[1]
    chosen, weights = [], []
    for octave in np.unique(octaves):
        own, weight = distinct[octaves == octave], repeats[octaves == octave].astype(float)
        if len(own) > _NODES:
            # Weights that sum every polynomial exactly, up to the degree that the nodes allow.
            middle, half = (own[-1] + own[0]) / 2, (own[-1] - own[0]) / 2
            nodes = np.unique(np.rint(middle + half * chebpts2(_NODES))).astype(np.int64)
            at_nodes, at_own = (chebvander((x - middle) / half, len(nodes) - 1).T for x in (nodes, own))
            own, weight = nodes, np.linalg.solve(at_nodes, at_own @ weight)
        chosen.append(own)
        weights.append(weight)
    return np.concatenate(chosen), np.concatenate(weights)


def _information(a: int, sizes_b: Ints, total: int) -> Floats:
    """The mean of n ln(n / mean n), where n is the overlap of a random class of `a` with one of each size."""
    # The overlap is hypergeometric, and all but 1e-13 of it lies this near its mean.
    mean = a * sizes_b / total
    reach = 8 * np.sqrt(mean) + 8
    low = np.maximum(np.maximum(a + sizes_b - total, 0), (mean - reach).astype(np.int64))
    count = np.minimum(np.minimum(a, sizes_b), (mean + reach).astype(np.int64)) - low + 1
    starts = np.cumsum(count) - count
    n, b = np.arange(count.sum(), dtype=float) + np.repeat(low - starts, count), np.repeat(sizes_b, count)
    # Each chance follows from the one before, which loses fewer digits than factorials of millions do.
    ratios = (a - n + 1) * (b - n + 1) / np.maximum(n * (total - a - b + n), 1)
    log_chance = np.cumsum(np.log(ratios))
    chance = np.exp(log_chance - np.repeat(np.maximum.reduceat(log_chance, starts), count))
    information = n * np.log(np.maximum(n, 1) / np.repeat(mean, count))
    return np.asarray(np.add.reduceat(chance * information, starts) / np.add.reduceat(chance, starts))
