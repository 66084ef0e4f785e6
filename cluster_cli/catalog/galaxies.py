"""From a catalog to the table of galaxies that a method is given."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cluster_cli.arrays import Floats, RowNumbers, Rows, some_rows, spread_rows
from cluster_cli.catalog.positions import read_columns, read_positions
from cluster_cli.catalog.selection import Selection
from cluster_cli.catalog.table import Catalog
from cluster_cli.errors import ClusterError
from cluster_cli.sky.field import Field, SkyField, TableField
from cluster_cli.sky.projection import Projection
from cluster_cli.sky.sphere import unit_vectors

SAMPLE = 100_000  # galaxies, by which a catalog's mask and its rounding are judged, whole or in tiles


@dataclass(frozen=True)
class Reading:
    """How a catalog was read, and what became of its rows."""

    chosen: Mapping[str, Any]  # by the fields of a `Selection`
    notes: tuple[str, ...]
    n_used: int
    n_excluded: int
    n_repeats: int = 0  # rows that list a galaxy again, which are not among those used

    def without_repeats(self, count: int) -> "Reading":
        rows = "row lists a galaxy again. It is" if count == 1 else "rows list a galaxy again. They are"
        note = f"{count:,} {rows} labelled with that galaxy, which counts once."
        return replace(self, notes=self.notes + (note,) * (count > 0), n_used=self.n_used - count, n_repeats=count)


@dataclass(frozen=True)
class Galaxies:
    """The usable rows as they were read, so that any of them can be placed as a file of their own would be."""

    coordinates: tuple[Floats, ...]  # RA and Dec; or one array, of the plain columns
    columns: Mapping[str, Floats]
    rows: RowNumbers | None = None  # in the catalog; None for all of them

    def __len__(self) -> int:
        return len(self.coordinates[0])

    def take(self, rows: Rows) -> "Galaxies":
        columns = {name: values[rows] for name, values in self.columns.items()}
        return Galaxies(tuple(axis[rows] for axis in self.coordinates), columns, some_rows(self.rows, len(self), rows))

    def placed(self, selection: Selection) -> Field:
        if selection.columns:
            return replace(TableField.of(self.coordinates[0], selection.columns, selection.scale), rows=self.rows)
        vectors = unit_vectors(*self.coordinates)
        return place_on_sky(vectors, self.rows, self.columns, Projection.of(vectors), selection)


def place_on_sky(
    vectors: Floats,
    rows: RowNumbers | None,
    columns: Mapping[str, Floats],
    projection: Projection,
    selection: Selection,
) -> SkyField:
    """The galaxies of a whole catalog, of a group or of a tile. The `vectors` are used up."""
    points = projection.project(vectors, overwrite=True)
    return SkyField(points, projection, selection.cosmology, selection.window, rows=rows, columns=columns)


def read_galaxies(
    catalog: Catalog, selection: Selection, need_redshifts: bool = False, with_light: bool = False
) -> tuple[Galaxies, Reading]:
    if names := selection.columns:
        values, excluded = read_columns(catalog, names), selection.excludes(catalog)
        n_excluded, usable = int(np.count_nonzero(excluded)), np.isfinite(values).all(axis=1) & ~excluded
        selection.require_kept(catalog.n_rows - n_excluded)
        if not usable.any():
            raise ClusterError(f"no row has a number in each of {', '.join(names)}")
        galaxies, chosen = Galaxies((values,), {}), {"columns": list(names), **selection.cut}
        notes: tuple[str, ...] = ()
    else:
        read = read_positions(catalog, selection, need_redshifts, with_light)
        galaxies, usable = Galaxies((read.ra, read.dec), read.columns), read.usable
        chosen, notes, n_excluded = read.chosen, read.notes, read.n_excluded
    galaxies = galaxies if usable.all() else galaxies.take(usable)
    if selection.window:
        selection.window.check_covers(unit_vectors(*galaxies.take(spread_rows(len(galaxies), SAMPLE)).coordinates))
    return galaxies, Reading(chosen, notes, len(galaxies), n_excluded)
