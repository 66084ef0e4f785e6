"""The number, mean and scatter of the points in each node of the index."""

from typing import NamedTuple

import numpy as np

from cluster_cli.arrays import Floats, Index
from cluster_cli.kernels.jit import inline, kernel
from cluster_cli.kernels.tree import Tree, distance2, is_leaf, leaves

UNWEIGHTED = np.empty(0)


class NodeMoments(NamedTuple):
    """What a centre needs to know to take a whole node."""

    weights: Floats  # how many points each row of the tree stands for, or `UNWEIGHTED`
    counts: Floats
    means: Floats
    scatter: Floats  # the sum of squared distances to that mean

    @classmethod
    def of(cls, tree: Tree, weights: Floats) -> "NodeMoments":
        counts, scatter = np.zeros((2, len(tree.skip)))
        moments = cls(weights[tree.order] if len(weights) else weights, counts, np.zeros_like(tree.low), scatter)
        _measure(tree, moments)
        return moments


def coreset(tree: Tree, moments: NodeMoments, splits: int) -> tuple[Floats, Floats]:
    """The means and counts of the pieces that are left when the `splits` most scattered nodes are taken apart.

    Unlike a sample, they leave out no stray point: a leaf that is taken apart gives all of its own.
    """
    is_split = moments.scatter > np.partition(moments.scatter, -splits - 1)[-splits - 1]
    is_whole, loose = np.zeros_like(is_split), leaves(tree)
    parents = np.setdiff1d(np.flatnonzero(is_split), loose, assume_unique=True)
    is_whole[0] = is_whole[parents + 1] = is_whole[tree.skip[parents + 1]] = True
    is_whole &= ~is_split
    strays = tree.points[np.repeat(is_split[loose], tree.stop[loose] - tree.start[loose])]
    return np.concatenate([moments.means[is_whole], strays]), np.append(moments.counts[is_whole], np.ones(len(strays)))


@inline
def weight_of(weights: Floats, row: Index) -> float:
    return weights[row] if len(weights) else 1.0


@inline
def _absorb(moments: NodeMoments, node: Index, points: Floats, row: Index, count: float, axes: tuple[int, ...]) -> None:
    """Add to a node so many points at one position."""
    share = count / (moments.counts[node] + count)
    moments.scatter[node] += share * moments.counts[node] * distance2(points, row, moments.means, node, axes)
    moments.counts[node] += count
    for axis in range(len(axes)):
        moments.means[node, axis] += share * (points[row, axis] - moments.means[node, axis])


@kernel
def _measure(tree: Tree, moments: NodeMoments) -> None:
    for node in range(len(tree.skip) - 1, -1, -1):
        if is_leaf(tree, node):
            for row in range(tree.start[node], tree.stop[node]):
                _absorb(moments, node, tree.points, row, weight_of(moments.weights, row), tree.axes)
        else:
            for child in (node + 1, tree.skip[node + 1]):
                _absorb(moments, node, moments.means, child, moments.counts[child], tree.axes)
                moments.scatter[node] += moments.scatter[child]
