"""Drawing a mock: galaxies in a box, seen through a window, measured and listed."""

from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints
from cluster_cli.errors import UsageError
from cluster_cli.kernels.threads import map_chunks
from cluster_cli.sky.mock.box import Box
from cluster_cli.sky.mock.census import FIELD_DENSITY, area_per_cluster, census
from cluster_cli.sky.mock.clusters import Clusters
from cluster_cli.sky.mock.measurement import displaced, field_redshifts, listed_positions, measured_redshifts
from cluster_cli.sky.mock.settings import MockSettings
from cluster_cli.sky.mock.window import Window

_ROWS = 1 << 16  # drawn from one random stream


@dataclass(frozen=True)
class TrueClusters:
    """A row for each number in `Mock.truth`, whether or not any member was observed."""

    centre: Floats  # unit vectors on the sky
    major: Floats  # the semi-axes, as vectors in the centre's tangent plane
    minor: Floats
    z: Floats
    dispersion: Floats  # km/s
    richness: Ints  # before the window takes any member away


@dataclass(frozen=True)
class Mock:
    ra: Floats
    dec: Floats
    z: Floats
    z_err: Floats
    truth: Ints  # the cluster, by falling full richness; -1 for a field galaxy
    is_repeat: Bools  # a galaxy's second listing
    clusters: TrueClusters
    window: Window


def mock_catalog(settings: MockSettings) -> Mock:
    """The same settings give the same catalog, at any thread count."""
    rng = np.random.default_rng(settings.seed)
    richness, n_field = census(settings, rng)
    box = Box.of(settings, len(richness) * area_per_cluster(settings) or n_field / FIELD_DENSITY, rng)
    clusters = Clusters.of(settings, richness, box, rng)
    window = Window.of(settings, box, clusters.z)
    truth = np.repeat(np.arange(-1, len(richness)), np.append(n_field, richness))
    rng.shuffle(truth)
    listed, is_seen = np.empty((3, len(truth))), np.empty(len(truth), bool)

    def draw(start: int, stop: int) -> tuple[Floats, Ints]:
        """Fills in these rows, and returns the second listings with their clusters."""
        rng = np.random.default_rng([settings.seed, 1, start])
        hosts, rows = truth[start:stop], slice(start, stop)
        vectors, z = _galaxies(hosts, clusters, box, settings, rng)
        listed[:2, rows] = listed_positions(vectors @ box.frame, settings)
        listed[2, rows] = measured_redshifts(z, settings, rng)
        is_seen[rows] = rng.random(len(z)) < window.share_kept(vectors, z)
        again = np.flatnonzero(is_seen[rows] & (rng.random(len(z)) < settings.repeats))
        positions = listed_positions(displaced(vectors[again], settings.repeat_offset, rng) @ box.frame, settings)
        return np.array([*positions, measured_redshifts(z[again], settings, rng)]), hosts[again]

    repeats, repeat_hosts = zip(*map_chunks(draw, len(truth), _ROWS, "Drawing galaxies"), strict=True)
    if not is_seen.any():
        raise UsageError("no galaxy lies where the survey looked; raise --galaxies")
    is_repeat = np.zeros(len(truth), bool)
    if settings.repeats or not is_seen.all():
        truth = np.concatenate([truth[is_seen], *repeat_hosts])
        order = rng.permutation(len(truth))
        listed = np.hstack([listed[:, is_seen], *repeats]).take(order, axis=1)
        truth, is_repeat = truth[order], order >= is_seen.sum()
    ra, dec, z = listed
    centre, major, minor = (vectors @ box.frame for vectors in (clusters.centre, clusters.major, clusters.minor))
    known = TrueClusters(centre, major, minor, clusters.z, clusters.dispersion, richness)
    return Mock(ra, dec, z, settings.z_error * (1 + z), truth, is_repeat, known, window)


def _galaxies(
    hosts: Ints, clusters: Clusters, box: Box, settings: MockSettings, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Unit vectors in the box's frame, and redshifts free of error."""
    vectors, clump = np.empty((len(hosts), 3)), np.empty(len(hosts), np.int64)
    vectors[hosts < 0] = box.scatter(int(np.sum(hosts < 0)), rng)
    waiting = members = np.flatnonzero(hosts >= 0)
    while len(waiting):
        drawn, clump[waiting] = clusters.members(hosts[waiting], rng)
        vectors[waiting] = drawn
        waiting = waiting[~box.holds(drawn)]
    z = field_redshifts(len(hosts), settings, rng)
    z[members] = clusters.redshifts(hosts[members], clump[members], rng)
    return vectors, z
