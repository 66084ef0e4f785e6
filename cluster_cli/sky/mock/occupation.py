"""How galaxies fill haloes: a conditional luminosity function of the form of Yang et al. (2008), and colours.

Masses are log10 M200c and lights log10 L in the r band, both solar.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints
from cluster_cli.sky.cosmology import Cosmology
from cluster_cli.sky.mock.survey_settings import SurveySettings

_SUN = 4.65  # its absolute magnitude
_KNEE_MASS, _KNEE_LIGHT, _DWARF_SLOPE = 11.3, 10.25, 3.2  # near those of Cacciato et al. (2013)
_PIVOT_MASS, _PIVOT_SATELLITES = 13.0, 2.4  # Schechter's phi* in such a halo
_LOG_SHARES = np.linspace(1.3, -4, 1024)  # of L*, brightest first


@dataclass(frozen=True)
class Occupation:
    settings: SurveySettings

    def central_light(self, mass: Floats) -> Floats:
        """The median."""
        above, bend = mass - _KNEE_MASS, _DWARF_SLOPE - self.settings.central_slope
        return np.asarray(_KNEE_LIGHT + _DWARF_SLOPE * above - bend * np.log10(1 + 10**above))

    def n_satellites(self, mass: Floats, faintest: float) -> Floats:
        """The mean number that are brighter."""
        scale = _PIVOT_SATELLITES * 10 ** (self.settings.satellite_slope * (mass - _PIVOT_MASS))
        return self.settings.satellites * scale * self._count_above(faintest - self._knee(mass))

    def satellite_counts(self, mass: Floats, faintest: float, rng: np.random.Generator) -> Ints:
        spread = np.log(10) * self.settings.satellite_scatter
        return rng.poisson(self.n_satellites(mass, faintest) * rng.lognormal(-(spread**2) / 2, spread, len(mass)))

    def satellite_lights(self, mass: Floats, faintest: float, rng: np.random.Generator) -> Floats:
        """One in each of these haloes."""
        knee = self._knee(mass)
        ranks = rng.random(len(mass)) * self._count_above(faintest - knee)
        return np.asarray(knee + np.interp(ranks, self._cumulative, _LOG_SHARES))

    def magnitudes(self, light: Floats | float, z: Floats | float) -> Floats:
        modulus = 5 * np.log10((1 + z) * Cosmology().comoving_distance(z)) + 25
        return np.asarray(_SUN - 2.5 * light + modulus + self.settings.k_correction * z)

    def faintest(self, z: float) -> float:
        """The least light that is seen at this redshift."""
        return float(self.magnitudes(0.0, z) - self.settings.mag_limit) / 2.5

    def colours(self, light: Floats, mass: Floats, is_central: Bools, z: Floats, rng: np.random.Generator) -> Floats:
        """Like an observed g - r: a tilted red sequence, and a broad blue cloud."""
        quenched = ~is_central * self.settings.quenching / (1 + 10 ** (0.7 * (_PIVOT_MASS - mass)))
        is_blue = rng.random(len(z)) < (1 - quenched) / (1 + 10 ** (light - 10.4))
        reddening = np.tanh(z / 0.35)
        sequence = 0.75 + 1.1 * reddening + 0.06 * (light - 10.4)
        return rng.normal(sequence - is_blue * (0.3 + 0.25 * reddening), np.where(is_blue, 0.13, 0.05))

    def _knee(self, mass: Floats) -> Floats:
        return np.asarray(self.central_light(mass) + np.log10(self.settings.satellite_light))

    def _count_above(self, log_share: Floats) -> Floats:
        return np.asarray(np.interp(-log_share, -_LOG_SHARES, self._cumulative))

    @cached_property
    def _cumulative(self) -> Floats:
        """The integral of Schechter's function from the bright end."""
        shares = 10 ** ((_LOG_SHARES[1:] + _LOG_SHARES[:-1]) / 2)
        steps = shares ** (self.settings.faint_slope + 1) * np.exp(-shares) * -np.diff(_LOG_SHARES) * np.log(10)
        return np.append(0, np.cumsum(steps))
