"""Dark matter haloes. colossus computes their tables once; later runs read those and skip its import.

A mass is log10 of solar masses in the cosmology, and is M200m unless it is said to be another.
"""

from dataclasses import dataclass
from functools import cache
from threading import Lock

import numpy as np

from cluster_cli.arrays import Floats, bilinear
from cluster_cli.kernels.cache import keep, recall
from cluster_cli.sky.cosmology import Cosmology, astropy_model

MASS_DEFINITIONS = ("200c", "200m", "500c")
MASS_STEP = 0.05
LOG_MASSES = np.linspace(9, 16, 141)
# Munari et al. 2013, for galaxies: the km/s at h(z) M200c = 10^15 solar masses, and the power of that mass.
DISPERSION_AT_PIVOT, DISPERSION_SLOPE = 1177.0, 0.364

_LOG_Z = np.linspace(0, np.log1p(4), 25)  # ln(1 + z); the last serves beyond it
_GRAVITY = 4.30091727e-9  # Mpc (km/s)^2 a solar mass
# Planck 2018, for what distances do not depend on. S8 = sigma_8 sqrt(Om0 / 0.3) is held rather than sigma_8, since
# that keeps clusters as common as they are observed to be, whatever the cosmology.
_S_8, _SPECTRAL_INDEX, _BARYON_SHARE = 0.825, 0.9665, 0.158
_COLOSSUS = Lock()  # its cosmology is global


@dataclass(frozen=True)
class Haloes:
    """Masses and redshifts broadcast against each other."""

    cosmology: Cosmology

    @property
    def little_h(self) -> float:
        return float(self.cosmology.hubble(0.0)) / 100

    def mass_function(self, log_mass: Floats, z: Floats | float) -> Floats:
        """Haloes to a comoving cubic Mpc and a dex (Tinker et al. 2008)."""
        return np.exp(self._look_up("ln_density", log_mass, z))

    def concentration(self, log_mass: Floats, z: Floats | float) -> Floats:
        """R200m over the scale radius of an NFW profile (Duffy et al. 2008)."""
        return self._look_up("concentration", log_mass, z)

    def converted(self, log_mass: Floats, z: Floats | float, to: str, given: str = "200m") -> Floats:
        """From one of the MASS_DEFINITIONS to another."""
        native = log_mass
        for _ in range(3):
            native = log_mass - self._look_up(given, native, z)
        return native + self._look_up(to, native, z)

    def radius(self, log_mass: Floats, z: Floats | float, definition: str = "200m") -> Floats:
        """The proper Mpc that hold a mass of this definition."""
        of_matter = _tables(self.cosmology.name)["matter"][0, 0] * (100 * self.little_h) ** 2 * (1 + z) ** 3
        hubble2 = of_matter if definition.endswith("m") else self.cosmology.hubble(z) ** 2
        return np.asarray(np.cbrt(2 * _GRAVITY * 10**log_mass / (int(definition[:-1]) * hubble2)))

    def dispersion(self, log_mass: Floats, z: Floats | float) -> Floats:
        """Of its galaxies along the line of sight, in km/s."""
        scaled = 10 ** (self.converted(log_mass, z, "200c") - 15) * self.cosmology.hubble(z) / 100
        return np.asarray(DISPERSION_AT_PIVOT * scaled**DISPERSION_SLOPE)

    def dynamical_mass(self, dispersion: Floats, z: Floats | float, definition: str = "200m") -> Floats:
        scaled = 15 + np.log10(dispersion / DISPERSION_AT_PIVOT) / DISPERSION_SLOPE
        return self.converted(scaled - np.log10(self.cosmology.hubble(z) / 100), z, definition, "200c")

    def _look_up(self, name: str, log_mass: Floats, z: Floats | float) -> Floats:
        return bilinear(_tables(self.cosmology.name)[name], _LOG_Z, LOG_MASSES, np.log1p(np.maximum(z, 0)), log_mass)


@cache
def _tables(name: str) -> dict[str, Floats]:
    """By redshift and mass. Those of the definitions hold their dex above M200m."""
    names = ("ln_density", "concentration", "matter", *MASS_DEFINITIONS)
    key = name.lower(), names, _LOG_Z.tolist(), LOG_MASSES.tolist(), _S_8, _SPECTRAL_INDEX, _BARYON_SHARE
    if not (stored := recall("haloes", key)):
        with _COLOSSUS:
            stored = _computed(name).astype("<f8").tobytes()
        keep("haloes", key, stored)
    return dict(zip(names, np.frombuffer(stored, "<f8").reshape(len(names), len(_LOG_Z), -1), strict=True))


def _computed(name: str) -> Floats:
    from colossus.cosmology import cosmology
    from colossus.halo.concentration import concentration
    from colossus.halo.mass_defs import changeMassDefinition
    from colossus.lss.mass_function import massFunction

    model, users_own = astropy_model(name), cosmology.current_cosmo
    h, matter = float(model.h), float(model.Om0)
    masses = 10**LOG_MASSES * h

    def at(z: float) -> list[Floats]:
        per_ln_mass = massFunction(masses, z, mdef="200m", model="tinker08", q_out="dndlnM")
        nfw = concentration(masses, "200m", z, model="duffy08", range_return=True)[0]
        others = (changeMassDefinition(masses, nfw, z, "200m", other)[0] for other in MASS_DEFINITIONS)
        ln_density = np.log(np.maximum(per_ln_mass * np.log(10) * h**3, 1e-100))
        return [ln_density, nfw, np.full(len(masses), matter), *(np.log10(other / masses) for other in others)]

    # Structure grows as in flat Lambda-CDM. With no persistence, colossus keeps no files of its own.
    spectrum = {"Ob0": _BARYON_SHARE * matter, "sigma8": _S_8 * (0.3 / matter) ** 0.5, "ns": _SPECTRAL_INDEX}
    cosmology.setCurrent(
        cosmology.Cosmology(name, H0=100 * h, Om0=matter, relspecies=False, persistence="", **spectrum)
    )
    try:
        return np.stack([at(z) for z in np.expm1(_LOG_Z)], axis=1)
    finally:
        cosmology.setCurrent(users_own)
