"""Mean shift with the flat kernel: step to the mean of the galaxies in reach. Lengths are in bandwidths."""

from typing import NamedTuple

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.kernels.jit import inline, kernel
from cluster_cli.kernels.tree import Tree, distance2
from cluster_cli.methods.meanshift.constants import FLAT_SUPPORT, QUANTUM, SHARED_GATHER, SMOOTH_COUNT, Stage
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
)


class _FlatScratch(NamedTuple):
    party: Ints  # the trajectories that share the gathered galaxies
    core: Floats  # the summed offsets from the anchor of the galaxies in whole nodes
    shift: Floats
    previous: Floats  # per trajectory: its last plain shift,
    gains: Floats  # and the factor by which that was lengthened


def node_totals(tree: Tree) -> Ints:
    """Each node's summed coordinates, in quanta. They may overflow: offsets from a near place are still right."""
    totals, running = np.empty(tree.low.shape, np.int64), np.zeros(len(tree.points) + 1, np.int64)
    for axis in tree.axes:
        np.divide(tree.points[:, axis], QUANTUM, out=running[1:], casting="unsafe")
        np.cumsum(running, out=running)
        totals[:, axis] = running[tree.stop] - running[tree.start]
    return totals


def climb_flat(
    tree: Tree,
    totals: Ints,
    trajectories: Trajectories,
    around: Surroundings,
    radius: float,
    stride: float,
    stage: Stage,
) -> None:
    """Climb to a fixed point. Where galaxies are dense, steps that keep their direction lengthen up to `stride`."""
    n, d = trajectories.positions.shape
    work = _FlatScratch(np.empty(SHARED_GATHER, np.int64), np.empty(d), np.empty(d), np.zeros((n, d)), np.ones(n))
    _climb(tree, totals, trajectories, around, work, radius, stride, stage.max_steps)


@inline
def _drift_limit(count: int) -> float:
    """How far trajectories may stray before galaxies are gathered anew. Among many, the rim is kept thin."""
    return 1.5 / (1 + count / 250)


@inline
def _sum_cores(tree: Tree, totals: Ints, around: Surroundings, cores: int, offsets: Floats) -> int:
    count = 0
    for axis in range(len(tree.axes)):
        count = total = 0
        for node in around.cores[:cores]:
            count += tree.stop[node] - tree.start[node]
            total += totals[node, axis]
        offsets[axis] = (total - count * np.int64(around.anchor[0, axis] / QUANTUM)) * QUANTUM
    return count


@inline
def _mean_offset(
    place: Floats, around: Surroundings, work: _FlatScratch, in_core: int, found: int, axes: tuple[int, ...]
) -> int:
    """Fill in the shift at a place; return the number of galaxies in reach."""
    count, sx, sy, sz = float(in_core), 0.0, 0.0, 0.0
    for j in range(found):
        x, y, z = first_offsets(around, j, place, axes)
        weight = 1.0 if offset2(around, j, place, axes) <= FLAT_SUPPORT**2 else 0.0
        count, sx, sy, sz = count + weight, sx + weight * x, sy + weight * y, sz + weight * z
        if len(axes) > 3:
            around.weights[j] = weight
    for axis in range(len(axes)):
        total = work.core[axis] + in_core * (around.anchor[0, axis] - place[axis])
        if axis < 3:
            total += (sx, sy, sz)[axis]
        else:
            for j in range(found):
                total += around.weights[j] * (around.near[axis, j] - place[axis])
        work.shift[axis] = total / max(count, 1.0)
    return int(count)


@inline
def _lengthen(work: _FlatScratch, i: int, stride: float, axes: tuple[int, ...]) -> None:
    shift, previous = work.shift, work.previous[i]
    length = np.sqrt(dot(shift, shift, axes))
    steady = dot(shift, previous, axes) > 0.9 * length * np.sqrt(dot(previous, previous, axes))
    work.gains[i] = max(min(2 * work.gains[i], stride / length) if steady else work.gains[i] / 4, 1.0)
    for axis in range(len(axes)):
        previous[axis] = shift[axis]
        shift[axis] *= work.gains[i]


@inline
def _thin(
    party: Ints, trajectories: Trajectories, around: Surroundings, drift: float, max_steps: int, axes: tuple[int, ...]
) -> int:
    """Keep those that still climb, within `drift` of the anchor; return their number."""
    kept = 0
    for i in party:
        party[kept] = i
        is_near = distance2(trajectories.positions, i, around.anchor, 0, axes) <= drift**2
        kept += is_near & is_climbing(trajectories, i, max_steps)
    return kept


@kernel
def _climb(
    tree: Tree,
    totals: Ints,
    trajectories: Trajectories,
    around: Surroundings,
    work: _FlatScratch,
    radius: float,
    stride: float,
    max_steps: int,
) -> None:
    axes, positions, count = tree.axes, trajectories.positions, 0
    for leader in range(len(positions)):
        while is_climbing(trajectories, leader, max_steps):
            drift_limit = _drift_limit(count)
            cores, found = gather(
                tree, positions[leader], 1 - drift_limit, FLAT_SUPPORT + drift_limit + QUANTUM, around
            )
            in_core = _sum_cores(tree, totals, around, cores, work.core)
            size = min(SHARED_GATHER, len(positions) - leader)
            for place in range(size):
                work.party[place] = leader + place
            while size:  # They step in turn, so that the processor begins one step while it ends another.
                size = _thin(work.party[:size], trajectories, around, drift_limit, max_steps, axes)
                for i in work.party[:size]:
                    count = _mean_offset(positions[i], around, work, in_core, found, axes)
                    keep_on_sphere(positions[i], work.shift, radius)
                    trajectories.heights[i] = count
                    trajectories.arrived[i] = dot(work.shift, work.shift, axes) < len(axes) * QUANTUM**2
                    if count > SMOOTH_COUNT and not trajectories.arrived[i]:
                        _lengthen(work, i, stride, axes)
                    move(trajectories, i, work.shift, radius, axes)
                    drift_limit = min(drift_limit, 2 * _drift_limit(count))
