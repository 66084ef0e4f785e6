"""How many galaxies a mock has, and on how much sky."""

import math

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.errors import UsageError
from cluster_cli.sky.cosmology import Cosmology
from cluster_cli.sky.mock.settings import MAX_GALAXIES, MockSettings

_CLUSTERS, _AREA = 24, 0.64  # the default field, whose crowding all others share
FIELD_DENSITY = 3000  # a square degree, where there are no clusters to set it
_SQUARE_DEGREES = (180 / math.pi) ** 2


def census(settings: MockSettings, rng: np.random.Generator) -> tuple[Ints, int]:
    """The clusters' richnesses, falling, and the number of field galaxies."""
    total, count, member_share = settings.galaxies, settings.clusters, 1 - settings.field_fraction
    area = box_area(*settings.size) if settings.size else None
    if count == 0 or member_share == 0:
        return np.empty(0, np.int64), total or _within_limit((area or _AREA) * FIELD_DENSITY)
    if count is None and total:
        count = math.ceil(round(total * member_share) / _mean_richness(settings))
    elif count is None:
        count = max(1, round(area / area_per_cluster(settings))) if area else _CLUSTERS
    if total is None:
        _within_limit(count * _mean_richness(settings) / member_share)
    richness = _richness(settings, rng.random(count))
    members = round(total * member_share) if total else int(np.rint(richness).sum())
    if members < count:
        raise UsageError(f"{members} members cannot fill {count} clusters; raise --galaxies or lower --clusters")
    if total:
        # Rounding the running sum keeps the total exact; every cluster keeps one galaxy.
        shares = np.cumsum(richness) / richness.sum()
        richness = 1 + np.diff(np.rint(shares * (members - count)), prepend=0)
    return -np.sort(-np.rint(richness).astype(np.int64)), (total or round(members / member_share)) - members


def _within_limit(galaxies: float) -> int:
    if galaxies > MAX_GALAXIES:
        raise UsageError(
            f"that makes about {galaxies:.2g} galaxies, and {MAX_GALAXIES:,} is the limit; give --galaxies"
        )
    return math.ceil(galaxies)


def _richness(settings: MockSettings, quantiles: Floats) -> Floats:
    (low, high), power = settings.richness, 1 - settings.richness_slope
    if abs(power) < 1e-6:
        return np.asarray(low * (high / low) ** quantiles)
    return np.asarray((low**power * (1 - quantiles) + high**power * quantiles) ** (1 / power))


def _mean_richness(settings: MockSettings) -> float:
    return float(_richness(settings, (np.arange(4096) + 0.5) / 4096).mean())


def radius_degrees(settings: MockSettings, richness: Ints | float, z: Floats | float) -> Floats:
    """The radius grows as redMaPPer's does."""
    return np.asarray(settings.radius * (richness / 100) ** 0.2 / Cosmology().mpc_per_degree(z))


def area_per_cluster(settings: MockSettings) -> float:
    ours, usual = (radius_degrees(s, _mean_richness(s), s.median_z) for s in (settings, MockSettings()))
    return _AREA / _CLUSTERS * float(ours / usual) ** 2


def box_area(width: float, height: float) -> float:
    return math.radians(width) * 2 * math.sin(math.radians(height) / 2) * _SQUARE_DEGREES
