"""Reading magnitudes, fluxes and colours, with the one rule for which values are missing."""

import re
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.catalog.cells import nulls_of, ragged_element
from cluster_cli.catalog.table import Catalog
from cluster_cli.errors import ClusterError

NANOMAGGY = 22.5  # the zero point given to fluxes of unknown unit
MAX_MAGNITUDE = 40.0
_MAX_COLOUR = 8.0
_NO_MAGNITUDE = np.array([0, -1, -9, -9.9, -9.99, -9.999], np.float32)


@dataclass(frozen=True)
class Numbers:
    """A column, or one element of a column of vectors."""

    column: str
    element: int | None = None

    @classmethod
    def named(cls, catalog: Catalog, name: str) -> "Numbers":
        """Elements count from 0, as they do in --where."""
        indexed = re.fullmatch(r"(.+?)\s*\[\s*(-?\d+)\s*\]", name)
        if not indexed or name.lower() in map(str.lower, catalog.names):
            heading = catalog.heading(name)
            if heading.shape or heading.is_ragged:
                raise ClusterError(f"column {heading.name} holds vectors; choose an element, as in '{heading.name}[0]'")
            return cls(heading.name)
        heading, element = catalog.heading(indexed[1]), int(indexed[2])
        if not (heading.is_ragged or len(heading.shape) == 1) or heading.dtype.kind not in "iuf":
            raise ClusterError(f"column {heading.name} holds no vectors of numbers, so there is no {name}")
        if not heading.is_ragged and not -heading.shape[0] <= element < heading.shape[0]:
            raise ClusterError(f"there is no {name}: the elements of {heading.name} are 0 to {heading.shape[0] - 1}")
        return cls(heading.name, element)

    def __str__(self) -> str:
        return self.column if self.element is None else f"{self.column}[{self.element}]"

    def read(self, catalog: Catalog, rows: slice) -> Floats:
        if self.element is None:
            return catalog.numbers(self.column, rows)
        heading, parts = catalog.heading(self.column), []
        for cells in catalog.parts(self.column, rows):
            values = ragged_element(cells, self.element, heading.dtype) if heading.is_ragged else cells[:, self.element]
            with np.errstate(invalid="ignore"):  # Signalling NaNs, which some writers use as nulls.
                parts.append(np.where(nulls_of(values), np.nan, np.asarray(values, np.float64)))
        return np.concatenate(parts)

    def sample(self, catalog: Catalog) -> Floats:
        return np.concatenate([self.read(catalog, rows) for rows in catalog.sample_rows])


class Scale(Enum):
    APPARENT = auto()
    ABSOLUTE = auto()
    INSTRUMENTAL = auto()  # apparent, but of either sign, for want of a zero point
    FLUX = auto()


@dataclass(frozen=True)
class Magnitudes:
    source: Numbers
    scale: Scale
    zero_point: float | None = None  # of fluxes whose unit is known

    @property
    def chosen(self) -> dict[str, str]:
        return {"mag": str(self.source)}

    @property
    def is_relative(self) -> bool:
        return self.scale is Scale.INSTRUMENTAL or (self.scale is Scale.FLUX and self.zero_point is None)

    def read(self, catalog: Catalog, rows: slice) -> tuple[Floats | None, Floats | None, Floats | None]:
        """Apparent or else absolute magnitudes, and the apparent ones again if their zero point is unknown."""
        values = self.magnitudes(self.source.read(catalog, rows))
        if self.scale is Scale.ABSOLUTE:
            return None, values, None
        return values, None, values if self.is_relative else None

    def magnitudes(self, values: Floats) -> Floats:
        if self.scale is Scale.FLUX:
            fluxes = np.where((values > 0) & np.isfinite(values), values, np.nan)
            return (NANOMAGGY if self.zero_point is None else self.zero_point) - 2.5 * np.log10(fluxes)
        low = 0 if self.scale is Scale.APPARENT else -MAX_MAGNITUDE
        high = 0 if self.scale is Scale.ABSOLUTE else MAX_MAGNITUDE
        values = np.where((values > low) & (values < high), values, np.nan)
        values[np.isin(values.astype(np.float32), _NO_MAGNITUDE)] = np.nan
        return values


@dataclass(frozen=True)
class Colours:
    """A column of them, or one band less another."""

    source: Numbers | tuple[Magnitudes, Magnitudes]

    @property
    def chosen(self) -> dict[str, str]:
        parts = [self.source] if isinstance(self.source, Numbers) else [band.source for band in self.source]
        return {"colour": "-".join(map(str, parts))}

    def read(self, catalog: Catalog, rows: slice) -> tuple[Floats]:
        if isinstance(self.source, Numbers):
            values = self.source.read(catalog, rows)
            return (np.where(abs(values) < _MAX_COLOUR, values, np.nan),)
        blue, red = (band.magnitudes(band.source.read(catalog, rows)) for band in self.source)
        return (blue - red,)
