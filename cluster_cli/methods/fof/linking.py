"""Each galaxy's linking lengths, and the groups that they make."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints
from cluster_cli.kernels.components import link_cylinders
from cluster_cli.kernels.threads import map_chunks
from cluster_cli.methods.fof.constants import LARGEST_HALO_GM
from cluster_cli.methods.fof.density import Density
from cluster_cli.sky.cosmology import Cosmology
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.precision import is_photometric
from cluster_cli.sky.sphere import CHUNK, arc


def linkable(galaxies: SkyField, spectra_only: bool) -> Bools:
    """The galaxies that have a distance, which a blueshift does not give."""
    assert galaxies.z is not None
    if spectra_only and galaxies.z_err is not None:
        return (galaxies.z > 0) & ~is_photometric(galaxies.z, galaxies.z_err)
    return galaxies.z > 0


def _completeness(galaxies: SkyField) -> Floats | float:
    """Where a mask says that nothing was observed and yet there is a galaxy, it tells nothing."""
    if galaxies.mask is None:
        return 1.0
    shares = galaxies.mask(galaxies.vectors)
    return np.where(shares > 0, shares, 1.0)


@dataclass(frozen=True)
class LinkingRule:
    """With every choice made, so that it applies alike to any part of the survey."""

    b0: float
    r0: float
    density: Density
    cosmology: Cosmology
    parameters: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    spectra_only: bool = False

    def cylinders(self, z: Floats, completeness: Floats | float = 1.0) -> tuple[Floats, Floats, Floats]:
        """Comoving distances in Mpc, and the linking lengths: across in radians, and along in Mpc."""
        distances, hubble = self.cosmology.comoving_distance(z), self.cosmology.hubble(z)
        # The halo ends where its mean density is 200 times critical, and its speed is that of escape from there.
        halo_radius = np.cbrt(LARGEST_HALO_GM / (100 * hubble**2))
        halo_speed = np.sqrt(2 * LARGEST_HALO_GM / halo_radius)
        across = np.minimum(self.b0 * self.density.spacing(z) / np.cbrt(completeness), halo_radius * (1 + z))
        along = np.minimum(self.r0 * across * self.cosmology.hubble(0.0), halo_speed) * (1 + z) / hubble
        return distances, across / distances, along

    def reach(self, galaxies: SkyField) -> Floats:
        """Degrees. Two galaxies link only within the greater of their reaches."""
        assert galaxies.z is not None
        reach, known = np.zeros(len(galaxies.z)), galaxies.z > 0
        reach[known] = arc(self.cylinders(galaxies.z[known], _completeness(galaxies.take(known)))[1])
        return reach

    def reaches_beyond(self, degrees: float, galaxies: SkyField) -> Bools:
        return self.reach(galaxies) > degrees

    def link(self, galaxies: SkyField) -> Ints:
        """Each galaxy's group, counting lone ones. A galaxy that is not `linkable` is alone."""
        z = galaxies.z
        assert z is not None
        known = linkable(galaxies, self.spectra_only)
        if not known.any():
            return np.arange(len(z))
        linked = link_cylinders(self._known_cylinders(galaxies, z, np.flatnonzero(known)))
        groups = np.cumsum(~known) - 1
        groups[known] = linked + (groups[-1] + 1)
        return groups

    def _known_cylinders(self, galaxies: SkyField, z: Floats, rows: Ints) -> Floats:
        cylinders = np.empty((len(rows), 6))

        def fill(start: int, stop: int) -> None:
            rising = start + np.argsort(z[rows[start:stop]])  # Tables are read several times faster in order.
            own = galaxies.take(some := rows[rising])
            cylinders[rising] = np.column_stack([own.vectors, *self.cylinders(z[some], _completeness(own))])

        map_chunks(fill, len(rows), CHUNK)
        return cylinders
