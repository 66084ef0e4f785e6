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
    DOUBLINGS,
    GAUSSIAN_SUPPORT,
    LEVEL_SHIFT,
    MAX_DRIFT,
    MOST_AXES_TO_LEAP,
    QUANTUM,
    SADDLE_STEP,
    SHARED_GATHER,
)
from cluster_cli.methods.meanshift.trajectories import (
    Surroundings,
    Trajectories,
    dot,
    gather,
    is_climbing,
    keep_on_sphere,
    move,
    offset2,
    sky_radius,
)


class _GaussianScratch(NamedTuple):
    counts: Floats  # how many galaxies each gathered point stands for, in quanta,
    weights: Floats  # and its weight at the current position
    shift: Floats
    further: Floats
    jacobian: Floats
    square: Floats


def climb_gaussian(
    tree: Tree, counts: Floats, trajectories: Trajectories, radius: float, stride: float, near: float, max_steps: int
) -> None:
    """Climb until within about `near` of a peak. With a `stride` of 0 every step is a plain one."""
    around, d = Surroundings.within(tree), len(tree.axes)
    work = _GaussianScratch(*np.empty((2, len(around.rows))), *np.empty((2, d)), *np.empty((2, d, d)))
    _climb(tree, counts, trajectories, around, work, radius, stride, near, max_steps)


@inline
def _bell(r2: float) -> float:
    """exp(-r2 / 2) to 3e-7, as the 32nd power of a series, which unlike a call to exp is vectorised."""
    t = r2 * (-1 / 64)
    root = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24))))
    for _ in range(5):
        root *= root
    return root


@inline
def _weigh(place: Floats, around: Surroundings, work: _GaussianScratch, found: int, axes: tuple[int, ...]) -> float:
    """Fill in the weights at a place; return their sum."""
    total = 0.0
    for j in range(found):
        r2 = offset2(around, j, place, axes)
        work.weights[j] = np.rint(work.counts[j] * _bell(r2)) if r2 < GAUSSIAN_SUPPORT**2 else 0.0
        total += work.weights[j]
    return total


@inline
def _find_shift(
    place: Floats, around: Surroundings, work: _GaussianScratch, found: int, share: float, axes: tuple[int, ...]
) -> None:
    for a in range(len(axes)):
        total = 0.0
        for j in range(found):
            total += np.rint(work.weights[j] * (around.near[a, j] - place[a]))
        work.shift[a] = total * share


@inline
def _find_jacobian(
    place: Floats, around: Surroundings, work: _GaussianScratch, found: int, share: float, axes: tuple[int, ...]
) -> None:
    for a in range(len(axes)):
        for b in range(a + 1):
            total = 0.0
            for j in range(found):
                total += np.rint(work.weights[j] * (around.near[a, j] - place[a]) * (around.near[b, j] - place[b]))
            work.jacobian[a, b] = work.jacobian[b, a] = total * share - work.shift[a] * work.shift[b]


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
    near: float,
    max_steps: int,
) -> None:
    axes, positions = tree.axes, trajectories.positions
    for leader in range(len(positions)):
        while is_climbing(trajectories, leader, max_steps):
            _, found = gather(tree, positions[leader], 0.0, GAUSSIAN_SUPPORT + MAX_DRIFT, around)
            for j in range(found):
                work.counts[j] = counts[np.uint64(around.rows[j])] / QUANTUM
            for i in range(leader, min(leader + SHARED_GATHER, len(positions))):
                while distance2(positions, i, around.anchor, 0, axes) <= MAX_DRIFT**2 and is_climbing(
                    trajectories, i, max_steps
                ):
                    place = positions[i]
                    weight = _weigh(place, around, work, found, axes)
                    trajectories.heights[i], share = weight * QUANTUM, 1 / max(weight, 1.0)
                    _find_shift(place, around, work, found, share, axes)
                    if len(axes) <= MOST_AXES_TO_LEAP:
                        _find_jacobian(place, around, work, found, share, axes)
                        trajectories.arrived[i] = _accelerate(place, work, radius, stride, near, axes)
                    else:
                        trajectories.arrived[i] = _is_level(work.shift, axes)
                    move(trajectories, i, work.shift, radius, axes)
