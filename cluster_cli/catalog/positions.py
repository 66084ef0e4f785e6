"""The galaxies' positions and other columns: choosing them once, then reading any run of rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cluster_cli.arrays import Bools, Floats
from cluster_cli.catalog.coordinates import Coordinates, choose_coordinates, on_sky, wrapped
from cluster_cli.catalog.redshift_choice import AmbiguousRedshiftError
from cluster_cli.catalog.roles import REDSHIFTS, ROLES, Reader
from cluster_cli.catalog.selection import Selection
from cluster_cli.catalog.table import ALL_ROWS, Catalog
from cluster_cli.errors import ClusterError

_PLACEHOLDERS = (0, -1, -9, -9.9, -9.99, -9.999)  # On the sky, but written for both RA and Dec when there is none.
_NEARBY = 5.0  # Degrees.


@dataclass(frozen=True)
class Positions:
    ra: Floats  # ICRS degrees, from 0 to 360; NaN where the row is not usable.
    dec: Floats
    usable: Bools
    columns: Mapping[str, Floats]  # Those of the ROLES that the catalog has.
    chosen: dict[str, Any]  # How the catalog was read, by the fields of a `Selection`.
    unusable: Mapping[str, int]  # How many rows have each fault.
    n_excluded: int
    notes: tuple[str, ...]


@dataclass(frozen=True)
class PositionColumns:
    """The choice of columns. It is small and can be pickled, so that workers read their own rows by it."""

    coordinates: Coordinates
    readers: Mapping[tuple[str, ...], Reader]
    selection: Selection
    notes: tuple[str, ...]

    @property
    def chosen(self) -> dict[str, Any]:
        others = {role: value for reader in self.readers.values() for role, value in reader.chosen.items()}
        return {**self.coordinates.chosen, **others, **self.selection.cut}

    def read(self, catalog: Catalog, rows: slice = ALL_ROWS) -> Positions:
        """The notes tell of these rows alone."""
        ra, dec, n_excluded = self._angles(catalog, rows)
        usable = on_sky(ra, dec)
        blank = np.count_nonzero(np.isnan(ra) | np.isnan(dec))
        causes = {"a blank position": blank - n_excluded, "a position off the sky": np.count_nonzero(~usable) - blank}
        for value in set(ra[ra == dec].tolist()).intersection(_PLACEHOLDERS):
            if self._is_placeholder(catalog, value):
                pile = (ra == value) & (dec == value)
                causes[f"the placeholder position ({value:zg}, {value:zg})"] = np.count_nonzero(pile)
                usable &= ~pile
        ra[~usable] = dec[~usable] = np.nan
        ra[(ra < 0) | (ra >= 360)] %= 360
        ra, dec = self.coordinates.frame.to_icrs(ra, dec)
        columns = {
            name: values
            for names, reader in self.readers.items()
            for name, values in zip(names, reader.read(catalog, rows), strict=True)
            if values is not None
        }
        unusable = {cause: int(count) for cause, count in causes.items() if count}
        return Positions(ra, dec, usable, columns, self.chosen, unusable, n_excluded, unusable_notes(unusable))

    def _angles(self, catalog: Catalog, rows: slice) -> tuple[Floats, Floats, int]:
        """Blank in the rows that --where excludes; and how many those are."""
        excluded = self.selection.excludes(catalog, rows)
        ra, dec = self.coordinates.angles(catalog, rows, excluded)
        ra[excluded] = dec[excluded] = np.nan
        return ra, dec, int(np.count_nonzero(excluded))

    def _is_placeholder(self, catalog: Catalog, value: float) -> bool:
        """(value, value) is a true position only if one row has it and the catalog covers that part of the sky."""
        piled = nearby = n_kept = 0
        for start, stop in catalog.pieces():
            ra, dec, n_excluded = self._angles(catalog, slice(start, stop))
            n_kept += len(ra) - n_excluded
            piled += int(np.sum((ra == value) & (dec == value)))
            nearby += int(np.sum(np.hypot(wrapped(ra - value), dec - value) < _NEARBY))
            if piled > 1:
                return True
        return nearby == 1 and n_kept > 1


def read_positions(catalog: Catalog, selection: Selection, need_redshifts: bool, with_light: bool = False) -> Positions:
    columns = choose_columns(catalog, selection, need_redshifts, with_light)
    positions = columns.read(catalog)
    if not positions.usable.any():
        causes = "; ".join(positions.notes)
        raise ClusterError(f"no usable position in {columns.coordinates}: {causes}")
    return replace(positions, notes=columns.notes + positions.notes)


def read_columns(catalog: Catalog, names: Sequence[str]) -> Floats:
    """Plain columns side by side, NaN where blank."""
    values = np.column_stack([catalog.numbers(name) for name in names])
    for name, column in zip(names, values.T, strict=True):
        if np.isnan(column).all():
            raise ClusterError(f"column {catalog.heading(name).name} holds no numbers; see --columns")
    return values


def choose_columns(
    catalog: Catalog, selection: Selection, need_redshifts: bool, with_light: bool = False
) -> PositionColumns:
    """Decide from the headings and a sample of the rows. One of our own outputs is read as its input was."""
    catalog = selection.kept(catalog)
    # A summary's record tells how its galaxies were read, which says nothing of its own columns.
    asked, selection = selection, selection.following(None if is_summary(catalog) else catalog.record, catalog.names)
    notes, readers = [*catalog.notes], {}
    coordinates = choose_coordinates(catalog, selection, notes)
    notes += coordinates.overruled(asked)
    for names, choose in (ROLES if with_light else REDSHIFTS).items():
        try:
            if reader := choose(catalog, selection, notes):
                readers[names] = reader
        except AmbiguousRedshiftError as error:
            if need_redshifts or selection.use_z:
                raise
            notes.append(str(error))
    return PositionColumns(coordinates, readers, selection, tuple(notes))


def is_summary(catalog: Catalog) -> bool:
    """Of one of our runs on the sky."""
    labels = (catalog.record or {}).get("label_column")
    return labels is not None and labels not in catalog.names and {"N", "RA", "DEC", "Z"} <= {*catalog.names}


def unusable_notes(unusable: Mapping[str, int]) -> tuple[str, ...]:
    return tuple(f"{n:,} {'row has' if n == 1 else 'rows have'} {fault}" for fault, n in unusable.items())
