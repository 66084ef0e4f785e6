"""Weighted points to stand for many galaxies, so that no sum under a kernel is longer than its cells allow."""

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.kernels.jit import kernel
from cluster_cli.methods.meanshift.constants import QUANTUM
from cluster_cli.methods.meanshift.lattice import find_dense_cells
from cluster_cli.methods.meanshift.trajectories import quantise


def binned(galaxies: Floats) -> tuple[Floats, Floats]:
    """The points, which overwrite `galaxies`, and their weights. Lengths are in bandwidths.

    A dense cell, one bandwidth wide, becomes 2d points with its galaxies' count, mean and covariance.
    """
    d = galaxies.shape[1]
    corners, members, cell_of = find_dense_cells(galaxies, 1.0, 4 * d)
    counts = np.bincount(cell_of)
    means, squares = np.zeros((len(counts), d)), np.zeros((len(counts), d, d))
    n_unbinned = _sum_cells(galaxies, members, cell_of, corners, means, squares)
    del members, cell_of
    means /= counts[:, None]
    variances, directions = np.linalg.eigh(squares / counts[:, None, None] - means[:, None] * means[..., None])
    arms = (directions * np.sqrt(d * np.maximum(variances, 0))[:, None]).mT
    stand_ins = (corners + means)[:, None] + np.concatenate([arms, -arms], axis=1)
    points = galaxies[: n_unbinned + 2 * d * len(counts)]
    points[n_unbinned:] = quantise(stand_ins).reshape(-1, d)
    weights = np.ones(len(points))
    weights[n_unbinned:] = np.repeat(counts / (2 * d), 2 * d)
    return points, weights


@kernel
def _sum_cells(galaxies: Floats, members: Ints, cell_of: Ints, corners: Floats, sums: Floats, squares: Floats) -> int:
    """Sum each cell's offsets and the lower triangle of their products. Move the rest to the front; count them."""
    n_unbinned = 0
    for row in range(len(galaxies)):
        n_binned = row - n_unbinned
        cell = cell_of[n_binned] if n_binned < len(members) and members[n_binned] == row else -1
        for a in range(galaxies.shape[1]):
            if cell < 0:
                galaxies[n_unbinned, a] = galaxies[row, a]
                continue
            offset = galaxies[row, a] - corners[cell, a]
            sums[cell, a] += offset
            for b in range(a + 1):
                squares[cell, a, b] += np.rint(offset * (galaxies[row, b] - corners[cell, b]) / QUANTUM) * QUANTUM
        n_unbinned += cell < 0
    return n_unbinned
