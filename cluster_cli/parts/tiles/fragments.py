"""A fragment is the part of a cluster that lies in one tile. The client sees fragments, never galaxies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cluster_cli.arrays import Ints
from cluster_cli.catalog.schema import FIELD_GALAXY, Columns
from cluster_cli.methods.clustering import PER_CLUSTER, Clustering, Fragments
from cluster_cli.parts.stitching import Share, side_by_side, stitched
from cluster_cli.parts.tiles.healpix import Tile
from cluster_cli.parts.tiles.records import Records, SortedFile, SortedFiles, in_order, joined, records_of
from cluster_cli.parts.tiles.store import Store
from cluster_cli.parts.whole import new_columns
from cluster_cli.parts.workers import Workers


@dataclass(frozen=True)
class LabelledTile:
    """A fragment's record has its first catalog row as `key`, its `size`, and the `label` that the tile gave it.

    A galaxy's, on disk, has its `key` and `row`, its `fragment`'s key and `size`, and the new `columns`.
    """

    tile: Tile
    galaxies: SortedFile
    fragments: Records
    columns: Columns  # with no values

    @classmethod
    def keep(
        cls, store: Store, tile: Tile, own: Records, found: Clustering, listed: Ints | None = None
    ) -> "LabelledTile":
        """`own` are the first of the galaxies `found`. By default every fragment that has members is `listed`."""
        slots = found.labels[: len(own)] - FIELD_GALAXY
        sizes = np.bincount(slots, minlength=found.n_labels + 1)
        first_rows = np.full(len(sizes), np.iinfo(np.int64).max)
        np.minimum.at(first_rows, slots, own["row"])
        first_rows[0], sizes[0] = FIELD_GALAXY, 0
        listed = np.flatnonzero(sizes) if listed is None else listed - FIELD_GALAXY

        columns = new_columns(found, np.full(len(own), np.nan))
        galaxies = {"key": own["key"], "row": own["row"], "fragment": first_rows[slots], "size": sizes[slots]}
        galaxies |= {column.name: column.values[: len(own)] for column in columns}
        return cls(
            tile,
            SortedFile.write(store.path("found", tile.order, tile.pixel), records_of(galaxies)),
            records_of({"key": first_rows[listed], "size": sizes[listed], "label": listed + FIELD_GALAXY}),
            [column.holding(column.values[:0].copy()) for column in columns],
        )


@dataclass(frozen=True)
class TileFragments(Fragments):
    keys: Ints  # rising
    tiles: Sequence[LabelledTile]

    @classmethod
    def of(cls, fragments: Records, tiles: Sequence[LabelledTile]) -> "TileFragments":
        bare = [replace(tile, fragments=tile.fragments[:0].copy()) for tile in tiles]
        return cls(fragments["size"], fragments["key"], bare)


def unjoined(tiles: Sequence[LabelledTile], labels_run_on: bool) -> Clustering:
    """Every fragment with the label that its tile gave it, or else with a label of its own."""
    fragments = joined([tile.fragments for tile in tiles])
    if labels_run_on:
        fragments["label"] = np.arange(len(fragments))
    fragments = in_order(fragments, "key")
    return Clustering(fragments["label"], fragments=TileFragments.of(fragments, tiles))


def some_clusters(clustering: Clustering, labels: slice) -> Clustering:
    """Their centres, flags and columns, with no galaxies."""
    arrays = {name: getattr(clustering, name) for name in PER_CLUSTER}
    return Clustering(np.empty(0, np.int64), cluster_columns=clustering.cluster_columns, **arrays).described_by(labels)


@dataclass(frozen=True)
class TileShare:
    """A `Share` whose galaxies stay on disk."""

    labelled: LabelledTile
    clusters: Clustering  # with a row for each listed fragment
    ties: SortedFile  # each galaxy's `key` and `row`, and the `label` that is tied to it

    @classmethod
    def keep(cls, store: Store, tile: Tile, galaxies: Records, found: Clustering, share: Share) -> "TileShare":
        own, tied = share.clustering, galaxies[share.tie_galaxies]
        ties = records_of({"key": tied["key"], "row": tied["row"], "label": share.tie_labels})
        said = {name: getattr(own, name) for name in ("tables", "parameters", "notes")}
        return cls(
            LabelledTile.keep(store, tile, galaxies[: len(own.labels)], found, share.kept),
            replace(some_clusters(own, slice(None)), labels=np.arange(len(share.kept)), **said),
            SortedFile.write(store.path("ties", tile.order, tile.pixel), ties),
        )


def stitch_tiles(shares: Sequence[TileShare], workers: Workers) -> Clustering:
    """Fragments that their tiles thought too small to list are added if another is tied to them."""
    tiles = [share.labelled for share in shares]
    listed, first_labels = (
        joined([tile.fragments for tile in tiles]),
        np.cumsum([0, *(len(t.fragments) for t in tiles)]),
    )
    tied = [
        (share.ties, first) for share, first in zip(shares, first_labels.tolist(), strict=False) if share.ties.count
    ]
    at_home = partial(_at_home, SortedFiles([tile.galaxies for tile in tiles]))
    homes = joined([listed[:0], *workers.map(at_home, tied)])
    unlisted = homes[~np.isin(homes["key"], listed["key"])]
    fragments = joined([listed, unlisted[np.unique(unlisted["key"], return_index=True)[1]]])

    order = np.argsort(fragments["key"], kind="stable")
    keys = fragments["key"][order]
    found = replace(side_by_side([share.clusters for share in shares]), labels=np.arange(len(order))).keeping(order)
    ties = np.column_stack([found.labels[homes["label"]], np.searchsorted(keys, homes["key"])])
    # A cluster with no member in a tile is there only for its side tables, and its key sorts last.
    filled = fragments[order[: np.count_nonzero(fragments["size"])]]
    found = stitched(replace(found, labels=np.arange(len(filled))), fragments["size"][order], ties)
    return replace(found, fragments=TileFragments.of(filled, tiles))


def _at_home(found: SortedFiles, ties: tuple[SortedFile, int]) -> Records:
    """The fragments that the tied galaxies are in, each with the tied label, counted on from the tile's first."""
    galaxies, first_label = ties[0].mapped(), ties[1]
    keys = np.unique(galaxies["key"])
    at_home = in_order(found.read(keys, keys + 1), "row")
    at_home = at_home.take(np.searchsorted(at_home["row"], galaxies["row"]))
    triples = np.column_stack([first_label + galaxies["label"], at_home["fragment"], at_home["size"]])
    labels, fragments, sizes = np.unique(triples[at_home["fragment"] != FIELD_GALAXY], axis=0).T
    return records_of({"key": fragments, "size": sizes, "label": labels})
