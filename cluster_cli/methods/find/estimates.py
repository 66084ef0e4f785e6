"""The population as guessed before any halo is found, and as measured from a fit."""

from dataclasses import replace

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.methods.find.constants import (
    EVEN_FIELD,
    FIRST_RADIUS,
    FIRST_RADIUS_MPC,
    LEAST_ABUNDANCE,
    LEAST_DISPERSION,
    PIVOT_RICHNESS,
    RESOLVED_RICHNESS,
    SURROUNDINGS,
    USUAL_DISPERSION,
)
from cluster_cli.methods.find.fit import HaloFit
from cluster_cli.methods.find.nz import redshift_distributions
from cluster_cli.methods.find.population import LOG_RICHNESS, Population
from cluster_cli.methods.find.profile import Profile
from cluster_cli.methods.find.relations import DISPERSION, RADIUS, with_relations
from cluster_cli.methods.find.survey_volume import SurveyVolume
from cluster_cli.methods.find.tracers import Tracers
from cluster_cli.sky.cosmology import Cosmology
from cluster_cli.sky.density import surface_density
from cluster_cli.sky.redshifts import redshift_scatter
from cluster_cli.sky.window import padded

_FIRST_CLUMPING = np.array([EVEN_FIELD, *[0.1] * len(SURROUNDINGS), 0.1])  # in objects' worth


def first_guess(galaxies: Tracers, cosmology: Cosmology) -> tuple[Population, SurveyVolume]:
    """Broad and generous, so that the first round finds something to learn from."""
    known, stated = ~np.isnan(galaxies.log_z), galaxies.error[np.isfinite(galaxies.error)]
    typical_error, most_error = np.quantile(stated, [0.5, 0.99]).tolist() if len(stated) else (0.0, 0.0)
    density = surface_density(galaxies.vectors)
    volume = SurveyVolume.of(galaxies.log_z[known], typical_error, len(galaxies) / density, cosmology)
    radius, scatter = FIRST_RADIUS / np.sqrt(density), USUAL_DISPERSION
    if known.any():
        radius = min(radius, FIRST_RADIUS_MPC / volume.mpc_per_radian)
        scatter = max(redshift_scatter(padded(galaxies.vectors[known]), galaxies.log_z[known]), LEAST_DISPERSION)
    dispersion = np.sqrt(max(scatter**2 - typical_error**2, min(scatter, USUAL_DISPERSION) ** 2))
    population = Population(
        log_z_grid=volume.grid,
        median_log_z=volume.median,
        nz=redshift_distributions(volume.grid, galaxies.log_z, np.ones(len(galaxies)), volume.least_width)[1],
        objects=density,
        lone_share=0.9,
        clumping=_FIRST_CLUMPING / _FIRST_CLUMPING.sum(),
        abundance=_abundance(np.empty(0), unseen=1 + len(galaxies) / 100) / len(galaxies),
        typical_richness=PIVOT_RICHNESS,
        profile=Profile.usual(),
        radius=RADIUS.first(radius, volume),
        dispersion=DISPERSION.first(dispersion, volume),
        outlier_share=0.02,
        typical_error=typical_error,
        most_error=most_error,
        line_of_sight_scale=float(radius / max(scatter, typical_error)),
        has_redshifts=bool(known.any()),
    )
    return population, volume


def without_field(guess: Population) -> Population:
    """Wider haloes on next to no background. Within a lone cluster, neighbours do not show its dispersion."""
    hotter = np.log(np.maximum(USUAL_DISPERSION / guess.usual_dispersion(PIVOT_RICHNESS, guess.median_log_z), 1))
    return replace(
        guess,
        objects=guess.objects / 100,
        abundance=guess.abundance * 100,
        radius=replace(guess.radius, table=guess.radius.table + np.log(2)),
        dispersion=replace(guess.dispersion, table=guess.dispersion.table + hotter),
    )


def relearned(fit: HaloFit, volume: SurveyVolume) -> Population:
    old, haloes, claims, galaxies = fit.population, fit.haloes, fit.claims, fit.galaxies
    weights, lone = fit.object_weights(), fit.lone
    objects = (weights.sum() + 0.5) / fit.window.area
    members = np.sum(claims["members"] / galaxies["density"], where=~np.isnan(galaxies["log_z"]))
    outliers = claims["outliers"] / galaxies["density"]
    richness = np.append(haloes["richness"], PIVOT_RICHNESS)
    smooth_nz, nz = redshift_distributions(volume.grid, galaxies["log_z"], weights + outliers, volume.least_width)
    # In a field no larger than a cluster, whatever is uneven is the cluster.
    even = volume.cluster_likeness(fit.window.area) * old.has_redshifts
    shares = even * _FIRST_CLUMPING / _FIRST_CLUMPING.sum() + (1 - even) * clumping(fit, objects)
    # The few strays of a member table make no cosmic web, however they lie.
    lumpiness = float(shares[1:-1].sum() * lone.mean() / (0.8 * lone.mean() + 0.2))
    counted = _abundance(haloes["richness"], unseen=1) / (weights.sum() + 1)
    population = replace(
        old,
        nz=nz,
        objects=objects,
        lone_share=float((lone.sum() + 0.5) / (weights.sum() + 1)),
        clumping=shares,
        lumpiness=lumpiness,
        abundance=counted + lumpiness * LEAST_ABUNDANCE * np.exp(-2 * LOG_RICHNESS),
        typical_richness=float(np.quantile(richness, 0.5, weights=np.sqrt(richness), method="inverted_cdf")),
        profile=old.profile.refitted(claims["distance"], fit.membership * (fit.host_richness > RESOLVED_RICHNESS)),
        outlier_share=float(min((outliers.sum() + 0.2) / (members + 10), 0.5)),
    )
    return with_relations(population, haloes, volume, volume.spacing(objects * smooth_nz))


def clumping(fit: HaloFit, objects: float) -> Floats:
    """The blend of an even density and the surroundings that best predicts the lone galaxies, each left out."""
    shares, lone = fit.population.clumping, fit.lone
    densities = np.vstack([np.full(len(lone), objects), fit.surroundings])
    for _ in range(20):
        counts = shares * np.einsum("sn,n->s", densities, lone / np.einsum("s,sn->n", shares, densities))
        shares = (counts + _FIRST_CLUMPING) / np.sum(counts + _FIRST_CLUMPING)
    return shares


def _abundance(richness: Floats, unseen: float) -> Floats:
    """Haloes per unit of ln richness: those found, smoothed, and `unseen` more of any richness."""
    step = LOG_RICHNESS[1]
    counts = np.bincount(np.rint(np.log(richness) / step).astype(int), minlength=len(LOG_RICHNESS))
    blur = np.exp(-0.5 * ((LOG_RICHNESS[:, None] - LOG_RICHNESS) / 0.4) ** 2)
    blur[np.log(1.5) > LOG_RICHNESS] = 0
    return np.asarray(blur / blur.sum(axis=0) @ counts / step + unseen * 0.5 * np.exp(-0.5 * LOG_RICHNESS))
