"""Greedy k-means++ (Arthur and Vassilvitskii 2007), visiting only the cells that a new centre can reach."""

import math
from typing import NamedTuple

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.kernels.jit import inline, kernel
from cluster_cli.kernels.tree import Tree, box_distance2, distance2, is_leaf
from cluster_cli.methods.kmeans.node_moments import UNWEIGHTED, weight_of


class _Costs(NamedTuple):
    """Squared distances to the nearest centre so far."""

    of_row: Floats
    weights: Floats  # by which the rows count in a sum
    node_sum: Floats
    node_max: Floats


def seed_centres(tree: Tree, k: int, rng: np.random.Generator, weights: Floats = UNWEIGHTED) -> Floats:
    """`k` starting centres. Each is the best of a few draws, and the first j of them are a start for j."""
    n_rows, n_nodes = len(tree.points), len(tree.skip)
    costs = _Costs(np.full(n_rows, np.inf), weights, np.empty(n_nodes), np.full(n_nodes, np.inf))
    rows = np.full(k, rng.integers(n_rows))
    _seed(tree, costs, rng.random((k, 2 + int(math.log(k)))), rows, np.empty(n_nodes, np.int64))
    return tree.points[rows]


@inline
def _draw(tree: Tree, costs: _Costs, fraction: float) -> int:
    """A row, with a chance in proportion to its cost."""
    remaining, node = fraction * costs.node_sum[0], 0
    while not is_leaf(tree, node):
        first, second = node + 1, tree.skip[node + 1]
        if remaining < costs.node_sum[first] or costs.node_sum[second] == 0:
            node = first
        else:
            remaining -= costs.node_sum[first]
            node = second
    drawn = tree.start[node]
    for row in range(tree.start[node], tree.stop[node]):
        if costs.of_row[row] > 0 and remaining >= 0:
            drawn = row
            remaining -= costs.of_row[row] * weight_of(costs.weights, row)
    return int(drawn)


@inline
def _reached(tree: Tree, costs: _Costs, centre: int, nodes: Ints) -> int:
    """List in `nodes` those where a centre at this row could be nearest, and count them."""
    node = count = 0
    while node < len(tree.skip):
        if box_distance2(tree, node, tree.points, tree.points, centre) < costs.node_max[node]:
            nodes[count] = node
            count += 1
            node += 1
        else:
            node = tree.skip[node]
    return count


@inline
def _saving(tree: Tree, costs: _Costs, centre: int, nodes: Ints) -> float:
    saving = 0.0
    for node in nodes[: _reached(tree, costs, centre, nodes)]:
        if is_leaf(tree, node):
            for row in range(np.uint64(tree.start[node]), np.uint64(tree.stop[node])):
                nearer = costs.of_row[row] - distance2(tree.points, row, tree.points, centre, tree.axes)
                saving += max(nearer, 0.0) * weight_of(costs.weights, row)
    return saving


@inline
def _adopt(tree: Tree, costs: _Costs, centre: int, nodes: Ints) -> None:
    for place in range(_reached(tree, costs, centre, nodes) - 1, -1, -1):
        node = nodes[place]
        if is_leaf(tree, node):
            total = most = 0.0
            for row in range(np.uint64(tree.start[node]), np.uint64(tree.stop[node])):
                cost = min(costs.of_row[row], distance2(tree.points, row, tree.points, centre, tree.axes))
                costs.of_row[row] = cost
                total, most = total + cost * weight_of(costs.weights, row), max(most, cost)
        else:
            first, second = node + 1, tree.skip[node + 1]
            total = costs.node_sum[first] + costs.node_sum[second]
            most = max(costs.node_max[first], costs.node_max[second])
        costs.node_sum[node], costs.node_max[node] = total, most


@kernel
def _seed(tree: Tree, costs: _Costs, draws: Floats, rows: Ints, nodes: Ints) -> None:
    for step in range(1, len(rows)):
        _adopt(tree, costs, rows[step - 1], nodes)
        best = -1.0
        for trial in range(draws.shape[1]):
            row = _draw(tree, costs, draws[step, trial])
            saving = _saving(tree, costs, row, nodes)
            # Two points of a lone pair save exactly the same; rounding must not choose between them.
            if saving > best * (1 + 1e-9):
                best, rows[step] = saving, row
