"""k-means over the spatial index: restarts, the stopping rule and the sharing of work between threads."""

from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.kernels.threads import thread_map
from cluster_cli.kernels.tree import build_tree, in_input_order, subtrees
from cluster_cli.methods.kmeans.constants import CORESET_POINTS_ACROSS, MAX_ITERATIONS, SETTLED, SMALLEST_CORESET, STILL
from cluster_cli.methods.kmeans.descent import COUNT, INERTIA, Descent, descend
from cluster_cli.methods.kmeans.lloyd import LEAF, NO_LABELS, iterate
from cluster_cli.methods.kmeans.node_moments import UNWEIGHTED, NodeMoments, coreset
from cluster_cli.methods.kmeans.seeding import seed_centres
from cluster_cli.sky.order import canonical_tree

_THREADED_POINTS = 100_000
_PARTS = 8


@dataclass(frozen=True)
class KMeansFit:
    centres: Floats
    inertia: float
    converged: bool


class Lloyd:
    """Points indexed once, for any number of fits."""

    def __init__(self, points: Floats, weights: Floats = UNWEIGHTED, order: Ints | None = None) -> None:
        self.tree = build_tree(points, LEAF) if order is None else canonical_tree(points, order, LEAF)
        self.moments = NodeMoments.of(self.tree, weights)
        self.variance = float(self.moments.scatter[0] / self.moments.counts[0]) / points.shape[1]
        self.roots = subtrees(self.tree, max(_THREADED_POINTS, len(points) // _PARTS))

    def tally(self, centres: Floats, labels: Ints = NO_LABELS) -> Floats:
        """Each centre's sums over its points. The tallies of disjoint sets of points add."""
        at_rest = Descent.starting(centres)
        parts = thread_map(lambda root: iterate(self.tree, self.moments, root, at_rest, labels=labels)[0], self.roots)
        return sum(parts[1:], parts[0])

    def labels(self, centres: Floats) -> Ints:
        labels = np.empty(len(self.tree.points), np.int64)
        self.tally(centres, labels)
        return in_input_order(self.tree, labels)

    def fit(self, start: Floats, tolerance: float = 0, max_iterations: int = MAX_ITERATIONS) -> KMeansFit:
        """From no more centres than there are distinct points, to a fixed point or to a `Descent.tolerance`."""
        descent = Descent.starting(start, STILL * self.variance, tolerance)
        if len(self.roots) == 1:
            tally, converged = iterate(self.tree, self.moments, 0, descent, max_iterations)
        else:
            tally, converged = descend(self.tally, descent, max_iterations)
        centres, inertia = descent.centres, float(tally[:, INERTIA].sum())
        if not tally[:, COUNT].all() and inertia > 0:
            # A centre that has lost all its points starts again at the worst-served one.
            misses = self.tree.points - centres[self.labels(centres)[self.tree.order]]
            centres[np.argmin(tally[:, COUNT])] = self.tree.points[np.argmax(np.sum(misses**2, axis=1))]
            if misses.any():
                return self.fit(centres, tolerance, max_iterations)
        return KMeansFit(centres, inertia, converged)

    def best_fit(self, k: int, rng: np.random.Generator, restarts: int, label: str = "") -> KMeansFit:
        """The best of several starts, each run until it has `SETTLED`."""

        def run(own: np.random.Generator) -> KMeansFit:
            return self.fit(seed_centres(self.tree, k, own, self.moments.weights), SETTLED)

        return lowest(thread_map(run, rng.spawn(restarts), label))

    def coarsened(self, k: int) -> "Lloyd":
        """Fewer, heavier points that are as good for placing `k` centres roughly, if there are so many to spare."""
        splits = max(k * CORESET_POINTS_ACROSS ** len(self.tree.axes), SMALLEST_CORESET)
        return Lloyd(*coreset(self.tree, self.moments, splits)) if splits < len(self.tree.skip) else self


def lowest(fits: list[KMeansFit]) -> KMeansFit:
    """The first of the fits whose inertia is, up to rounding, the least."""
    least = min(fit.inertia for fit in fits)
    return next(fit for fit in fits if fit.inertia <= least * (1 + 1e-10))
