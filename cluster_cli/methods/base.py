"""What every method is, and the one result type that they all return."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from cluster_cli.arrays import Bools, Floats, Ints
from cluster_cli.catalog.schema import FIELD_GALAXY, ID_CLUSTER, Column, Columns
from cluster_cli.sky.field import Field, SkyField
from cluster_cli.sky.sphere import ra_dec

# In a side table, columns of these names hold rows, and one named ID_CLUSTER labels. Both follow renumbering.
ROW_COLUMNS = ("ROW_A", "ROW_B")


@dataclass(frozen=True)
class Clustering:
    """A method's answer. Per-galaxy arrays follow the field's rows, and per-cluster arrays the labels."""

    labels: Ints  # 0, 1, 2, ... or FIELD_GALAXY
    centres: Floats | None = None  # in the field's `points` space; None for the mean of the members
    membership: Floats | None = None
    degenerate: Bools | None = None
    unconverged: Bools | None = None
    galaxy_columns: Columns = ()
    cluster_columns: Columns = ()
    galaxy_tables: Mapping[str, Columns] = field(default_factory=dict)  # side tables with a row a galaxy
    tables: Mapping[str, Columns] = field(default_factory=dict)  # any other side tables
    parameters: Mapping[str, Any] = field(default_factory=dict)  # as resolved; plain JSON values
    statistics: Mapping[str, Any] = field(default_factory=dict)  # further keys of the --json line
    notes: tuple[str, ...] = ()  # what the user should be told, a sentence each

    @property
    def n_clusters(self) -> int:
        return int(self.labels.max(initial=FIELD_GALAXY)) + 1

    def ranked(self, min_members: int = 1, counts: Ints | None = None) -> "Clustering":
        """Number the clusters by falling size. Those below `min_members` become field galaxies."""
        kept = rank_by_size(self.labels, min_members, counts)
        renumbered = np.full(self.n_clusters + 1, FIELD_GALAXY)
        renumbered[kept] = np.arange(len(kept))
        return replace(
            self,
            labels=renumbered[self.labels],
            centres=None if self.centres is None else self.centres[kept],
            degenerate=None if self.degenerate is None else self.degenerate[kept],
            unconverged=None if self.unconverged is None else self.unconverged[kept],
            cluster_columns=[column.holding(column.values[kept]) for column in self.cluster_columns],
            tables=self._tables_mapping((ID_CLUSTER.name,), renumbered),
        )

    def among(self, present: Bools, label: int) -> "Clustering":
        """The same result for a longer list of rows, of which the field was those `present`."""
        if present.all():
            return self

        def padded(columns: Columns) -> Columns:
            return [column.holding(on_rows(column.values, present)) for column in columns]

        return replace(
            self,
            labels=np.where(present, on_rows(self.labels, present), label),
            membership=None if self.membership is None else on_rows(self.membership, present),
            galaxy_columns=padded(self.galaxy_columns),
            galaxy_tables={name: padded(table) for name, table in self.galaxy_tables.items()},
            tables=self._tables_mapping(ROW_COLUMNS, np.flatnonzero(present)),
        )

    def _tables_mapping(self, names: tuple[str, ...], new_numbers: Ints) -> dict[str, Columns]:
        return {
            key: [column.holding(new_numbers[column.values]) if column.name in names else column for column in table]
            for key, table in self.tables.items()
        }


def on_rows(values: NDArray[Any], present: Bools) -> NDArray[Any]:
    """Spread values over the rows that are `present`. The others get NaN, -1, False or empty text."""
    if present.all():
        return values
    blank = {"f": np.nan, "i": -1, "U": "", "S": ""}.get(values.dtype.kind, 0)
    padded = np.full((len(present), *values.shape[1:]), blank, values.dtype)
    padded[present] = values
    return padded


def rank_by_size(labels: Ints, min_members: int = 1, counts: Ints | None = None) -> Ints:
    """The labels that have enough members, largest first; among equals, the one whose first row is earlier.

    `counts` are the galaxies that each row stands for, where that is not one.
    """
    sizes = _sums(labels, 1.0 if counts is None else counts.astype(float))
    rows = np.arange(len(labels), dtype=np.min_scalar_type(len(labels)))
    first_row = np.full(len(sizes) + 1, len(labels), rows.dtype)
    np.minimum.at(first_row, labels, rows)
    kept = np.flatnonzero(sizes >= max(min_members, 1))
    return kept[np.lexsort((first_row[kept], -sizes[kept]))]


def cluster_means(points: Floats, labels: Ints) -> Floats:
    sums = np.column_stack([_sums(labels, axis) for axis in points.T])
    return np.asarray(sums / np.maximum(_sums(labels, 1.0), 1)[:, None])


def _sums(labels: Ints, terms: Floats | float) -> Floats:
    """Over each cluster. The field's label picks a spare last place, where `bincount` would need copies."""
    sums = np.zeros(labels.max(initial=FIELD_GALAXY) + 2)
    np.add.at(sums, labels, terms)
    return sums[:-1]


class Method(ABC):
    """A frozen dataclass of settings that can be run. Its `__post_init__` raises UsageError on bad ones."""

    name: ClassVar[str]
    # A method that models redshifts reads `field.z` itself and needs the sky; the others see only `points`.
    models_redshifts: ClassVar[bool] = False

    @property
    def needs_redshifts(self) -> bool:
        """Whether the result depends on which column is the redshift, even without --use-z."""
        lengths = [value for value in vars(self).values() if isinstance(value, str)]
        return self.models_redshifts or any(length.lower().endswith("pc") for length in lengths)

    @property
    def side_tables(self) -> tuple[str, ...]:
        """The names of the tables that `fit` will return, known beforehand so that their paths can be checked."""
        return ()

    @abstractmethod
    def fit(self, field: Field, seed: int) -> Clustering:
        """Cluster the field. The result is `ranked`, and the same at any thread count."""


def position_columns(field: Field, points: Floats) -> list[Column]:
    """Places in the field's space, in the user's terms: RA and DEC (and Z), or the table's own columns."""
    if not isinstance(field, SkyField):
        return [Column(name, values) for name, values in zip(field.names, field.values(points).T, strict=True)]
    ra, dec = ra_dec(field.projection.vectors(points))
    columns = [
        Column("RA", ra, "deg", "pos.eq.ra;meta.main", "Right ascension"),
        Column("DEC", dec, "deg", "pos.eq.dec;meta.main", "Declination"),
    ]
    if field.line_of_sight_scale is not None:
        columns.append(Column("Z", np.expm1(points[:, -1] / field.line_of_sight_scale), "", "src.redshift", "Redshift"))
    return columns
