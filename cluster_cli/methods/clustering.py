"""The one result type that every method returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cluster_cli.arrays import Bools, Floats, Ints, Rows
from cluster_cli.catalog.schema import FIELD_GALAXY, ID_CLUSTER, Column, Columns
from cluster_cli.sky.field import Field, SkyField
from cluster_cli.sky.sphere import ra_dec

PER_CLUSTER = ("centres", "degenerate", "unconverged", "identities")


@dataclass(frozen=True)
class Fragments:
    """In tiles, a row of labels is no galaxy but a fragment: the part of a cluster that lies in one tile."""

    sizes: Ints


class FairSample(NamedTuple):
    """Some of a field's galaxies, and every group among them."""

    rows: Bools
    groups: "Clustering"


@dataclass(frozen=True)
class Clustering:
    """A method's answer. Per-galaxy arrays follow the field's rows, and per-cluster arrays the labels.

    A side table names clusters in a column ID_CLUSTER, which follows every renumbering. Any table or column names
    galaxies by `field.catalog_rows`, which never change.
    """

    labels: Ints  # 0, 1, 2, ... or FIELD_GALAXY
    centres: Floats | None = None  # in the field's `points` space; None for the mean of the members
    membership: Floats | None = None
    degenerate: Bools | None = None
    unconverged: Bools | None = None
    identities: Ints | None = None  # from 0 for a cluster that every part knows by that number, else -1
    galaxy_columns: Columns = ()
    cluster_columns: Columns = ()
    galaxy_tables: Mapping[str, Columns] = field(default_factory=dict)  # side tables with a row a galaxy
    tables: Mapping[str, Columns] = field(default_factory=dict)  # any other side tables
    documents: Mapping[str, str] = field(default_factory=dict)  # side outputs that are text, and no table
    parameters: Mapping[str, Any] = field(default_factory=dict)  # as resolved; plain JSON values
    statistics: Mapping[str, Any] = field(default_factory=dict)  # further keys of the --json line
    notes: tuple[str, ...] = ()  # what the user should be told, a sentence each
    fragments: Fragments | None = None
    groups: "Clustering | None" = None  # the same clusters, and after them the groups too small to list
    fair_sample: FairSample | None = None  # where the clusters were chosen, and so cannot set the scale of masses
    carried: Columns = ()  # the user's own columns, for the end of the summary

    @property
    def n_clusters(self) -> int:
        return int(self.labels.max(initial=FIELD_GALAXY)) + 1

    @property
    def n_labels(self) -> int:
        """With the clusters that are described but have no members, as before ranking, or at an empty target."""
        return max([self.n_clusters, *map(len, self.descriptions)])

    @property
    def descriptions(self) -> list[NDArray[Any]]:
        """Every per-cluster array that it has."""
        arrays = [getattr(self, name) for name in PER_CLUSTER] + [column.values for column in self.cluster_columns]
        return [values for values in arrays if values is not None]

    def by_size(self, min_members: int = 1) -> Ints:
        """The labels that have enough members, largest first; among equals, the one whose first row is earlier."""
        labels = self.labels
        sizes = _sums(labels, 1.0 if self.fragments is None else self.fragments.sizes.astype(float))
        rows = np.arange(len(labels), dtype=np.min_scalar_type(len(labels)))
        first_row = np.full(len(sizes) + 1, len(labels), rows.dtype)
        np.minimum.at(first_row, labels, rows)
        kept = np.flatnonzero(sizes >= max(min_members, 1))
        return kept[np.lexsort((first_row[kept], -sizes[kept]))]

    def ranked(self, min_members: int = 1) -> "Clustering":
        """Number the clusters by falling size. Those below `min_members` become field galaxies."""
        return self.keeping(self.by_size(min_members))

    def listed(self, min_members: int) -> "Clustering":
        """`ranked`, but the smaller groups are remembered, since their galaxies are not alone in their haloes."""
        groups = replace(self, tables={}).ranked(2) if min_members > 2 else None
        return replace(self.ranked(min_members), groups=groups)

    def keeping(self, kept: Ints) -> "Clustering":
        """Only these clusters, numbered in this order."""
        numbers = np.full(self.n_labels + 1, FIELD_GALAXY)
        numbers[kept] = np.arange(len(kept))
        return self.described_by(kept).relabelled(numbers)

    def described_by(self, clusters: Ints | slice) -> "Clustering":
        """With these rows of every per-cluster array."""
        arrays = {name: values[clusters] for name in PER_CLUSTER if (values := getattr(self, name)) is not None}
        columns = [column.holding(column.values[clusters]) for column in self.cluster_columns]
        return replace(self, cluster_columns=columns, **arrays)

    def relabelled(self, numbers: Ints) -> "Clustering":
        """Each label becomes its place in `numbers`, which ends with the field's."""
        tables = {
            name: [own.holding(numbers[own.values]) if own.name == ID_CLUSTER.name else own for own in table]
            for name, table in self.tables.items()
        }
        return replace(self, labels=numbers[self.labels], tables=tables)

    def of_galaxies(self, rows: Rows) -> "Clustering":
        """With these rows of every per-galaxy array. They are copies, which let the others go."""
        return self._with_galaxies(lambda values: values[rows].copy() if isinstance(rows, slice) else values[rows])

    def among(self, present: Bools, label: int) -> "Clustering":
        """The same result for a longer list of rows, of which the field was those `present`."""
        if present.all():
            return self
        padded = self._with_galaxies(lambda values: on_rows(values, present))
        padded.labels[~present] = label
        return padded

    def _with_galaxies(self, change: Callable[[NDArray[Any]], NDArray[Any]]) -> "Clustering":
        def changed(columns: Columns) -> Columns:
            return [column.holding(change(column.values)) for column in columns]

        return replace(
            self,
            labels=change(self.labels),
            membership=None if self.membership is None else change(self.membership),
            galaxy_columns=changed(self.galaxy_columns),
            galaxy_tables={name: changed(table) for name, table in self.galaxy_tables.items()},
        )


def on_rows(values: NDArray[Any], present: Bools) -> NDArray[Any]:
    """Spread values over the rows that are `present`. The others get NaN, -1, False or empty text."""
    if present.all():
        return values
    blank = {"f": np.nan, "i": -1, "U": "", "S": ""}.get(values.dtype.kind, 0)
    padded = np.full((len(present), *values.shape[1:]), blank, values.dtype)
    padded[present] = values
    return padded


def cluster_means(points: Floats, labels: Ints) -> Floats:
    sums = np.column_stack([_sums(labels, axis) for axis in points.T])
    return np.asarray(sums / np.maximum(_sums(labels, 1.0), 1)[:, None])


def _sums(labels: Ints, terms: Floats | float) -> Floats:
    """Over each cluster. The field's label picks a spare last place, where `bincount` would need copies."""
    sums = np.zeros(labels.max(initial=FIELD_GALAXY) + 2)
    np.add.at(sums, labels, terms)
    return sums[:-1]


def position_columns(field: Field, points: Floats) -> list[Column]:
    """Places in the field's space, in the user's terms: RA and DEC (and Z), or the table's own columns."""
    if not isinstance(field, SkyField):
        return [Column(name, values) for name, values in zip(field.names, field.positions(points).T, strict=True)]
    ra, dec = ra_dec(field.projection.vectors(points))
    columns = [
        Column("RA", ra, "deg", "pos.eq.ra;meta.main", "Right ascension"),
        Column("DEC", dec, "deg", "pos.eq.dec;meta.main", "Declination"),
    ]
    if field.line_of_sight_scale is not None:
        columns.append(Column("Z", np.expm1(points[:, -1] / field.line_of_sight_scale), "", "src.redshift", "Redshift"))
    return columns
