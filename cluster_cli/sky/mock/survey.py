"""Drawing a flux-limited survey: galaxies placed in their haloes, seen through a window, measured and listed."""

from dataclasses import dataclass, replace

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints
from cluster_cli.errors import UsageError
from cluster_cli.sky.cosmology import LIGHT_SPEED, Cosmology
from cluster_cli.sky.mock.box import MIDDLE, Box
from cluster_cli.sky.mock.catalog import Mock, TrueClusters
from cluster_cli.sky.mock.census import box_area
from cluster_cli.sky.mock.lightcone import Hosts, Members, lightcone
from cluster_cli.sky.mock.measurement import displaced, listed_positions, measured_redshifts
from cluster_cli.sky.mock.occupation import Occupation
from cluster_cli.sky.mock.survey_settings import SurveySettings
from cluster_cli.sky.mock.window import Window
from cluster_cli.sky.sphere import east_north, normalised

_CENTRAL_SPEED = 0.2  # of the satellites'
_NONE_SEEN = "no galaxy is bright enough where the survey looked; raise --size or --mag-limit"


@dataclass(frozen=True)
class MockSurvey(Mock):
    """A galaxy's `truth` is -1 if no other in its halo passes the flux limit."""

    mag: Floats
    colour: Floats
    log_mass: Floats  # of the galaxy's halo: M200c, solar, under Planck18
    is_central: Bools


def mock_survey(settings: SurveySettings) -> MockSurvey:
    rng, occupation = np.random.default_rng(settings.seed), Occupation(settings)
    box = Box.of(settings, box_area(*settings.size), rng)
    haloes, members = _by_richness(*lightcone(settings, box, rng))
    if not len(haloes.z):
        raise UsageError(_NONE_SEEN)
    if settings.cutout:
        haloes.direction[0] = MIDDLE
    shapes = _shapes(haloes, np.bincount(members.host), settings, rng)
    vectors, z = _placed(members, haloes, shapes, settings, rng)
    own = haloes.take(members.host)
    colour = occupation.colours(members.light, own.mass, members.is_central, own.z, rng)

    window = Window.of(settings, box, haloes.z)
    seen = np.flatnonzero(box.holds(vectors) & (rng.random(len(z)) < window.share_kept(vectors, z)))
    if not len(seen):
        raise UsageError(_NONE_SEEN)
    listings = np.append(seen, seen[rng.random(len(seen)) < settings.repeats])
    order = rng.permutation(len(listings))
    rows, is_repeat = listings[order], order >= len(seen)
    vectors, z = vectors[rows], measured_redshifts(z[rows], settings, rng)
    vectors[is_repeat] = displaced(vectors[is_repeat], settings.repeat_offset, rng)

    n_groups = np.count_nonzero(shapes.richness > 1)
    centre, major, minor = (axis[:n_groups] @ box.frame for axis in (shapes.centre, shapes.major, shapes.minor))
    known = TrueClusters(
        centre, major, minor, shapes.z[:n_groups], shapes.dispersion[:n_groups], shapes.richness[:n_groups]
    )
    truth = np.where(members.host < n_groups, members.host, -1)[rows]
    listed = *listed_positions(vectors @ box.frame, settings), z, settings.z_error * (1 + z)
    light = occupation.magnitudes(members.light, own.z)[rows], colour[rows], own.mass[rows], members.is_central[rows]
    return MockSurvey(*listed, truth, is_repeat, known, window, *light)


def _by_richness(haloes: Hosts, members: Members) -> tuple[Hosts, Members]:
    """The richest first, and none that is empty."""
    richness = np.bincount(members.host, minlength=len(haloes.z))
    order = np.argsort(-richness, kind="stable")
    return haloes.take(order[: np.count_nonzero(richness)]), replace(members, host=np.argsort(order)[members.host])


def _shapes(haloes: Hosts, richness: Ints, settings: SurveySettings, rng: np.random.Generator) -> TrueClusters:
    """In the box's frame. The semi-axes are those of R200c."""
    count = len(richness)
    radius = np.radians(haloes.radius / Cosmology().mpc_per_degree(haloes.z))[:, None]
    stretch = (1 - rng.uniform(0, settings.ellipticity, (count, 1))) ** -0.5
    (east, north), angle = east_north(haloes.direction), rng.uniform(0, np.pi, (count, 1))
    along = north * np.cos(angle) + east * np.sin(angle)
    major, minor = along * radius * stretch, np.cross(haloes.direction, along) * radius / stretch
    z = haloes.z + (1 + haloes.z) * haloes.velocity / LIGHT_SPEED
    return TrueClusters(haloes.direction, major, minor, z, settings.velocity_bias * haloes.dispersion, richness)


def _placed(
    members: Members, haloes: Hosts, shapes: TrueClusters, settings: SurveySettings, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Unit vectors in the box's frame, and redshifts free of error."""
    host, count = members.host, len(members.host)
    radii = _nfw_radii(settings.concentration * haloes.concentration[host], settings.extent, rng)
    offset = radii[:, None] * normalised(rng.normal(size=(count, 3)))
    offset[members.is_central] = rng.normal(0, settings.miscentring, (np.count_nonzero(members.is_central), 3))
    vectors = normalised(shapes.centre[host] + offset[:, :1] * shapes.major[host] + offset[:, 1:2] * shapes.minor[host])
    speed = rng.normal(0, shapes.dispersion[host] * np.where(members.is_central, _CENTRAL_SPEED, 1))
    return vectors, shapes.z[host] + (1 + shapes.z[host]) * speed / LIGHT_SPEED


def _nfw_radii(concentration: Floats, extent: float, rng: np.random.Generator) -> Floats:
    """In R200c, by the inverse of the enclosed mass (Robotham and Howlett 2018)."""
    from scipy.special import lambertw

    edge = concentration * extent
    enclosed = rng.random(len(edge)) * (np.log1p(edge) - edge / (1 + edge))
    return np.asarray((-1 / lambertw(-np.exp(-1 - enclosed)).real - 1) / concentration)
