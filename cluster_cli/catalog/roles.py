"""The columns that a galaxy may have beside its position. Each reaches `field.columns`, whole and in parts."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from cluster_cli.arrays import Floats
from cluster_cli.catalog.redshift_choice import choose_redshifts
from cluster_cli.catalog.selection import Selection
from cluster_cli.catalog.table import Catalog


class Reader(Protocol):
    """A choice of columns. It can be pickled, so that workers read their own rows by it."""

    @property
    def chosen(self) -> Mapping[str, Any]:
        """For the record, by the fields of a `Selection`."""

    def read(self, catalog: Catalog, rows: slice) -> Sequence[Floats | None]:
        """An array for each of the role's names, NaN where blank; None for one that the catalog lacks."""


def _magnitudes(catalog: Catalog, selection: Selection, notes: list[str]) -> Reader | None:
    from cluster_cli.catalog.light_choice import choose_magnitudes  # The other methods start sooner without it.

    return choose_magnitudes(catalog, selection, notes)


def _colours(catalog: Catalog, selection: Selection, notes: list[str]) -> Reader | None:
    from cluster_cli.catalog.light_choice import choose_colours

    return choose_colours(catalog, selection, notes)


# By the names that a role fills: what finds its columns in a catalog, if it has them, and may add to the notes.
Roles = Mapping[tuple[str, ...], Callable[[Catalog, Selection, list[str]], Reader | None]]
REDSHIFTS: Roles = {("z", "z_err"): choose_redshifts}
# Read only for a method that models galaxies. Magnitudes are apparent or else absolute, never both. Those of
# unknown zero point are apparent and also relative.
LIGHT: Roles = {("mag", "abs_mag", "relative_mag"): _magnitudes, ("colour",): _colours}
ROLES: Roles = {**REDSHIFTS, **LIGHT}
