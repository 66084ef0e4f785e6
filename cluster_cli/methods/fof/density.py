"""A survey's mean comoving number density, as a function of redshift."""

from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.methods.fof.constants import SHELLS, SMOOTHING_MPC, SMOOTHING_SHARE
from cluster_cli.sky.cosmology import Cosmology


@dataclass(frozen=True)
class Density:
    """Galaxies per cubic Mpc at rising redshifts: a power law between them, and constant beyond."""

    z: Floats
    values: Floats

    @classmethod
    def counted(cls, z: Floats, count: float, area: float, cosmology: Cosmology, least_volume: float) -> "Density":
        """From a sample `z` of the redshifts of `count` galaxies on `area` square degrees.

        A small volume may have been cut out around a cluster, whose galaxies came from `least_volume`.
        """
        # Counts and volumes are smoothed alike, so the density holds up to the edge of a redshift cut.
        edges = np.geomspace(z.min() / 1.01, z.max() * 1.01, SHELLS + 1)
        distances = cosmology.comoving_distance(edges)
        counts = np.histogram(z, edges)[0] * (count / len(z))
        volumes = np.diff(distances**3) / 3 * np.radians(1) ** 2 * area
        place = np.arcsinh((distances[1:] + distances[:-1]) / 2 * SMOOTHING_SHARE / SMOOTHING_MPC)
        weights = np.exp(-0.5 * ((place[:, None] - place) / SMOOTHING_SHARE) ** 2)
        values = np.sum(weights * counts, axis=1) / np.hypot(np.sum(weights * volumes, axis=1), least_volume)
        return cls(np.sqrt(edges[1:] * edges[:-1]), values)

    def spacing(self, z: Floats) -> Floats:
        """The mean distance between galaxies, in comoving Mpc."""
        log_values = np.log(np.maximum(self.values, np.finfo(float).tiny))
        return np.asarray(np.exp(np.interp(np.log(z), np.log(self.z), log_values / -3)))
