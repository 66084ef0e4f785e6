"""Which clusters may be the same, which are taken to be, and how many would be by chance."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np
from scipy.spatial import KDTree

from cluster_cli.arrays import Bools, Floats, Ints
from cluster_cli.errors import ClusterError
from cluster_cli.kernels.threads import thread_count
from cluster_cli.report.matching.assignment import best_pairs
from cluster_cli.sky.cosmology import Cosmology
from cluster_cli.sky.lengths import Length
from cluster_cli.sky.sphere import chord, east_north, separation

_MOST_NEIGHBOURS = 20_000_000  # about 2 GB
_UNRELATED = 1 / 3  # the mean square of an offset that is uniform within its limit
_MOVES = 2.0, 4.0  # in radii: clear of a cluster's own partner, and still in its part of the survey
_MOVED_CLUSTERS, _MOST_TRIALS = 100_000, 100


@dataclass(frozen=True)
class Places:
    vectors: Floats
    z: Floats  # NaN where there is none

    def __len__(self) -> int:
        return len(self.z)

    def take(self, rows: Ints | Bools) -> "Places":
        return Places(self.vectors[rows], self.z[rows])

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.vectors, balanced_tree=False)


@dataclass(frozen=True)
class Pairs:
    found: Ints
    known: Ints
    degrees: Floats
    z: Floats  # that gives the scale: the known cluster's, or else the found one's
    dz: Floats  # found less known, over 1 + z of the known

    def __len__(self) -> int:
        return len(self.found)

    def take(self, rows: Ints | Bools) -> "Pairs":
        return Pairs(*(values[rows] for values in vars(self).values()))


@dataclass(frozen=True)
class Tolerance:
    radius: Length
    dz: float
    cosmology: Cosmology

    def degrees(self, z: Floats) -> Floats:
        """NaN where a length in Mpc has no distance to go by."""
        if not self.radius.is_physical:
            return np.full(len(z), self.radius.degrees)
        return self.radius.mpc / self.cosmology.mpc_per_degree(np.where(z > 0, z, np.nan))

    def candidates(self, found: Places, known: Places) -> Pairs:
        """Every pair that lies within both limits."""
        reach = self.degrees(known.z)
        of_known, of_found = self._neighbours(known, reach, found)
        if len(unscaled := np.flatnonzero(np.isnan(reach))):
            seeking, sought = self._neighbours(found, self.degrees(found.z), known.take(unscaled))
            of_found, of_known = np.append(of_found, seeking), np.append(of_known, unscaled[sought])
        found_z, known_z = found.z[of_found], known.z[of_known]
        dz = (found_z - known_z) / (1 + known_z)
        kept = ~(abs(dz) > self.dz)
        of_found, of_known, z = of_found[kept], of_known[kept], np.where(known_z > 0, known_z, found_z)[kept]
        return Pairs(of_found, of_known, separation(found.vectors[of_found], known.vectors[of_known]), z, dz[kept])

    def _neighbours(self, centres: Places, degrees: Floats, others: Places) -> tuple[Ints, Ints]:
        rows = centres.tree.indices  # In this order, each search finds its part of the tree in the processor's cache.
        rows = rows[np.isfinite(degrees[rows])]
        circles = centres.vectors[rows], chord(degrees[rows])
        counts = others.tree.query_ball_point(*circles, return_length=True, workers=thread_count())
        if counts.sum() > _MOST_NEIGHBOURS:
            raise ClusterError(f"--radius {self.radius} takes in {counts.mean():,.0f} clusters around each; lower it")
        lists = others.tree.query_ball_point(*(values[counts > 0] for values in circles))
        order = np.argsort(rows := np.repeat(rows, counts), kind="stable")
        return rows[order], np.fromiter(chain.from_iterable(lists), np.int64)[order]

    def pairs(self, found: Places, known: Places) -> Pairs:
        """The most there can be; and of those, the ones with the least squared offsets, in units of their limits."""
        near = self.candidates(found, known)
        costs = (near.degrees / self.degrees(near.z)) ** 2 + np.nan_to_num((near.dz / self.dz) ** 2, nan=_UNRELATED)
        return near.take(best_pairs(near.found, near.known, costs))

    def by_chance(self, found: Places, known: Places, scale_z: Floats) -> float:
        """The mean number of pairs once each known cluster is moved a few radii, which are those at `scale_z`."""
        rng, reach = np.random.default_rng(0), np.radians(np.nan_to_num(self.degrees(scale_z)))[:, None]
        east, north = east_north(known.vectors)
        counts = []
        for _ in range(np.clip(_MOVED_CLUSTERS // max(len(found), len(known), 1), 1, _MOST_TRIALS)):
            angle = np.minimum(reach * rng.uniform(*_MOVES, reach.shape), np.pi)
            bearing = rng.uniform(0, 2 * np.pi, reach.shape)
            moved = known.vectors * np.cos(angle) + (east * np.sin(bearing) + north * np.cos(bearing)) * np.sin(angle)
            counts.append(len(self.pairs(found, replace(known, vectors=moved))))
        return float(np.mean(counts))
