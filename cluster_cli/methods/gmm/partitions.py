"""Quick mixtures for the gap statistic, which wants one start at each of many K."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.kernels.tree import in_input_order
from cluster_cli.methods.gmm.constants import ROUGH_CUTOFF
from cluster_cli.methods.gmm.em import converge, step
from cluster_cli.methods.gmm.expectation import map_shares, weighted_sums
from cluster_cli.methods.gmm.mixture import Space
from cluster_cli.methods.gmm.moves import k_means_start
from cluster_cli.methods.kmeans.fitting import Lloyd


def partitions(points: Floats, is_curved: bool, ks: Iterable[int], rng: np.random.Generator) -> Iterator[Ints]:
    """For each K, the labels from EM with full covariances, started from k-means."""
    space, lloyd = Space.of(points, is_curved, one_unit=is_curved), Lloyd(points)
    expect = partial(weighted_sums, lloyd.tree, cutoff=ROUGH_CUTOFF)
    for k in ks:
        fit = step(expect, space, "VVV", k_means_start(lloyd, space, k, rng))
        gaussians = converge(expect, space, fit, 1e-3 * len(points), 30).mixture.gaussians
        (labels,) = map_shares(lambda shares: (shares.components[:, 0],), lloyd.tree, gaussians, 1, ROUGH_CUTOFF)
        yield in_input_order(lloyd.tree, labels)
