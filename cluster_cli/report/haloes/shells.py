"""The volume that a survey covers, in shells of redshift."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.report.haloes.constants import CHOSEN_VOLUME, COSMIC_SCATTER, NEAREST_REDSHIFT, SHELLS, SLABS
from cluster_cli.sky.haloes import Haloes

_STRAYS = 0.002  # the share of redshifts left out at each end
_LEAST_DEPTH = 1e-3  # in ln(1 + z)


def log_redshift(z: Floats) -> Floats:
    """ln(1 + z), where a redshift stands for a distance."""
    return np.log1p(np.maximum(z, NEAREST_REDSHIFT))


@dataclass(frozen=True)
class Shells:
    haloes: Haloes
    edges: Floats  # in ln(1 + z), at even steps
    area: float  # steradians

    @classmethod
    def of(cls, z: Floats, area: float, haloes: Haloes) -> "Shells":
        near, far = np.quantile(log_redshift(z[np.isfinite(z)]), [_STRAYS, 1 - _STRAYS])
        return cls(haloes, np.linspace(near, max(far, near + _LEAST_DEPTH), SHELLS + 1), area)

    @property
    def log_z(self) -> Floats:
        return (self.edges[1:] + self.edges[:-1]) / 2

    @property
    def z(self) -> Floats:
        return np.expm1(self.log_z)

    @cached_property
    def volumes(self) -> Floats:
        """Comoving cubic Mpc."""
        return np.diff(self.haloes.cosmology.comoving_distance(np.expm1(self.edges)) ** 3) * self.area / 3

    def shell_of(self, log_z: Floats) -> Ints:
        """-1 outside them."""
        return np.where(log_z < self.edges[-1], np.searchsorted(self.edges, log_z, "right") - 1, -1)

    def slab_of(self, log_z: Floats) -> Ints:
        return self.shell_of(log_z) // (SHELLS // SLABS)

    def by_slab(self, values: Floats) -> Floats:
        """The sums of values that stand by shell."""
        return np.asarray(values.reshape(SLABS, -1, *values.shape[1:]).sum(axis=1))

    def rows(self, table: Floats, log_z: Floats) -> Floats:
        """Of a table by shell, interpolated."""
        place = np.interp(log_z, self.log_z, np.arange(SHELLS))
        below = np.minimum(place.astype(np.int64), SHELLS - 2)
        return np.asarray(table[below] + (place - below)[:, None] * (table[below + 1] - table[below]))

    def cosmic_scatter(self, volumes: Floats) -> Floats:
        """How far ln density in such a volume may be from the mean."""
        scaled = np.maximum(volumes * self.haloes.little_h**3, 1.0)
        return np.hypot(COSMIC_SCATTER * scaled**-0.3, CHOSEN_VOLUME / scaled)
