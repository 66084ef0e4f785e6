"""The network of all pairs within a length, and the shortest paths through it (Brandes 2001)."""

from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cluster_cli import progress
from cluster_cli.arrays import Floats, Ints
from cluster_cli.kernels.jit import inline, kernel
from cluster_cli.kernels.threads import map_chunks, thread_map
from cluster_cli.kernels.tree import Tree, box_distance2, box_reach2, distance2, is_leaf

_Int32s = NDArray[np.int32]
_CHUNK = 2048
# The sources are dealt into this many shares whatever the threads, so that sums keep their order.
_SHARES = 4
_LINKS_A_CALL = 10**7
_INSIDE = 1 - 1e-14  # a box this far in is counted whole, however its points' distances would round


class Network(NamedTuple):
    """In the index's order: the neighbours of `row` are `neighbours[first[row] : first[row + 1]]`."""

    first: Ints
    neighbours: _Int32s


class _Walk(NamedTuple):
    """What is known of the paths from one source."""

    queue: _Int32s
    hops: _Int32s  # -1 until reached
    log_paths: Floats  # across a wide field there are more shortest paths than a float can count
    carried: Floats  # the paths to farther points that pass through this one


def degrees(tree: Tree, rows: Ints, length: float) -> Ints:
    """How many other points lie within `length` of each of these rows of the index."""
    nowhere = Network(np.empty(0, np.int64), np.empty(0, np.int32))
    counts = np.empty(len(rows), np.int64)
    map_chunks(lambda a, b: _look_around(tree, rows[a:b], length**2, counts[a:b], nowhere), len(rows), _CHUNK)
    return counts


def network_within(tree: Tree, length: float) -> Network:
    rows = np.arange(len(tree.points))
    counts = degrees(tree, rows, length)
    network = Network(np.append(0, np.cumsum(counts)), np.empty(counts.sum(), np.int32))
    map_chunks(lambda a, b: _look_around(tree, rows[a:b], length**2, counts[a:b], network), len(rows), _CHUNK)
    return network


def path_sums(network: Network, sources: Ints, links_reached: Ints) -> tuple[Floats, Floats]:
    """Summed over the sources, for each point: the shortest paths that pass through it, and its hops away."""
    n = len(network.first) - 1

    def from_share(share: int) -> Floats:
        sums = np.zeros((2, n))
        walk = _Walk(np.empty(n, np.int32), np.full(n, -1, np.int32), np.empty(n), np.empty(n))
        call = np.cumsum(links_reached[share::_SHARES]) // _LINKS_A_CALL
        for some in np.split(sources[share::_SHARES].copy(), np.flatnonzero(np.diff(call)) + 1):
            _add_paths(network, some, walk, sums[0], sums[1])
            advance(len(some))
        return sums

    with progress.task("Shortest paths", len(sources)) as advance:
        through, hops = reduce(np.add, thread_map(from_share, range(_SHARES)))
    return through, hops


@kernel
def _look_around(tree: Tree, rows: Ints, length2: float, counts: Ints, network: Network) -> None:
    """Count each row's neighbours, and list them too if the network has room for any."""
    is_listing = len(network.neighbours) > 0
    for place in range(len(rows)):
        row, node, count = rows[place], 0, 0
        while node < len(tree.skip):
            if box_distance2(tree, node, tree.points, tree.points, row) > length2:
                node = tree.skip[node]
                continue
            if not is_listing and box_reach2(tree, node, tree.points, tree.points, row) < length2 * _INSIDE:
                count += tree.stop[node] - tree.start[node] - (tree.start[node] <= row < tree.stop[node])
                node = tree.skip[node]
                continue
            if is_leaf(tree, node):
                for other in range(tree.start[node], tree.stop[node]):
                    if other != row and distance2(tree.points, row, tree.points, other, tree.axes) <= length2:
                        if is_listing:
                            network.neighbours[network.first[row] + count] = other
                        count += 1
            node += 1
        counts[place] = count


@inline
def _spread(network: Network, source: int, walk: _Walk) -> int:
    """Reach every point of the source's component, nearest first, and return their number."""
    queue, hops, log_paths, _ = walk
    queue[0], hops[source], log_paths[source] = source, 0, 0.0
    done, reached = 0, 1
    while done < reached:
        row = queue[done]
        done += 1
        for link in range(network.first[row], network.first[row + 1]):
            other = network.neighbours[link]
            if hops[other] < 0:
                queue[reached], hops[other], log_paths[other] = other, hops[row] + 1, log_paths[row]
                reached += 1
            elif hops[other] > hops[row]:
                log_paths[other] = np.logaddexp(log_paths[other], log_paths[row])
    return reached


@kernel
def _add_paths(network: Network, sources: Ints, walk: _Walk, through: Floats, hops_away: Floats) -> None:
    queue, hops, log_paths, carried = walk
    for source in sources:
        reached = _spread(network, source, walk)
        for place in range(reached - 1, 0, -1):
            row, total = queue[place], 0.0
            for link in range(network.first[row], network.first[row + 1]):
                other = network.neighbours[link]
                if hops[other] > hops[row]:
                    total += np.exp(log_paths[row] - log_paths[other]) * (1 + carried[other])
            carried[row] = total
            through[row] += total
            hops_away[row] += hops[row]
        for place in range(reached):
            hops[queue[place]] = -1
