"""Most of the spanning tree, from one look at each point's surroundings.

Kruskal's algorithm runs on the pairs within a few mean spacings of each other, a patch of the field at a time.
A piece may take an edge only while no unlisted edge of its own could be shorter, so every edge taken is exact.
Rows are in the index's order, and lengths are squared.
"""

from typing import NamedTuple

import numpy as np

from cluster_cli.arrays import Floats, Ints, RowNumbers
from cluster_cli.kernels.components import find_root
from cluster_cli.kernels.jit import inline, kernel
from cluster_cli.kernels.tree import Tree, box_distance2, distance2, is_leaf
from cluster_cli.methods.mst.constants import MOST_NEARBY, MOST_PAIRS_A_POINT, SEARCH_RADIUS2

# A pair is one integer: a row of the patch, counted from its first, in these low bits, and any row above.
_ROW_BITS = 20


class Forest(NamedTuple):
    """The pieces so far."""

    piece: RowNumbers  # per point: its parent in the union-find forest,
    reach: Floats  # and a lower bound on its distance to any other piece
    ends: RowNumbers  # the edge that joined each point's piece to an earlier one,
    lengths: Floats  # and its length. Until then, any edge out of the piece that the point heads, as a bound


def join_short_edges(tree: Tree, patch: Ints, forest: Forest) -> None:
    """Join what can be joined among the consecutive leaves `patch`, touching no other rows of the forest."""
    first, last = int(tree.start[patch[0]]), int(tree.stop[patch[-1]])
    room = MOST_PAIRS_A_POINT * (last - first) + MOST_NEARBY
    pairs, lengths = np.empty(room, np.int64), np.empty(room)
    count = _list_pairs(tree, patch, forest.reach, np.empty(MOST_NEARBY, np.int64), pairs, lengths)
    order = ascending(lengths[:count])
    _kruskal(pairs.take(order), lengths.take(order), first, forest, forest.reach[first:last].copy())


def ascending(lengths: Floats) -> Ints:
    """A stable argsort of lengths, several times faster than NumPy's.

    Their bits sort as integers do. With each one's place written over its last bits, a plain sort gives an
    order so nearly right that a merge sort has little left to do.
    """
    places = (1 << len(lengths).bit_length()) - 1
    nearly = lengths.view(np.int64) & ~places | np.arange(len(lengths))
    nearly.sort()
    nearly &= places
    return nearly.take(np.argsort(lengths.take(nearly), kind="stable"))


@inline
def add_edge(forest: Forest, root: int, other_root: int, end: int, other_end: int, length: float) -> None:
    later = np.uint64(max(root, other_root))
    forest.piece[later] = min(root, other_root)
    forest.ends[later, 0], forest.ends[later, 1], forest.lengths[later] = end, other_end, length


@inline
def _unpack(pair: int, first: int) -> tuple[int, int]:
    return first + (pair & (1 << _ROW_BITS) - 1), pair >> _ROW_BITS


@inline
def _gather(tree: Tree, leaf: int, radius2: float, nearby: Ints) -> int:
    """List the rows within the radius of a leaf's box and return their count, or -1 if there are too many."""
    node, count = 0, 0
    while node < len(tree.skip):
        if box_distance2(tree, node, tree.low, tree.high, leaf) >= radius2:
            node = tree.skip[node]
            continue
        if is_leaf(tree, node):
            if count + tree.stop[node] - tree.start[node] > len(nearby):
                return -1
            for row in range(np.uint64(tree.start[node]), np.uint64(tree.stop[node])):
                nearby[np.uint64(count)] = row
                count += box_distance2(tree, leaf, tree.points, tree.points, row) < radius2
        node += 1
    return count


@kernel
def _list_pairs(tree: Tree, patch: Ints, reach: Floats, nearby: Ints, pairs: Ints, lengths: Floats) -> int:
    """List, once each, the pairs within either end's radius, which is left in `reach`; return their count."""
    first, count = tree.start[patch[0]], 0
    for leaf in patch:
        start, stop = tree.start[leaf], tree.stop[leaf]
        radius2 = SEARCH_RADIUS2 * distance2(tree.low, leaf, tree.high, leaf, tree.axes) / (stop - start)
        before, most = count, count + MOST_PAIRS_A_POINT * (stop - start)
        for shrink in (1.0, 0.3, 0.1, 0.0):
            radius2, count = radius2 * shrink, before
            n_nearby = _gather(tree, leaf, radius2, nearby)
            for place in range(n_nearby):
                other = nearby[place]
                listed = reach[other] if first <= other < start else 0.0
                for row in range(start, other if start <= other < stop else stop):
                    length = distance2(tree.points, np.uint64(row), tree.points, np.uint64(other), tree.axes)
                    pairs[np.uint64(count)] = (other << _ROW_BITS) + row - first
                    count += (listed <= length) & (length < radius2)
                if count > most:
                    break
            if n_nearby >= 0 and count <= most:
                break
        for row in range(start, stop):
            reach[row] = radius2
    for pair in range(count):
        row, other = _unpack(pairs[pair], first)
        lengths[pair] = distance2(tree.points, row, tree.points, other, tree.axes)
    return count


@kernel
def _kruskal(pairs: Ints, lengths: Floats, first: int, forest: Forest, sure: Floats) -> None:
    """Take the pairs, shortest first. A piece is `sure` that all its edges below that length are among them."""
    reach = forest.reach
    for pair in range(len(pairs)):
        row, other = _unpack(pairs[pair], first)
        length = lengths[pair]
        a = find_root(forest.piece, row)
        if not first <= other < first + len(sure):
            sure[a - first], reach[row] = 0.0, min(reach[row], length)
            continue
        b = find_root(forest.piece, other)
        if a == b:
            continue
        if length < max(sure[a - first], sure[b - first]):
            add_edge(forest, a, b, row, other, length)
            sure[min(a, b) - first] = min(sure[a - first], sure[b - first])
        else:
            reach[row], reach[other] = min(reach[row], length), min(reach[other], length)
