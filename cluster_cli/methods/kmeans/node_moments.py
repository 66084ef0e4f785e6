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
        counts, scatter = np.empty((2, len(tree.skip)))
        moments = cls(weights[tree.order] if len(weights) else weights, counts, np.empty_like(tree.low), scatter)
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


@kernel
def _measure(tree: Tree, moments: NodeMoments) -> None:
    weights, counts, means, scatter = moments
    for node in range(len(tree.skip) - 1, -1, -1):
        if is_leaf(tree, node):
            start, stop = np.uint64(tree.start[node]), np.uint64(tree.stop[node])
            for axis in range(len(tree.axes)):
                count = total = 0.0
                for row in range(start, stop):
                    count += weight_of(weights, row)
                    total += weight_of(weights, row) * tree.points[row, axis]
                counts[node], means[node, axis] = count, total / count
            total = 0.0
            for row in range(start, stop):
                total += weight_of(weights, row) * distance2(tree.points, row, means, node, tree.axes)
            scatter[node] = total
        else:
            first, second = node + 1, tree.skip[node + 1]
            counts[node] = counts[first] + counts[second]
            share = counts[second] / counts[node]
            for axis in range(len(tree.axes)):
                means[node, axis] = means[first, axis] + share * (means[second, axis] - means[first, axis])
            between = distance2(means, first, means, second, tree.axes) * share * counts[first]
            scatter[node] = scatter[first] + scatter[second] + between
