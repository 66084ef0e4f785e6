"""The M step for covariances, volume x orientation' shape orientation (Celeux and Govaert 1995).

Each factor is Equal among the components, Variable, or the Identity. The best of any one factor given
the other two has a closed form, so taking them in turn serves all 14 models.
"""

import math
from typing import NamedTuple

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.kernels.jit import inline, kernel
from cluster_cli.methods.gmm.constants import MAX_SWEEPS, SWEEP_TOLERANCE

_EQUAL, _VARIABLE, _IDENTITY = b"EVI"
_STRAIGHT = 1e-13  # radians, too few to be worth a rotation

Axes = tuple[int, ...]


class Ellipsoids(NamedTuple):
    whitening: Floats  # (k, d, d): each row is a principal axis over its sigma
    log_volumes: Floats  # the logarithm of the integral of exp(-|whitening u|^2 / 2)
    flatness: Floats  # how many of the axes rest on the floor


def constrained(model: str, counts: Floats, covariances: Floats, floor: Floats) -> Ellipsoids:
    """The likeliest covariances of a model, given each component's own. `floor` is a variance per column."""
    k, d, _ = covariances.shape
    result = Ellipsoids(np.zeros((k, d, d)), np.empty(k), np.zeros(k))
    if k:
        scratch = np.empty((3, k, d))
        volume, shape, orientation = model.encode()
        _estimate(volume, shape, orientation, counts, covariances.copy(), floor, scratch, *result, tuple(range(d)))
    return result


@inline
def _orient(
    counts: Floats, scatter: Floats, frames: Floats, variances: Floats, group: int, fitted: bool, axes: Axes
) -> None:
    """One sweep of Jacobi rotations, each shared by `group` components.

    With no `fitted` variances to weigh them by, it diagonalises their pooled scatter, longest axis first.
    """
    for first in range(0, len(counts), group):
        for q in range(1, len(axes)):
            for p in range(q):
                across = along = 0.0
                for k in range(first, first + group):
                    weight = counts[k] * (1 / variances[k, q] - 1 / variances[k, p] if fitted else 1.0)
                    across += weight * 2 * scatter[k, p, q]
                    along += weight * (scatter[k, p, p] - scatter[k, q, q])
                if abs(across) <= _STRAIGHT * along:
                    continue
                angle = math.atan2(across, along) / 2
                turn = complex(math.cos(angle), -math.sin(angle))
                for k in range(first, first + group):
                    for j in range(len(axes)):
                        pair = turn * complex(frames[k, p, j], frames[k, q, j])
                        frames[k, p, j], frames[k, q, j] = pair.real, pair.imag
                        pair = turn * complex(scatter[k, p, j], scatter[k, q, j])
                        scatter[k, p, j], scatter[k, q, j] = pair.real, pair.imag
                    for j in range(len(axes)):
                        pair = turn * complex(scatter[k, j, p], scatter[k, j, q])
                        scatter[k, j, p], scatter[k, j, q] = pair.real, pair.imag


@inline
def _shape(counts: Floats, spreads: Floats, sizes: Floats, shapes: Floats, group: int, axes: Axes) -> None:
    """The variances along the axes, pooled over `group` components and scaled to a product of 1."""
    for first in range(0, len(counts), group):
        log_size = 0.0
        for j in range(len(axes)):
            pooled = 0.0
            for k in range(first, first + group):
                pooled += counts[k] * spreads[k, j] / sizes[k]
            shapes[first, j] = pooled
            log_size += math.log(pooled) / len(axes)
        size = math.exp(log_size)
        for k in range(first + group - 1, first - 1, -1):
            for j in range(len(axes)):
                shapes[k, j] = shapes[first, j] / size


@inline
def _size(counts: Floats, spreads: Floats, sizes: Floats, shapes: Floats, group: int, axes: Axes) -> float:
    """The factors that turn shapes into variances, pooled likewise. Returns their mean logarithm."""
    log_sum = total = 0.0
    for first in range(0, len(counts), group):
        pooled = count = 0.0
        for k in range(first, first + group):
            count += counts[k]
            for j in range(len(axes)):
                pooled += counts[k] * spreads[k, j] / shapes[k, j]
        for k in range(first, first + group):
            sizes[k] = pooled / (count * len(axes))
        log_sum += count * math.log(sizes[first])
        total += count
    return log_sum / total


@kernel
def _estimate(
    volume: int,
    shape: int,
    orientation: int,
    counts: Floats,
    scatter: Floats,
    floor: Floats,
    scratch: Floats,
    frames: Floats,
    sizes: Floats,
    flatness: Floats,
    axes: Axes,
) -> None:
    """Turn `scatter` to each component's frame. `frames`, `sizes` and `flatness` end as the `Ellipsoids`."""
    n = len(counts)
    floors, spreads, shapes = scratch[0], scratch[1], scratch[2]
    for k in range(n):
        sizes[k] = 1.0
        for j in range(len(axes)):
            frames[k, j, j] = shapes[k, j] = 1.0
    cost = np.inf
    for sweep in range(MAX_SWEEPS):
        if orientation != _IDENTITY:
            shared = orientation == _EQUAL
            _orient(counts, scatter, frames, spreads, n if shared else 1, shared and sweep > 0, axes)
        for k in range(n):
            for j in range(len(axes)):
                least = 0.0
                for column in range(len(axes)):
                    least += frames[k, j, column] * frames[k, j, column] * floor[column]
                floors[k, j], spreads[k, j] = least, max(scatter[k, j, j], least)
        if shape != _IDENTITY:
            _shape(counts, spreads, sizes, shapes, n if shape == _EQUAL else 1, axes)
        before, cost = cost, _size(counts, spreads, sizes, shapes, n if volume == _EQUAL else 1, axes)
        for k in range(n):
            flatness[k] = 0.0
            for j in range(len(axes)):
                variance = sizes[k] * shapes[k, j]
                # A needle of equal volume stays wider than the floor, but has its shape from the floor alone.
                flatness[k] += (spreads[k, j] if shape == _VARIABLE else variance) < 2 * floors[k, j]
                spreads[k, j] = variance
        if abs(before - cost) < SWEEP_TOLERANCE:
            break
    for k in range(n):
        sizes[k] = math.log(2 * math.pi * sizes[k]) * len(axes) / 2
        for j in range(len(axes)):
            for column in range(len(axes)):
                frames[k, j, column] /= math.sqrt(spreads[k, j])
