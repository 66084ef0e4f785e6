"""A large catalog is searched in blocks of sky, side by side, so that memory holds only a few fits at once."""

import numpy as np

from cluster_cli.arrays import Floats, Ints, row_type, spread_rows
from cluster_cli.catalog.schema import FIELD_GALAXY
from cluster_cli.kernels.threads import thread_map
from cluster_cli.kernels.tree import build_tree, leaves
from cluster_cli.methods.clustering import Clustering
from cluster_cli.methods.survey import Labeller, OnePiece
from cluster_cli.parts.stitching import Share, is_local, side_by_side, stitched

# A block holds a hundred times the galaxies within one's margin, so that its own margin adds about a quarter.
# Under five times, the margin would be most of the work. Memory caps both the block and its first margin.
_ROOMY, _CRAMPED = 100, 5
FEWEST_GALAXIES, MOST_GALAXIES = 60_000, 200_000
_MOST_IN_MARGIN = 150_000
_SAMPLE = 20_000
_LARGEST_SHARE = 0.7  # of the catalog: the first cut adds little margin, and employs a second thread
_CUT_OFF = 0.8  # of the margin: a cluster with a member so far out may go on beyond it


class _Boxes:
    """The leaves of a coarse index, the fullest first, so that the threads finish together."""

    def __init__(self, points: Floats, size: int) -> None:
        tree = build_tree(points, size)
        nodes = leaves(tree)
        nodes = nodes[np.argsort(tree.start[nodes] - tree.stop[nodes], kind="stable")]
        self.points, self.low, self.high = points, tree.low[nodes], tree.high[nodes]
        self.rows = [tree.order[tree.start[node] : tree.stop[node]] for node in nodes]

    def margin_holding(self, block: int, sample: Floats, share: float) -> float:
        """The margin that would hold this share of all the points, judged from a sample of them."""
        gaps = self._gaps(block, sample, sample)
        gaps, held = np.sort(gaps[gaps > 0]), max(int(share * len(sample)), 1)
        return float(gaps[held]) if held < len(gaps) else np.inf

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


class Blocks(OnePiece):
    def search(self, label: Labeller, margin: float) -> Clustering:
        field, distance = self.field, self.field.projection.distance(margin)
        sample = field.points[spread_rows(self.count, _SAMPLE)]
        size = _block_size(self.count, sample, distance)
        if self.count <= size:
            return label(field)
        boxes = _Boxes(field.points, size)

        def search_block(block: int) -> tuple[Clustering, Ints]:
            """Its share, and its ties as pairs of a label and a galaxy."""
            own = boxes.rows[block]
            reach = min(distance, boxes.margin_holding(block, sample, _MOST_IN_MARGIN / self.count))
            while True:
                foreign, gaps = boxes.around(block, reach)
                rows = np.append(own, foreign)
                found = label(part := field.take(rows))
                outermost = found.labels[len(own) :][gaps > _CUT_OFF * reach]
                if not np.isin(outermost[is_local(found)[outermost]], found.labels[: len(own)]).any():
                    share = Share.of(found, part, len(own))
                    return share.clustering, np.column_stack([share.tie_labels, rows[share.tie_galaxies]])
                reach *= 2

        shares, ties = zip(*thread_map(search_block, range(len(boxes.rows)), "Finding clusters"), strict=True)
        first_labels = np.cumsum([0, *(share.n_labels for share in shares)])
        found = side_by_side(shares)
        del shares  # to make room for the galaxies in their own order
        places = np.empty(self.count, row_type(self.count))
        places[np.concatenate(boxes.rows)] = np.arange(self.count, dtype=places.dtype)
        found = found.of_galaxies(places)

        labels, galaxies = np.vstack(ties).T
        pairs = np.column_stack([labels + np.repeat(first_labels[:-1], [*map(len, ties)]), found.labels[galaxies]])
        sizes = np.bincount(found.labels - FIELD_GALAXY, minlength=first_labels[-1] + 1)[1:]
        return stitched(found, sizes, pairs[pairs[:, 1] != FIELD_GALAXY])


def _block_size(count: int, sample: Floats, margin: float) -> int:
    if count <= FEWEST_GALAXIES:
        return count
    axes, centres = np.ascontiguousarray(sample.T), sample[spread_rows(len(sample), 20)]
    crowd = count * np.median([np.mean(np.sum((axes - at[:, None]) ** 2, axis=0) <= margin**2) for at in centres])
    roomy = min(max(_ROOMY * crowd, FEWEST_GALAXIES), _LARGEST_SHARE * count)
    return int(min(max(roomy, _CRAMPED * crowd), MOST_GALAXIES))
