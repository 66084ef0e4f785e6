"""The exact Euclidean minimum spanning tree.

`short_edges` finds most of it. Boruvka's rounds find the rest: in each, every piece takes its shortest edge to
another. A point remembers its nearest outsider (a point of another piece), or else how far away outsiders
must be, so few points search. Equal lengths are ordered by their rows, which settles every tie.
"""

from typing import NamedTuple

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints, RowNumbers, row_type
from cluster_cli.kernels.components import connected_components, find_root
from cluster_cli.kernels.jit import inline, kernel
from cluster_cli.kernels.threads import map_chunks
from cluster_cli.kernels.tree import MAX_DEPTH, Tree, box_distance2, build_tree, distance2, is_leaf, leaves
from cluster_cli.methods.mst.constants import LEAF_SIZE
from cluster_cli.methods.mst.short_edges import Forest, add_edge, join_short_edges

_PATCH_LEAVES = 2048
_NONE = -1
# Distances to a box and to a point on its corner may round differently; no tie is lost to that.
_SLACK = 1 + 1e-14
_MARGIN = 1.001  # A cut also keeps edges that only rounding puts above its percentile.


class _Round(NamedTuple):
    """What is known of the pieces' shortest edges. Rows are in the index's order, and lengths are squared."""

    outsider: RowNumbers  # per point: its nearest outsider if known, which is then at the forest's `reach`
    node_piece: Ints  # per node: the piece that holds all its points, if one does


class _OutsiderSearch(NamedTuple):
    """One thread's scratch: the points of a leaf that search together, and the nodes yet to be seen."""

    rows: Ints
    nodes: Ints
    limits: Floats
    gaps: Floats


def spanning_tree(points: Floats) -> tuple[RowNumbers, Floats]:
    """The n - 1 edges, in no particular order: the rows of their (n - 1, 2) ends, and their lengths."""
    tree = build_tree(points, LEAF_SIZE)
    ends, lengths = spanning_edges(tree)
    return tree.order.astype(ends.dtype).take(ends), lengths


def spanning_edges(tree: Tree, percentile: float | None = None) -> tuple[RowNumbers, Floats]:
    """The same in rows of the index. An edge's place in the list is mostly close to the rows of its ends.

    Edges that are plainly longer than a `percentile` of them may go unsought. In their places are loops, whose
    lengths leave that percentile as it is.
    """
    n, all_leaves = len(tree.points), leaves(tree)
    row = row_type(n)
    forest = Forest(np.arange(n, dtype=row), np.zeros(n), np.zeros((n, 2), row), np.full(n, np.inf))
    state = _Round(np.full(n, _NONE, row), np.full_like(tree.skip, _NONE))
    nearest = np.full(n, _NONE, row)

    def search(start: int, stop: int) -> None:
        scratch = _OutsiderSearch(*np.empty((2, MAX_DEPTH), np.int64), *np.empty((2, MAX_DEPTH)))
        _find_outsiders(tree, all_leaves[start:stop], forest, state, scratch)

    def join_patch(start: int, stop: int) -> None:
        join_short_edges(tree, all_leaves[start:stop], forest)

    map_chunks(join_patch, len(all_leaves), _PATCH_LEAVES, "Spanning tree")
    longest = np.inf
    if percentile is not None and n > 1:  # With more edges, the percentile can only fall.
        longest = _MARGIN * float(np.percentile(forest.lengths[1:], percentile, method="higher"))
    pieces, before = _merge(tree, forest, state, nearest, longest), n + 1
    while 1 < pieces < before:
        map_chunks(search, len(all_leaves), _PATCH_LEAVES)
        pieces, before = _merge(tree, forest, state, nearest, longest), pieces
    return forest.ends[1:], np.sqrt(forest.lengths[1:], out=forest.lengths[1:])


def cut_into(ends: RowNumbers, lengths: Floats, k: int) -> Ints:
    """Each point's piece, from 0 to k - 1, once the k - 1 longest edges are cut."""
    return connected_components(len(lengths) + 1, ends, all_but_longest(lengths, k - 1))


def all_but_longest(lengths: Floats, count: int) -> Bools:
    """Which edges are kept when so many are cut; of equals, the earlier ones."""
    if not count:
        return np.ones(len(lengths), np.bool_)
    shortest_cut = np.partition(lengths, -count)[-count]
    kept: Bools = lengths < shortest_cut
    kept[np.flatnonzero(lengths == shortest_cut)[: len(lengths) - count - kept.sum()]] = True
    return kept


@inline
def _meet(tree: Tree, forest: Forest, state: _Round, row: int, start: int, stop: int) -> None:
    """Keep the nearest outsider to `row` among the rows `start`..`stop`, if it is the nearest yet."""
    own, least, found = forest.piece[row], np.inf, np.uint64(0)
    for other in range(np.uint64(start), np.uint64(stop)):
        distance = distance2(tree.points, row, tree.points, other, tree.axes)
        distance += np.inf if forest.piece[other] == own else 0.0
        found = np.uint64(other) if distance < least else found
        least = min(least, distance)
    if (least, np.int64(found)) < (forest.reach[row], state.outsider[row]):
        forest.reach[row], state.outsider[row] = least, found
        forest.lengths[own] = min(forest.lengths[own], least)  # It only prunes, so threads may race to set it.


@inline
def _search_from(tree: Tree, leaf: int, forest: Forest, state: _Round, search: _OutsiderSearch, count: int) -> None:
    """Walk the index, nearer nodes first, on behalf of `count` points of one leaf."""
    rows, nodes, limits, gaps = search
    nodes[0], gaps[0], top, widest = 0, 0.0, 0, np.inf
    while top >= 0:
        node = nodes[top]
        top -= 1
        if gaps[top + 1] > widest or _NONE != state.node_piece[node] == state.node_piece[leaf]:
            continue
        if is_leaf(tree, node) or distance2(tree.low, node, tree.high, node, tree.axes) == 0:
            # Two of many coincident points are enough to join them in the first round, and to stand for them.
            start = tree.start[node]
            stop = tree.stop[node] if is_leaf(tree, node) else start + 2
            widest = 0.0
            for query in range(count):
                row = rows[query]
                if box_distance2(tree, node, tree.points, tree.points, row) <= limits[query]:
                    _meet(tree, forest, state, row, start, stop)
                    limits[query] = min(limits[query], forest.lengths[forest.piece[row]] * _SLACK)
                widest = max(widest, limits[query])
        else:
            near, far = node + 1, tree.skip[node + 1]
            to_near = box_distance2(tree, near, tree.low, tree.high, leaf)
            to_far = box_distance2(tree, far, tree.low, tree.high, leaf)
            if to_far < to_near:
                near, far, to_near, to_far = far, near, to_far, to_near
            nodes[top + 1], gaps[top + 1], nodes[top + 2], gaps[top + 2] = far, to_far, near, to_near
            top += 2


@kernel
def _find_outsiders(tree: Tree, patch: Ints, forest: Forest, state: _Round, search: _OutsiderSearch) -> None:
    """Find the nearest outsider of every point that could hold its piece's shortest edge."""
    piece, reach, outsider, bound = forest.piece, forest.reach, state.outsider, forest.lengths
    for row in range(np.uint64(tree.start[patch[0]]), np.uint64(tree.stop[patch[-1]])):
        if outsider[row] != _NONE:
            if piece[outsider[row]] == piece[row]:
                outsider[row] = _NONE
            else:
                bound[piece[row]] = min(bound[piece[row]], reach[row])
    for leaf in patch:
        count = 0
        for row in range(np.uint64(tree.start[leaf]), np.uint64(tree.stop[leaf])):
            limit = bound[np.uint64(piece[row])] * _SLACK
            if reach[row] <= limit and outsider[row] == _NONE:
                search.rows[count], search.limits[count], reach[row] = row, limit, np.inf
                count += 1
        if count:
            _search_from(tree, leaf, forest, state, search, int(count))  # Else it also compiles for a literal 0.
        for query in range(count):
            if reach[search.rows[query]] > search.limits[query]:
                outsider[search.rows[query]], reach[search.rows[query]] = _NONE, search.limits[query]


@inline
def _rank(forest: Forest, state: _Round, row: int) -> tuple[float, int, int]:
    """Where the edge from `row` to its outsider stands in the order of all edges."""
    return forest.reach[row], min(row, state.outsider[row]), max(row, state.outsider[row])


@kernel
def _merge(tree: Tree, forest: Forest, state: _Round, nearest: RowNumbers, longest: float) -> int:
    """Add every piece's shortest edge, where one is known, and count the pieces. They then seek up to `longest`."""
    piece, outsider, node_piece = forest.piece, state.outsider, state.node_piece
    for row in range(len(piece)):
        if outsider[row] != _NONE:
            rival = nearest[piece[row]]
            if rival == _NONE or _rank(forest, state, row) < _rank(forest, state, rival):
                nearest[piece[row]] = row
    for first in range(len(piece)):
        row = nearest[first]
        if row != _NONE:
            nearest[first] = _NONE
            a, b = find_root(piece, row), find_root(piece, outsider[row])
            if a != b:
                add_edge(forest, a, b, row, outsider[row], forest.reach[row])
    count = 0
    for row in range(len(piece)):
        piece[row] = piece[np.uint64(piece[row])]
        if piece[row] == row:
            forest.lengths[row], count = longest, count + 1
    for node in range(len(node_piece) - 1, -1, -1):
        own = piece[tree.start[node]]
        if is_leaf(tree, node):
            mixed = False
            for row in range(np.uint64(tree.start[node]), np.uint64(tree.stop[node])):
                mixed |= piece[row] != own
        else:
            mixed = node_piece[node + 1] != own or node_piece[tree.skip[node + 1]] != own
        node_piece[node] = _NONE if mixed else own
    return count
