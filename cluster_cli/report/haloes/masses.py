"""The mass of a halo, given the mass function, its central's light, its satellites' number and their motions."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cluster_cli.arrays import Floats, bilinear, spread_rows
from cluster_cli.kernels.threads import map_chunks
from cluster_cli.report.haloes.census import Census
from cluster_cli.report.haloes.constants import DISPERSION_SCATTER, NUMBER_SCATTER, VELOCITY_BIAS_DOUBT
from cluster_cli.report.haloes.light import Light, brightness
from cluster_cli.report.haloes.occupation import (
    Satellites,
    central_luminosities,
    central_scatter,
    halo_densities,
    ln_chance_of_number,
    threshold_masses,
    trial_masses,
)
from cluster_cli.report.haloes.shells import Shells, log_redshift
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.haloes import DISPERSION_SLOPE

_CHUNK = 1024  # groups
_FREEDOM = 8.0  # of the Student's t of a dispersion, since groups merge and have interlopers
_RESOLVED = 5  # redshifts: fewer were chosen for agreeing, and tell little of a whole catalog's motions
_LN_SIGMA_PER_DEX = DISPERSION_SLOPE * math.log(10)
_TRUST_IN_LIGHT, _PUBLISHED_MISFIT = 10.0, 2.0  # ln odds: in all, and for each group
_LUMINOSITIES = np.linspace(6, 13, 141)


@dataclass(frozen=True)
class MassModel:
    """Masses are M200m."""

    shells: Shells
    light: Light | None
    central: Floats  # its luminosity at each trial mass, if there is light
    scatter: float  # of that luminosity
    satellites: Satellites
    velocity_bias: float = 0.0  # in ln dispersion

    @classmethod
    def learn(
        cls, shells: Shells, light: Light | None, census: Census, sample: SkyField, lone: SkyField, count: int
    ) -> "MassModel":
        """`sample` is of the `count` galaxies, and `lone` are those of it in no group."""
        assert sample.z is not None
        assert lone.z is not None
        weight, central, scatter = count / len(sample.z), np.empty(0), np.nan
        if light:
            log_z = log_redshift(np.append(census.z, lone.z))
            luminosity = np.append(census.brightest, light.luminosity(brightness(lone), log_redshift(lone.z)))
            # A lone galaxy that lacks a magnitude or a redshift is taken to be like those that have them.
            known = max(float(np.mean(np.isfinite(brightness(sample) + sample.z))), 1 / len(sample.z))
            weights = np.repeat([1, weight / known], [len(census.z), len(lone.z)])
            scatter = central_scatter(census, light)
            central = central_luminosities(light, luminosity, log_z, weights, scatter)
            thresholds = np.interp(light.limit(shells.log_z), central, trial_masses(shells))
        else:
            z = sample.z[np.isfinite(sample.z)]
            thresholds = threshold_masses(z, weight * len(z), shells)
        model = cls(shells, light, central, scatter, Satellites.of(census, shells, thresholds, light is not None))
        return model._reconciled(census.take((census.n_z >= _RESOLVED) & np.isfinite(census.dispersion)))

    def of_groups(self, census: Census, calibrating: bool = False) -> Floats:
        """Two rows: the mass, and its error but for the `doubt` that is common to all."""
        found, placed = np.full((2, len(census.z)), np.nan), np.flatnonzero(np.isfinite(census.z))

        def weigh(start: int, stop: int) -> None:
            groups = census.take(placed[start:stop])
            log_z = log_redshift(groups.z)
            ln_mean = self.shells.rows(self.satellites.ln_mean, log_z)
            ln_odds = self.shells.rows(self._ln_densities, log_z) + self._ln_chance_of_central(groups.brightest, log_z)
            # Doubtful members add to the variance that a number has by chance, and so it says less.
            chance = 1 + groups.satellites + (NUMBER_SCATTER * groups.satellites) ** 2
            by_number = ln_chance_of_number(groups.satellites[:, None], ln_mean + np.log(groups.coverage)[:, None])
            ln_odds += by_number * (chance / (chance + groups.vagueness))[:, None]
            if calibrating:  # The motions are to be compared with the mean mass that all else gives.
                ln_odds += self.shells.rows(self._ln_densities, log_z)
            else:
                ln_sigma, variance = _ln_dispersions(groups)
                misses = ln_sigma[:, None] - self.velocity_bias - self.shells.rows(self._ln_dispersions, log_z)
                ln_odds -= np.nan_to_num((_FREEDOM + 1) / 2 * np.log1p(misses**2 / (_FREEDOM * variance[:, None])))
            chances = _normalised(ln_odds)
            mass = (chances * self._masses).sum(axis=1)
            spread = np.sqrt((chances * (self._masses - mass[:, None]) ** 2).sum(axis=1))
            found[:, placed[start:stop]] = mass, spread

        map_chunks(weigh, len(placed), _CHUNK)
        return found

    def satellites_seen(self, mass: Floats, log_z: float) -> Floats:
        return np.exp(bilinear(self.satellites.ln_mean, self.shells.log_z, self._masses, log_z, mass))

    def of_lone(self, galaxies: SkyField, definition: str) -> Floats:
        assert galaxies.z is not None
        haloes, log_z, (unlit, lit) = self.shells.haloes, log_redshift(galaxies.z), self._lone_masses
        masses = np.interp(log_z, self.shells.log_z, haloes.converted(unlit, self.shells.z, definition))
        if not self.light:
            return masses
        lit = haloes.converted(lit, self.shells.z[:, None], definition)
        luminosity = self.light.luminosity(brightness(galaxies), log_z)
        return np.where(
            np.isnan(luminosity), masses, bilinear(lit, self.shells.log_z, _LUMINOSITIES, log_z, luminosity)
        )

    def ln_chance_of_numbers(self, groups: Census) -> Floats:
        """How well it foretells each group's satellites from its central, given that it has some."""
        log_z = log_redshift(groups.z)
        ln_odds = 2 * self.shells.rows(self._ln_densities, log_z) + self._ln_chance_of_central(groups.brightest, log_z)
        ln_mean = self.shells.rows(self.satellites.ln_mean, log_z) + np.log(groups.coverage)[:, None]
        by_number = ln_chance_of_number(np.maximum(groups.satellites, 1)[:, None], ln_mean)
        of_any = np.log(-np.expm1(-np.exp(ln_mean)))
        return _ln_sums(ln_odds + by_number) - _ln_sums(ln_odds + of_any)

    def _reconciled(self, moving: Census) -> "MassModel":
        """Where motions and numbers disagree on the whole, each gives way as far as it is in doubt."""
        moving = moving.take(spread_rows(len(moving.z), 4 * _CHUNK))
        if not len(moving.z):
            return self
        (mass, spread), (ln_sigma, variance) = self.of_groups(moving, calibrating=True), _ln_dispersions(moving)
        excess = (ln_sigma - np.log(self.shells.haloes.dispersion(mass, moving.z))) / _LN_SIGMA_PER_DEX
        weights = 1 / (spread**2 + variance / _LN_SIGMA_PER_DEX**2)
        of_numbers, of_motions = self.satellites.doubt**2, (VELOCITY_BIAS_DOUBT / _LN_SIGMA_PER_DEX) ** 2
        total = of_numbers + of_motions + 1 / weights.sum()
        pull = float(np.average(excess, weights=weights)) / total
        satellites = replace(
            self.satellites,
            ln_mean=self.satellites.ln_mean - math.log(10) * of_numbers * pull,
            doubt=math.sqrt(of_numbers * (1 - of_numbers / total)),
        )
        return replace(self, satellites=satellites, velocity_bias=of_motions * pull * _LN_SIGMA_PER_DEX)

    def _ln_chance_of_central(self, luminosity: Floats, log_z: Floats) -> Floats:
        """Without a luminosity, all that is known is that it was seen."""
        ln_chance, is_lit = self.shells.rows(self.satellites.ln_seen, log_z), np.isfinite(luminosity)
        if self.light:
            ln_chance[is_lit] = self._ln_chance_of_light(luminosity[is_lit])
        return ln_chance

    def _ln_chance_of_light(self, luminosity: Floats) -> Floats:
        """One that no halo could hold says no more than the brightest that one could."""
        possible = np.minimum(luminosity, self.central[-1])
        return np.asarray(-0.5 * ((possible[:, None] - self.central) / self.scatter) ** 2)

    @cached_property
    def _masses(self) -> Floats:
        return trial_masses(self.shells)

    @cached_property
    def _ln_densities(self) -> Floats:
        """Halved. Under the whole mass function the estimates would crowd to its mean, and too few be heavy."""
        return np.log(halo_densities(self.shells)) / 2

    @cached_property
    def _ln_dispersions(self) -> Floats:
        return np.log(self.shells.haloes.dispersion(self._masses, self.shells.z[:, None]))

    @cached_property
    def _lone_masses(self) -> tuple[Floats, Floats]:
        """By shell with no magnitude, and by shell and luminosity."""
        ln_odds = self._ln_densities + ln_chance_of_number(0.0, self.satellites.ln_mean)
        unlit = _normalised(ln_odds + self.satellites.ln_seen) @ self._masses
        if not self.light:
            return unlit, np.empty(0)
        by_halo, by_light = _normalised(ln_odds), _normalised(self._ln_chance_of_light(_LUMINOSITIES)).T
        return unlit, (by_halo * self._masses) @ by_light / (by_halo @ by_light)


def light_foretells_numbers(lit: MassModel, unlit: MassModel, census: Census) -> bool:
    """Magnitudes may rank a group's members rightly, and yet be no luminosities."""
    known = np.flatnonzero(np.isfinite(census.brightest))
    some = census.take(known[spread_rows(len(known), 2 * _CHUNK)])
    # As far as its relations are the published ones, their own error is no fault of the magnitudes.
    excused = _TRUST_IN_LIGHT + _PUBLISHED_MISFIT * len(some.z) * (1 - lit.satellites.from_abundance)
    return bool(np.sum(unlit.ln_chance_of_numbers(some) - lit.ln_chance_of_numbers(some)) < excused)


def _ln_dispersions(groups: Census) -> tuple[Floats, Floats]:
    """The satellites', since one member is at rest. It is unbiased in the logarithm, and comes with its variance."""
    noise = (groups.dispersion_error / groups.dispersion) ** 2
    at_rest = 1 / np.maximum(groups.n_z, 2)
    return np.log(groups.dispersion / np.sqrt(1 - at_rest)) + noise, noise * (1 + 2 * noise) + DISPERSION_SCATTER**2


def dynamical_masses(groups: Census, shells: Shells, definition: str) -> tuple[Floats, Floats]:
    """With their errors."""
    errors = np.sqrt(_ln_dispersions(groups)[1]) / _LN_SIGMA_PER_DEX
    return shells.haloes.dynamical_mass(groups.dispersion, groups.z, definition), errors


def _ln_sums(ln_terms: Floats) -> Floats:
    largest = ln_terms.max(axis=1)
    return np.asarray(largest + np.log(np.exp(ln_terms - largest[:, None]).sum(axis=1)))


def _normalised(ln_odds: Floats) -> Floats:
    odds = np.exp(np.maximum(ln_odds - ln_odds.max(axis=1, keepdims=True), -300))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))
