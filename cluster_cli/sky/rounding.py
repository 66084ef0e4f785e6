"""The grids that positions and redshifts were rounded to, and values spread back over their cells.

Left on a grid, galaxies lie in sheets and piles of no width, which any density model takes for clusters.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cluster_cli.arrays import Bools, Floats
from cluster_cli.sky.cosmology import LIGHT_SPEED
from cluster_cli.sky.redshifts import one_per_cluster
from cluster_cli.sky.sphere import unit_vectors

Z_SPREAD = "z_spread"  # a column of dequantised redshifts, beside the listed ones
GALAXY_SIZE = 2 / 3600  # degrees; rounding that stays within a galaxy moves nothing that matters
_FINE_CELLS = 200  # across a field too small for that, which may be made up at any scale
_FINE_Z = 40 / LIGHT_SPEED  # adds under 1% to a dispersion of 100 km/s

_SAMPLE = 4096
_FEWEST_CELLS = 9  # so many are seldom all even multiples of a finer step
_FEWEST_ADJACENT, _FEWEST_IN_EACH = 4, 3  # fewer will do if they are side by side and well filled
_STRAYS = 0.05  # the share that may lie on a finer grid by chance

_DECIMAL = np.outer(10.0 ** np.arange(-7, 1), [1, 1.5, 2, 2.5, 3, 4, 5]).ravel()
_SECONDS = np.array([0.001, 0.01, 0.1, 1, 6, 10, 60]) / 3600  # 6 is a tenth of a minute
_ANGLE_STEPS = np.concatenate([_DECIMAL[_DECIMAL <= 1], _SECONDS, 15 * _SECONDS])
_Z_STEPS = np.concatenate([_DECIMAL[_DECIMAL <= 0.1], np.array([50, 100, 200, 250, 500, 1000]) / LIGHT_SPEED])
# Two values' errors from float32, or from being converted and printed to four and six decimals.
_ANGLE_SLACK, _Z_SLACK = 1.1e-4, 1.1e-6


@dataclass(frozen=True)
class Grid:
    step: float
    origin: float  # one of its points, which need not be multiples of the step
    slack: float

    def cells(self, values: Floats) -> Floats:
        """Steps from the origin, which are whole on the grid."""
        return np.asarray((np.asarray(values, float) - self.origin) / self.step)

    def holds(self, values: Floats) -> Bools:
        cells = self.cells(values)
        return np.asarray(np.abs(cells - np.rint(cells)) <= min(self.slack / self.step, 0.04))


def angle_grid(degrees: Floats) -> Grid | None:
    """The decimal or sexagesimal grid of most of a column of RA or Dec, however fine."""
    return _grid(degrees, _ANGLE_STEPS, _ANGLE_SLACK)


def position_grids(ra: Floats, dec: Floats) -> tuple[Grid | None, Grid | None]:
    """The grids of RA and Dec, where they are coarse enough to matter."""
    if not len(ra):
        return None, None
    fine = min(GALAXY_SIZE, max(np.ptp(ra), np.ptp(dec)) / _FINE_CELLS)
    of_ra, of_dec = (_grid(column, _ANGLE_STEPS[fine < _ANGLE_STEPS], _ANGLE_SLACK) for column in (ra, dec))
    return of_ra, of_dec


def redshift_grid(ra: Floats, dec: Floats, z: Floats) -> Grid | None:
    """The grid in z or cz, if it matters. Members that carry their cluster's redshift are not scattered about it."""
    grid = _grid(z, _Z_STEPS[_Z_STEPS > _FINE_Z], _Z_SLACK)
    return None if grid is None or one_per_cluster(unit_vectors(ra, dec), z) else grid


def is_one_redshift(z: Floats) -> bool:
    """Whether no two known redshifts differ, so that they tell no galaxy from another."""
    return not np.fmin.reduce(z, initial=np.inf) < np.fmax.reduce(z, initial=-np.inf)


@dataclass(frozen=True)
class Rounding:
    """The grids of a catalog's columns, where they matter. Judged once, they serve for any part of it."""

    ra: Grid | None
    dec: Grid | None
    z: Grid | None

    @classmethod
    def of(cls, ra: Floats, dec: Floats, z: Floats | None = None) -> "Rounding":
        return cls(*position_grids(ra, dec), None if z is None else redshift_grid(ra, dec, z))

    @property
    def of_positions(self) -> bool:
        return bool(self.ra or self.dec)

    def dequantised(self, ra: Floats, dec: Floats, z: Floats | None = None) -> tuple[Floats, Floats, Floats | None]:
        """Each rounded value moved to a uniformly drawn place in its cell. A column with no grid is returned itself.

        The draw depends on the row's values alone, and on how many identical rows came before it.
        """
        if not (self.of_positions or self.z):
            return ra, dec, z
        keys = _made_distinct(row_hashes(ra, dec) if z is None else row_hashes(ra, dec, z))

        def spread(values: Floats, grid: Grid, stream: int) -> Floats:
            offsets = _scrambled(keys + np.uint64(stream)) / 2.0**64 - 0.5
            return np.asarray(values + grid.step * offsets * grid.holds(values))

        if self.ra:
            ra = spread(ra, self.ra, 1) % 360 % 360
        if self.dec:
            dec = spread(dec, self.dec, 2)
            dec = np.where(np.abs(dec) > 90, np.copysign(180, dec) - dec, dec)
        if self.z and z is not None:
            z = np.copysign(spread(z, self.z, 3), z + 0.0)  # The cell at 0 makes no blueshifts.
        return ra, dec, z


def dequantised_redshifts(ra: Floats, dec: Floats, z: Floats) -> Floats:
    spread = Rounding(None, None, redshift_grid(ra, dec, z)).dequantised(ra, dec, z)[2]
    assert spread is not None
    return spread


def row_hashes(*columns: Floats) -> NDArray[np.uint64]:
    """Numbers that look random and depend only on each row's values."""
    keys = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        # Zero and NaN each have more than one pattern of bits.
        keys = _scrambled(keys ^ np.where(np.isnan(column), np.inf, np.add(column, 0.0, dtype=float)).view(np.uint64))
    return keys


def _grid(values: Floats, steps: Floats, slack: float) -> Grid | None:
    """The coarsest grid that holds most values. The rest may be better measured, as spectra among photometry are."""
    ordered = values[np.isfinite(values)]
    ordered.sort()
    sample = ordered[:: len(ordered) // _SAMPLE + 1].astype(float)
    distinct, counts = np.unique(sample, return_counts=True)
    if len(distinct) < _FEWEST_ADJACENT:
        return None
    origin = float(distinct[counts.argmax()])
    counts[counts.argmax()] = 0  # It lies on every grid, so it is evidence of none.

    def share(step: float) -> float:
        return float(counts @ Grid(step, origin, slack).holds(distinct) / counts.sum())

    for step in sorted(steps.tolist(), reverse=True):
        if (held := share(step)) > 0.5 and all(share(step / parts) <= held + _STRAYS for parts in (2, 3, 5)):
            grid = Grid(step, origin, slack)
            if _is_beyond_chance(np.rint(grid.cells(sample[grid.holds(sample)]))):
                return grid
    return None


def _is_beyond_chance(cells: Floats) -> bool:
    filled = np.unique(cells)
    adjacent = 1 + int(np.count_nonzero(np.diff(filled) == 1))
    return len(filled) >= _FEWEST_CELLS or (
        adjacent >= _FEWEST_ADJACENT and len(cells) >= _FEWEST_IN_EACH * len(filled)
    )


def _made_distinct(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    keys[order] += (np.arange(len(keys)) - np.searchsorted(ordered, ordered)).astype(np.uint64)
    return _scrambled(keys)


def _scrambled(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's mixing step. NumPy's generators cannot be seeded afresh for each element of an array."""
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))
