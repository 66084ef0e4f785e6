"""Clusters of many thousands. The search's seeds are too small to see them, and its patches cut them up.

A thinned Poisson process follows the same model, so they are fitted on a sample in which they are of a usual size.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cluster_cli.kernels.threads import map_chunks
from cluster_cli.kernels.tree import in_input_order
from cluster_cli.methods.find.constants import LEARNING_GALAXIES
from cluster_cli.methods.find.density import Records
from cluster_cli.methods.find.fit import HaloFit
from cluster_cli.methods.find.learning import first_look, learn_population
from cluster_cli.methods.find.population import Population
from cluster_cli.methods.find.search import Found, memberships, search
from cluster_cli.methods.find.tracers import Tracers
from cluster_cli.sky.cosmology import Cosmology
from cluster_cli.sky.patches import in_patches

_GLANCE, _LARGEST_SAMPLE = 5000, 300_000
_FEW_HALOES = 1 / 300  # for each galaxy: more than this are no giants, nor their pieces
_GIANT, _WELL_SAMPLED = 4000, 1500  # members
_STANDS_OUT = 4.0  # a halo so much denser than the giants' model, at most of its members, was lost by the sample
_BY_CHANCE = 8  # members: a first look finds smaller groups in any crowd
_MOST_LOST = 0.001  # of the galaxies
_CHUNK = 1 << 16


@dataclass(frozen=True)
class Giants:
    """The population and the haloes of a sample, which holds one galaxy in `thinning`."""

    population: Population
    haloes: Records
    thinning: float

    @classmethod
    def of(cls, sample: Tracers, count: int, cosmology: Cosmology) -> "Giants":
        patches = sample[in_patches(sample.vectors, LEARNING_GALAXIES)].distinct()[0]
        population = learn_population(patches, first_look(patches, cosmology))
        return cls(population, search(sample, population).haloes, count / len(sample))

    @property
    def typical_richness(self) -> float:
        """Of the median member's cluster, in the whole catalog."""
        richness = np.append(self.haloes["richness"], 1)
        return self.thinning * float(np.quantile(richness, 0.5, weights=richness, method="inverted_cdf"))

    def explain(self, galaxies: Tracers, seen: HaloFit) -> bool:
        """Whether they account for the haloes that were `seen` among these unthinned galaxies."""
        fit = HaloFit(galaxies, self.population, self.haloes)
        expected = self.thinning * in_input_order(fit.tree, fit.absolute_density)[seen.tree.order]
        stands_out = seen.membership * seen.absolute_density > _STANDS_OUT * expected
        members, unexplained = (
            np.bincount(seen.claims["halo"] + 1, seen.membership * counted) for counted in (True, stands_out)
        )
        return bool(members[unexplained > np.maximum(members / 2, _BY_CHANCE)].sum() < _MOST_LOST * len(galaxies))

    def assign(self, galaxies: Callable[[slice], Tracers], count: int) -> Found:
        labels, membership = np.empty(count, np.int64), np.empty(count)

        def assign_rows(start: int, stop: int) -> None:
            found = memberships(HaloFit(galaxies(slice(start, stop)), self.population, self.haloes))
            labels[start:stop], membership[start:stop] = found.labels, found.membership

        map_chunks(assign_rows, count, _CHUNK, "Placing galaxies")
        haloes = self.haloes.copy()
        for name in ("richness", "log_ratio", "log_odds"):
            haloes[name] *= self.thinning
        return Found(haloes, labels, membership)


def find_giants(
    patches: Tracers, seen: HaloFit, count: int, sampled: Callable[[int], Tracers], cosmology: Cosmology
) -> Giants | None:
    """If they are all that a catalog of `count` holds. `seen` is the first look at its `patches`."""
    if count < 2 * _GLANCE or len(seen.haloes) > _FEW_HALOES * len(patches):
        return None
    giants = Giants.of(sampled(_GLANCE), count, cosmology)
    if giants.typical_richness < _GIANT:
        return None
    enough = min(int(count * _WELL_SAMPLED / giants.typical_richness), _LARGEST_SAMPLE)
    if enough > _GLANCE:
        giants = Giants.of(sampled(enough), count, cosmology)
    return giants if giants.explain(patches, seen) else None
