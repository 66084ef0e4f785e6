"""A fragment is the part of a cluster that lies in one tile. The client sees fragments, never galaxies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cluster_cli.run.analysis import new_columns
from cluster_cli.arrays import Ints
from cluster_cli.catalog.schema import FIELD_GALAXY, Columns
from cluster_cli.methods.base import Clustering
from cluster_cli.parts.tiles.healpix import Tile
from cluster_cli.parts.tiles.records import Records, SortedFile, in_order, joined, records_of
from cluster_cli.parts.tiles.store import Store


@dataclass(frozen=True)
class Part:
    """The result on one tile.

    A fragment's record has its first catalog row as `key`, its `size`, and the `label` that the tile gave it.
    A galaxy's, on disk, has its `key` and `row`, its `fragment`'s key and `size`, and the new `columns`.
    """

    tile: Tile
    galaxies: SortedFile
    fragments: Records
    columns: Columns  # with no values

    @classmethod
    def keep(cls, store: Store, tile: Tile, own: Records, found: Clustering, least: int = 1) -> "Part":
        """`own` are the first of the galaxies `found`. Fragments smaller than `least` are left unlisted."""
        slots = found.labels[: len(own)] - FIELD_GALAXY
        sizes = np.bincount(slots)
        first_rows = np.full(len(sizes), np.iinfo(np.int64).max)
        np.minimum.at(first_rows, slots, own["row"])
        first_rows[0], sizes[0] = FIELD_GALAXY, 0
        listed = np.flatnonzero(sizes >= least)

        columns = new_columns(store.field(own[:0]), found, np.full(len(own), np.nan))
        galaxies = {"key": own["key"], "row": own["row"], "fragment": first_rows[slots], "size": sizes[slots]}
        galaxies |= {column.name: column.values[: len(own)] for column in columns}
        return cls(
            tile,
            SortedFile.write(store.path("found", tile.order, tile.pixel), records_of(galaxies)),
            records_of({"key": first_rows[listed], "size": sizes[listed], "label": listed + FIELD_GALAXY}),
            [column.holding(column.values[:0].copy()) for column in columns],
        )


def fragments_of(parts: Sequence[Part], n_labels: Sequence[int] | None = None) -> Records:
    """In the order of their first rows. Given each part's number of labels, labels run on through the parts."""
    fragments = joined([part.fragments for part in parts])
    if n_labels is not None:
        fragments["label"] += np.repeat(np.cumsum(n_labels) - n_labels, [len(part.fragments) for part in parts])
    return in_order(fragments, "key")


def some_clusters(clustering: Clustering, labels: slice | Ints) -> Clustering:
    """Their centres, flags and columns, with no galaxies."""
    arrays = {name: getattr(clustering, name) for name in ("centres", "degenerate", "unconverged")}
    return Clustering(
        np.empty(0, np.int64),
        cluster_columns=[column.holding(column.values[labels]) for column in clustering.cluster_columns],
        **{name: values[labels] for name, values in arrays.items() if values is not None},
    )


@dataclass(frozen=True)
class Stitched:
    """A method's answer, with a row of the `clustering` for each fragment."""

    parts: Sequence[Part]
    fragments: Records
    clustering: Clustering

    def ranked(self, min_members: int = 1) -> "Stitched":
        return replace(self, clustering=self.clustering.ranked(min_members, self.fragments["size"]))

    @property
    def sizes(self) -> Ints:
        """Of the clusters."""
        slots = self.clustering.labels - FIELD_GALAXY
        return np.bincount(slots, self.fragments["size"], minlength=1)[1:].astype(np.int64)
