"""How far every point of the index is from its nearest few.

The points of a leaf search side by side, each in a lane of a vectorised loop. That needs no branches, since only
distances are kept, and is several times faster than `nearest`. Lengths are squared.
"""

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.kernels.jit import inline, kernel
from cluster_cli.kernels.threads import map_chunks
from cluster_cli.kernels.tree import MAX_DEPTH, Tree, box_distance2, is_leaf, leaves
from cluster_cli.methods.mst.constants import LEAF_SIZE, NEIGHBOURS

LANES = LEAF_SIZE
_KEPT = NEIGHBOURS + 1  # a point finds itself
_CACHE_LINE = 64
# The lanes are one flat array, so that the compiler can see that its rows do not overlap. Each has LANES values:
# the distances so far, nearest first, and then the places, a row an axis.
_FARTHEST, _PLACES = NEIGHBOURS * LANES, _KEPT * LANES


def mean_square_spacing(tree: Tree) -> Floats:
    """In the index's order, over each point's NEIGHBOURS nearest. No leaf may have more than LANES points."""
    all_leaves, spacing = leaves(tree), np.empty(len(tree.points))
    assert np.max(tree.stop[all_leaves] - tree.start[all_leaves]) <= LANES

    def measure(start: int, stop: int) -> None:
        room = np.empty(_PLACES + (len(tree.axes) + 1) * LANES)
        lanes = room[-room.ctypes.data % _CACHE_LINE // room.itemsize :]  # A vector across two lines is slow.
        _measure(tree, all_leaves[start:stop], lanes, np.empty(MAX_DEPTH, np.int64), np.empty(MAX_DEPTH), spacing)

    map_chunks(measure, len(all_leaves), 2048, "Densities")
    return spacing


@inline
def _may_be_nearer(tree: Tree, node: int, lanes: Floats) -> bool:
    count = 0
    for lane in range(LANES):
        total = 0.0
        for axis in range(len(tree.axes)):
            place = lanes[_PLACES + axis * LANES + lane]
            total += max(tree.low[node, axis] - place, place - tree.high[node, axis], 0.0) ** 2
        count += total < lanes[_FARTHEST + lane]
    return count > 0


@inline
def _meet(tree: Tree, row: int, lanes: Floats) -> None:
    for lane in range(LANES):
        distance = below = 0.0
        for axis in range(len(tree.axes)):
            distance += (lanes[_PLACES + axis * LANES + lane] - tree.points[row, axis]) ** 2
        for rank in range(_KEPT):
            held = lanes[rank * LANES + lane]
            lanes[rank * LANES + lane], below = max(below, min(held, distance)), held


@kernel
def _measure(tree: Tree, patch: Ints, lanes: Floats, stack: Ints, gaps: Floats, spacing: Floats) -> None:
    others = min(NEIGHBOURS, len(tree.points) - 1)
    for leaf in patch:
        start, size = tree.start[leaf], tree.stop[leaf] - tree.start[leaf]
        for lane in range(LANES):
            for axis in range(len(tree.axes)):
                lanes[_PLACES + axis * LANES + lane] = tree.points[start + min(lane, size - 1), axis]
            for rank in range(_KEPT):
                lanes[rank * LANES + lane] = np.inf
        stack[0], gaps[0], top, widest = 0, 0.0, 0, np.inf
        while top >= 0:
            node, gap = stack[top], gaps[top]
            top -= 1
            if gap >= widest or (widest < np.inf and not _may_be_nearer(tree, node, lanes)):
                continue
            if is_leaf(tree, node):
                for row in range(tree.start[node], tree.stop[node]):
                    if box_distance2(tree, leaf, tree.points, tree.points, row) < widest:
                        _meet(tree, row, lanes)
                widest = 0.0
                for lane in range(size):
                    widest = max(widest, lanes[_FARTHEST + lane])
                continue
            near, far = node + 1, tree.skip[node + 1]
            to_near = box_distance2(tree, near, tree.low, tree.high, leaf)
            to_far = box_distance2(tree, far, tree.low, tree.high, leaf)
            if to_far < to_near or far <= leaf < tree.skip[far]:
                near, far, to_near, to_far = far, near, to_far, to_near
            stack[top + 1], gaps[top + 1], stack[top + 2], gaps[top + 2] = far, to_far, near, to_near
            top += 2
        for lane in range(size):
            total = 0.0
            for rank in range(1, others + 1):
                total += lanes[rank * LANES + lane]
            spacing[start + lane] = total / others
