"""W_K: how tightly a clusterer packs one set of points at each K."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.methods.base import Method
from cluster_cli.methods.clustering import cluster_means
from cluster_cli.methods.gap.constants import SETTLED
from cluster_cli.methods.kmeans import KMeans
from cluster_cli.methods.kmeans.fitting import Lloyd
from cluster_cli.methods.kmeans.seeding import seed_centres
from cluster_cli.sky.field import Field

CLUSTERERS = ("kmeans", "gmm", "mst")


@dataclass(frozen=True)
class Clusterer:
    name: str
    metric: str

    def at(self, k: int) -> Method:
        """The method that labels the catalog once K is known."""
        if self.name == "gmm":
            from cluster_cli.methods.gmm import GaussianMixture

            return GaussianMixture(k=k, models=("VVV",))
        if self.name == "mst":
            from cluster_cli.methods.mst import SpanningTree

            return SpanningTree(k=k, min_members=1)
        return KMeans(k)

    def dispersions(self, field: Field, points: Floats, ks: Ints, rng: np.random.Generator) -> Floats:
        """From one start at each K, for `points` in the space of `field`."""
        if self.name == "kmeans":
            lloyd = Lloyd(points)
            starts = seed_centres(lloyd.tree, int(ks.max()), rng)
            fits = (lloyd.fit(starts[:k], SETTLED) for k in ks)
            if self.metric == "sqeuclidean":
                return np.array([fit.inertia for fit in fits])
            partitions: Iterator[Ints] = (lloyd.labels(fit.centres) for fit in fits)
        elif self.name == "mst":
            from cluster_cli.methods.mst.spanning import cut_into, spanning_tree

            ends, lengths = spanning_tree(points)
            partitions = (cut_into(ends, lengths, k) for k in ks)
        else:
            from cluster_cli.methods.gmm.partitions import partitions as mixture_partitions

            partitions = mixture_partitions(points, field.is_curved, ks, rng)
        return np.array([self.within(points, labels) for labels in partitions])

    def within(self, points: Floats, labels: Ints) -> float:
        if self.metric != "sqeuclidean":
            from cluster_cli.methods.gap.pair_distances import pair_dispersion

            return pair_dispersion(points, labels, self.metric)
        return float(np.sum((points - cluster_means(points, labels)[labels]) ** 2))
