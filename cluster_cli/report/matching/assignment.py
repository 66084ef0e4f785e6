"""The most pairs that a sparse graph allows, and of all such sets the cheapest.

scipy's assignments are dense, or sweep every column for each path. Here a search visits only its own neighbourhood.
"""

from typing import NamedTuple

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints
from cluster_cli.kernels.jit import inline, kernel

_AT_A_TIME = 256  # Signals are heard between calls of the kernel.


class _Graph(NamedTuple):
    starts: Ints  # of each seeker's edges
    seekers: Ints
    targets: Ints
    costs: Floats


class _Search(NamedTuple):
    """Scratch space. The first four are of each target."""

    distance: Floats
    via: Ints  # the edge that reaches it
    before: Ints  # the target that that edge's seeker holds
    place: Ints  # in the heap; -1 once its distance is sure
    reached: Ints
    heap: Ints


def best_pairs(left: Ints, right: Ints, costs: Floats) -> Ints:
    """The edges that are chosen, in rising order. Edge i joins `left[i]` to `right[i]`."""
    edges, is_scarce = _assigned(left, right, costs)
    # Dulmage and Mendelsohn: where the left has too few to choose from, every largest matching takes all of those.
    # So there the right chooses instead, and the left's first comers lose their advantage.
    settled = edges[~is_scarce[right[edges]]]
    rivals = np.flatnonzero(~np.isin(left, left[settled]))
    return np.sort(np.append(settled, rivals[_assigned(right[rivals], left[rivals], costs[rivals])[0]]))


def _assigned(seekers: Ints, targets: Ints, costs: Floats) -> tuple[Ints, Bools]:
    """An edge for as many seekers as can have one; and the targets that were in reach of those that cannot."""
    order, n_targets = np.argsort(seekers, kind="stable"), targets.max(initial=0) + 1
    counts = np.bincount(seekers)
    graph = _Graph(np.append(0, np.cumsum(counts)), seekers[order], targets[order], costs[order])
    held, via, before, place, reached, heap = np.full((6, n_targets), -1, np.int64)
    search, prices = _Search(np.full(n_targets, np.inf), via, before, place, reached, heap), np.zeros(n_targets)
    newcomers = np.random.default_rng(0).permutation(np.flatnonzero(counts))  # A sweep would drive a shortage along.
    for start in range(0, len(newcomers), _AT_A_TIME):
        _augment(graph, newcomers[start : start + _AT_A_TIME], held, prices, search)
    return order[held[held >= 0]], np.isfinite(search.distance)


@kernel
def _augment(graph: _Graph, newcomers: Ints, held: Ints, prices: Floats, search: _Search) -> None:
    """Dijkstra's path from each newcomer to a free target. `held` is the edge by which each target is taken."""
    for newcomer in newcomers:
        seeker, offset, target, n_reached, n_waiting = newcomer, 0.0, -1, 0, 0
        while True:
            for edge in range(graph.starts[seeker], graph.starts[seeker + 1]):
                other = graph.targets[edge]
                distance = offset + graph.costs[edge] + prices[other]
                if search.distance[other] == np.inf:
                    search.reached[n_reached], search.place[other] = other, n_waiting
                    n_reached, n_waiting = n_reached + 1, n_waiting + 1
                if search.place[other] >= 0 and distance < search.distance[other]:
                    search.distance[other], search.via[other], search.before[other] = distance, edge, target
                    _rise(search, other, search.place[other])
            if not n_waiting:
                target = -1
                break
            n_waiting -= 1
            target = _pop(search, n_waiting)
            if held[target] < 0:
                break
            seeker = graph.seekers[held[target]]
            offset = search.distance[target] - graph.costs[held[target]] - prices[target]
        if target < 0:
            continue  # No later path can lead through what it reached, which stays marked as sure.
        length = search.distance[target]
        for number in range(n_reached):
            other = search.reached[number]
            prices[other] += max(length - search.distance[other], 0.0)
            search.distance[other] = np.inf
        while target >= 0:
            held[target], target = search.via[target], search.before[target]


@inline
def _rise(search: _Search, target: int, place: int) -> None:
    while place and search.distance[search.heap[(place - 1) // 2]] > search.distance[target]:
        parent = search.heap[(place - 1) // 2]
        search.heap[place], search.place[parent] = parent, place
        place = (place - 1) // 2
    search.heap[place], search.place[target] = target, place


@inline
def _pop(search: _Search, last: int) -> int:
    """The nearest target. Its hole sinks to a leaf, from which the last one rises."""
    heap, nearest, hole = search.heap, search.heap[0], 0
    while 2 * hole + 1 < last:
        child = 2 * hole + 1
        if child + 1 < last and search.distance[heap[child + 1]] < search.distance[heap[child]]:
            child += 1
        heap[hole], search.place[heap[child]] = heap[child], hole
        hole = child
    _rise(search, heap[last], hole)
    search.place[nearest] = -1
    return int(nearest)
