"""Exact Lloyd steps that hand whole cells of the index to one centre (Kanungo et al. 2002)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cluster_cli.arrays import Floats, Index, Ints
from cluster_cli.kernels.jit import inline, kernel
from cluster_cli.kernels.tree import MAX_DEPTH, Tree, distance2
from cluster_cli.methods.kmeans.descent import INERTIA, Descent, advance
from cluster_cli.methods.kmeans.node_moments import NodeMoments, weight_of

LEAF = 64  # No leaf of the tree may be larger.
_BATCH = 63  # verdicts, as the bits of one number
_LANES = 16  # Leaves are padded to a multiple of this, which leaves the vector loop no slow remainder.
NO_LABELS = np.empty(0, np.int64)
_Rivals = NDArray[np.uint32]  # the centres that may still own a point of some node


class _LloydScratch(NamedTuple):
    rivals: _Rivals  # a run for each level of the walk
    levels: Ints  # for each: the node at which it ends, and the two ends of its run
    block: Floats  # the points of a leaf,
    least: Floats  # their squared distances to the nearest rival,
    owners: NDArray[np.uint64]  # and which that is


def _scratch(k: int, d: int) -> _LloydScratch:
    # Vector instructions run along the block's contiguous side: the points, unless the columns are many.
    block = np.zeros((LEAF, d), order="F" if d <= _LANES else "C")
    rivals, levels = np.empty(MAX_DEPTH * k, np.uint32), np.empty((MAX_DEPTH, 3), np.int64)
    return _LloydScratch(rivals, levels, block, np.empty(LEAF), np.zeros((2, LEAF), np.uint64))


def iterate(
    tree: Tree, moments: NodeMoments, root: int, descent: Descent, steps: int = 0, labels: Ints = NO_LABELS
) -> tuple[Floats, bool]:
    """Take up to `steps` steps. Returns the tally of the points under `root`, and whether the descent has ended.

    `labels`, if given, receives each point's centre in tree order.
    """
    k, d = descent.centres.shape
    tally = np.empty((k, d + 2))
    return tally, _iterate(tree, moments, root, descent, steps, tally, labels, _scratch(k, d))


@inline
def _nearest(points: Floats, row: Index, centres: Floats, rivals: _Rivals, axes: tuple[int, ...]) -> tuple[int, float]:
    best, least = rivals[0], np.inf
    for rival in rivals:
        distance = distance2(points, row, centres, rival, axes)
        best = rival if distance < least else best
        least = min(distance, least)
    return best, least


@inline
def _is_beaten(tree: Tree, node: Index, centres: Floats, rival: int, leader: int) -> bool:
    """Whether `leader` is nearer than `rival` even at the corner of the node that most favours the rival."""
    advantage = 0.0
    for axis in range(len(tree.axes)):
        toward = centres[rival, axis] - centres[leader, axis]
        midway = 0.5 * (centres[rival, axis] + centres[leader, axis])
        advantage += max(toward * (tree.low[node, axis] - midway), toward * (tree.high[node, axis] - midway))
    return advantage < 0


@inline
def _sift(tree: Tree, node: Index, centres: Floats, leader: int, rivals: _Rivals, kept: _Rivals) -> int:
    """Copy to `kept` the rivals that are not beaten, and count them.

    A batch is judged before it is copied: a store whose address waits on a verdict would stall the next.
    """
    count = 0
    for first in range(0, len(rivals), _BATCH):
        batch, verdicts = rivals[first : first + _BATCH], 0
        for i in range(len(batch)):
            verdicts |= (not _is_beaten(tree, node, centres, batch[i], leader)) << i
        for i in range(len(batch)):
            kept[np.uint64(count)] = batch[i]
            count += verdicts >> i & 1
    return count


@inline
def _add_to_tally(
    tally: Floats, centre: Index, points: Floats, row: Index, count: float, axes: tuple[int, ...]
) -> None:
    for axis in range(len(axes)):
        tally[centre, axis] += count * points[row, axis]
    tally[centre, len(axes)] += count


@inline
def _find_nearest(
    tree: Tree, start: Index, size: Index, centres: Floats, rivals: _Rivals, scratch: _LloydScratch
) -> None:
    """Find the nearest rival to each point of a leaf, with the points side by side so that the loop vectorises."""
    block, least, owners = scratch.block, scratch.least, scratch.owners
    for i in range(size):
        for axis in range(len(tree.axes)):
            block[i, axis] = tree.points[start + i, axis]
    width = (np.int64(size) + _LANES - 1) & -_LANES
    for i in range(width):
        least[i] = np.inf
    for place in range(len(rivals)):
        # Two rows take turns, ending on row 0: an update in place compiles to a masked store, which is slow.
        rival, turn = rivals[place], (len(rivals) - place) & 1
        for i in range(width):
            distance, owner = distance2(block, i, centres, rival, tree.axes), owners[turn, i]
            owners[1 - turn, i] = rival if distance < least[i] else owner
            least[i] = min(least[i], distance)


@inline
def _assign(
    tree: Tree, moments: NodeMoments, root: int, centres: Floats, tally: Floats, labels: Ints, scratch: _LloydScratch
) -> None:
    """Walk down from `root`."""
    d, rivals, levels = len(tree.axes), scratch.rivals, scratch.levels
    for centre in range(len(centres)):
        rivals[centre] = centre
        for column in range(d + 2):
            tally[centre, column] = 0.0
    levels[0, 0], levels[0, 1], levels[0, 2] = tree.skip[root], 0, len(centres)
    depth, next_node = 0, root
    while next_node < levels[0, 0]:
        while next_node >= levels[depth, 0]:
            depth -= 1
        node, first = np.uint64(next_node), levels[depth, 2]
        inherited = rivals[levels[depth, 1] : first]
        leader, distance = _nearest(moments.means, node, centres, inherited, tree.axes)
        last = first + _sift(tree, node, centres, leader, inherited, rivals[first:])
        start, stop = np.uint64(tree.start[node]), np.uint64(tree.stop[node])
        if last - first == 1:
            _add_to_tally(tally, np.uint64(leader), moments.means, node, moments.counts[node], tree.axes)
            tally[leader, INERTIA] += moments.scatter[node] + moments.counts[node] * distance
            if len(labels):
                for row in range(start, stop):
                    labels[row] = leader
        elif tree.skip[node] == next_node + 1:
            _find_nearest(tree, start, stop - start, centres, rivals[first:last], scratch)
            inertia = 0.0
            for row in range(start, stop):
                owner, weight = scratch.owners[0, row - start], weight_of(moments.weights, row)
                _add_to_tally(tally, owner, tree.points, row, weight, tree.axes)
                inertia += weight * scratch.least[row - start]
                if len(labels):
                    labels[row] = owner
            tally[leader, INERTIA] += inertia
        else:
            depth += 1
            levels[depth, 0], levels[depth, 1], levels[depth, 2] = tree.skip[node], first, last
            next_node += 1
            continue
        next_node = tree.skip[node]


@kernel
def _iterate(
    tree: Tree,
    moments: NodeMoments,
    root: int,
    descent: Descent,
    steps: int,
    tally: Floats,
    labels: Ints,
    scratch: _LloydScratch,
) -> bool:
    has_ended = False
    while True:
        _assign(tree, moments, root, descent.centres, tally, labels, scratch)
        if has_ended or not steps:
            return has_ended
        has_ended, steps = advance(descent, tally), steps - 1
