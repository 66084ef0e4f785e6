"""Large-scale structure: a lognormal density field, and the motions that it drives."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cluster_cli.arrays import Floats

_CELLS, _CELL = 128, 3.0  # along a side of the periodic box; comoving Mpc
_COLLAPSE = 1.686
# Askew, so that no line of sight near a survey's middle meets the same structure twice.
_TURN = np.linalg.qr(np.sqrt([[2.0, 3.0, 5.0], [17.0, 7.0, 11.0], [13.0, 29.0, 1.0]]))[0]


@dataclass(frozen=True)
class Web:
    """The fields are as they are today, by linear theory."""

    model: Any  # colossus's cosmology
    log_density: Floats
    displacement: tuple[Floats, ...]  # comoving Mpc, along each of the box's axes

    @classmethod
    def of(cls, rng: np.random.Generator) -> "Web":
        """As in Coles and Jones (1991)."""
        from colossus.cosmology import cosmology
        from scipy import fft

        model = cosmology.Cosmology("planck18", **cosmology.cosmologies["planck18"], persistence="")
        across, up = (2 * np.pi * frequencies(_CELLS, _CELL) for frequencies in (fft.fftfreq, fft.rfftfreq))
        axes = np.ix_(across, across, up)
        k = np.sqrt(sum(axis**2 for axis in axes))
        k[0, 0, 0] = up[1]  # Any will do, since that mode is dropped.
        table = np.geomspace(up[1], k.max(), 256)
        power = model.matterPowerSpectrum(table / model.h) / model.h**3
        correlation = fft.irfftn(np.interp(k, table, power)) / _CELL**3
        amplitude = np.sqrt(np.maximum(fft.rfftn(np.log1p(correlation)).real, 0))
        modes = fft.rfftn(rng.normal(size=correlation.shape)) * amplitude
        modes[0, 0, 0] = 0
        return cls(model, fft.irfftn(modes), tuple(fft.irfftn(1j * axis / k**2 * modes) for axis in axes))

    def pull(self, log_mass: Floats, z: float) -> Floats:
        """The power of today's density that haloes follow: their bias (Sheth et al. 2001) times the growth by then."""
        from colossus.lss.bias import modelSheth01

        radius = np.cbrt(3 * 10**log_mass * self.model.h / (4 * np.pi * self.model.rho_m(0))) / 1000
        return np.asarray(modelSheth01(_COLLAPSE / self.model.sigma(radius, z)) * self.model.growthFactor(z))

    def density_at(self, places: Floats) -> Floats:
        """Its logarithm, at comoving positions."""
        return _interpolated(self.log_density, places)

    def velocity_at(self, places: Floats, z: float) -> Floats:
        """In km/s, away from the observer."""
        rate = self.model.Om(z) ** 0.55 * self.model.growthFactor(z) * self.model.Hz(z) / (1 + z)
        along = np.column_stack([_interpolated(axis, places) for axis in self.displacement])
        return np.asarray(rate * np.sum(along * (places @ _TURN), axis=1) / np.linalg.norm(places, axis=1))


def _interpolated(grid: Floats, places: Floats) -> Floats:
    from scipy.ndimage import map_coordinates

    return np.asarray(map_coordinates(grid, (places @ _TURN).T / _CELL, order=1, mode="grid-wrap"))
