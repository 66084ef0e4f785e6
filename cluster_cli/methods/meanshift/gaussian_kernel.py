"""Mean shift with the Gaussian kernel, many plain steps at a time. Lengths are in bandwidths.

A plain step moves by the shift s, the weighted mean offset of the galaxies. Its Jacobian J is their weighted
covariance, so the next k plain steps add up to (1 + J + ... + J^(k-1)) s for as long as J holds. Doubling k
until that leap fills a stride follows the plain path, and at a peak becomes Newton's step.
Among many columns J costs more than the steps that it saves, so every step is a plain one.
"""

from typing import NamedTuple

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.kernels.jit import inline, kernel
from cluster_cli.kernels.tree import Tree, distance2
from cluster_cli.methods.meanshift.constants import (
    CONTRACTION_GAIN,
    DOUBLINGS,
    LEVEL_SHIFT,
    MAX_DRIFT,
    MOST_AXES_TO_LEAP,
    QUANTUM,
    SADDLE_STEP,
    SHARED_GATHER,
    Stage,
)
from cluster_cli.methods.meanshift.trajectories import (
    Surroundings,
    Trajectories,
    dot,
    first_offsets,
    gather,
    is_climbing,
    keep_on_sphere,
    move,
    offset2,
    sky_radius,
)


class _GaussianScratch(NamedTuple):
    shift: Floats
    further: Floats
    jacobian: Floats
    square: Floats


def climb_gaussian(
    tree: Tree,
    counts: Floats,
    trajectories: Trajectories,
    around: Surroundings,
    radius: float,
    stride: float,
    stage: Stage,
) -> None:
    """Climb until within about `stage.near` of a peak. With a `stride` of 0 every step is a plain one."""
    d = len(tree.axes)
    work = _GaussianScratch(*np.empty((2, d)), *np.empty((2, d, d)))
    _climb(tree, counts, trajectories, around, work, radius, stride, stage.support, stage.near, stage.max_steps)


@inline
def _bell(r2: float) -> float:
    """exp(-r2 / 2) to 3e-7, as the 32nd power of a series, which unlike a call to exp is vectorised."""
    root = 1 + r2 * (-1 / 64 + r2 * (1 / 2 / 64**2 + r2 * (-1 / 6 / 64**3 + r2 * (1 / 24 / 64**4))))
    for _ in range(5):
        root *= root
    return root


@inline
def _weigh(place: Floats, around: Surroundings, found: int, support: float, axes: tuple[int, ...]) -> float:
    """Fill in the weights at a place; return their sum."""
    total = 0.0
    for j in range(found):
        r2 = offset2(around, j, place, axes)
        around.weights[j] = np.rint(around.counts[j] * _bell(r2)) if r2 < support**2 else 0.0
        total += around.weights[j]
    return total


@inline
def _sum_first_axes(
    place: Floats, around: Surroundings, work: _GaussianScratch, found: int, axes: tuple[int, ...]
) -> None:
    """Sum the weighted offsets, and their products. Those only steer, so their terms need not be whole."""
    sx = sy = sz = xx = yx = yy = zx = zy = zz = 0.0
    for j in range(found):
        x, y, z = first_offsets(around, j, place, axes)
        wx, wy, wz = around.weights[j] * x, around.weights[j] * y, around.weights[j] * z
        sx, sy, sz = sx + np.rint(wx), sy + np.rint(wy), sz + np.rint(wz)
        xx, yx, yy, zx, zy, zz = xx + wx * x, yx + wy * x, yy + wy * y, zx + wz * x, zy + wz * y, zz + wz * z
    offsets, products = (sx, sy, sz), ((xx, yx, zx), (yx, yy, zy), (zx, zy, zz))
    for a in range(min(len(axes), 3)):
        work.shift[a] = offsets[a]
        for b in range(a + 1):
            work.jacobian[a, b] = products[a][b]


@inline
def _sum_further_axes(
    place: Floats, around: Surroundings, work: _GaussianScratch, found: int, axes: tuple[int, ...]
) -> None:
    for a in range(3, len(axes)):
        total = 0.0
        for j in range(found):
            total += np.rint(around.weights[j] * (around.near[a, j] - place[a]))
        work.shift[a] = total
        for b in range(a + 1 if len(axes) <= MOST_AXES_TO_LEAP else 0):
            total = 0.0
            for j in range(found):
                total += around.weights[j] * (around.near[a, j] - place[a]) * (around.near[b, j] - place[b])
            work.jacobian[a, b] = total


@inline
def _average(work: _GaussianScratch, share: float, axes: tuple[int, ...]) -> None:
    """Turn those sums into the shift and its Jacobian."""
    for a in range(len(axes)):
        work.shift[a] *= share
        for b in range(a + 1 if len(axes) <= MOST_AXES_TO_LEAP else 0):
            covariance = np.rint(work.jacobian[a, b]) * share - work.shift[a] * work.shift[b]
            work.jacobian[a, b] = work.jacobian[b, a] = covariance


@inline
def _bend(place: Floats, work: _GaussianScratch, radius: float, axes: tuple[int, ...]) -> None:
    """On the sphere a step ends by returning to the surface, which changes its shift and its Jacobian."""
    inside = max(sky_radius(place, work.shift), QUANTUM)
    for b in range(len(axes)):
        outward = 0.0
        for a in range(3):
            outward += (place[a] + work.shift[a]) * work.jacobian[a, b] / inside**2
        for a in range(3):
            work.jacobian[a, b] = (work.jacobian[a, b] - outward * (place[a] + work.shift[a])) * radius / inside
    keep_on_sphere(place, work.shift, radius)


@inline
def _is_level(shift: Floats, axes: tuple[int, ...]) -> bool:
    return dot(shift, shift, axes) < max(LEVEL_SHIFT**2, len(axes) * QUANTUM**2)


@inline
def _contraction(jacobian: Floats, freedoms: int, axes: tuple[int, ...]) -> float:
    """The least share by which a plain step brings neighbouring paths together; 0 where it may part them.

    J's largest eigenvalue is bounded by the mean and variance of them all (Wolkowicz and Styan), exactly so for two.
    """
    mean = mean_square = 0.0
    for a in range(len(axes)):
        mean += jacobian[a, a] / freedoms
        mean_square += dot(jacobian[a], jacobian[a], axes) / freedoms
    return float(max(1 - mean - np.sqrt((freedoms - 1) * max(mean_square - mean**2, 0.0)), 0.0))


@inline
def _leap(work: _GaussianScratch, stride: float, axes: tuple[int, ...]) -> float:
    """Turn the shift into that of k plain steps and the Jacobian into J^k; return the squared norm of J^k."""
    shift, further, power, square = work.shift, work.further, work.jacobian, work.square
    growth = 1.0
    for _ in range(DOUBLINGS):
        growth = 0.0
        for a in range(len(axes)):
            further[a] = shift[a] + dot(power[a], shift, axes)
            growth += dot(power[a], power[a], axes)
        if dot(further, further, axes) > stride**2 or not 1e-6 < growth < 1e6:
            break
        for a in range(len(axes)):
            shift[a] = further[a]
            for b in range(len(axes)):
                total = 0.0
                for c in range(len(axes)):
                    total += power[a, c] * power[c, b]
                square[a, b] = total
        for a in range(len(axes)):
            for b in range(len(axes)):
                power[a, b] = square[a, b]
    return growth


@inline
def _leave_saddle(work: _GaussianScratch, axes: tuple[int, ...]) -> None:
    """The columns of a high power of J point along the direction in which the density rises fastest."""
    power, steepest = work.jacobian, 0
    for axis in range(len(axes)):
        if power[axis, axis] > power[steepest, steepest]:
            steepest = axis
    for axis in range(len(axes)):
        work.shift[axis] = SADDLE_STEP * power[axis, steepest] / power[steepest, steepest]


@inline
def _accelerate(
    place: Floats, work: _GaussianScratch, radius: float, stride: float, near: float, axes: tuple[int, ...]
) -> bool:
    """Turn the plain shift into a leap, and say whether that ends at a peak."""
    if radius > 0:
        _bend(place, work, radius, axes)
    stride *= 1 + CONTRACTION_GAIN * _contraction(work.jacobian, len(axes) - (radius > 0), axes)
    level = _is_level(work.shift, axes)
    growth = _leap(work, max(stride, SADDLE_STEP) if level else stride, axes)
    if level and growth >= 1e6:
        _leave_saddle(work, axes)
        return False
    return level or (growth <= 1e-6 and dot(work.shift, work.shift, axes) < near**2)


@kernel
def _climb(
    tree: Tree,
    counts: Floats,
    trajectories: Trajectories,
    around: Surroundings,
    work: _GaussianScratch,
    radius: float,
    stride: float,
    support: float,
    near: float,
    max_steps: int,
) -> None:
    axes, positions = tree.axes, trajectories.positions
    for leader in range(len(positions)):
        while is_climbing(trajectories, leader, max_steps):
            _, found = gather(tree, positions[leader], 0.0, support + MAX_DRIFT, around)
            for j in range(found):
                around.counts[j] = counts[np.uint64(around.rows[j])] / QUANTUM
            for i in range(leader, min(leader + SHARED_GATHER, len(positions))):
                while distance2(positions, i, around.anchor, 0, axes) <= MAX_DRIFT**2 and is_climbing(
                    trajectories, i, max_steps
                ):
                    place = positions[i]
                    weight = _weigh(place, around, found, support, axes)
                    trajectories.heights[i] = weight * QUANTUM
                    _sum_first_axes(place, around, work, found, axes)
                    _sum_further_axes(place, around, work, found, axes)
                    _average(work, 1 / max(weight, 1.0), axes)
                    if len(axes) <= MOST_AXES_TO_LEAP:
                        trajectories.arrived[i] = _accelerate(place, work, radius, stride, near, axes)
                    else:
                        trajectories.arrived[i] = _is_level(work.shift, axes)
                    move(trajectories, i, work.shift, radius, axes)
