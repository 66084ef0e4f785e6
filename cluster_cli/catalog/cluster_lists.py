"""A list of clusters, ours or a published one: each cluster's place, redshift and size."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints
from cluster_cli.catalog.coordinates import choose_coordinates
from cluster_cli.catalog.positions import PositionColumns, is_summary
from cluster_cli.catalog.redshift_choice import choose_redshifts
from cluster_cli.catalog.redshift_values import typical
from cluster_cli.catalog.selection import Selection
from cluster_cli.catalog.table import Catalog
from cluster_cli.errors import ClusterError
from cluster_cli.sky.sphere import unit_vectors

# Names without their punctuation, the likeliest first. A list's other redshifts are mostly those of a central galaxy.
_REDSHIFTS = ("zlambda|z(cl|clus|clust|cluster|gr|grp|group|halo|fof)|(cl|cluster|group)z|itercenz",)
_SIZES = (
    r"(log|lg|log10)?m(ass|halo|h|vir|sz|[25]00[cm]?)",
    r"lambda(chisq)?|rich(ness)?|rl(500)?",
    r"(log|lg|log10)?m(ass|vir|sz|[25]00)(?!.*(err|low|upp|min|max))\w+",
    r"n|n(gals?|mem|memb|fof|200|500)",
)
_MOST_CODES, _FEWEST_VALUES = 2, 10


@dataclass(frozen=True)
class Size:
    """A mass, a richness, or whichever column the user named."""

    name: str
    unit: str
    values: Floats
    is_named: bool


@dataclass(frozen=True)
class ClusterList:
    """The clusters that pass `where` and have a position."""

    catalog: Catalog
    rows: Ints
    ra: Floats
    dec: Floats
    z: Floats  # NaN where there is none
    size: Size | None
    chosen: dict[str, object]
    notes: tuple[str, ...]
    n_excluded: int

    @cached_property
    def vectors(self) -> Floats:
        return unit_vectors(self.ra, self.dec)

    @classmethod
    def read(cls, catalog: Catalog, selection: Selection, by: str | None, use_z: bool) -> "ClusterList":
        """A list may be empty, as a finder leaves it on empty sky."""
        excluded, notes = selection.excludes(catalog), [*catalog.notes]
        is_vacant, n_excluded = _vacant_targets(catalog) & ~excluded, int(excluded.sum())
        if is_vacant.any():
            notes.append(f"with no members, {is_vacant.sum():,} of its {catalog.n_rows:,} targets are left out")
        if (excluded | is_vacant).all():
            none = np.empty(0)
            notes.append("no row passes --where" if n_excluded == catalog.n_rows > 0 else "it lists no cluster")
            return cls(catalog, none.astype(int), none, none, none, None, {**selection.cut}, (*notes,), n_excluded)
        asked, selection, kept = selection, _settled(catalog, selection), selection.kept(catalog)
        coordinates = choose_coordinates(kept, selection, notes)
        redshifts = choose_redshifts(kept, selection, notes) if use_z else None
        columns = PositionColumns(coordinates, {("z", "z_err"): redshifts} if redshifts else {}, selection, ())
        read = columns.read(catalog)
        if not len(rows := np.flatnonzero(read.usable & ~is_vacant)):
            raise ClusterError(f"no usable position in {coordinates}: {'; '.join(read.notes)}")
        z = read.columns["z"][rows] if "z" in read.columns else np.full(len(rows), np.nan)
        notes += [*coordinates.overruled(asked), *read.notes]
        size = _size(catalog, by, rows)
        chosen = read.chosen | ({"by": size.name} if size else {})
        return cls(catalog, rows, read.ra[rows], read.dec[rows], z, size, chosen, (*notes,), n_excluded)


def _vacant_targets(catalog: Catalog) -> Bools:
    """A summary of `measure` keeps a target's row and position even where it has no cluster."""
    if {"TARGET", "STATUS", "SAME_AS", "N"} <= {*catalog.names}:
        return np.asarray(catalog.numbers("N") == 0)
    return np.zeros(catalog.n_rows, bool)


def _settled(catalog: Catalog, selection: Selection) -> Selection:
    record = catalog.record or {}
    if record.get("label_column") in catalog.names:
        if selection.where is None:
            raise ClusterError(
                "this lists galaxies; give the summary beside it, or choose a row a cluster with --where"
            )
        return selection.following(record, catalog.names)
    return of_clusters(catalog, selection)


def of_clusters(catalog: Catalog, selection: Selection) -> Selection:
    """With the columns that are the clusters' own, where a list also has their central galaxies'."""
    is_ours = is_summary(catalog)
    if is_ours and not (selection.ra or selection.dec):
        selection = replace(selection, ra="RA", dec="DEC")
    if selection.z or selection.cz:
        return selection
    return replace(selection, z="Z" if is_ours else _called(catalog, _REDSHIFTS))


def _called(catalog: Catalog, patterns: tuple[str, ...]) -> str | None:
    """The first column that has such a name and some positive number."""
    names = {h.name: re.sub(r"[\W_]", "", h.name.lower()) for h in catalog.headings if h.is_scalar}
    fitting = (name for pattern in patterns for name, bare in names.items() if re.fullmatch(pattern, bare))
    numeric = (name for name in fitting if catalog.heading(name).dtype.kind in "iufSU")
    return next((name for name in numeric if typical(catalog.sample(name)) > 0), None)


def _size(catalog: Catalog, by: str | None, rows: Ints) -> Size | None:
    if not (name := by or _called(catalog, _SIZES)):
        return None
    heading, values = catalog.heading(name), catalog.numbers(name)[rows]
    values[np.isinf(values)] = np.nan
    if by and np.isnan(values).all():
        raise ClusterError(f"--by {heading.name} holds no numbers")
    # Among masses, a 0 or a -99 stands for none.
    distinct = np.unique(values)
    if np.sum(distinct <= 0) <= _MOST_CODES and np.sum(distinct > 0) >= _FEWEST_VALUES:
        values[values <= 0] = np.nan
    return Size(heading.name, heading.unit, values, bool(by))
