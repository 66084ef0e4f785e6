"""A large catalog is searched in blocks of sky, side by side, so that memory holds only a few fits at once."""

from collections.abc import Callable

import numpy as np

from cluster_cli.arrays import Floats, Ints, Rows, best_of_each, spread_rows
from cluster_cli.catalog.schema import FIELD_GALAXY
from cluster_cli.kernels.components import connected_components
from cluster_cli.kernels.threads import thread_map
from cluster_cli.kernels.tree import build_tree, leaves
from cluster_cli.methods.find.density import Records
from cluster_cli.methods.find.search import Found

# A block holds a hundred times the galaxies within one's margin, so that its own margin adds about a quarter.
# Memory caps that, but not below five times, where the margin would be most of the work.
_ROOMY, _CRAMPED = 100, 5
FEWEST_GALAXIES, MOST_GALAXIES = 60_000, 200_000
_LARGEST_SHARE = 0.7  # of the catalog: the first cut adds little margin, and employs a second thread
_CUT_OFF = 0.8  # of the margin: a cluster with a member so far out may go on beyond it


class _Blocks:
    """The leaves of a coarse index."""

    def __init__(self, points: Floats, size: int) -> None:
        tree = build_tree(points, size)
        nodes = leaves(tree)
        self.points, self.low, self.high = points, tree.low[nodes], tree.high[nodes]
        self.rows = np.split(tree.order, tree.start[nodes[1:]])

    def around(self, block: int, margin: float) -> tuple[Ints, Floats]:
        """The rows of other blocks within `margin` of this one, and their distances from it."""
        is_near = self._gaps(block, self.low, self.high) <= margin
        is_near[block] = False
        rows, gaps = [np.empty(0, np.int64)], [np.empty(0)]
        for other in np.flatnonzero(is_near):
            points = self.points[self.rows[other]]
            gap = self._gaps(block, points, points)
            rows.append(self.rows[other][gap <= margin])
            gaps.append(gap[gap <= margin])
        return np.concatenate(rows), np.concatenate(gaps)

    def _gaps(self, block: int, low: Floats, high: Floats) -> Floats:
        steps = np.maximum(np.maximum(self.low[block] - high, low - self.high[block]), 0)
        return np.asarray(np.sqrt(np.einsum("ij,ij->i", steps, steps)))


def in_blocks(points: Floats, margin: float, search: Callable[[Rows], Found]) -> Found:
    """What `search` would find among all rows, given that galaxies beyond `margin` have no say."""
    size = _block_size(points, margin)
    if len(points) <= size:
        return search(slice(None))
    blocks = _Blocks(points, size)
    labels, membership = np.empty(len(points), np.int64), np.empty(len(points))

    def search_block(block: int) -> tuple[Records, Ints, Ints]:
        """The haloes that have members in it, with the number of those and the row of the surest member of all."""
        own, reach = blocks.rows[block], margin
        while True:
            foreign, gaps = blocks.around(block, reach)
            rows = np.append(own, foreign)
            found = search(rows)
            kept, sizes = np.unique(found.labels[: len(own)], return_counts=True)
            kept, sizes = kept[kept >= 0], sizes[kept >= 0]
            if not np.isin(found.labels[len(own) :][gaps > _CUT_OFF * reach], kept).any():
                break
            reach *= 2
        renumbered = np.full(len(found.haloes) + 1, FIELD_GALAXY)
        renumbered[kept] = np.arange(len(kept))
        local = renumbered[found.labels]
        labels[own], membership[own] = local[: len(own)], found.membership[: len(own)]
        return (
            found.haloes[kept],
            sizes,
            rows[local >= 0][best_of_each(local[local >= 0], found.membership[local >= 0])],
        )

    haloes, sizes, surest = zip(*thread_map(search_block, range(len(blocks.rows)), "Finding clusters"), strict=True)
    counts = [len(part) for part in haloes]
    for own, first in zip(blocks.rows, np.cumsum(counts) - counts, strict=True):
        labels[own] += first * (labels[own] >= 0)

    # A halo that two blocks see is known by its surest member, and described by the block that has most of it.
    links = np.column_stack([np.arange(sum(counts)), labels[np.concatenate(surest)]])
    clusters = connected_components(len(links), links[links[:, 1] >= 0])
    described = np.concatenate(haloes)[best_of_each(clusters, np.concatenate(sizes))]
    return Found(described, np.append(clusters, FIELD_GALAXY)[labels], membership)


def _block_size(points: Floats, margin: float) -> int:
    if len(points) <= FEWEST_GALAXIES:
        return len(points)
    sample = points[spread_rows(len(points), 50_000)]
    centres = sample[spread_rows(len(sample), 20)]
    crowd = len(points) * np.median([np.mean(np.linalg.norm(sample - centre, axis=1) <= margin) for centre in centres])
    roomy = min(np.clip(_ROOMY * crowd, FEWEST_GALAXIES, MOST_GALAXIES), _LARGEST_SHARE * len(points))
    return int(max(roomy, _CRAMPED * crowd))
