"""The settings of `kmeans`: restarts compete on a sample, and the best is finished on every galaxy."""

from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Floats, Ints, Rows, spread_rows
from cluster_cli.methods.base import Clustering, Method
from cluster_cli.methods.checks import require_between, require_distinct
from cluster_cli.methods.kmeans.constants import MAX_ITERATIONS, RESTART_ROWS, RESTART_ROWS_PER_CENTRE
from cluster_cli.methods.kmeans.fitting import KMeansFit, Lloyd
from cluster_cli.sky.field import Field

MAX_RESTARTS = 10_000


@dataclass(frozen=True)
class KMeans(Method):
    k: int
    restarts: int = 10

    name = "kmeans"

    def __post_init__(self) -> None:
        require_between("-k", self.k, 1)
        require_between("--restarts", self.restarts, 1, MAX_RESTARTS)

    def fit(self, field: Field, seed: int) -> Clustering:
        lloyd = Lloyd(field.points)
        sample = field.points[self.sample_rows(len(field.points))]
        fit = lloyd.finish(self.start(sample, seed, lloyd if len(sample) == len(field.points) else None))
        return self.describe(lloyd.labels(fit.centres), fit).ranked()

    def sample_rows(self, n: int) -> Rows:
        """The rows on which the restarts compete."""
        return spread_rows(n, max(RESTART_ROWS, RESTART_ROWS_PER_CENTRE * self.k))

    def start(self, sample: Floats, seed: int, lloyd: Lloyd | None = None) -> Floats:
        """The centres of the best restart. `lloyd` is the sample's, if that is at hand."""
        require_distinct(sample, self.k)
        rng = np.random.default_rng(seed)
        return (lloyd or Lloyd(sample)).coarsened(self.k).best_fit(self.k, rng, self.restarts, "Restarts").centres

    def describe(self, labels: Ints, fit: KMeansFit) -> Clustering:
        return Clustering(
            labels,
            fit.centres,
            unconverged=np.full(self.k, not fit.converged),
            parameters={"k": self.k, "restarts": self.restarts},
            statistics={"inertia": fit.inertia},
            notes=() if fit.converged else (f"The centres still crept after {MAX_ITERATIONS:,} iterations.",),
        )
