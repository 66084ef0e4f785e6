"""Nearest neighbours from the spatial index."""

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.kernels.jit import inline, kernel
from cluster_cli.kernels.threads import map_chunks
from cluster_cli.kernels.tree import MAX_DEPTH, Tree, box_distance2, distance2, is_leaf


def nearest(tree: Tree, queries: Floats, k: int, within: float = np.inf) -> tuple[Floats, Ints]:
    """The distances to each query's `k` nearest points, nearest first, and their rows in `tree.points`.

    A query that is in the tree finds itself. Queries run fastest in spatial order, as `tree.points` is.
    Places that no point closer than `within` fills have that distance, and row 0.
    """
    queries = np.ascontiguousarray(queries)
    shape = len(queries), min(k, len(tree.points))
    distances, rows = np.full(shape, within**2), np.zeros(shape, np.int64)

    def search(start: int, stop: int) -> None:
        stack, bounds = np.empty(MAX_DEPTH, np.int64), np.empty(MAX_DEPTH)
        _search(tree, queries[start:stop], distances[start:stop], rows[start:stop], stack, bounds)

    map_chunks(search, len(queries), 8192)
    return np.sqrt(distances, out=distances), rows


@inline
def _insert(distances: Floats, rows: Ints, distance: float, row: int) -> None:
    place = len(rows) - 1
    while place > 0 and distances[place - 1] > distance:
        distances[place], rows[place] = distances[place - 1], rows[place - 1]
        place -= 1
    distances[place], rows[place] = distance, row


@kernel
def _search(tree: Tree, queries: Floats, distances: Floats, rows: Ints, stack: Ints, bounds: Floats) -> None:
    last = distances.shape[1] - 1
    for query in range(len(queries)):
        stack[0], bounds[0], top = 0, 0.0, 0
        while top >= 0:
            node = stack[top]
            if bounds[top] >= distances[query, last]:
                top -= 1
            elif is_leaf(tree, node):
                for row in range(tree.start[node], tree.stop[node]):
                    distance = distance2(queries, query, tree.points, row, tree.axes)
                    if distance < distances[query, last]:
                        _insert(distances[query], rows[query], distance, row)
                top -= 1
            else:
                near, far = node + 1, tree.skip[node + 1]
                to_near = box_distance2(tree, near, queries, queries, query)
                to_far = box_distance2(tree, far, queries, queries, query)
                if to_far < to_near:
                    near, far, to_near, to_far = far, near, to_far, to_near
                stack[top], bounds[top], stack[top + 1], bounds[top + 1] = far, to_far, near, to_near
                top += 1
