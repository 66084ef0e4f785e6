"""What a method that models the sky is given: each galaxy once, and no value left on the grid it was rounded to.

The classic methods are given every row as it is listed, as their peers are.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from cluster_cli.arrays import Floats, Ints, spread_rows
from cluster_cli.catalog.galaxies import SAMPLE, Galaxies
from cluster_cli.catalog.selection import Selection
from cluster_cli.methods.base import Method, SurveyMethod
from cluster_cli.sky.field import Field, SkyField
from cluster_cli.sky.repeats import CloseRows, SharedCells, cell_area
from cluster_cli.sky.rounding import Z_SPREAD, Rounding, is_one_redshift
from cluster_cli.sky.sphere import unit_vectors

_REDSHIFTS = ("z", "z_err")
_NO_REPEATS = np.empty((2, 0), np.int64)


@dataclass(frozen=True)
class Precision:
    """How finely a catalog is written. It is judged once, so that every part is mended alike."""

    rounding: Rounding
    cell: float  # steradians, within which positions are written alike
    uses_z: bool
    one_redshift: float | None  # that all have, if the method is therefore to ignore it

    @classmethod
    def of(cls, sample: Galaxies, method: Method) -> "Precision":
        (ra, dec), one_redshift = sample.coordinates, None
        z = sample.columns.get("z") if method.needs_redshifts else None
        if isinstance(method, SurveyMethod) and z is not None and np.isfinite(z).sum() > 1 and is_one_redshift(z):
            one_redshift = float(np.nanmax(z))
            z = None
        return cls(Rounding.of(ra, dec, z), cell_area(ra, dec), z is not None, one_redshift)

    @property
    def notes(self) -> tuple[str, ...]:
        """There is one for each way in which `dequantised` changes the galaxies."""
        grids = {"RA": self.rounding.ra, "Dec": self.rounding.dec}
        steps = [f"{name} to {grid.step:.3g} deg" for name, grid in grids.items() if grid]
        if self.rounding.z:
            steps.append(f"z to {self.rounding.z.step:.3g}")
        notes = [f"Rounded values ({', '.join(steps)}) were spread over their steps for the search."] if steps else []
        if self.one_redshift is not None:
            notes.append(f"Every redshift is {self.one_redshift:g}, so positions alone were used.")
        return tuple(notes)

    def listings(self, galaxies: Galaxies) -> CloseRows | SharedCells:
        (ra, dec), columns = galaxies.coordinates, galaxies.columns
        listed = ra, dec, columns.get("z"), columns.get("z_err"), [columns["z"]] if self.uses_z else []
        return SharedCells(*listed, self.rounding) if self.rounding.of_positions else CloseRows(*listed, self.cell)

    def dequantised(self, galaxies: Galaxies) -> Galaxies:
        """As the method is to see them. Columns that need no change are the same objects."""
        (ra, dec), columns = galaxies.coordinates, dict(galaxies.columns)
        ra, dec, z = self.rounding.dequantised(ra, dec, columns["z"] if self.uses_z else None)
        if z is not None:
            columns = self._with_errors({**columns, "z": z}, roundings=2, listed=galaxies)
        if self.one_redshift is not None:
            columns = {name: values for name, values in columns.items() if name not in _REDSHIFTS}
        return Galaxies((ra, dec), columns, galaxies.rows)

    def listed_columns(self, galaxies: Galaxies, dequantised: Galaxies) -> Mapping[str, Floats]:
        """For the summary, whose dispersions the spreading would only widen."""
        spread = {Z_SPREAD: dequantised.columns["z"]} if self.rounding.z else {}
        return self._with_errors({**galaxies.columns, **spread}, roundings=1, listed=galaxies)

    def _with_errors(self, columns: dict[str, Floats], roundings: int, listed: Galaxies) -> dict[str, Floats]:
        """A stated error grows by that of rounding (Sheppard's correction), and by as much again for the spreading."""
        if (grid := self.rounding.z) and (stated := columns.get("z_err")) is not None:
            is_rounded = (stated > 0) & grid.holds(listed.columns["z"])
            columns["z_err"] = np.where(is_rounded, np.hypot(stated, grid.step * math.sqrt(roundings / 12)), stated)
        return columns


@dataclass(frozen=True)
class Mended:
    field: Field  # for the method
    listed: Field | None  # the same galaxies with the catalog's own values, if those differ
    repeats: Ints  # two rows: the catalog's rows that list a galaxy again, and those that stand for them
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, galaxies: Galaxies, selection: Selection, method: Method) -> "Mended":
        if not method.models_redshifts:
            return cls(galaxies.placed(selection), None, _NO_REPEATS)
        precision = Precision.of(galaxies.take(spread_rows(len(galaxies), SAMPLE)), method)
        galaxies, repeats = _distinct(galaxies, precision)
        seen = precision.dequantised(galaxies)
        field = seen.placed(selection)
        if not precision.notes:
            return cls(field, None, repeats)
        assert isinstance(field, SkyField)
        listed = replace(field, columns=precision.listed_columns(galaxies, seen))
        if precision.rounding.of_positions:
            listed = replace(listed, points=field.projection.project(unit_vectors(*galaxies.coordinates)))
        return cls(field, listed, repeats, precision.notes)

    @property
    def as_listed(self) -> Field:
        """What is measured and drawn."""
        return self.listed or self.field

    def with_repeats(self, labels: Ints) -> Ints:
        """The field's labels, with those of the repeats in their places among them."""
        rows = self.field.catalog_rows(np.arange(len(labels)))
        again, originals = np.searchsorted(rows, self.repeats)
        return np.insert(labels, again, labels[originals])


def _distinct(galaxies: Galaxies, precision: Precision) -> tuple[Galaxies, Ints]:
    listings = precision.listings(galaxies)
    chosen = listings.representatives(listings.tally())
    is_distinct = chosen == np.arange(len(chosen))
    if is_distinct.all():
        return galaxies, _NO_REPEATS
    repeats = np.array([np.flatnonzero(~is_distinct), chosen[~is_distinct]])
    return galaxies.take(is_distinct), repeats if galaxies.rows is None else galaxies.rows[repeats].astype(np.int64)
