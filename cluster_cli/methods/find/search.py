"""The haloes among some galaxies under a given population, and which galaxy belongs to which."""

from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.catalog.schema import FIELD_GALAXY
from cluster_cli.kernels.tree import in_input_order
from cluster_cli.methods.find.constants import BACKGROUND_ROUNDS, ROUNDS
from cluster_cli.methods.find.density import Records
from cluster_cli.methods.find.fit import HaloFit
from cluster_cli.methods.find.moves import improve
from cluster_cli.methods.find.population import Population
from cluster_cli.methods.find.tracers import Tracers


@dataclass(frozen=True)
class Found:
    haloes: Records
    labels: Ints  # rows of `haloes`, or FIELD_GALAXY
    membership: Floats


def search(galaxies: Tracers, population: Population) -> Found:
    distinct, copies = galaxies.distinct()
    fit = HaloFit(distinct, population)
    for done in range(ROUNDS):
        if done < BACKGROUND_ROUNDS and population.follows_surroundings:
            fit.measure_surroundings()
            fit.adopt(population)
        improve(fit)
    found = memberships(fit)
    return Found(found.haloes, found.labels[copies], found.membership[copies])


def memberships(fit: HaloFit) -> Found:
    """Each galaxy goes to its likeliest halo, if that is likelier than the field."""
    claimant = fit.claims["halo"]
    membership = fit.membership * fit.population.bound_share(fit.host_richness, fit.claims["distance"])
    is_member = membership > fit.lone + fit.membership - membership
    existence = np.append(1 / (1 + np.exp(-np.maximum(fit.haloes["log_odds"], 0))), 0)
    return Found(
        fit.haloes,
        in_input_order(fit.tree, np.where(is_member, claimant, FIELD_GALAXY)),
        in_input_order(fit.tree, membership * existence[claimant]),
    )
