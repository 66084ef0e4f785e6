"""The volume that a catalog's galaxies were drawn from, which gives physical sizes to angles."""

from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.methods.find.constants import (
    CHOSEN_OVERDENSITY,
    CHOSEN_VOLUME,
    CLUSTER_AREA,
    GALAXIES_PER_OBJECT,
    LEAST_DENSITY,
    NEAREST_REDSHIFT,
    SMOOTH_NZ,
)
from cluster_cli.sky.cosmology import LIGHT_SPEED, Cosmology

_SHELLS = 1024


@dataclass(frozen=True)
class SurveyVolume:
    """Tables are on an even `grid` of ln(1 + z)."""

    grid: Floats
    median: float
    mpc_per_radian: float  # proper, at the median; 0 with no redshifts, when no size is known
    distance: Floats  # comoving Mpc
    shells: Floats  # cubic Mpc to a steradian and a unit of ln(1 + z)
    least_width: float  # of a peak in n(z)

    @classmethod
    def of(cls, log_z: Floats, error: float, area: float, cosmology: Cosmology) -> "SurveyVolume":
        """From the redshifts that are known, their typical error, and the steradians that they cover."""
        known = log_z if len(log_z) else np.zeros(1)
        median = float(np.median(known))
        scale = float(np.degrees(cosmology.mpc_per_degree(max(np.expm1(median), NEAREST_REDSHIFT)))) * (len(log_z) > 0)
        # A peak in redshift belongs to the field only if it spans much more sky than a cluster does.
        least_width = (SMOOTH_NZ + 2 * error) * _cluster_likeness(area * scale**2)
        grid = np.linspace(known.min() - 3 * least_width, known.max() + 3 * least_width + 1e-4, _SHELLS)
        z = np.maximum(np.expm1(grid), NEAREST_REDSHIFT)
        distance = cosmology.comoving_distance(z)
        shells = distance**2 * (1 + z) * LIGHT_SPEED / cosmology.hubble(z)
        return cls(grid, median, scale, distance, shells, least_width)

    def cluster_likeness(self, area: float) -> float:
        """From 1 for these steradians if one cluster could fill them, to 0."""
        return _cluster_likeness(area * self.mpc_per_radian**2)

    def spacing(self, objects: float, nz: Floats, area: float) -> Floats:
        """Comoving Mpc between such galaxies in the universe at large, from the objects to a steradian."""
        density = GALAXIES_PER_OBJECT * objects * nz / self.shells
        volume = area * objects * GALAXIES_PER_OBJECT / np.exp(np.average(np.log(density), weights=nz))
        overdensity = 1 + CHOSEN_OVERDENSITY / (1 + (volume / CHOSEN_VOLUME) ** 2)
        return np.asarray((density / overdensity + LEAST_DENSITY) ** (-1 / 3))

    def terms(self, spacing: Floats | float = 1.0) -> Floats:
        """What a halo's size may follow: ln angular distance, ln(1 + z) and ln spacing, each about the median."""
        terms = np.broadcast_arrays(np.log(self.distance) - self.grid, self.grid, np.log(spacing))
        return np.column_stack([term - np.interp(self.median, self.grid, term) for term in terms])


def _cluster_likeness(square_mpc: float) -> float:
    return 1 / (1 + (square_mpc / CLUSTER_AREA) ** 2)
