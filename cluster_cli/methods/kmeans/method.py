"""The settings of `kmeans`: restarts compete on a sample, and the best is finished on every galaxy."""

from dataclasses import dataclass, replace
from functools import partial
from operator import methodcaller

import numpy as np

from cluster_cli import progress
from cluster_cli.arrays import Floats, Ints, spread_rows
from cluster_cli.methods.base import Method
from cluster_cli.methods.checks import require_between, require_distinct
from cluster_cli.methods.clustering import Clustering
from cluster_cli.methods.kmeans.constants import MAX_ITERATIONS, RESTART_ROWS, RESTART_ROWS_PER_CENTRE, STILL
from cluster_cli.methods.kmeans.descent import INERTIA, Descent, descend
from cluster_cli.methods.kmeans.fitting import KMeansFit, Lloyd
from cluster_cli.methods.survey import OVERVIEW, Tiles
from cluster_cli.sky.field import Field
from cluster_cli.sky.order import canonical_order, canonical_sample

MAX_RESTARTS = 10_000


@dataclass(frozen=True)
class KMeans(Method):
    k: int
    restarts: int = 10

    name = "kmeans"

    def check(self) -> None:
        require_between("-k", self.k, 1)
        require_between("--restarts", self.restarts, 1, MAX_RESTARTS)

    def fit(self, field: Field, seed: int) -> Clustering:
        order = canonical_order(field.points)
        lloyd = Lloyd(field.points, order=order)
        rows = order[spread_rows(len(order), self.sample_size)]
        sample = lloyd if len(rows) == len(order) else Lloyd(field.points.take(rows, axis=0))
        del order, rows
        fit = lloyd.fit(self.start(sample, seed))
        del sample
        return self.describe(lloyd.labels(fit.centres), fit).ranked()

    @property
    def obstacle_to_tiles(self) -> str:
        return ""

    def fit_tiles(self, tiles: Tiles, seed: int) -> Clustering:
        """Each round, every part sums its statistics and the centres are updated from them all."""
        start = tiles.on_sample(partial(self._start_on, seed), self.sample_size, "Restarts")
        on_parts = tiles.indexed(_lloyd)
        descent = Descent.starting(start, STILL * tiles.sample(OVERVIEW).points.var(axis=0).mean())
        with progress.task("Iterating") as advance:

            def tally_at(centres: Floats) -> Floats:
                advance(1)
                return np.asarray(sum(on_parts(methodcaller("tally", centres))))

            tally, converged = descend(tally_at, descent)
        fit = KMeansFit(descent.centres, float(tally[:, INERTIA].sum()), converged)
        assigned = tiles.assign(partial(_nearest, fit.centres))
        return replace(self.describe(assigned.labels, fit), fragments=assigned.fragments).ranked()

    @property
    def sample_size(self) -> int:
        """Of the rows on which the restarts compete."""
        return max(RESTART_ROWS, RESTART_ROWS_PER_CENTRE * self.k)

    def start(self, sample: Lloyd, seed: int) -> Floats:
        """The centres of the best restart."""
        require_distinct(sample.tree.points, self.k)
        return sample.coarsened(self.k).best_fit(self.k, np.random.default_rng(seed), self.restarts, "Restarts").centres

    def describe(self, labels: Ints, fit: KMeansFit) -> Clustering:
        return Clustering(
            labels,
            fit.centres,
            unconverged=np.full(self.k, not fit.converged),
            parameters={"k": self.k, "restarts": self.restarts},
            statistics={"inertia": fit.inertia},
            notes=() if fit.converged else (f"The centres still crept after {MAX_ITERATIONS:,} iterations.",),
        )

    def _start_on(self, seed: int, sample: Field) -> Floats:
        return self.start(Lloyd(canonical_sample(sample).points), seed)


def _lloyd(field: Field) -> Lloyd:
    return Lloyd(field.points)


def _nearest(centres: Floats, field: Field) -> Clustering:
    return Clustering(Lloyd(field.points).labels(centres))
