"""k-means over the spatial index: restarts, the stopping rule and the sharing of work between threads."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.kernels.threads import thread_map
from cluster_cli.kernels.tree import Tree, build_tree, in_input_order
from cluster_cli.methods.kmeans.constants import CORESET_POINTS_ACROSS, MAX_ITERATIONS, SETTLED, SMALLEST_CORESET, STILL
from cluster_cli.methods.kmeans.lloyd import COUNT, INERTIA, LEAF, NO_LABELS, iterate, move_centres
from cluster_cli.methods.kmeans.node_moments import UNWEIGHTED, NodeMoments, coreset
from cluster_cli.methods.kmeans.seeding import seed_centres
from cluster_cli.sky.order import canonical_tree

_THREADED_POINTS = 100_000
_PARTS = 8


@dataclass(frozen=True)
class KMeansFit:
    centres: Floats
    inertia: float
    iterations: int
    converged: bool


class Lloyd:
    """Points indexed once, for any number of fits."""

    def __init__(self, points: Floats, weights: Floats = UNWEIGHTED, order: Ints | None = None) -> None:
        self.tree = build_tree(points, LEAF) if order is None else canonical_tree(points, order, LEAF)
        self.moments = NodeMoments.of(self.tree, weights)
        self.variance = float(self.moments.scatter[0] / self.moments.counts[0]) / points.shape[1]
        self.roots = _subtrees(self.tree, 0, max(_THREADED_POINTS, len(points) // _PARTS))

    def tally(self, centres: Floats, labels: Ints = NO_LABELS) -> Floats:
        """Each centre's sums over its points. The tallies of disjoint sets of points add."""
        parts = thread_map(lambda root: iterate(self.tree, self.moments, root, centres, labels=labels)[0], self.roots)
        return sum(parts[1:], parts[0])

    def labels(self, centres: Floats) -> Ints:
        labels = np.empty(len(self.tree.points), np.int64)
        self.tally(centres, labels)
        return in_input_order(self.tree, labels)

    def fit(self, start: Floats, tolerance: float = STILL, max_iterations: int = MAX_ITERATIONS) -> KMeansFit:
        """Lloyd's iteration from `start`, which has no more centres than there are distinct points."""
        centres, limit = np.array(start, order="C"), tolerance * self.variance
        if len(self.roots) == 1:
            tally, taken = iterate(self.tree, self.moments, 0, centres, max_iterations, limit)
        else:
            tally, taken = descend(self.tally, centres, max_iterations, limit)
        inertia = float(tally[:, INERTIA].sum())
        if not tally[:, COUNT].all() and inertia > 0:
            # A centre that has lost all its points starts again at the worst-served one.
            misses = self.tree.points - centres[self.labels(centres)[self.tree.order]]
            centres[np.argmin(tally[:, COUNT])] = self.tree.points[np.argmax(np.sum(misses**2, axis=1))]
            if misses.any():
                return self.fit(centres, tolerance, max_iterations)
        return KMeansFit(centres, inertia, taken, taken < max_iterations)

    def finish(self, start: Floats) -> KMeansFit:
        """From a start that has `SETTLED` to a fixed point."""
        return self.fit(descend_with_momentum(self.tally, start, STILL * self.variance))

    def best_fit(self, k: int, rng: np.random.Generator, restarts: int, label: str = "") -> KMeansFit:
        """The best of several starts, each run until it has `SETTLED`."""

        def run(own: np.random.Generator) -> KMeansFit:
            return self.fit(seed_centres(self.tree, k, own, self.moments.weights), SETTLED)

        return lowest(thread_map(run, rng.spawn(restarts), label))

    def coarsened(self, k: int) -> "Lloyd":
        """Fewer, heavier points that are as good for placing `k` centres roughly, if there are so many to spare."""
        splits = max(k * CORESET_POINTS_ACROSS ** len(self.tree.axes), SMALLEST_CORESET)
        return Lloyd(*coreset(self.tree, self.moments, splits)) if splits < len(self.tree.skip) else self


def descend(tally_at: Callable[[Floats], Floats], centres: Floats, steps: int, tolerance: float) -> tuple[Floats, int]:
    """`lloyd.iterate` for points that are spread over threads or machines."""
    tally, taken, shift = tally_at(centres), 0, np.inf
    while taken < steps and shift > tolerance:
        shift = move_centres(centres, tally)
        tally, taken = tally_at(centres), taken + 1
    return tally, taken


def descend_with_momentum(tally_at: Callable[[Floats], Floats], start: Floats, tolerance: float) -> Floats:
    """Centres at or near a fixed point, by Lloyd's steps with momentum, which is dropped if the inertia rises.

    In a large, smooth field plain steps creep the same way hundreds of times.
    """
    trial, centres, inertia, streak = start, start, np.inf, 0
    for _ in range(MAX_ITERATIONS):
        tally, means = tally_at(trial), trial.copy()
        if streak and (tally[:, INERTIA].sum() > inertia * (1 + 1e-12) or not tally[:, COUNT].all()):
            trial, inertia, streak = centres, np.inf, 0
            continue
        if move_centres(means, tally) <= tolerance:
            return means
        trial = means + streak / (streak + 3) * (means - centres)
        centres, inertia, streak = means, tally[:, INERTIA].sum(), streak + 1
    return centres


def lowest(fits: list[KMeansFit]) -> KMeansFit:
    """The first of the fits whose inertia is, up to rounding, the least."""
    least = min(fit.inertia for fit in fits)
    return next(fit for fit in fits if fit.inertia <= least * (1 + 1e-10))


def _subtrees(tree: Tree, node: int, largest: int) -> list[int]:
    if tree.stop[node] - tree.start[node] <= largest:
        return [node]
    return _subtrees(tree, node + 1, largest) + _subtrees(tree, int(tree.skip[node + 1]), largest)
