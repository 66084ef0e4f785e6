"""An index for the many small questions of what lies in a cylinder: a disc on the sky, and a range of ln(1 + z).

It is the k-d tree with its levels taken several at a time, so that a node has up to `LANES` children. Those are all
tested at once in the processor's vector registers, and give a bit each.
A NaN, of a place or a cylinder, is any redshift.
"""

from typing import NamedTuple

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints
from cluster_cli.kernels.jit import inline, trailing_zeros
from cluster_cli.kernels.tree import Tree

LANES = 32
Place = tuple[float, float, float, float]  # a unit vector and ln(1 + z)


class WideTree(NamedTuple):
    """Nodes are numbered by level, from the leaves to the root. The places and boxes are `with_spare_lanes`."""

    places: Floats  # (4, rows), in the order of the k-d tree
    boxes: Floats  # (8, nodes): the least of each coordinate, and then the greatest
    children: Ints  # (2, nodes): the first, and how many. A leaf's are rows
    n_leaves: int
    root: int
    size: int  # of a scratch that has room for every node and row


def widened(tree: Tree, log_z: Floats | float = np.nan) -> WideTree:
    """From a tree whose first three coordinates are a unit vector, and the ln(1 + z) of its rows."""
    places = np.zeros((4, len(tree.points) + LANES))
    places[:3, :-LANES], places[3, :-LANES] = tree.points[:, :3].T, log_z
    low = high = places[:, :-LANES]
    first_rows, first_node, boxes, children = np.arange(len(tree.points)), 0, list[Floats](), list[Ints]()
    start, stop = tree.start, tree.stop
    while not boxes or len(first_rows) > 1:
        firsts, ends = np.searchsorted(first_rows, (start, stop)) if boxes else (start, stop)
        fits = ends - firsts <= LANES
        # Parents come first, so a node that reaches further than all before it is in none of them.
        is_largest = fits & (np.diff(np.maximum.accumulate(stop * fits), prepend=0) > 0)
        firsts, ends = firsts[is_largest], ends[is_largest]
        low, high = np.minimum.reduceat(low, firsts, axis=1), np.maximum.reduceat(high, firsts, axis=1)
        children.append(np.array([first_node + firsts, ends - firsts]))
        first_rows, first_node = start[is_largest], sum(level.shape[1] for level in boxes)
        boxes.append(np.vstack([low, high]))
        start, stop = start[is_largest | ~fits], stop[is_largest | ~fits]
    size = places.shape[1] + first_node + 1
    return WideTree(
        places, with_spare_lanes(np.hstack(boxes)), np.hstack(children), boxes[0].shape[1], first_node, size
    )


def narrowed(tree: WideTree, is_wanted: Bools) -> tuple[WideTree, Ints]:
    """Only the leaves that hold a wanted row, and all the rows of those."""
    (firsts, sizes), boxes, children = tree.children[:, : tree.n_leaves], tree.boxes.copy(), tree.children.copy()
    is_kept = np.logical_or.reduceat(is_wanted, firsts)
    emptied = np.flatnonzero(~is_kept)
    boxes[0, emptied], children[1, emptied] = np.inf, 0
    return tree._replace(boxes=boxes, children=children), np.flatnonzero(np.repeat(is_kept, sizes))


def with_spare_lanes(table: Floats) -> Floats:
    """So that `LANES` entries can be read from any of its own on."""
    return np.ascontiguousarray(np.concatenate([table, np.zeros((*table.shape[:-1], LANES))], axis=-1))


@inline
def separations(tree: WideTree, row: int, centre: Place) -> tuple[float, float]:
    """Squared, on the sky and in redshift."""
    at = np.uint64(row)
    x, y, z = tree.places[0, at] - centre[0], tree.places[1, at] - centre[1], tree.places[2, at] - centre[2]
    return x * x + y * y + z * z, (tree.places[3, at] - centre[3]) ** 2


@inline
def _list_children(tree: WideTree, node: int, bits: int, listed: Ints, count: int) -> int:
    first = tree.children[0, np.uint64(node)]
    bits &= (1 << tree.children[1, np.uint64(node)]) - 1
    while bits:
        listed[np.uint64(count)] = first + trailing_zeros(bits)
        count += 1
        bits &= bits - 1
    return count


@inline
def leaves_near(tree: WideTree, centre: Place, radius: float, length: float, scratch: Ints) -> tuple[int, int]:
    """Where in `scratch` it has listed the leaves that touch a cylinder of half-length `length`: beyond any rows."""
    boxes, opened = tree.boxes, tree.places.shape[1]
    scratch[opened], count = tree.root, opened + 1
    while opened < count and scratch[np.uint64(opened)] >= tree.n_leaves:
        node, bits = scratch[np.uint64(opened)], 0
        first = tree.children[0, np.uint64(node)]
        for lane in range(LANES):
            child = np.uint64(first + lane)
            x = max(boxes[0, child] - centre[0], centre[0] - boxes[4, child], 0.0)
            y = max(boxes[1, child] - centre[1], centre[1] - boxes[5, child], 0.0)
            z = max(boxes[2, child] - centre[2], centre[2] - boxes[6, child], 0.0)
            is_beyond = (boxes[3, child] > centre[3] + length) | (boxes[7, child] < centre[3] - length)
            bits |= ((x * x + y * y + z * z <= radius * radius) & ~is_beyond) << lane
        opened, count = opened + 1, _list_children(tree, node, bits, scratch, count)
    return opened, count


@inline
def rows_within(
    tree: WideTree, first_leaf: int, end: int, centre: Place, radius: float, length: float, scratch: Ints
) -> int:
    """List at the start of `scratch` the rows of these leaves that are in the cylinder, and count them."""
    count = 0
    for i in range(first_leaf, end):
        leaf, bits = scratch[np.uint64(i)], 0
        first = tree.children[0, np.uint64(leaf)]
        for lane in range(LANES):
            across, along = separations(tree, first + lane, centre)
            bits |= ((across <= radius * radius) & ~(along > length * length)) << lane
        count = _list_children(tree, leaf, bits, scratch, count)
    return count


@inline
def gather(tree: WideTree, centre: Place, radius: float, length: float, scratch: Ints) -> int:
    """As `rows_within`, of the whole tree."""
    first_leaf, end = leaves_near(tree, centre, radius, length, scratch)
    return rows_within(tree, first_leaf, end, centre, radius, length, scratch)
