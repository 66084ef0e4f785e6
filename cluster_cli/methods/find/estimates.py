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
    MOST_FIRST_SCATTER,
    PIVOT_RICHNESS,
    RESOLVED_RICHNESS,
    SELF_WEIGHT,
    SURROUNDINGS,
    USUAL_DISPERSION,
    WEB_GAIN,
)
from cluster_cli.methods.find.fit import HaloFit
from cluster_cli.methods.find.light import Light, Mark, Members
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
        scatter = redshift_scatter(padded(galaxies.vectors[known]), galaxies.log_z[known])
        scatter = float(np.clip(scatter, LEAST_DISPERSION, MOST_FIRST_SCATTER))
    dispersion = np.sqrt(max(scatter**2 - typical_error**2, min(scatter, USUAL_DISPERSION) ** 2))
    likely_log_z = np.nan_to_num(galaxies.log_z, nan=volume.median)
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
        light=Light(Mark.of(galaxies.brightness, likely_log_z), Mark.of(galaxies.colour, likely_log_z)),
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
    lumpiness = _lumpiness(fit, objects, shares)
    claimed = Members(claims["halo"], fit.membership, fit.host_richness, claims["distance"])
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
        profile=old.profile.refitted(claims["distance"], claimed.share * (claimed.richness > RESOLVED_RICHNESS)),
        light=old.light.refitted(galaxies["brightness"], fit.colour, lone, claimed),
        outlier_share=float(min((outliers.sum() + 0.2) / (members + 10), 0.5)),
    )
    return with_relations(population, haloes, volume, volume.spacing(objects, smooth_nz, fit.window.area))


def clumping(fit: HaloFit, objects: float) -> Floats:
    """The blend of an even density and the surroundings that best predicts the lone galaxies, each left out."""
    return _best_blend(fit.population.clumping, _FIRST_CLUMPING, objects, fit.surroundings, fit.lone)


def _best_blend(shares: Floats, beliefs: Floats, even: float, densities: Floats, weights: Floats) -> Floats:
    """By Newton's method, since expectation-maximisation crawls where the field is only a little uneven."""
    excess = densities - even
    for _ in range(8):
        slopes, pulls = excess / (even + shares[1:] @ excess), beliefs / shares
        curvature = (slopes * weights) @ slopes.T + np.diag(pulls[1:] / shares[1:]) + pulls[0] / shares[0]
        step = np.linalg.solve(curvature, slopes @ weights + pulls[1:] - pulls[0])
        shares = np.maximum(shares + np.append(-step.sum(), step), shares / 4)
        shares /= shares.sum()
    return shares


def _lumpiness(fit: HaloFit, objects: float, shares: Floats) -> float:
    """The share of the field that follows its near surroundings, as far as depth alone would not explain it."""
    lone, excess = fit.lone, fit.surroundings - objects
    by_depth = _best_blend(np.full(2, 0.5), _FIRST_CLUMPING[[0, -1]], objects, fit.surroundings[-1:], lone)[1]
    gain = max(lone @ np.log((objects + shares[1:] @ excess) / (objects + by_depth * excess[-1])) / (lone.sum() + 1), 0)
    # The few strays of a member table make no cosmic web, however they lie.
    field = lone.mean() / (0.8 * lone.mean() + 0.2)
    return float(field * shares[1:-1].sum() / (1 - shares[-1]) * gain**2 / (gain**2 + WEB_GAIN**2))


def _abundance(richness: Floats, unseen: float) -> Floats:
    """Haloes per unit of ln richness: those found, smoothed, and `unseen` more of any richness."""
    step = LOG_RICHNESS[1]
    found = np.bincount(np.rint(np.log(richness) / step).astype(int), minlength=len(LOG_RICHNESS))
    # A lone halo would vouch for itself.
    counts = found * (1 - (1 - SELF_WEIGHT) / max(len(richness), 1))
    blur = np.exp(-0.5 * ((LOG_RICHNESS[:, None] - LOG_RICHNESS) / 0.4) ** 2)
    blur[np.log(1.5) > LOG_RICHNESS] = 0
    return np.asarray(blur / blur.sum(axis=0) @ counts / step + unseen * 0.5 * np.exp(-0.5 * LOG_RICHNESS))
