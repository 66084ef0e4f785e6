"""What measuring and listing do to a mock's redshifts and positions."""

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.sky.mock.settings import MockSettings
from cluster_cli.sky.sphere import east_north, ra_dec


def field_redshifts(count: int, settings: MockSettings, rng: np.random.Generator) -> Floats:
    """A flux-limited survey's n(z) = z^2 exp(-(z / z0)^1.5), with its median amid the clusters."""
    z0 = settings.median_z / 1.412
    return np.asarray(z0 * rng.gamma(2, size=count) ** (2 / 3))


def measured_redshifts(true_z: Floats, settings: MockSettings, rng: np.random.Generator) -> Floats:
    z = np.abs(true_z + (1 + true_z) * rng.normal(0, settings.z_error, len(true_z)))
    is_outlier, is_missing = rng.random((2, len(z))) < [[settings.outliers], [settings.missing]]
    z[is_outlier] = field_redshifts(int(is_outlier.sum()), settings, rng)
    if settings.pile:
        is_piled = rng.random(len(z)) < settings.pile
        z[is_piled] = np.abs(rng.normal(settings.pile_z, settings.pile_width, int(is_piled.sum())))
    z[is_missing] = np.nan
    return _rounded(z, settings.z_step)


def listed_positions(vectors: Floats, settings: MockSettings) -> tuple[Floats, Floats]:
    ra, dec = ra_dec(vectors)
    if step := settings.position_step:
        return _rounded(ra, step) % 360, np.clip(_rounded(dec, step), -90, 90)
    return ra, dec


def displaced(vectors: Floats, arcseconds: float, rng: np.random.Generator) -> Floats:
    east, north = east_north(vectors)
    bearing = rng.uniform(0, 2 * np.pi, (len(vectors), 1))
    return np.asarray(vectors + np.radians(arcseconds / 3600) * (north * np.cos(bearing) + east * np.sin(bearing)))


def _rounded(values: Floats, step: float) -> Floats:
    # Dividing gives 0.35 where multiplying gives 0.35000000000000003.
    return np.rint(values / step) / (1 / step) if step else values
