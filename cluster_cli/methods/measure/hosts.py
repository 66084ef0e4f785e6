"""The halo that each target means: one that the search found, or else the best that can be fitted there."""

from dataclasses import replace

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.catalog.schema import ID_CLUSTER, Column
from cluster_cli.kernels.neighbours import nearest
from cluster_cli.kernels.tree import build_tree, in_input_order
from cluster_cli.methods.clustering import Clustering
from cluster_cli.methods.find.claims import claims_on
from cluster_cli.methods.find.constants import SUBCLUMP_SPEED
from cluster_cli.methods.find.density import HALO, Records
from cluster_cli.methods.find.fit import NEW_SLOT, HaloFit
from cluster_cli.methods.find.giants import Giants
from cluster_cli.methods.find.moves import make_round
from cluster_cli.methods.find.population import Population
from cluster_cli.methods.find.records import indexed_galaxies, vectors_of
from cluster_cli.methods.find.search import clusters_of, first_fit, settle
from cluster_cli.methods.find.subclumps import main_haloes
from cluster_cli.methods.measure.constants import (
    GIVEN_ODDS,
    HOST_SHARE,
    HOST_SHARE_NO_Z,
    TRIAL_REDSHIFTS,
    TRIAL_RICHNESS,
)
from cluster_cli.methods.measure.places import Places
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.patches import Patches
from cluster_cli.sky.window import padded

TARGET = Column("TARGET", np.empty(0), "", "meta.record", "The target's row in its list, from 0")


def search_at(
    field: SkyField, places: Places, population: Population, giants: Giants | None, fair: Patches
) -> Clustering:
    """As `find` searches, with the side table "hosts": each target's cluster, and that one's DENSITY there."""
    fit = first_fit(field, population, giants)
    fit.is_sought = fair.hold(vectors_of(fit.galaxies)) | places.in_cylinders(fit)
    settle(fit)
    _fit_at(fit, places, np.flatnonzero(_claims(fit, places)["halo"] < 0))
    found, claims = clusters_of(fit, field, list_members=True), _claims(fit, places)
    clusters, has_host = np.unique(main_haloes(fit), return_inverse=True)[1], claims["halo"] >= 0
    hosts = [
        ID_CLUSTER.holding(clusters[claims["halo"][has_host]]),
        TARGET.holding(places.rows[has_host]),
        Column("DENSITY", claims["density"][has_host]),
    ]
    return replace(found, tables={**found.tables, "hosts": hosts})


def _claims(fit: HaloFit, places: Places) -> Records:
    """A target belongs to the halo that a galaxy in its place would, so that the richer of two is the likelier."""
    index = indexed_galaxies(places.vectors, places.log_z, places.error, fit.population)
    index.records["variance"] = places.error[index.tree.order] ** 2

    def within(share: float) -> Records:
        reach, kinds = float(fit.population.profile.radius_holding(share)), []
        for haloes, prior in fit.kinds:
            # The galaxies' errors widen a halo in redshift, but hardly blur its centre.
            sharp = haloes.copy()
            sharp["dispersion"] = np.minimum(haloes["dispersion"], SUBCLUMP_SPEED)
            kinds.append((sharp, prior._replace(reach=min(reach, prior.reach), outlier_share=0.0)))
        return in_input_order(index.tree, claims_on(index, kinds))

    return np.where(np.isnan(places.log_z), within(HOST_SHARE_NO_Z), within(HOST_SHARE))


def _fit_at(fit: HaloFit, places: Places, wanted: Ints) -> None:
    """Add the best halo that grows from each of these places, however weak. All others stand still."""
    if not len(wanted):
        return
    population, n_found = fit.population, len(fit.haloes)
    owners, seeds = _seeds(fit, places.vectors[wanted], places.log_z[wanted])
    fit.haloes = np.append(fit.haloes, np.zeros(len(wanted), HALO))
    fit.population = replace(population, abundance=population.abundance * np.exp(GIVEN_ODDS))
    slots = np.column_stack([n_found + owners, np.full(len(owners), NEW_SLOT)])
    fit.attempt(slots, np.column_stack([seeds, np.zeros_like(seeds)]))
    fit.population = population
    for name in ("log_prior", "log_odds"):
        fit.haloes[name][n_found:] -= GIVEN_ODDS
    fit.tally()

    # One that strayed from its target is nobody's.
    added = np.arange(n_found, len(fit.haloes))
    fit.haloes["richness"][np.setdiff1d(added, _claims(fit, places)["halo"][wanted])] = 0
    fit.tally()


def _seeds(fit: HaloFit, vectors: Floats, log_z: Floats) -> tuple[Ints, Records]:
    """Haloes of several sizes at each place, and the place of each."""
    population, owners = fit.population, np.flatnonzero(np.isfinite(log_z))
    if len(unknown := np.flatnonzero(np.isnan(log_z))):
        sky = build_tree(padded(vectors_of(fit.galaxies)), overwrite=True)
        near = sky.order[nearest(sky, padded(vectors[unknown]), TRIAL_REDSHIFTS if population.has_redshifts else 1)[1]]
        log_z = np.append(log_z[owners], fit.likely_log_z[near])
        owners = np.append(owners, np.repeat(unknown, near.shape[1]))
    richness = np.tile(TRIAL_RICHNESS, len(owners))
    owners, log_z = np.repeat(owners, len(TRIAL_RICHNESS)), np.repeat(log_z, len(TRIAL_RICHNESS))
    seeds = np.zeros(len(owners), HALO)
    make_round(seeds, vectors[owners])
    seeds["log_z"], seeds["richness"] = log_z, richness
    seeds["radius"] = population.usual_radius(richness, log_z)
    seeds["dispersion"] = population.usual_dispersion(richness, log_z)
    return owners, seeds
