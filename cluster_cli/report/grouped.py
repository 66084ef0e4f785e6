"""Sums and order statistics of many clusters at once."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cluster_cli.arrays import Bools, Floats, Ints

_ROW_BITS = 32


@dataclass(frozen=True)
class Grouped:
    """Each cluster's values, one cluster after another."""

    values: NDArray[Any]
    counts: Ints

    @classmethod
    def rows_of(cls, labels: Ints, n_clusters: int) -> "Grouped":
        """The members' row numbers."""
        # Sorting labels packed with their row numbers is several times faster than an argsort.
        rows = np.flatnonzero(labels >= 0)
        keys = labels[rows].astype(np.int64, copy=False)
        counts = np.bincount(keys, minlength=n_clusters)
        keys <<= _ROW_BITS
        keys |= rows
        keys.sort()
        keys &= (1 << _ROW_BITS) - 1
        return cls(keys, counts)

    @cached_property
    def bounds(self) -> Ints:
        """Where each cluster's values start, and where the last one's stop."""
        return np.concatenate([[0], self.counts.cumsum()])

    def batches(self, size: int) -> list[slice]:
        """Runs of clusters, at least one. Each has under `size` values, or else a single cluster."""
        half = size // 2
        is_cut = (np.diff(self.bounds[:-1] // half) > 0) | (self.counts[1:] > half)
        return [slice(*ends) for ends in pairwise([0, *(np.flatnonzero(is_cut) + 1).tolist(), len(self.counts)])]

    def of_clusters(self, clusters: slice) -> "Grouped":
        return Grouped(self.values[self.bounds[clusters.start] : self.bounds[clusters.stop]], self.counts[clusters])

    def between(self, start: int, stop: int) -> "Grouped":
        """The same clusters, with only this run of their values."""
        return Grouped(self.values[start:stop], np.diff(self.bounds.clip(start, stop)))

    def where(self, kept: Bools) -> "Grouped":
        return self if kept.all() else Grouped(self.values[kept], self.sums(kept).astype(np.int64))

    def spread(self, per_cluster: NDArray[Any]) -> NDArray[Any]:
        """A value for each cluster, repeated beside each of its `values`."""
        return per_cluster.repeat(self.counts, axis=-1)

    def sums(self, terms: NDArray[Any]) -> Floats:
        """Over each cluster, of terms that stand beside the `values`."""
        sums, is_filled = np.zeros(len(self.counts)), self.counts > 0
        sums[is_filled] = np.add.reduceat(terms, self.bounds[:-1][is_filled], dtype=float)
        return sums

    def sorting(self, values: Floats) -> "Grouped":
        """Sort, in place and cluster by cluster, values that stand beside these. Blanks are left out."""
        # Clusters are numbered by size, so equal ones come in runs, and a run is the rows of a matrix.
        for first, last in pairwise([*np.flatnonzero(np.diff(self.counts, prepend=-1)).tolist(), len(self.counts)]):
            values[self.bounds[first] : self.bounds[last]].reshape(last - first, self.counts[first]).sort()
        return Grouped(values, self.counts).where(np.isfinite(values))

    # These need sorted values, and give NaN for a cluster that has too few.

    def median(self) -> Floats:
        return (self._at((self.counts - 1) // 2) + self._at(self.counts // 2)) / 2

    def largest(self, but: int = 0) -> Floats:
        return np.where(self.counts > but, self._at(self.counts - 1 - but), np.nan)

    def gapper(self) -> Floats:
        """The standard deviation from weighted gaps (Beers, Flynn and Gebhardt 1990)."""
        # The sum of i (N - i) (v[i+1] - v[i]), regrouped by value.
        terms = np.arange(1.0, 2 * len(self.values), 2)
        terms -= self.spread(self.bounds[:-1] + self.bounds[1:])
        terms *= self.values - self.spread(self.median())
        pairs = np.where(self.counts > 1, self.counts * (self.counts - 1.0), np.nan)
        return np.asarray(np.sqrt(np.pi) * self.sums(terms) / pairs)

    def _at(self, ranks: Ints) -> Floats:
        found = self.values.take(self.bounds[:-1] + ranks, mode="clip") if len(self.values) else np.nan
        return np.where(self.counts > 0, found, np.nan)
