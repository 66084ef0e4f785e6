"""The spatial index: a k-d tree that halves each cell across its longest side.

Nodes are numbered depth first, so a node's first child is `node + 1`, its second is `skip[node + 1]`,
and a walk needs no stack: step to `node + 1` to look inside, or to `skip[node]` to pass the subtree by.
"""

from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from cluster_cli.arrays import Floats, Index, Ints
from cluster_cli.kernels.jit import inline, kernel
from cluster_cli.kernels.threads import map_chunks, thread_map

# Above this many points the top of the tree is built a level at a time, and its leaves are then grown side by side.
_BRANCH_POINTS = 1 << 17
# Each of those two stages cuts by count rather than by position before it gets this deep.
_STAGE_DEPTH = 160
MAX_DEPTH = 2 * _STAGE_DEPTH


class Tree(NamedTuple):
    points: Floats  # (n, d) in tree order: every node is a run of rows
    order: Ints  # the input row of each of those rows
    start: Ints  # per node: its first row,
    stop: Ints  # one past its last,
    skip: Ints  # the next node outside its subtree,
    low: Floats  # and the corners of the tightest box around its points
    high: Floats
    axes: tuple[int, ...]  # range(d). Its length is part of its type, so loops to `len(axes)` unroll


class _Cell(NamedTuple):
    """A node that is yet to be split."""

    start: int
    stop: int
    depth: int
    box: Floats | float  # its low and high corners; at depth 0 they are found afresh


def build_tree(points: Floats, leaf_size: int = 32, overwrite: bool = False) -> Tree:
    """Index one or more finite points. No leaf exceeds `leaf_size`, even among repeated positions.

    With `overwrite`, the tree may take `points` as its own and reorder them.
    """
    points = np.array(points, dtype=np.float64, order="C", copy=None if overwrite else True)
    order = np.arange(len(points))
    axes = tuple(range(points.shape[1]))

    def grow(cell: _Cell, largest: int, most_nodes: int) -> tuple[Ints, list[_Cell]]:
        """The spans of some nodes from this cell down, and the cells that are then left to split."""
        spans = np.empty((most_nodes, 2), np.int64)
        pending, boxes = np.empty((MAX_DEPTH, 3), np.int64), np.empty((MAX_DEPTH, 2, len(axes)))
        pending[0], boxes[0] = cell[:3], cell.box
        count, left = _split(points, order, spans, pending, boxes, largest, axes)
        return spans[:count], [_Cell._make([*pending[i].tolist(), boxes[i].copy()]) for i in range(left)]

    def grow_branch(cell: _Cell) -> Ints:
        # Room for the most lopsided tree; pages that are never reached cost nothing.
        return grow(cell._replace(depth=0), leaf_size, 2 * (cell.stop - cell.start))[0]

    largest, trunk, branches = max(leaf_size, _BRANCH_POINTS), [], []
    level = [_Cell(0, len(points), 0, 0.0)]
    while level:
        branches += [cell for cell in level if cell.stop - cell.start <= largest]
        halved = thread_map(lambda cell: grow(cell, largest, 1), [c for c in level if c.stop - c.start > largest])
        trunk += [span for span, _ in halved]
        level = [cell for _, halves in halved for cell in halves]
    # Depth first, a node comes before those that start later, and before its first child.
    parts = sorted(trunk + thread_map(grow_branch, branches), key=lambda spans: (spans[0, 0], -spans[0, 1]))
    start, stop = (np.concatenate([spans[:, end] for spans in parts]) for end in range(2))
    low, high = np.empty((2, len(start), len(axes)))
    tree = Tree(points, order, start, stop, np.empty_like(start), low, high, axes)
    runs = list(pairwise(accumulate(map(len, parts), initial=0)))
    thread_map(lambda run: _enclose(tree, *run), [(first, end) for first, end in runs if end > first + 1])
    for first, _ in reversed(runs):  # The trunk's boxes come from the branches'.
        _enclose(tree, first, first + 1)
    return tree


def leaves(tree: Tree) -> Ints:
    return np.flatnonzero(tree.skip == np.arange(1, len(tree.skip) + 1))


def subtrees(tree: Tree, largest: int) -> list[int]:
    """The highest nodes that hold at most so many points, in the tree's order."""
    roots, node = [], 0
    while node < len(tree.skip):
        if tree.stop[node] - tree.start[node] <= largest:
            roots.append(node)
            node = int(tree.skip[node])
        else:
            node += 1
    return roots


def in_input_order(tree: Tree, values: np.ndarray) -> np.ndarray:
    """Per-point values, from the tree's order back to the input's."""
    restored = np.empty_like(values)

    def restore(start: int, stop: int) -> None:
        restored[tree.order[start:stop]] = values[start:stop]

    map_chunks(restore, len(restored), _BRANCH_POINTS)
    return restored


@inline
def is_leaf(tree: Tree, node: int) -> bool:
    return tree.skip[node] == node + 1  # type: ignore[no-any-return]


@inline
def distance2(a: Floats, i: Index, b: Floats, j: Index, axes: tuple[int, ...]) -> float:
    """The squared distance from row `i` of `a` to row `j` of `b`."""
    total = 0.0
    for axis in range(len(axes)):
        step = a[i, axis] - b[j, axis]
        total += step * step
    return total


@inline
def box_distance2(tree: Tree, node: int, low: Floats, high: Floats, i: int) -> float:
    """The least squared distance from a node to the box `low[i]`..`high[i]`. For a point, pass it twice."""
    total = 0.0
    for axis in range(len(tree.axes)):
        gap = max(tree.low[node, axis] - high[i, axis], low[i, axis] - tree.high[node, axis], 0.0)
        total += gap * gap
    return total


@inline
def box_reach2(tree: Tree, node: int, low: Floats, high: Floats, i: int) -> float:
    """The greatest squared distance from a node to the box `low[i]`..`high[i]`."""
    total = 0.0
    for axis in range(len(tree.axes)):
        reach = max(tree.high[node, axis] - low[i, axis], high[i, axis] - tree.low[node, axis])
        total += reach * reach
    return total


@inline
def _bound(points: Floats, start: int, stop: int, low: Floats, high: Floats, axes: tuple[int, ...]) -> None:
    for axis in range(len(axes)):
        least = most = points[start, axis]
        for row in range(start + 1, stop):
            value = points[np.uint64(row), axis]
            least, most = min(least, value), max(most, value)
        low[axis], high[axis] = least, most


@inline
def _partition(points: Floats, order: Ints, start: int, stop: int, axis: int, cut: float, d: int) -> int:
    """Move the rows below `cut` to the front. Every row is swapped, which beats a mispredicted branch."""
    flat = np.uint64(d)
    front = np.uint64(start)
    for row in range(np.uint64(start), np.uint64(stop)):
        below = points[row, np.uint64(axis)] < cut
        for column in range(flat):
            points[row, column], points[front, column] = points[front, column], points[row, column]
        order[row], order[front] = order[front], order[row]
        front += np.uint64(below)
    return int(np.int64(front))


@kernel
def _split(
    points: Floats,
    order: Ints,
    spans: Ints,
    pending: Ints,
    boxes: Floats,
    largest: int,
    axes: tuple[int, ...],
) -> tuple[int, int]:
    """Split the first `pending` cell into nodes of at most `largest` points, or until they fill `spans`.

    Return their count, and that of the cells still pending.
    """
    if pending[0, 2] == 0:
        _bound(points, pending[0, 0], pending[0, 1], boxes[0, 0], boxes[0, 1], axes)
    count, top = 0, 0
    while top >= 0 and count < len(spans):
        start, stop, depth = pending[top, 0], pending[top, 1], pending[top, 2]
        spans[count, 0], spans[count, 1] = start, stop
        count += 1
        if stop - start <= largest:
            top -= 1
            continue
        low, high = boxes[top, 0], boxes[top, 1]
        for _ in range(2):
            axis = 0
            for other in range(len(axes)):
                if high[other] - low[other] > high[axis] - low[axis]:
                    axis = other
            cut = 0.5 * low[axis] + 0.5 * high[axis]
            middle = _partition(points, order, start, stop, axis, cut, len(axes))
            if start < middle < stop and depth < _STAGE_DEPTH - 40:
                break
            _bound(points, start, stop, low, high, axes)  # One half was empty: shrink the cell and retry.
        else:
            middle = (start + stop) // 2  # The points coincide, or span hundreds of orders of magnitude.
        for other in range(len(axes)):
            boxes[top + 1, 0, other], boxes[top + 1, 1, other] = low[other], high[other]
        low[axis] = boxes[top + 1, 1, axis] = cut
        pending[top, 0] = pending[top + 1, 1] = middle
        pending[top + 1, 0] = start
        pending[top, 2] = pending[top + 1, 2] = depth + 1
        top += 1
    return count, top + 1


@kernel
def _enclose(tree: Tree, first_node: int, end_node: int) -> None:
    """Fill in `skip` and the boxes for a run of nodes, children before parents."""
    last = len(tree.start) - 1
    for node in range(end_node - 1, first_node - 1, -1):
        if node == last or tree.start[node + 1] != tree.start[node]:
            tree.skip[node] = node + 1
            _bound(tree.points, tree.start[node], tree.stop[node], tree.low[node], tree.high[node], tree.axes)
            continue
        first, second = node + 1, tree.skip[node + 1]
        tree.skip[node] = tree.skip[second]
        for axis in range(len(tree.axes)):
            tree.low[node, axis] = min(tree.low[first, axis], tree.low[second, axis])
            tree.high[node, axis] = max(tree.high[first, axis], tree.high[second, axis])
