"""Which ends of climbs are the same mode."""

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.kernels.jit import inline, kernel
from cluster_cli.kernels.threads import map_chunks
from cluster_cli.kernels.tree import Tree, box_distance2, build_tree, distance2, in_input_order, is_leaf

_UNDECIDED = -1
_CHUNK = 1 << 15


def dominant_peaks(peaks: Floats, heights: Floats, radius: float) -> Ints:
    """The row of each peak's mode: the highest mode within `radius` of it. With none above it, it is a mode."""
    tree = build_tree(peaks, 16)
    heights, owners = heights[tree.order], np.full(len(peaks), _UNDECIDED)

    def decide(start: int, stop: int) -> None:
        # A peak has only one right owner, so threads may race to name it.
        _decide(tree, heights, radius, owners, np.empty(len(peaks), np.int64), start, stop)

    map_chunks(decide, len(peaks), _CHUNK)
    return in_input_order(tree, tree.order[owners])


@inline
def _outranks(tree: Tree, heights: Floats, a: int, b: int) -> bool:
    """By height, then by position, so that the order in which peaks are listed does not matter."""
    lead = heights[a] - heights[b]
    for axis in range(len(tree.axes)):
        if lead == 0:
            lead = tree.points[a, axis] - tree.points[b, axis]
    return bool(lead > 0 or (lead == 0 and a < b))


@inline
def _highest_rival(tree: Tree, heights: Floats, radius: float, owners: Ints, peak: int) -> int:
    """The highest peak within the radius, this one included, that is a mode or may yet be one."""
    best, node = peak, 0
    while node < len(tree.skip):
        if box_distance2(tree, node, tree.points, tree.points, peak) > radius**2:
            node = tree.skip[node]
            continue
        if is_leaf(tree, node):
            for row in range(tree.start[node], tree.stop[node]):
                near = distance2(tree.points, row, tree.points, peak, tree.axes) <= radius**2
                if near and owners[row] in (_UNDECIDED, row) and _outranks(tree, heights, row, best):
                    best = row
        node += 1
    return best


@kernel
def _decide(tree: Tree, heights: Floats, radius: float, owners: Ints, stack: Ints, start: int, stop: int) -> None:
    for first in range(start, stop):
        stack[0], waiting = first, int(owners[first] == _UNDECIDED)
        while waiting:
            peak = stack[waiting - 1]
            rival = _highest_rival(tree, heights, radius, owners, peak)
            if rival == peak or owners[rival] == rival:
                owners[peak], waiting = rival, waiting - 1
            else:
                stack[waiting], waiting = rival, waiting + 1
