"""A mock's clusters, and the places and velocities of their members."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.sky.cosmology import LIGHT_SPEED
from cluster_cli.sky.mock.box import MIDDLE, Box
from cluster_cli.sky.mock.census import radius_degrees
from cluster_cli.sky.mock.settings import PROFILES, MockSettings
from cluster_cli.sky.sphere import east_north, normalised

_CLUMPS = 3
_CLUMP_RADIUS = 0.25  # of the cluster's
_CLUMP_DISPERSION = 0.5  # likewise; the clumps' own motions make up the rest


@dataclass(frozen=True)
class Clusters:
    """In the box's frame."""

    centre: Floats
    major: Floats  # the semi-axes, as vectors in the centre's tangent plane
    minor: Floats
    profile: Ints
    z: Floats
    dispersion: Floats  # km/s
    lumpiness: float
    clump_place: Floats  # (clusters, clumps, 2), in units of the semi-axes
    clump_velocity: Floats  # (clusters, clumps), in units of the dispersion

    @classmethod
    def of(cls, settings: MockSettings, richness: Ints, box: Box, rng: np.random.Generator) -> "Clusters":
        count = len(richness)
        centre = box.scatter(count, rng)
        if settings.cutout:
            centre[:1] = MIDDLE
        # More volume lies at high redshift, but fewer of its clusters are rich: dN/dz rises as z.
        z = np.sqrt(rng.uniform(settings.z_range[0] ** 2, settings.z_range[1] ** 2, count))
        radius = radius_degrees(settings, richness, z) * rng.lognormal(0, 0.15, count)
        # Members are drawn until they fall in the box, so it may not be a mere speck of a cluster.
        radius = np.radians(np.minimum(radius, 5 * min(box.width, box.height)))[:, None]
        stretch = (1 - rng.uniform(0, settings.ellipticity, (count, 1))) ** -0.5
        east, north = east_north(centre)
        angle = rng.uniform(0, np.pi, (count, 1))
        along = north * np.cos(angle) + east * np.sin(angle)
        kinds = range(len(PROFILES)) if settings.profile == "mixed" else [PROFILES.index(settings.profile)]
        profile = rng.choice(kinds, count)
        # A stream of their own leaves the rest of the field as it is without them.
        clump_rng, clumps = np.random.default_rng([settings.seed, 2]), (count, _CLUMPS if settings.lumpiness else 0)
        distance, bearing = _polar(np.repeat(profile, clumps[1]), clump_rng)
        return cls(
            centre,
            along * radius * stretch,
            np.cross(centre, along) * radius / stretch,
            profile,
            z,
            900 * np.cbrt(richness / 100) * rng.lognormal(0, 0.1, count),
            settings.lumpiness,
            (1 - _CLUMP_RADIUS) * (distance * np.hstack([np.cos(bearing), np.sin(bearing)])).reshape(*clumps, 2),
            clump_rng.normal(0, (1 - _CLUMP_DISPERSION**2) ** 0.5, clumps),
        )

    def members(self, hosts: Ints, rng: np.random.Generator) -> tuple[Floats, Ints]:
        """A unit vector in each of the clusters `hosts`, and its subclump or -1."""
        radius, angle = _polar(self.profile[hosts], rng)
        offset = radius * (self.major[hosts] * np.cos(angle) + self.minor[hosts] * np.sin(angle))
        clump = np.full(len(hosts), -1)
        if self.lumpiness:
            rows = np.flatnonzero(rng.random(len(hosts)) < self.lumpiness)
            clump[rows] = rng.integers(_CLUMPS, size=len(rows))
            own = hosts[rows]
            along, across = self.clump_place[own, clump[rows]].T[..., None]
            offset[rows] = _CLUMP_RADIUS * offset[rows] + along * self.major[own] + across * self.minor[own]
        return normalised(self.centre[hosts] + offset), clump

    def redshifts(self, hosts: Ints, clump: Ints, rng: np.random.Generator) -> Floats:
        spread = self.dispersion[hosts] / LIGHT_SPEED
        velocity, rows = rng.normal(0, spread), np.flatnonzero(clump >= 0)
        bulk = spread[rows] * self.clump_velocity[hosts[rows], clump[rows]]
        velocity[rows] = bulk + _CLUMP_DISPERSION * velocity[rows]
        return np.asarray(self.z[hosts] + (1 + self.z[hosts]) * velocity)


def _polar(profile: Ints, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Columns of a radius from 0 to 1 and an angle, drawn from each of the profiles."""
    radius = np.interp(profile + rng.random(len(profile)), *_enclosed_shares())[:, None]
    return radius, rng.uniform(0, 2 * np.pi, (len(profile), 1))


@cache
def _enclosed_shares() -> tuple[Floats, Floats]:
    """The share of members within each radius from 0 to 1, plus the profile's number: one table for all."""
    edges = np.linspace(0, 1, 513)
    r = (edges[1:] + edges[:-1]) / 2
    x = r / 0.2 + 0j  # complex, so that one formula holds on both sides of the scale radius
    surface_density = {
        "nfw": (1 - np.abs(np.arccos(1 / x) / np.sqrt(x * x - 1))) / (x * x - 1).real,
        "king": ((1 + (r / 0.25) ** 2) ** -0.5 - (1 + (1.5 / 0.25) ** 2) ** -0.5) ** 2,
        "plummer": (1 + (r / 0.45) ** 2) ** -2,
        "gaussian": np.exp(-0.5 * (r / 0.35) ** 2),
    }
    enclosed = [np.append(0, np.cumsum(r * surface_density[name])) for name in PROFILES]
    shares = [number + total / total[-1] for number, total in enumerate(enclosed)]
    return np.concatenate(shares), np.tile(edges, len(PROFILES))
