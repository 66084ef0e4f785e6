"""Made-up catalogs with the flaws of real ones, for the accuracy tables and the tests alike."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from astropy import units
from astropy.table import Table
from astropy_healpix import healpix_to_xyz, lonlat_to_healpix

from cluster_cli.sky.mock import Mock, MockSettings, mock_catalog
from cluster_cli.sky.sphere import separation, unit_vectors

# Each is the usual mock's settings, and then the flaw that should change nothing.
HARMLESS_FLAWS = {
    "Listed twice, 0.1 arcsec apart": ({"z_error": 0.0001}, {"repeats": 1.0, "repeat_offset": 0.1}),
    "Listed twice, with two redshifts": ({}, {"repeats": 1.0, "repeat_offset": 0.0}),
    "Positions rounded to 0.01 degrees": ({}, {"position_step": 0.01}),
    "Redshifts on a grid of 0.01": ({}, {"z_step": 0.01}),
    "Redshifts on a grid of 0.02": ({}, {"z_step": 0.02}),
}
EMPTY_FIELDS = {
    "10% of redshifts piled at 0.400 +- 0.004": {"pile": 0.1},
    "Half the field lacks half its distant galaxies": {"shallow": 0.5},
}
HOLE_RADIUS = 2 / 60  # degrees
_NSIDE = 16384  # pixels of 13 arcseconds
Shares = Callable[[np.ndarray], np.ndarray]  # observed, at each unit vector


def mock(**settings: object) -> Mock:
    return mock_catalog(MockSettings(**settings))


def giant_among_groups(members: int, groups: int = 100, width: float = 0.08) -> tuple[np.ndarray, np.ndarray]:
    """RA, Dec and redshift as rows, and the truth. Each group has 12 members."""
    rng = np.random.default_rng(0)
    giant = rng.normal([10, 0, 0.3], [width, width, 0.003], (members, 3))
    centres = rng.uniform([9, -1, 0.05], [11, 1, 0.5], (groups, 3))
    small = rng.normal(np.repeat(centres, 12, axis=0), [0.003, 0.003, 0.001])
    return np.vstack([giant, small]).T, np.repeat(np.arange(groups + 1), [members, *[12] * groups])


def holed_cluster(seed: int, members: int = 90) -> tuple[Mock, Shares]:
    """A mock of equal clusters, and a window with a hole that takes the middle and one side of the first."""
    drawn = mock(seed=seed, clusters=6, richness=(members, members), z_range=(0.15, 0.2), size=(1, 1), cutout=50)
    hole = unit_vectors(np.array([MockSettings.ra]), np.array([MockSettings.dec + HOLE_RADIUS / 2]))
    return drawn, lambda vectors: drawn.window.coverage(vectors) * (separation(vectors, hole) > HOLE_RADIUS)


def write_mask(path: Path, drawn: Mock, shares: Shares) -> Path:
    """A partial HEALPix map of a mock that lies far from RA 0 and the poles."""
    axes = (np.arange(values.min() - 0.02, values.max() + 0.02, 0.002) for values in (drawn.ra, drawn.dec))
    grid = (values.ravel() * units.deg for values in np.meshgrid(*axes))
    pixels = np.unique(lonlat_to_healpix(*grid, _NSIDE, order="nested"))
    is_observed = shares(np.column_stack(healpix_to_xyz(pixels, _NSIDE, order="nested"))) > 0
    Table({"PIXEL": pixels[is_observed]}, meta={"NSIDE": _NSIDE, "ORDERING": "NESTED"}).write(path, overwrite=True)
    return path
