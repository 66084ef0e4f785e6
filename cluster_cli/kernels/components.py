"""Connected components: of a list of edges, and of all the pairs that lie within a linking length."""

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints, RowNumbers
from cluster_cli.kernels.jit import inline, kernel
from cluster_cli.kernels.threads import thread_map
from cluster_cli.kernels.tree import MAX_DEPTH, Tree, build_tree, in_input_order, is_leaf

LEAF_SIZE = 16
EDGES_A_CALL = 1 << 18
# Subtrees of at most this many nodes are linked side by side, and then to one another.
_BRANCH_NODES = 1 << 12
# The columns that follow a cylinder's direction, which takes the first three.
_DISTANCE, _ACROSS, _ALONG = 3, 4, 5


def connected_components(n_points: int, ends: RowNumbers, is_kept: Bools | None = None) -> Ints:
    """Each point's component under the (m, 2) edges `ends`, or those kept, numbered from 0 by first point."""
    parent = np.arange(n_points)
    for start in range(0, len(ends), EDGES_A_CALL):
        batch = slice(start, start + EDGES_A_CALL)
        some = ends[batch] if is_kept is None else ends[batch].compress(is_kept[batch], axis=0)
        _join_edges(parent, np.ascontiguousarray(some, dtype=np.int64), np.empty(len(some), np.bool_))
    return numbered(parent)


def edges_parting(is_seed: Bools, ends: Ints) -> Bools:
    """Which of a tree's edges to leave out, taking the rest in order, so that no piece holds two seeds."""
    parent, is_taken = np.where(is_seed, is_seed.argmax(), np.arange(len(is_seed))), np.empty(len(ends), np.bool_)
    _join_edges(parent, ends, is_taken)
    return ~is_taken


def link_within(tree: Tree, length: float) -> Ints:
    """Each input row's component, numbered from 0, when points at most `length` apart are friends."""
    return in_input_order(tree, _link(tree, float(length) * float(length)))


def link_cylinders(cylinders: Floats) -> Ints:
    """Each galaxy's component, numbered from 0, when every galaxy has linking lengths of its own.

    A row of `cylinders`, which is overwritten, is a unit vector, a distance, and lengths across and along the line
    of sight. Friends' vectors differ by at most the mean of the first, and their distances of the second.
    """
    # Distance is scaled so that a typical cylinder is about round, and by a power of two, which rounds nothing.
    scale = 2.0 ** (np.frexp(cylinders[:, _ACROSS].mean())[1] - np.frexp(cylinders[:, _ALONG].mean())[1])
    cylinders[:, _DISTANCE] *= scale
    cylinders[:, _ALONG] *= scale
    # The lengths are indexed as further coordinates, so that every box also bounds them.
    tree = build_tree(cylinders, 2 * LEAF_SIZE, overwrite=True)
    linked, order = _link(tree, None), tree.order
    del tree, cylinders  # to make room for the result
    components = np.empty_like(linked)
    components[order] = linked
    return components


def numbered(parent: Ints) -> Ints:
    """Turn a union-find forest, in place, into the number of each point's set."""
    _number(parent)
    return parent


def _link(tree: Tree, length2: float | None) -> Ints:
    """The components, in the tree's order."""
    parent, united = np.arange(len(tree.points)), np.zeros(len(tree.skip), np.bool_)

    def link(nodes: Ints) -> None:
        pairs = np.empty((2 * MAX_DEPTH, 2), np.int64)
        _link_nodes(tree, nodes[::-1].copy(), length2, parent, united, pairs)

    is_trunk = tree.skip - np.arange(len(tree.skip)) > _BRANCH_NODES
    trunk = np.flatnonzero(is_trunk)
    branches = [node for node in (0, *(trunk + 1), *tree.skip[trunk + 1]) if not is_trunk[node]]
    thread_map(lambda node: link(np.arange(node, tree.skip[node])), branches)
    link(trunk)
    return numbered(parent)


@inline
def find_root(parent: RowNumbers, point: int) -> int:
    """The first point of a set in the union-find forest `parent`; the path to it is halved on the way."""
    while True:
        above = parent[np.uint64(parent[np.uint64(point)])]
        parent[np.uint64(point)], point = above, above
        if parent[np.uint64(point)] == point:
            return int(point)


@inline
def join(parent: Ints, a: int, b: int) -> bool:
    """Unite two points' sets and say whether they were apart. A parent never comes after its child."""
    a, b = find_root(parent, a), find_root(parent, b)
    parent[max(a, b)] = min(a, b)
    return a != b


@kernel
def _join_edges(parent: Ints, ends: Ints, is_taken: Bools) -> None:
    for edge in range(len(ends)):
        is_taken[edge] = join(parent, ends[edge, 0], ends[edge, 1])


@kernel
def _number(parent: Ints) -> None:
    count = 0
    for point in range(len(parent)):
        is_root = parent[point] == point
        parent[point] = count if is_root else parent[parent[point]]
        count += is_root


@inline
def _may_link(
    tree: Tree,
    low: Floats,
    high: Floats,
    i: int,
    other_low: Floats,
    other_high: Floats,
    j: int,
    length2: float | None,
) -> bool:
    """Whether two boxes could hold a pair of friends, as cylinders if there is no `length2`.

    A point is a box of no size. With each box's corners swapped, this says whether every pair are friends.
    """
    apart2 = 0.0
    for axis in range(_DISTANCE if length2 is None else len(tree.axes)):
        gap = max(low[i, axis] - other_high[j, axis], other_low[j, axis] - high[i, axis], 0.0)
        apart2 += gap * gap
    if length2 is not None:
        return apart2 <= length2
    radial_gap = max(low[i, _DISTANCE] - other_high[j, _DISTANCE], other_low[j, _DISTANCE] - high[i, _DISTANCE])
    across, along = high[i, _ACROSS] + other_high[j, _ACROSS], high[i, _ALONG] + other_high[j, _ALONG]
    return (4 * apart2 <= across * across) & (2 * radial_gap <= along)  # type: ignore[no-any-return]


@inline
def _link_leaves(tree: Tree, a: int, b: int, length2: float | None, parent: Ints) -> None:
    points = tree.points
    for i in range(tree.start[a], tree.stop[a]):
        if _may_link(tree, points, points, i, tree.low, tree.high, b, length2):
            for j in range(max(tree.start[b], i + 1), tree.stop[b]):
                if parent[i] != parent[j] and _may_link(tree, points, points, i, points, points, j, length2):
                    join(parent, i, j)


@inline
def _are_one(tree: Tree, a: int, b: int, parent: Ints, united: Bools) -> bool:
    return united[a] and united[b] and find_root(parent, tree.start[a]) == find_root(parent, tree.start[b])


@inline
def _link_pair(tree: Tree, length2: float | None, parent: Ints, united: Bools, pairs: Ints) -> None:
    """Join all friends between the two nodes `pairs[0]`, descending into both until the answer is plain."""
    top = 0
    while top >= 0:
        a, b = pairs[top, 0], pairs[top, 1]
        top -= 1
        if not _may_link(tree, tree.low, tree.high, a, tree.low, tree.high, b, length2):
            continue
        if _are_one(tree, a, b, parent, united):
            continue
        if _may_link(tree, tree.high, tree.low, a, tree.high, tree.low, b, length2):
            for node in (a, b):
                for row in range(tree.start[node], tree.start[node] + 1 if united[node] else tree.stop[node]):
                    join(parent, tree.start[a], row)
                united[node] = True
        elif is_leaf(tree, a) and is_leaf(tree, b):
            _link_leaves(tree, min(a, b), max(a, b), length2, parent)
        else:
            if tree.skip[a] - a < tree.skip[b] - b:
                a, b = b, a
            pairs[top + 1, 0], pairs[top + 2, 0] = a + 1, tree.skip[a + 1]
            pairs[top + 1, 1] = pairs[top + 2, 1] = b
            top += 2


@kernel
def _link_nodes(tree: Tree, nodes: Ints, length2: float | None, parent: Ints, united: Bools, pairs: Ints) -> None:
    """Link each node within itself, children before parents. A `united` node is known to be all one set."""
    for node in nodes:
        a, b = (node, node) if is_leaf(tree, node) else (node + 1, tree.skip[node + 1])
        pairs[0, 0], pairs[0, 1] = a, b
        _link_pair(tree, length2, parent, united, pairs)
        if a != b:
            united[node] = _are_one(tree, a, b, parent, united)
            continue
        united[node] = True
        for row in range(tree.start[node], tree.stop[node]):
            united[node] &= find_root(parent, row) == tree.start[node]
