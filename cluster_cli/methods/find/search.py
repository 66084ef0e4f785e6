"""The clusters among some galaxies under a given population, and which galaxy belongs to which."""

from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Floats, Ints, best_of_each
from cluster_cli.catalog.schema import FIELD_GALAXY, ID_CLUSTER, PMEM, ROW
from cluster_cli.methods.clustering import Clustering
from cluster_cli.methods.find.claims import shares_of
from cluster_cli.methods.find.constants import BACKGROUND_ROUNDS, LEAST_CLUMPED, ROUNDS
from cluster_cli.methods.find.density import Records
from cluster_cli.methods.find.fit import HaloFit
from cluster_cli.methods.find.giants import Giants
from cluster_cli.methods.find.measures import cluster_centres, cluster_columns
from cluster_cli.methods.find.moves import improve
from cluster_cli.methods.find.population import Population
from cluster_cli.methods.find.subclumps import main_haloes
from cluster_cli.methods.find.tracers import Tracers
from cluster_cli.sky.field import SkyField


@dataclass(frozen=True)
class _Memberships:
    """Every galaxy and cluster that may belong together."""

    galaxies: Ints
    clusters: Ints
    probability: Floats
    is_likelier: np.ndarray  # than that the galaxy is the field's


def search(field: SkyField, population: Population, giants: Giants | None, list_members: bool) -> Clustering:
    """The clusters of any part of a catalog, unranked. Galaxies beyond the population's `margin` have no say."""
    fit = first_fit(field, population, giants)
    settle(fit)
    return clusters_of(fit, field, list_members)


def first_fit(field: SkyField, population: Population, giants: Giants | None) -> HaloFit:
    given = (giants.haloes, giants.population.prior) if giants else None
    return HaloFit(Tracers.of(field, population.has_redshifts), population, given)


def settle(fit: HaloFit) -> None:
    population = fit.population
    for done in range(ROUNDS):
        if done < BACKGROUND_ROUNDS:
            if done:  # A new fit has found its gaps already.
                fit.find_gaps()
            if population.follows_surroundings:
                fit.measure_surroundings(LEAST_CLUMPED)
            fit.tally()
        improve(fit, 1.5 * population.widest if done == 0 else 0.0)
    fit.tally()


def clusters_of(fit: HaloFit, field: SkyField, list_members: bool) -> Clustering:
    """They are in the order of their `main_haloes`."""
    mains, clusters = np.unique(main_haloes(fit), return_inverse=True)
    pairs = _memberships(fit, mains, clusters)
    labels, membership = np.full(len(field.points), FIELD_GALAXY), np.zeros(len(field.points))
    best = best_of_each(pairs.galaxies, pairs.probability)
    labels[pairs.galaxies[best]] = np.where(pairs.is_likelier[best], pairs.clusters[best], FIELD_GALAXY)
    membership[pairs.galaxies[best]] = pairs.probability[best]
    members = [
        ROW.holding(field.catalog_rows(pairs.galaxies)),
        ID_CLUSTER.holding(pairs.clusters),
        PMEM.holding(pairs.probability),
    ]
    return Clustering(
        labels=labels,
        centres=field.projection.project(cluster_centres(fit.haloes, clusters)),
        membership=membership,
        identities=np.where(mains < fit.n_given, mains, -1),
        cluster_columns=cluster_columns(fit, clusters, field.mask),
        tables={"members": members} if list_members else {},
    )


def _bound(fit: HaloFit, shares: Records) -> Floats:
    """The part of each share that is no mere companion. Companions have the field's light, and satellites do not."""
    hosts, richness = shares["halo"], fit.haloes["richness"][shares["halo"]]
    light = np.bincount(hosts, shares["share"] * np.log(fit.galaxies["affinity"][shares["galaxy"]]), len(fit.haloes))
    odds = np.exp((light + np.log(fit.haloes["central_odds"]))[hosts] / np.maximum(richness - 1, 1))
    return np.asarray(shares["share"] * fit.population.bound_share(richness * odds, shares["distance"]))


def _memberships(fit: HaloFit, mains: Ints, clusters: Ints) -> _Memberships:
    shares = shares_of(fit.index, fit.kinds)
    pairs, which = np.unique(shares["galaxy"] * len(mains) + clusters[shares["halo"]], return_inverse=True)
    galaxies, hosts = np.divmod(pairs, max(len(mains), 1))
    explained, bound = np.bincount(which, shares["share"]), np.bincount(which, _bound(fit, shares))
    existence = 1 / (1 + np.exp(-np.maximum(fit.haloes["log_odds"][mains], 0)))
    is_likelier = bound > fit.lone[galaxies] + explained - bound
    return _Memberships(fit.tree.order[galaxies], hosts, np.minimum(bound * existence[hosts], 1), is_likelier)
