"""Weighted points to stand for many galaxies, so that no sum under a kernel is longer than its cells allow."""

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.kernels.jit import kernel
from cluster_cli.methods.meanshift.lattice import crowded_cells
from cluster_cli.methods.meanshift.trajectories import GRAIN, to_grains


def condensed(galaxies: Floats) -> tuple[Floats, Floats]:
    """The points, which overwrite `galaxies`, and their weights. Lengths are in bandwidths.

    A crowded cell, one bandwidth wide, becomes 2d points with its galaxies' count, mean and covariance.
    """
    d = galaxies.shape[1]
    corners, counts, cell_of = crowded_cells(galaxies, 1.0, 4 * d)
    means, squares = np.zeros((len(counts), d)), np.zeros((len(counts), d, d))
    n_loners = _sum_crowds(galaxies, cell_of, corners, means, squares)
    del cell_of
    means /= counts[:, None]
    variances, directions = np.linalg.eigh(squares / counts[:, None, None] - means[:, None] * means[..., None])
    arms = (directions * np.sqrt(d * np.maximum(variances, 0))[:, None]).mT
    stand_ins = (corners + means)[:, None] + np.concatenate([arms, -arms], axis=1)
    points = galaxies[: n_loners + 2 * d * len(counts)]
    points[n_loners:] = to_grains(stand_ins).reshape(-1, d)
    weights = np.ones(len(points))
    weights[n_loners:] = np.repeat(counts / (2 * d), 2 * d)
    return points, weights


@kernel
def _sum_crowds(galaxies: Floats, cell_of: Ints, corners: Floats, sums: Floats, squares: Floats) -> int:
    """Sum each cell's offsets and the lower triangle of their products. Move the loners to the front; count them."""
    n_loners = 0
    for row in range(len(galaxies)):
        cell = cell_of[row]
        for a in range(galaxies.shape[1]):
            if cell < 0:
                galaxies[n_loners, a] = galaxies[row, a]
                continue
            offset = galaxies[row, a] - corners[cell, a]
            sums[cell, a] += offset
            for b in range(a + 1):
                squares[cell, a, b] += np.rint(offset * (galaxies[row, b] - corners[cell, b]) / GRAIN) * GRAIN
        n_loners += cell < 0
    return n_loners
