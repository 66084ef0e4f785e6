"""The most pairs that a sparse graph allows, and of all such sets the cheapest.

scipy's assignments are dense, or sweep every column for each path. Here a search visits only its own neighbourhood.
"""

from heapq import heappop, heappush

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from cluster_cli.arrays import Bools, Floats, Ints


def most_pairs(left: Ints, right: Ints) -> int:
    """Edge i joins `left[i]` to `right[i]`."""
    return int(maximum_flow(*_network(*_nodes(left, right))).flow_value) if len(left) else 0


def best_pairs(left: Ints, right: Ints, costs: Floats) -> Ints:
    """The edges that are chosen, in rising order."""
    if not len(left):
        return np.empty(0, np.int64)
    left, right = _nodes(left, right)
    is_crowded = _crowded(left, right)
    # Dulmage and Mendelsohn: every largest matching takes the whole right of the crowded part, the whole left of the
    # rest, and no edge between the two. So the side that seeks is sure to find, and no search is spent in vain.
    edges = np.flatnonzero(is_crowded[left] == is_crowded[right])
    seekers, targets = np.where(is_crowded[left], [right, left], [left, right])[:, edges]
    order = np.lexsort((costs[edges], seekers))
    return np.sort(edges[order][_assigned(seekers[order], targets[order], costs[edges][order])])


def _nodes(left: Ints, right: Ints) -> tuple[Ints, Ints]:
    """Both sides in one numbering with no gaps, the left first."""
    left, right = (np.unique(side, return_inverse=True)[1] for side in (left, right))
    return left, right + left.max() + 1


def _network(left: Ints, right: Ints) -> tuple[csr_array, int, int]:
    """With its source, which feeds the left, and its sink."""
    n_left, source = left.max() + 1, int(right.max()) + 1
    tails = np.concatenate([left, np.full(n_left, source), np.arange(n_left, source)])
    heads = np.concatenate([right, np.arange(n_left), np.full(source - n_left, source + 1)])
    ends = tails.astype(np.int32), heads.astype(np.int32)
    return csr_array((np.ones(len(tails), np.int32), ends), shape=(source + 2, source + 2)), source, source + 1


def _crowded(left: Ints, right: Ints) -> Bools:
    """The nodes of the left that some largest matching leaves out, and their neighbours."""
    network, source, sink = _network(left, right)
    spare = (network - maximum_flow(network, source, sink).flow) > 0
    is_crowded = np.zeros(sink + 1, bool)
    is_crowded[breadth_first_order(spare, source, return_predecessors=False)] = True
    return is_crowded


def _assigned(seekers: Ints, targets: Ints, costs: Floats) -> list[int]:
    """An edge for every seeker, by shortest augmenting paths. The edges come by seeker, and then by cost."""
    n_nodes = max(seekers.max(), targets.max()) + 1
    starts = np.searchsorted(seekers, np.arange(n_nodes + 1)).tolist()
    seeker_of, target_of, cost_of = seekers.tolist(), targets.tolist(), costs.tolist()
    prices = [0.0] * n_nodes
    held: dict[int, int] = {}  # the edge by which each target is taken

    def place(newcomer: int) -> None:
        frontier: list[tuple[float, bool, int, int]] = []
        reached: dict[int, tuple[float, int, int]] = {}  # a target's distance, its edge and the target before it
        seeker, offset, target = newcomer, 0.0, -1
        while True:
            for edge in range(starts[seeker], starts[seeker + 1]):
                if (other := target_of[edge]) not in reached:
                    heappush(frontier, (offset + cost_of[edge] + prices[other], other in held, edge, target))
            while True:
                distance, is_held, edge, before = heappop(frontier)
                if (target := target_of[edge]) not in reached:
                    break
            reached[target] = distance, edge, before
            if not is_held:
                break
            seeker, offset = seeker_of[held[target]], distance - cost_of[held[target]] - prices[target]
        for other, (nearer, _, _) in reached.items():
            prices[other] += distance - nearer
        while target >= 0:
            _, held[target], target = reached[target]

    for newcomer in np.unique(seekers).tolist():
        place(newcomer)
    return list(held.values())
