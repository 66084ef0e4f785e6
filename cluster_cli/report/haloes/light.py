"""Luminosities that mean the same at any redshift, and the least that a survey sees. All are log10 of solar ones."""

from dataclasses import dataclass, replace

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.report.haloes.constants import (
    BAND_DOUBT,
    FAINT_SLOPE,
    LOG_L_STAR,
    REFERENCE_REDSHIFT,
    SLABS,
    SUN_MAGNITUDE,
)
from cluster_cli.report.haloes.shells import Shells, log_redshift
from cluster_cli.sky.field import SkyField

_FAINTEST = 0.01  # the share of galaxies that lie below a limit
_ENOUGH = 100  # galaxies, to show a slab's own limit
# Densities for h = 1, and the usual fall of their logarithm with a dex of luminosity.
_LEVELS, _STEEPNESS = 10 ** np.array([-2.0, -2.5, -3.0, -3.5, -4.0, -4.5]), np.array([2.0, 3.5, 6.0, 8.0, 10.0, 12.0])
_DIMMING_DOUBTS = (0.6, 1.0)  # dex, to a unit of ln(1 + z) and of its square
_NEAR_KNEE, _BRIGHTEST = 0.8, 1.0  # a quantile of luminosity, and the dex above it beyond which lie stars and blunders
_RATIOS = np.linspace(-5, 2, 351)  # log10 of L / L*


def brightness(field: SkyField) -> Floats:
    """In dex, from either kind of magnitude: NaN where there is none."""
    magnitudes = field.columns.get("mag", field.columns.get("abs_mag"))
    return np.full(len(field.points), np.nan) if magnitudes is None else 0.4 * (SUN_MAGNITUDE - magnitudes)


@dataclass(frozen=True)
class Light:
    shells: Shells
    is_apparent: bool
    flux_limit: float = -np.inf
    floor: float = -np.inf  # the limit of a sample that is cut in luminosity
    excess: tuple[Floats, Floats] = (np.zeros(1), np.zeros(1))  # ln(1 + z), and the limit's dex above both of those
    dimming: tuple[float, ...] = (0.0, 0.0)  # what k-correction and evolution take, beyond a flat spectrum's
    zero_point: float = 0.0  # dex, for magnitudes that came with none

    @classmethod
    def of(cls, sample: SkyField, count: int, shells: Shells) -> "Light | None":
        """From a sample of `count` galaxies. None unless some have both magnitudes and redshifts."""
        assert sample.z is not None
        if not len(known := np.flatnonzero(np.isfinite((dex := brightness(sample)) + sample.z))):
            return None
        rising = known[np.argsort(sample.z[known])]  # Tables are read several times faster in order.
        light, log_z = cls(shells, "mag" in sample.columns), log_redshift(sample.z[rising])
        luminosity = light.luminosity(dex[rising], log_z)
        flux = luminosity - light._distance_term(log_z)
        is_seen = flux >= _fence(flux)
        flux, luminosity, log_z = flux[is_seen], luminosity[is_seen], log_z[is_seen]
        flux_limit, floor = np.quantile([flux, luminosity], _FAINTEST / 10, axis=1)
        light = replace(light, flux_limit=flux_limit, floor=floor)
        above, slabs = luminosity - light.limit(log_z), shells.slab_of(log_z)
        filled = [rows for slab in range(SLABS) if np.count_nonzero(rows := slabs == slab) >= _ENOUGH]
        if filled:
            excess = np.array([(log_z[rows].mean(), np.quantile(above[rows], _FAINTEST)) for rows in filled])
            light = replace(light, excess=(excess[:, 0], excess[:, 1]))
        if "relative_mag" in sample.columns:
            zero_point = _zero_point(luminosity, light.limit(log_z), shells.haloes.little_h)
            light, luminosity = replace(light, zero_point=zero_point), luminosity + zero_point
        return replace(light, dimming=light._fitted_dimming(luminosity, log_z, count / len(luminosity)))

    def luminosity(self, brightness: Floats, log_z: Floats) -> Floats:
        return brightness + self.is_apparent * self._distance_term(log_z) + self._correction(log_z)

    def limit(self, log_z: Floats) -> Floats:
        either = np.maximum(self.flux_limit + self._distance_term(log_z), self.floor)
        return np.asarray(either + np.interp(log_z, *self.excess) + self._correction(log_z))

    def _distance_term(self, log_z: Floats) -> Floats:
        """0.4 times the distance modulus, with the k-correction of a spectrum that falls as 1 / frequency."""
        mpc = self.shells.haloes.cosmology.comoving_distance(np.expm1(log_z)) * np.exp(log_z)
        return np.asarray(2 * np.log10(mpc) + 10)

    def _correction(self, log_z: Floats) -> Floats:
        terms = _dimming_terms(np.clip(log_z, *self.shells.edges[[0, -1]]))
        return np.asarray(self.zero_point + terms @ np.array(self.dimming))

    def _fitted_dimming(self, luminosity: Floats, log_z: Floats, weight: float) -> tuple[float, ...]:
        """Galaxies of one abundance are taken to be equally luminous at every redshift."""
        shells, slabs = self.shells, self.shells.slab_of(log_z)
        volumes = shells.by_slab(shells.volumes)
        terms = _dimming_terms(shells.by_slab(shells.volumes * shells.log_z) / volumes)
        limits = self.limit(shells.log_z).reshape(SLABS, -1).max(axis=1)
        precision = np.diag(np.append(np.full(len(_LEVELS), 1e-6), np.array(_DIMMING_DOUBTS) ** -2))
        pull = np.zeros(len(precision))
        for slab, cosmic in enumerate(shells.cosmic_scatter(volumes)):
            ranked = np.append(-np.sort(-luminosity[slabs == slab]), -np.inf)
            ranks = _LEVELS * shells.haloes.little_h**3 * volumes[slab] / weight
            found = ranked[np.minimum(ranks.astype(np.int64), len(ranked) - 1)]
            used = (found > limits[slab]) & (ranks > 3)
            covariance = (1 / np.maximum.outer(ranks, ranks) + cosmic**2) / np.outer(_STEEPNESS, _STEEPNESS)
            covariance += 0.01**2 * np.eye(len(_LEVELS))
            design = np.hstack([np.eye(len(_LEVELS)), np.tile(-terms[slab], (len(_LEVELS), 1))])[used]
            weighted = np.linalg.solve(covariance[np.ix_(used, used)], design).T
            precision, pull = precision + weighted @ design, pull + weighted @ found[used]
        return tuple(np.linalg.solve(precision, pull)[len(_LEVELS) :].tolist())


def _fence(flux: Floats) -> float:
    """A survey's galaxies crowd against its limit. Far fainter ones are codes for a blank, or were added to it."""
    faint, brighter = np.quantile(flux, [0.2, 0.4], method="lower")
    return float(faint - 2 * (brighter - faint))


def _zero_point(luminosity: Floats, limits: Floats, little_h: float) -> float:
    """The dex that put the knee of the luminosity function where it usually is. That needs no volume."""
    usual, is_seen = usual_l_star(little_h), luminosity >= limits
    if not is_seen.any():
        return usual - float(luminosity.max())
    rough = usual - float(np.quantile(luminosity, _NEAR_KNEE))
    light = 10 ** np.minimum(luminosity[is_seen] + rough, usual + _BRIGHTEST)
    return rough + usual - Schechter.fitted(np.ones(len(light)), light, limits[is_seen] + rough, little_h).log_l_star


def usual_l_star(little_h: float) -> float:
    return float(LOG_L_STAR - 2 * np.log10(little_h))


def _dimming_terms(log_z: Floats) -> Floats:
    steps = log_z - np.log1p(REFERENCE_REDSHIFT)
    return np.stack([steps, steps**2], axis=-1)


@dataclass(frozen=True)
class Schechter:
    """The luminosity function of satellites."""

    log_l_star: float

    @classmethod
    def fitted(cls, counts: Floats, light: Floats, limits: Floats, little_h: float) -> "Schechter":
        """From the number of each group's satellites above its limit, and their light in solar luminosities."""
        usual = usual_l_star(little_h)
        trials = usual + np.linspace(-1.5, 1.5, 151)
        limits, which = np.unique(np.round(limits, 2), return_inverse=True)
        normalisation = _ln_above(limits - trials[:, None], 0) @ np.bincount(which, counts, len(limits))
        ln_posterior = -light.sum() / 10**trials - counts.sum() * (FAINT_SLOPE + 1) * np.log(10) * trials
        return cls(float(trials[np.argmax(ln_posterior - normalisation - 0.5 * ((trials - usual) / BAND_DOUBT) ** 2)]))

    def number_above(self, luminosity: Floats | float) -> Floats:
        """In an arbitrary unit, which `light_below` shares."""
        return np.exp(_ln_above(luminosity - self.log_l_star, 0))

    def light_below(self, luminosity: Floats) -> Floats:
        """In solar luminosities."""
        whole, above = (np.exp(_ln_above(ratio, 1)) for ratio in (_RATIOS[0], luminosity - self.log_l_star))
        return np.asarray(10**self.log_l_star * (whole - above))


def _ln_above(log_ratio: Floats | float, power: int) -> Floats:
    """An upper incomplete gamma function, by the trapezium rule, which spares a small run scipy's import."""
    ratios = 10**_RATIOS
    terms = ratios ** (FAINT_SLOPE + 1 + power) * np.exp(-ratios)
    return np.asarray(np.interp(log_ratio, _RATIOS, np.log(np.cumsum(terms[::-1])[::-1] - terms / 2)))
