"""Sums over the pieces of a tree, each in one pass. Pieces are numbered from 0, and densities are logarithms."""

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.kernels.jit import kernel
from cluster_cli.methods.mst.constants import NEIGHBOURS


def weigh(pieces: Ints, density: Floats, floors: Floats | float) -> Floats:
    """The evidence for each: its Poisson log likelihood ratio against its floor, less what chance gives."""
    count = pieces.max() + 1
    ratios = np.full(count, -np.log(len(pieces)))
    _weigh(pieces, density, np.broadcast_to(floors, count), np.zeros(count, np.int64), ratios)
    return ratios


@kernel
def _weigh(pieces: Ints, density: Floats, floors: Floats, sizes: Ints, ratios: Floats) -> None:
    for row, piece in enumerate(pieces):
        sizes[piece] += 1
        shortfall = floors[piece] - density[row]
        if shortfall < 0:
            ratios[piece] += np.exp(shortfall) - 1 - shortfall
    for piece in range(len(ratios)):
        ratios[piece] -= max(sizes[piece] / NEIGHBOURS - 2, 2.0)


def centres(pieces: Ints, points: Floats) -> tuple[Floats, Floats]:
    """Each piece's mean point, and its size. A negative number is no piece."""
    count = pieces.max() + 1
    sums, sizes = np.zeros((count, points.shape[1])), np.zeros(count)
    _sum_points(pieces, points, sums, sizes)
    return sums / sizes[:, None], sizes


def radii(pieces: Ints, points: Floats) -> tuple[Floats, Floats]:
    """Each piece's root-mean-square radius, and its size."""
    means, sizes = centres(pieces, points)
    squares = np.zeros(len(sizes))
    _sum_squares(pieces, points, means, squares)
    return np.sqrt(squares / sizes), sizes


@kernel
def _sum_points(pieces: Ints, points: Floats, sums: Floats, sizes: Floats) -> None:
    for row, piece in enumerate(pieces):
        if piece >= 0:
            sizes[piece] += 1
            for axis in range(points.shape[1]):
                sums[piece, axis] += points[row, axis]


@kernel
def _sum_squares(pieces: Ints, points: Floats, means: Floats, squares: Floats) -> None:
    for row, piece in enumerate(pieces):
        if piece >= 0:
            for axis in range(points.shape[1]):
                squares[piece] += (points[row, axis] - means[piece, axis]) ** 2
