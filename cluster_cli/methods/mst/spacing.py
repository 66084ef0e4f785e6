"""How far every point of the index is from its nearest few.

The points of a leaf search side by side, each in a lane of a vectorised loop. That needs no branches, since only
distances are kept, and is several times faster than `nearest`. Lengths are squared.
"""

from typing import NamedTuple

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.kernels.jit import inline, kernel
from cluster_cli.kernels.threads import map_chunks
from cluster_cli.kernels.tree import MAX_DEPTH, Tree, box_distance2, is_leaf, leaves
from cluster_cli.methods.mst.constants import NEIGHBOURS

LANES = 16
_KEPT = NEIGHBOURS + 1  # a point finds itself


class _Lanes(NamedTuple):
    """Each array is flat, with LANES values to a row."""

    places: Floats  # a row an axis
    least: Floats  # the distances so far, nearest first


def mean_square_spacing(tree: Tree) -> Floats:
    """In the input's order, over each point's NEIGHBOURS nearest. No leaf may have more than LANES points."""
    all_leaves, spacing = leaves(tree), np.empty(len(tree.points))
    assert np.max(tree.stop[all_leaves] - tree.start[all_leaves]) <= LANES

    def measure(start: int, stop: int) -> None:
        lanes = _Lanes(np.empty(len(tree.axes) * LANES), np.empty(_KEPT * LANES))
        _measure(tree, all_leaves[start:stop], lanes, np.empty(MAX_DEPTH, np.int64), spacing)

    map_chunks(measure, len(all_leaves), 2048, "Densities")
    return spacing


@inline
def _may_be_nearer(tree: Tree, node: int, lanes: _Lanes, used: int) -> bool:
    count = 0
    for lane in range(used):
        total = 0.0
        for axis in range(len(tree.axes)):
            place = lanes.places[axis * LANES + lane]
            total += max(tree.low[node, axis] - place, place - tree.high[node, axis], 0.0) ** 2
        count += total < lanes.least[NEIGHBOURS * LANES + lane]
    return count > 0


@inline
def _meet(tree: Tree, row: int, lanes: _Lanes, used: int) -> None:
    for lane in range(used):
        distance = 0.0
        for axis in range(len(tree.axes)):
            distance += (lanes.places[axis * LANES + lane] - tree.points[row, axis]) ** 2
        below = 0.0
        for rank in range(_KEPT):
            held = lanes.least[rank * LANES + lane]
            lanes.least[rank * LANES + lane], below = max(below, min(held, distance)), held


@kernel
def _measure(tree: Tree, patch: Ints, lanes: _Lanes, stack: Ints, spacing: Floats) -> None:
    others = min(NEIGHBOURS, len(tree.points) - 1)
    for leaf in patch:
        start, size = tree.start[leaf], tree.stop[leaf] - tree.start[leaf]
        used = -(-size // 4) * 4  # whole turns of the loops
        for lane in range(used):
            for axis in range(len(tree.axes)):
                lanes.places[axis * LANES + lane] = tree.points[start + min(lane, size - 1), axis]
            for rank in range(_KEPT):
                lanes.least[rank * LANES + lane] = np.inf
        stack[0], top = 0, 0
        while top >= 0:
            node = stack[top]
            top -= 1
            if not _may_be_nearer(tree, node, lanes, used):
                continue
            if is_leaf(tree, node):
                for row in range(tree.start[node], tree.stop[node]):
                    _meet(tree, row, lanes, used)
                continue
            near, far = node + 1, tree.skip[node + 1]
            to_near = box_distance2(tree, near, tree.low, tree.high, leaf)
            if box_distance2(tree, far, tree.low, tree.high, leaf) < to_near or far <= leaf < tree.skip[far]:
                near, far = far, near
            stack[top + 1], stack[top + 2] = far, near
            top += 2
        for lane in range(size):
            total = 0.0
            for rank in range(1, others + 1):
                total += lanes.least[rank * LANES + lane]
            spacing[tree.order[start + lane]] = total / others
