"""Empirical Bayes: guess the population, find haloes, learn the population from them, and repeat."""

from dataclasses import dataclass, replace

import numpy as np

from cluster_cli import progress
from cluster_cli.arrays import Floats
from cluster_cli.methods.find.constants import (
    EDGE_ERROR,
    FIRST_RADIUS,
    FIRST_RADIUS_MPC,
    FIRST_SCATTER,
    NEAREST_REDSHIFT,
    PIVOT_RICHNESS,
    RESOLVED_RICHNESS,
    SURROUNDINGS,
    USUAL_DISPERSION,
)
from cluster_cli.methods.find.fit import HaloFit, vectors_of
from cluster_cli.methods.find.moves import improve
from cluster_cli.methods.find.population import LOG_RICHNESS, Population, Relation, log_mass
from cluster_cli.methods.find.profile import Profile
from cluster_cli.methods.find.statistics import fading, redshift_distribution, redshift_scatter, surface_density
from cluster_cli.methods.find.tracers import Tracers
from cluster_cli.sky.cosmology import Cosmology

_MOST_ROUNDS, _TRIAL_ROUNDS = 12, 3
_MAY_FADE, _SURELY_FADES = 3.5, 20.0
_STANDING_APART = 0.12  # `_unexplained` is below 0.1 for member tables, and 0.2 or more for real fields
_EVEN_FIELD = np.array([5] + [0.1] * len(SURROUNDINGS))  # objects' worth of belief in each part of the clumping
_SETTLED = 0.03  # the root mean square change of ln density in a round


@dataclass(frozen=True)
class _RelationPrior:
    """What is known of a Relation before any catalog: its slopes, their doubt, and the range of its scatter."""

    slopes: tuple[float, float, float]
    doubts: tuple[float, float, float]
    scatter: tuple[float, float]

    def first(self, value: float) -> Relation:
        return Relation(np.array([np.log(value), *self.slopes]), FIRST_SCATTER)

    def refitted(self, old: Relation, features: Floats, values: Floats, information: Floats) -> Relation:
        """From values that were fitted under the `old` relation, and so are drawn towards it by a known share."""
        information, expected = np.maximum(information, 1e-6), features @ old.coefficients
        trust = information / (information + old.scatter**-2)
        measured = expected + (np.log(values) - expected) / np.maximum(trust, 0.25)
        means, prior_precision = np.array([old.coefficients[0], *self.slopes]), np.array([2, *self.doubts]) ** -2.0
        # A few haloes cannot show that the relation is tight.
        widest = max(self.scatter[1], FIRST_SCATTER / np.sqrt(1 + len(values) / 2))
        scatter = old.scatter
        for _ in range(5):
            weights = 1 / (scatter**2 + 1 / information)
            precision = np.einsum("ni,n,nj->ij", features, weights, features) + np.diag(prior_precision)
            pull = np.einsum("ni,n->i", features, weights * measured) + means * prior_precision
            coefficients, trust = np.linalg.solve(precision, pull), weights * scatter**2
            squares = np.sum((trust * (measured - features @ coefficients)) ** 2) + 2 * FIRST_SCATTER**2
            scatter = float(np.clip(np.sqrt(squares / (trust.sum() + 2)), self.scatter[0], widest))
        return Relation(coefficients, scatter)


# A halo has a set density, so its radius goes as the cube root of its mass, with little scatter. Without
# that belief, filaments and walls would pass for haloes.
_RADIUS = _RelationPrior(slopes=(1 / 3, -0.7, 0.0), doubts=(0.03, 0.3, 1.0), scatter=(0.1, 0.15))
# Between the virial 1/3, and the 0 of photometric errors.
_DISPERSION = _RelationPrior(slopes=(0.2, 0.0, 0.0), doubts=(0.2, 0.3, 1.0), scatter=(0.1, 0.3))


def first_look(galaxies: Tracers, cosmology: Cosmology) -> HaloFit:
    """The haloes that a broad guess at the population finds."""
    fit = HaloFit(galaxies, _first_guess(galaxies, cosmology))
    improve(fit)
    return fit


def learn_population(galaxies: Tracers, fit: HaloFit) -> Population:
    """Carries on from the `first_look` at these galaxies."""
    guess = fit.population
    _learn_from(fit)
    _settled(fit, _MOST_ROUNDS - 1)
    # Rich clusters with nothing between them pass at first for the patches of a survey. But a survey's patches
    # end sharply, so a field that fades away is tried again as the haloes' outskirts.
    fades = fading(vectors_of(fit.galaxies[fit.lone > 0.5]))
    if fades > _MAY_FADE:
        rival = _settled(HaloFit(galaxies, _without_field(guess)), _TRIAL_ROUNDS)
        is_promising = _unexplained(rival) < 1.5 * _STANDING_APART
        if is_promising and _unexplained(_settled(rival, _MOST_ROUNDS)) < _STANDING_APART:
            # Haloes that were already well found cannot double in size by gaining their outskirts.
            swallows_a_field = fades < _SURELY_FADES and fit.lone.mean() < 0.6 and _extent(rival) > 2 * _extent(fit)
            fit = fit if swallows_a_field else rival
    return replace(fit.population, margin=_margin(fit))


def _without_field(guess: Population) -> Population:
    """Wider haloes on next to no background. Within a lone cluster, neighbours do not show its dispersion."""
    radius = 2 * np.exp(guess.radius.coefficients[0])
    dispersion = max(np.exp(guess.dispersion.coefficients[0]), USUAL_DISPERSION)
    return replace(
        guess,
        objects=guess.objects / 100,
        radius=_RADIUS.first(radius),
        dispersion=_DISPERSION.first(dispersion),
        line_of_sight_scale=float(radius / np.hypot(dispersion, guess.typical_error)),
    )


def _extent(fit: HaloFit) -> float:
    """The angle from their haloes' centres that holds nine tenths of the members."""
    angles = fit.claims["distance"] * np.append(fit.haloes["radius"], 0)[fit.claims["halo"]]
    return float(np.quantile(angles, 0.9, weights=fit.membership, method="inverted_cdf"))


def _unexplained(fit: HaloFit) -> float:
    """The share of galaxies in no halo, with a charge for haloes that overlap, as those that tile a field do."""
    return float(np.mean(fit.lone + 3 * fit.claims["rival_density"] / fit.galaxies["density"]))


def _settled(fit: HaloFit, most_rounds: int) -> HaloFit:
    for _ in progress.track(range(most_rounds), "Learning the clusters' scales"):
        before = fit.galaxies["density"].copy(), fit.population.lone_share
        improve(fit)
        _learn_from(fit)
        change = np.sqrt(np.mean(np.log(fit.galaxies["density"] / before[0]) ** 2))
        if max(change, abs(fit.population.lone_share - before[1])) < _SETTLED:
            break
    return fit


def _learn_from(fit: HaloFit) -> None:
    fit.measure_surroundings()
    fit.adopt(_relearned(fit))
    fit.searched_density[:] = 0


def _margin(fit: HaloFit) -> float:
    """Degrees: across the largest halo, and as far as the surroundings matter to all but the nearest galaxies."""
    widest = np.max(fit.haloes["radius"] * fit.haloes["stretch"], initial=0) * fit.population.prior.reach
    typical = np.quantile(fit.usual_size(fit.population.typical_richness)[0], 0.9)
    # A kernel loses about (1 - x)^2 / 2 of its weight beyond an edge that is x of its radius away.
    needed = 1 - np.sqrt(2 * EDGE_ERROR / fit.population.clumping[1:])
    return float(np.degrees(max(2 * widest, *(needed * np.array(SURROUNDINGS)[:, 0] * typical))))


def _first_guess(galaxies: Tracers, cosmology: Cosmology) -> Population:
    """Broad and generous, so that the first round finds something to learn from."""
    placed = galaxies[~np.isnan(galaxies.log_z)]
    log_z = placed.log_z if len(placed) else np.zeros(1)
    grid, middle = np.linspace(log_z.min(), log_z.max() + 1e-4, 1024), float(np.median(log_z))
    distance = np.log(cosmology.mpc_per_degree(np.maximum(np.expm1(grid), NEAREST_REDSHIFT)))
    terms = np.ones_like(grid), np.zeros_like(grid), distance - np.interp(middle, grid, distance), grid - middle

    stated = placed.error[np.isfinite(placed.error)]
    typical_error, most_error = np.quantile(stated, [0.5, 0.99]) if len(stated) else (0.0, 0.0)
    scatter = redshift_scatter(placed.vectors, placed.log_z) if len(placed) else USUAL_DISPERSION
    dispersion = np.sqrt(max(scatter**2 - typical_error**2, min(scatter, USUAL_DISPERSION) ** 2))
    objects = surface_density(galaxies.vectors)
    radius = FIRST_RADIUS / np.sqrt(objects)
    if len(placed):
        radius = min(radius, np.radians(FIRST_RADIUS_MPC / np.exp(np.interp(middle, grid, distance))))
    return Population(
        log_z_grid=grid,
        median_log_z=middle,
        features=np.column_stack(terms),
        nz=redshift_distribution(grid, galaxies.log_z, np.ones(len(galaxies))),
        objects=objects,
        lone_share=0.9,
        clumping=_EVEN_FIELD / _EVEN_FIELD.sum(),
        abundance=_abundance(np.empty(0), unseen=1 + len(galaxies) / 100) / len(galaxies),
        typical_richness=PIVOT_RICHNESS,
        profile=Profile.usual(),
        radius=_RADIUS.first(radius),
        dispersion=_DISPERSION.first(dispersion),
        outlier_share=0.02,
        typical_error=float(typical_error),
        most_error=float(most_error),
        line_of_sight_scale=float(radius / max(scatter, typical_error)),
        has_redshifts=len(placed) > 0,
    )


def _relearned(fit: HaloFit) -> Population:
    old, haloes, claims, galaxies = fit.population, fit.haloes, fit.claims, fit.galaxies
    weights, objects = fit.object_weights(), _object_density(fit)
    features = np.column_stack([old.at(haloes["log_z"], term) for term in old.features.T])
    features[:, 1] = log_mass(haloes["richness"])
    members = np.sum(claims["members"] / galaxies["density"], where=~np.isnan(galaxies["log_z"]))
    outliers = np.sum(claims["outliers"] / galaxies["density"])
    richness = np.append(haloes["richness"], PIVOT_RICHNESS)
    is_resolved = fit.host_richness > RESOLVED_RICHNESS
    return replace(
        old,
        nz=redshift_distribution(old.log_z_grid, galaxies["log_z"], weights),
        objects=objects,
        lone_share=float((fit.lone.sum() + 0.5) / (weights.sum() + 1)),
        clumping=_clumping(old.clumping, np.vstack([np.full(len(weights), objects), fit.surroundings]), weights),
        abundance=_abundance(haloes["richness"], unseen=1) / (weights.sum() + 1),
        typical_richness=float(np.quantile(richness, 0.5, weights=np.sqrt(richness), method="inverted_cdf")),
        profile=old.profile.refitted(claims["distance"], fit.membership * is_resolved),
        radius=_RADIUS.refitted(old.radius, features, haloes["radius"], haloes["radius_information"]),
        dispersion=_DISPERSION.refitted(
            old.dispersion, features, haloes["dispersion"], haloes["dispersion_information"]
        ),
        outlier_share=float(min((outliers + 0.2) / (members + 10), 0.5)),
    )


def _object_density(fit: HaloFit) -> float:
    """Of every halo, and of each galaxy as often as it is lone."""
    order = fit.most_crowded_first
    is_drawn = np.diff(np.floor(np.cumsum(fit.lone[order])), prepend=0) > 0
    objects = np.vstack([vectors_of(fit.galaxies[order[is_drawn]]), vectors_of(fit.haloes)])
    if len(objects) > 3:
        return surface_density(objects)
    # So few span no area of their own.
    return surface_density(vectors_of(fit.galaxies[order])) * max(len(objects), 1) / len(order)


def _clumping(shares: Floats, densities: Floats, weights: Floats) -> Floats:
    """The blend of `densities` that best predicts the objects, each left out of its own surroundings."""
    for _ in range(20):
        counts = shares * np.einsum("sn,n->s", densities, weights / np.einsum("s,sn->n", shares, densities))
        shares = (counts + _EVEN_FIELD) / np.sum(counts + _EVEN_FIELD)
    return shares


def _abundance(richness: Floats, unseen: float) -> Floats:
    """Haloes per unit of ln richness: those found, smoothed, and `unseen` more of any richness."""
    step = LOG_RICHNESS[1]
    counts = np.bincount(np.rint(np.log(richness) / step).astype(int), minlength=len(LOG_RICHNESS))
    blur = np.exp(-0.5 * ((LOG_RICHNESS[:, None] - LOG_RICHNESS) / 0.4) ** 2)
    blur[np.log(1.5) > LOG_RICHNESS] = 0
    return np.asarray(blur / blur.sum(axis=0) @ counts / step + unseen * 0.5 * np.exp(-0.5 * LOG_RICHNESS))
