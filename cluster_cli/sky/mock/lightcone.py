"""The haloes of a survey's cone, and those of their galaxies that pass its flux limit."""

from dataclasses import dataclass, fields, replace
from itertools import pairwise
from typing import Any

import numpy as np

from cluster_cli import progress
from cluster_cli.arrays import Bools, Floats, Ints
from cluster_cli.errors import UsageError
from cluster_cli.sky.cosmology import Cosmology
from cluster_cli.sky.haloes import Haloes
from cluster_cli.sky.mock.box import Box
from cluster_cli.sky.mock.census import box_area
from cluster_cli.sky.mock.occupation import Occupation
from cluster_cli.sky.mock.survey_settings import SurveySettings
from cluster_cli.sky.mock.web import Web

_HALOES = Haloes(Cosmology())
_MASS_STEP = 0.02
_MASSES = np.arange(10.0, 15.8, _MASS_STEP) + _MASS_STEP / 2  # log10 M200m
_SHELL = 60.0  # comoving Mpc, within which haloes do not evolve
_SITES = 24  # that a halo chooses among, which bounds the tail of the lognormal
_CHUNK = 1 << 14
_NEGLIGIBLE = 1e-5  # chance that a halo has a galaxy in the survey
_MAX_DRAWN = 3 * 10**7


@dataclass(frozen=True)
class Hosts:
    direction: Floats  # unit vectors in the box's frame
    z: Floats  # of their distances
    velocity: Floats  # km/s, along the line of sight
    mass: Floats  # log10 M200c
    radius: Floats  # R200c in proper Mpc
    concentration: Floats  # of that radius
    dispersion: Floats  # km/s

    def take(self, rows: Ints) -> "Hosts":
        return Hosts(*(getattr(self, own.name)[rows] for own in fields(self)))


@dataclass(frozen=True)
class Members:
    host: Ints
    light: Floats
    is_central: Bools

    def take(self, rows: Bools) -> "Members":
        return Members(self.host[rows], self.light[rows], self.is_central[rows])


def lightcone(settings: SurveySettings, box: Box, rng: np.random.Generator) -> tuple[Hosts, Members]:
    occupation = Occupation(settings)
    near, far = Cosmology().comoving_distance(np.array(settings.z_range))
    edges = np.linspace(near, far, 2 + int((far - near) / _SHELL))
    shells = [_Shell.of(*ends, box, occupation) for ends in pairwise(edges)]
    if (drawn := sum(shell.load for shell in shells)) > _MAX_DRAWN:
        raise UsageError(
            f"that takes about {drawn:.2g} haloes and satellites, and {_MAX_DRAWN:,} is the limit; "
            "lower --size or --mag-limit"
        )
    web = Web.of(rng)
    parts = [shell.drawn(box, web, occupation, rng) for shell in progress.track(shells, "Drawing haloes")]
    starts = np.cumsum([0, *(len(haloes.z) for haloes, _ in parts)])
    haloes = _joined([haloes for haloes, _ in parts])
    members = _joined([replace(some, host=some.host + start) for (_, some), start in zip(parts, starts, strict=False)])
    is_seen = occupation.magnitudes(members.light, haloes.z[members.host]) < settings.mag_limit
    return haloes, members.take(is_seen & ~_is_within_heavier(haloes)[members.host])


@dataclass(frozen=True)
class _Shell:
    near: float
    far: float
    z: float
    faintest: float  # the light that is seen at its near side
    expected: Floats  # haloes in each bin of mass; none where they would all be too faint
    load: float

    @classmethod
    def of(cls, near: float, far: float, box: Box, occupation: Occupation) -> "_Shell":
        from scipy.special import ndtr

        z, faintest = float(_redshift((near + far) / 2)), occupation.faintest(float(_redshift(near)))
        mass = _HALOES.converted(_MASSES, z, "200c")
        volume = box_area(box.width, box.height) * np.radians(1) ** 2 * (far**3 - near**3) / 3
        satellites = occupation.n_satellites(mass, faintest)
        margin = occupation.central_light(mass + _MASS_STEP) - faintest
        chance = ndtr(margin / max(occupation.settings.central_scatter, 0.01)) + satellites
        expected = _HALOES.mass_function(_MASSES, z) * _MASS_STEP * volume * (chance > _NEGLIGIBLE)
        return cls(near, far, z, faintest, expected, float(expected @ (1 + satellites)))

    def drawn(self, box: Box, web: Web, occupation: Occupation, rng: np.random.Generator) -> tuple[Hosts, Members]:
        mass = np.repeat(_MASSES, rng.poisson(self.expected))
        mass = _HALOES.converted(mass + _MASS_STEP * rng.uniform(-0.5, 0.5, len(mass)), self.z, "200c")
        central = rng.normal(occupation.central_light(mass), occupation.settings.central_scatter)
        counts = occupation.satellite_counts(mass, self.faintest, rng)
        is_lit = (central > self.faintest) | (counts > 0)
        mass, central, counts = mass[is_lit], central[is_lit], counts[is_lit]
        hosts = np.repeat(np.arange(len(mass)), counts)
        light = np.append(central, occupation.satellite_lights(mass[hosts], self.faintest, rng))
        members = Members(np.append(np.arange(len(mass)), hosts), light, np.arange(len(light)) < len(mass))
        return self._placed(mass, box, web, occupation.settings.clustering, rng), members

    def _placed(self, mass: Floats, box: Box, web: Web, clustering: float, rng: np.random.Generator) -> Hosts:
        wider = _HALOES.converted(mass, self.z, "200m", given="200c")
        pull = clustering * np.interp(wider, _MASSES, web.pull(_MASSES, self.z))
        chunks = np.array_split(pull, 1 + len(pull) // _CHUNK)
        places = np.concatenate([self._sites(chunk, box, web, rng) for chunk in chunks])
        distance = np.linalg.norm(places, axis=1)
        z = _redshift(distance)
        radius = _HALOES.radius(mass, z, "200c")
        concentration = _HALOES.concentration(wider, z) * radius / _HALOES.radius(wider, z)
        velocity, dispersion = web.velocity_at(places, self.z), _HALOES.dispersion(wider, z)
        return Hosts(places / distance[:, None], z, velocity, mass, radius, concentration, dispersion)

    def _sites(self, pull: Floats, box: Box, web: Web, rng: np.random.Generator) -> Floats:
        """Each halo takes one of some random sites, with odds of the density there to the power of its `pull`."""
        count = len(pull) * _SITES
        sites = box.scatter(count, rng) * np.cbrt(rng.uniform(self.near**3, self.far**3, (count, 1)))
        odds = pull[:, None] * web.density_at(sites).reshape(-1, _SITES) + rng.gumbel(size=(len(pull), _SITES))
        return np.asarray(sites[np.arange(0, count, _SITES) + odds.argmax(axis=1)])


def _redshift(distance: Floats | float) -> Floats:
    grid = np.geomspace(0.0005, 6, 2048)
    return np.asarray(np.interp(distance, Cosmology().comoving_distance(grid), grid))


def _joined(parts: list[Any]) -> Any:
    return type(parts[0])(*(np.concatenate([getattr(part, own.name) for part in parts]) for own in fields(parts[0])))


def _is_within_heavier(haloes: Hosts) -> Bools:
    """Such a halo would be a part of the other, whose satellites are all counted already."""
    from scipy.spatial import KDTree

    places = haloes.direction * Cosmology().comoving_distance(haloes.z)[:, None]
    tree, reach = KDTree(places), haloes.radius * (1 + haloes.z)
    is_within = np.zeros(len(places), bool)
    for host in np.flatnonzero(tree.query_ball_point(places, reach, return_length=True) > 1):
        near = np.array(tree.query_ball_point(places[host], reach[host]))
        is_within[near[haloes.mass[near] < haloes.mass[host]]] = True
    return is_within
