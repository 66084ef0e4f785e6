"""The coarse level of the search, for clusters too large for the patches and parts that a catalog is cut into.

A thinned Poisson process follows the same model, so they are ordinary haloes in a sample of the whole catalog. Every
part then takes them as given.
"""

from dataclasses import dataclass, replace

import numpy as np

from cluster_cli.arrays import Bools
from cluster_cli.kernels.threads import map_chunks
from cluster_cli.kernels.tree import in_input_order
from cluster_cli.methods.find.claims import claims_on
from cluster_cli.methods.find.constants import GIANT, LEARNING_GALAXIES, SAMPLED_MEMBERS
from cluster_cli.methods.find.density import Records
from cluster_cli.methods.find.learning import learn
from cluster_cli.methods.find.population import Population
from cluster_cli.methods.find.records import indexed_galaxies
from cluster_cli.methods.find.tracers import Tracers, redshifts
from cluster_cli.methods.survey import Survey
from cluster_cli.sky.field import SkyField

_CHUNK = 1 << 16


@dataclass(frozen=True)
class Giants:
    """Their haloes and the population around them, both scaled up from the sample."""

    haloes: Records
    population: Population

    @classmethod
    def of(cls, survey: Survey, use_z: bool) -> "Giants | None":
        if survey.count <= LEARNING_GALAXIES:
            return None
        sample = survey.sample(int(np.clip(survey.count * SAMPLED_MEMBERS / GIANT, GIANT, LEARNING_GALAXIES)))
        fit, thinning = learn(Tracers.of(sample, use_z), sample.cosmology), survey.count / len(sample.points)
        haloes = fit.haloes[fit.haloes["richness"] > max(SAMPLED_MEMBERS, GIANT / thinning)]
        for name in ("richness", "log_ratio", "log_odds"):
            haloes[name] *= thinning
        # The outskirts that a usual halo leaves to the field are, for a giant, enough to pass for clusters.
        profile = replace(fit.population.profile, enclosed=1 - 1e-7)
        population = replace(fit.population, objects=fit.population.objects * thinning, profile=profile)
        return cls(haloes, population) if len(haloes) else None

    def leave(self, field: SkyField) -> Bools:
        """Which galaxies stand for the rest of the catalog: each as often as it is in no giant."""
        population = self.population

        def of_run(start: int, stop: int) -> Bools:
            some = field.take(slice(start, stop))
            vectors = some.vectors
            index = indexed_galaxies(vectors, *redshifts(some, population.has_redshifts), population)
            claims = in_input_order(index.tree, claims_on(index, [(self.haloes, population.prior)]))
            outside = population.objects / (population.objects + claims["members"] + claims["outliers"])
            # A position's far digits serve as a random number.
            return np.asarray(vectors.sum(axis=1) * 1e7 % 1 < outside)

        return np.concatenate(map_chunks(of_run, len(field.points), _CHUNK))
