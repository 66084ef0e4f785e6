"""What the climbs of both mean shift kernels share. Lengths are in bandwidths.

Coordinates, and the terms of every height and shift, are whole multiples of QUANTUM. Such sums are exact in any
order, so a climb depends on the galaxies near it but not on the shape of the tree that holds them.
"""

from typing import NamedTuple

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints
from cluster_cli.kernels.jit import inline
from cluster_cli.kernels.tree import Tree, box_distance2, box_reach2, distance2, is_leaf
from cluster_cli.methods.meanshift.constants import QUANTUM

_LANES = 8  # they are padded to whole turns of a vectorised loop


class Trajectories(NamedTuple):
    starts: Floats
    positions: Floats
    heights: Floats  # the kernel's sum over the galaxies, at the last place where it was taken
    travel: Floats  # the farthest that each has been from its start
    steps: Ints
    arrived: Bools

    @classmethod
    def at(cls, starts: Floats) -> "Trajectories":
        n = len(starts)
        return cls(starts, starts.copy(), np.zeros(n), np.zeros(n), np.zeros(n, np.int64), np.zeros(n, bool))


class Surroundings(NamedTuple):
    """The galaxies around one place, copied out of the tree so that sums over them vectorise."""

    anchor: Floats  # (1, d)
    near: Floats  # (d, room)
    rows: Ints
    cores: Ints  # nodes that were taken whole instead
    counts: Floats  # how many galaxies each gathered point stands for, in quanta,
    weights: Floats  # and its weight at the current position

    @classmethod
    def within(cls, tree: Tree) -> "Surroundings":
        d, room = len(tree.axes), len(tree.points) + _LANES
        rows, cores = np.empty(room, np.int64), np.empty_like(tree.skip)
        return cls(np.empty((1, d)), np.empty((d, room)), rows, cores, np.empty(room), np.empty(room))


def quantise(values: Floats) -> Floats:
    """Round in place."""
    values /= QUANTUM
    np.rint(values, out=values)
    values *= QUANTUM
    return values


@inline
def gather(tree: Tree, place: Floats, inner: float, outer: float, around: Surroundings) -> tuple[int, int]:
    """Collect the nodes within `inner` of a place and the other galaxies within `outer`; count both."""
    anchor, axes = around.anchor, tree.axes
    for axis in range(len(axes)):
        anchor[0, axis] = place[axis]
    cores = found = node = 0
    while node < len(tree.skip):
        if box_distance2(tree, node, anchor, anchor, 0) > outer**2:
            node = tree.skip[node]
        elif inner > 0 and box_reach2(tree, node, anchor, anchor, 0) < inner**2:
            around.cores[cores] = node
            cores, node = cores + 1, tree.skip[node]
        else:
            if is_leaf(tree, node):
                for row in range(np.uint64(tree.start[node]), np.uint64(tree.stop[node])):
                    around.rows[np.uint64(found)] = row
                    found += distance2(tree.points, row, anchor, 0, axes) <= outer**2
            node += 1
    for j in range(found):
        for axis in range(len(axes)):
            around.near[axis, j] = tree.points[np.uint64(around.rows[j]), axis]
    while found % _LANES:
        for axis in range(len(axes)):
            around.near[axis, found] = place[axis] + 2 * outer
        around.rows[found] = 0
        found += 1
    return cores, found


@inline
def offset2(around: Surroundings, j: int, place: Floats, axes: tuple[int, ...]) -> float:
    """The squared distance from a place to a gathered galaxy."""
    total = 0.0
    for axis in range(len(axes)):
        total += (around.near[axis, j] - place[axis]) ** 2
    return total


@inline
def first_offsets(around: Surroundings, j: int, place: Floats, axes: tuple[int, ...]) -> tuple[float, float, float]:
    """From a place to a gathered galaxy, along the first three axes. Sums over those share one pass."""
    y = around.near[1, j] - place[1] if len(axes) > 1 else 0.0
    z = around.near[2, j] - place[2] if len(axes) > 2 else 0.0
    return around.near[0, j] - place[0], y, z


@inline
def is_climbing(trajectories: Trajectories, i: int, max_steps: int) -> bool:
    return (not trajectories.arrived[i]) & bool(trajectories.steps[i] < max_steps)


@inline
def sky_radius(place: Floats, shift: Floats) -> float:
    """How far from the sphere's centre a shift would end."""
    total = 0.0
    for axis in range(3):
        total += (place[axis] + shift[axis]) ** 2
    return float(np.sqrt(total))


@inline
def keep_on_sphere(place: Floats, shift: Floats, radius: float) -> None:
    """Make a shift end on the sphere, if there is one (`radius` > 0) and the end has a direction."""
    if radius > 0:
        inside = sky_radius(place, shift)
        for axis in range(3):
            shift[axis] = (place[axis] + shift[axis]) * radius / inside - place[axis] if inside > 0 else 0.0


@inline
def dot(a: Floats, b: Floats, axes: tuple[int, ...]) -> float:
    total = 0.0
    for axis in range(len(axes)):
        total += a[axis] * b[axis]
    return total


@inline
def move(trajectories: Trajectories, i: int, shift: Floats, radius: float, axes: tuple[int, ...]) -> None:
    place = trajectories.positions[i]
    keep_on_sphere(place, shift, radius)
    for axis in range(len(axes)):
        place[axis] += np.floor(shift[axis] / QUANTUM + 0.5) * QUANTUM
    away = np.sqrt(distance2(trajectories.positions, i, trajectories.starts, i, axes))
    trajectories.travel[i] = max(trajectories.travel[i], away)
    trajectories.steps[i] += 1
