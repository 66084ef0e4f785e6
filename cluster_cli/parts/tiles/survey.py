"""A catalog in tiles, as a method sees it."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from cluster_cli.arrays import Bools, Ints, Rows, spread_rows
from cluster_cli.methods.clustering import Clustering
from cluster_cli.methods.survey import OVERVIEW, Chooser, Labeller, Part, Result, Tiles
from cluster_cli.parts.blocks import Blocks
from cluster_cli.parts.stitching import Share
from cluster_cli.parts.tiles.fragments import LabelledTile, TileShare, stitch_tiles, unjoined
from cluster_cli.parts.tiles.healpix import Tile
from cluster_cli.parts.tiles.ranks import canonical_rows
from cluster_cli.parts.tiles.records import Records, SortedFile, SortedFiles, joined
from cluster_cli.parts.tiles.samples import middle_redshifts, skimmed
from cluster_cli.parts.tiles.store import TASK_GALAXIES, Store
from cluster_cli.parts.workers import Workers
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.lengths import Length
from cluster_cli.sky.patches import Patches

_LEAST_INDICES = 8


class _Part:
    def __init__(self, store: Store, tile: Tile, own: Records) -> None:
        self.store, self.tile, self.galaxies = store, tile, own
        self.n_own, self.projection = len(own), store.projection

    def field(self) -> SkyField:
        return self.store.field(self.galaxies)

    def widen(self, degrees: float, around: Rows = slice(None)) -> bool:
        near = self.store.around(self.tile, self.galaxies[: self.n_own][around], degrees)
        new = near[~np.isin(near["row"], self.galaxies["row"][self.n_own :])]
        self.galaxies = joined([self.galaxies, new]) if len(new) else self.galaxies
        return len(new) > 0

    def keep(self, found: Clustering) -> LabelledTile:
        return LabelledTile.keep(self.store, self.tile, self.galaxies[: self.n_own], found)

    def share(self, label: Labeller, min_members: int = 1) -> TileShare:
        found = label(field := self.field())
        share = Share.of(found, field, self.n_own, min_members)
        del field  # to make room for the records
        return TileShare.keep(self.store, self.tile, self.galaxies, found, share)


@dataclass
class TiledSurvey(Tiles):
    store: Store
    workers: Workers
    tiles: Sequence[Tile]
    overview: Records

    def __post_init__(self) -> None:
        self.count = self.store.galaxies.count

    def sample(self, most: int) -> SkyField:
        return self.store.field(self.overview) if most == OVERVIEW else self.store.field_of(self._skimmed(most))

    def sample_records(self, most: int) -> Records:
        return self.overview if most == OVERVIEW else self._skimmed(most).in_row_order()

    def on_sample(self, work: Callable[[SkyField], Result], most: int, title: str) -> Result:
        sample = skimmed(
            self.store.galaxies, canonical_rows(self.store, self.overview, most, self.workers), self.workers
        )
        return self.workers.map(partial(_on_files, work, self.store), [sample], title)[0]

    def neighbourhoods(self, most: int, among: Chooser | None = None) -> SkyField:
        return self.store.field_of(self._in_patches(most, among))

    def on_neighbourhoods(self, work: Callable[[SkyField], Result], most: int) -> Result:
        return self.workers.map(partial(_on_files, work, self.store), [self._in_patches(most)], "Learning")[0]

    def degrees(self, length: Length) -> float:
        field = self.store.field(self.overview[:1])
        if length.is_physical and field.z is not None:
            field = field.with_columns(z=middle_redshifts(self.store.galaxies, self.workers))
        return field.degrees(length)

    def each(self, work: Callable[[SkyField], Result], title: str) -> list[Result]:
        return self._each_part(partial(_on_field, work), title)

    def indexed(self, index: Callable[[SkyField], Any]) -> Callable[[Callable[[Any], Result]], list[Result]]:
        """In files, which workers map rather than keep, so that none is lost with its worker.

        An index is of a run of tiles, since each costs a task in every round.
        """
        length = -(-len(self.tiles) // max(_LEAST_INDICES, 4 * self.count // TASK_GALAXIES))
        runs = [self.tiles[start : start + length] for start in range(0, len(self.tiles), length)]
        paths = [*filter(None, self.workers.map(partial(_index, index, self.store), runs, "Indexing"))]
        return lambda work: self.workers.map(partial(_on_index, work), paths)

    def assign(self, label: Labeller) -> Clustering:
        return unjoined(self._each_part(partial(_assign, label), "Labelling"), labels_run_on=False)

    def divide(self, work: Callable[[Part], tuple[Ints, Result]], title: str) -> tuple[Clustering, list[Result]]:
        tiles, results = zip(*self._each_part(partial(_divide, work), title), strict=True)
        return unjoined(tiles, labels_run_on=True), list(results)

    def search(self, label: Labeller, margin: float) -> Clustering:
        return stitch_tiles(self._each_part(partial(_search, label, margin), "Finding clusters"), self.workers)

    def link(
        self,
        link: Callable[[SkyField], Ints],
        margin: float,
        min_members: int,
        reaches_further: Callable[[SkyField], Bools] | None = None,
    ) -> Clustering:
        everywhere = self._chosen("far", partial(_of_field, reaches_further, self.store)) if reaches_further else None
        shares = self._each_part(partial(_link, link, margin, min_members, everywhere), "Linking")
        return stitch_tiles(shares, self.workers)

    def _each_part(self, work: Callable[[_Part], Result], title: str) -> list[Result]:
        """On every tile that has galaxies."""
        results = self.workers.map(partial(_on_tile, work, self.store), self.tiles, title)
        return [result for result in results if result is not None]

    def _skimmed(self, most: int) -> SortedFiles:
        return skimmed(self.store.galaxies, spread_rows(self.count, most), self.workers)

    def _in_patches(self, most: int, among: Chooser | None = None) -> SortedFiles:
        if self.count <= most and not among:
            return self.store.galaxies
        return self._chosen(f"patches-{most}", partial(_are_in, self.patches(most, among), among, self.store))

    def _chosen(self, name: str, choose: Callable[[Records], Bools]) -> SortedFiles:
        return SortedFiles(self.workers.map(partial(_choose, name, choose), self.store.galaxies.files))


# The tasks. Workers unpickle them by name.


def _on_tile(work: Callable[[_Part], Result], store: Store, tile: Tile) -> Result | None:
    part = _Part(store, tile, store.within([tile]))
    return work(part) if part.n_own else None


def _on_field(work: Callable[[SkyField], Result], part: _Part) -> Result:
    return work(part.field())


def _of_field(work: Callable[[SkyField], Result], store: Store, galaxies: Records) -> Result:
    return work(store.field(galaxies))


def _on_files(work: Callable[[SkyField], Result], store: Store, files: SortedFiles) -> Result:
    return work(store.field_of(files))


def _are_in(patches: Patches, among: Chooser | None, store: Store, galaxies: Records) -> Bools:
    is_in = patches.hold(galaxies["vector"])
    if among and is_in.any():
        is_in[is_in] = among(store.field(galaxies[is_in]))
    return is_in


def _choose(name: str, choose: Callable[[Records], Bools], file: SortedFile) -> SortedFile:
    galaxies = file.mapped()
    return SortedFile.write(file.path.with_name(f"{file.path.name}-{name}"), galaxies.compress(choose(galaxies)))


def _index(index: Callable[[SkyField], object], store: Store, tiles: Sequence[Tile]) -> Path | None:
    if not len(galaxies := store.within(tiles)):
        return None
    path = store.path("index", os.urandom(6).hex())
    joblib.dump(index(store.field(galaxies)), path)
    return path


def _on_index(work: Callable[[Any], Result], path: Path) -> Result:
    return work(joblib.load(path, mmap_mode="c"))


def _assign(label: Labeller, part: _Part) -> LabelledTile:
    return part.keep(label(part.field()))


def _divide(work: Callable[[Part], tuple[Ints, Result]], part: _Part) -> tuple[LabelledTile, Result]:
    labels, result = work(part)
    return part.keep(Clustering(labels)), result


def _search(label: Labeller, margin: float, part: _Part) -> TileShare:
    part.widen(margin)
    return part.share(lambda field: Blocks(field).search(label, margin))


def _link(
    link: Callable[[SkyField], Ints], margin: float, min_members: int, everywhere: SortedFiles | None, part: _Part
) -> TileShare:
    part.widen(margin)
    if everywhere:
        part.galaxies = joined([part.galaxies, everywhere.in_row_order()])
    return part.share(lambda field: Clustering(link(field)), min_members)
