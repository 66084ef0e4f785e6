"""Reading redshifts and their errors, with the one rule for which values are missing."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.catalog import naming
from cluster_cli.catalog.table import Catalog, Heading
from cluster_cli.sky.cosmology import LIGHT_SPEED, MAX_REDSHIFT

NINES = (99_999.0, 999_999.0)
_NO_VELOCITY = (*NINES, -1, -9, -9.9, -9.99, -9.999, -99, -99.9, -99.99, -99.999, -999, -999.9, -999.99, -1000, -9999)
_FASTEST_APPROACH = 1500.0  # km/s; the record, in the Virgo cluster, is about 1000.
_SPECTROSCOPIC_ERROR = 1e-4  # in z / (1 + z), where none is stated


@dataclass(frozen=True)
class Limits:
    """The two columns of a 68% interval: its ends, or else their distances from the redshift."""

    low: str
    high: str
    are_offsets: bool

    def half_width(self, catalog: Catalog, rows: slice) -> Floats:
        low, high = catalog.numbers(self.low, rows), catalog.numbers(self.high, rows)
        return (abs(low) + high) / 2 if self.are_offsets else np.where(low > -1, high - low, np.nan) / 2


@dataclass(frozen=True)
class RedshiftColumn:
    name: str
    is_velocity: bool
    error: str | float | Limits | None = None  # A column, or one error in redshift for every row.
    is_photometric: bool = False

    def chosen(self, role: str) -> dict[str, Any]:
        error = [self.error.low, self.error.high] if isinstance(self.error, Limits) else self.error
        return {"cz" if self.is_velocity else role: self.name} | ({} if error is None else {f"{role}_err": error})

    def read(self, catalog: Catalog, rows: slice) -> tuple[Floats, Floats | None]:
        """Redshifts and their errors, NaN where missing."""
        z, heading = self.redshifts(catalog, rows), catalog.heading(self.name)
        if isinstance(self.error, Limits):
            errors = self.error.half_width(catalog, rows) * self._per_unit(heading)
        elif isinstance(self.error, str):
            errors = catalog.numbers(self.error, rows)
            errors *= self._per_unit(catalog.heading(self.error), heading)
        else:
            return z, None if self.error is None else np.where(np.isnan(z), np.nan, self.error)
        errors[~((errors > 0) & (errors < 9)) | np.isnan(z)] = np.nan
        return z, errors

    def redshifts(self, catalog: Catalog, rows: slice) -> Floats:
        """Blank, zero, -1, a run of nines, or beyond any galaxy's either way: all mean that there is none."""
        values = catalog.numbers(self.name, rows)
        if self.is_velocity:
            with np.errstate(over="ignore"):  # Single precision, as the file may have rounded them to.
                is_code = np.isin(values.astype(np.float32), np.array(_NO_VELOCITY, np.float32))
        else:
            is_code = (values > 9.899) & (values < 10)
        values *= self._per_unit(catalog.heading(self.name))
        least = 0 if self.is_photometric else -_FASTEST_APPROACH / LIGHT_SPEED
        values[is_code | (values == 0) | ~((values > least) & (values < MAX_REDSHIFT))] = np.nan
        return values

    def sample(self, catalog: Catalog) -> Floats:
        return np.concatenate([self.redshifts(catalog, rows) for rows in catalog.sample_rows])

    def _per_unit(self, *headings: Heading) -> float:
        km_per_s = next(filter(None, map(naming.km_per_s_per_unit, headings)), float(self.is_velocity))
        return km_per_s / LIGHT_SPEED if km_per_s else 1.0


@dataclass(frozen=True)
class Redshifts:
    """One column; or for each galaxy the better of two, with an error that shows which kind it is."""

    main: RedshiftColumn
    photometric: RedshiftColumn | None = None
    scatter: float = np.nan  # in z / (1 + z), of the photometric redshifts that state no error

    @property
    def chosen(self) -> dict[str, Any]:
        return self.main.chosen("z") | (self.photometric.chosen("z_phot") if self.photometric else {})

    def read(self, catalog: Catalog, rows: slice) -> tuple[Floats, Floats | None]:
        if not self.photometric:
            return self.main.read(catalog, rows)
        z, errors = _with_errors(*self.main.read(catalog, rows), _SPECTROSCOPIC_ERROR)
        rough, rough_errors = _with_errors(*self.photometric.read(catalog, rows), self.scatter)
        is_better = np.isnan(z) | (rough_errors < errors)
        z[is_better], errors[is_better] = rough[is_better], rough_errors[is_better]
        return z, errors


def _with_errors(z: Floats, stated: Floats | None, otherwise: float) -> tuple[Floats, Floats]:
    errors = otherwise * (1 + z)
    return z, errors if stated is None else np.where(np.isnan(stated), errors, stated)
