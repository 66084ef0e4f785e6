"""The haloes among some galaxies under a given population, and which galaxy belongs to which."""

from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.catalog.schema import FIELD_GALAXY
from cluster_cli.methods.find.density import Records
from cluster_cli.kernels.tree import in_input_order
from cluster_cli.methods.find.tracers import Galaxies
from cluster_cli.methods.find.moves import improve
from cluster_cli.methods.find.population import Population
from cluster_cli.methods.find.fit import Scene

# The background soon settles, and is costly to measure; mergers within a rich cluster take longer.
_ROUNDS, _BACKGROUND_ROUNDS = 6, 3


@dataclass(frozen=True)
class Found:
    haloes: Records
    labels: Ints  # rows of `haloes`, or FIELD_GALAXY
    membership: Floats


def search(galaxies: Galaxies, population: Population) -> Found:
    distinct, copies = galaxies.distinct()
    scene = Scene(distinct, population)
    for done in range(_ROUNDS):
        if done < _BACKGROUND_ROUNDS and population.follows_surroundings:
            scene.look_around()
            scene.adopt(population)
        improve(scene)
    found = verdict(scene)
    return Found(found.haloes, found.labels[copies], found.membership[copies])


def verdict(scene: Scene) -> Found:
    """Each galaxy goes to its likeliest halo, if that is likelier than the field."""
    claimant = scene.claims["halo"]
    membership = scene.membership * scene.population.bound_share(scene.host_richness, scene.claims["distance"])
    is_member = membership > scene.lone + scene.membership - membership
    existence = np.append(1 / (1 + np.exp(-np.maximum(scene.haloes["log_odds"], 0))), 0)
    return Found(
        scene.haloes,
        in_input_order(scene.tree, np.where(is_member, claimant, FIELD_GALAXY)),
        in_input_order(scene.tree, membership * existence[claimant]),
    )
