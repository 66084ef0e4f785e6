"""What the client knows of a catalog once the workers have sorted it onto the sky."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from cluster_cli.run.analysis import Job
from cluster_cli.arrays import Floats, Ints, Rows, spread_rows
from cluster_cli.catalog.positions import PositionColumns, choose_columns, unusable_notes
from cluster_cli.catalog.reading import Catalog, open_catalog
from cluster_cli.errors import ClusterError
from cluster_cli.run.pipeline import Run
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.lengths import Length
from cluster_cli.sky.projection import ORIENTATION_SAMPLE, Projection
from cluster_cli.sky.sphere import normalised, unit_vectors
from cluster_cli.parts.tiles.healpix import Tile, covering, keys_of, pixels_of
from cluster_cli.parts.tiles.records import Records, SortedFiles, SortedFile, in_order, records_of
from cluster_cli.parts.tiles.store import Store
from cluster_cli.parts.workers import Result, Workers

TASK_GALAXIES = 1_000_000  # about the most that one task holds
MOST_TILES = 1000  # that --tile-size makes; the crowded ones are then split
SAMPLE = 100_000
_READ_IN_PIECES = ("fits", "npy", "parquet")
_COARSE_BITS = 42  # dropping these from a float leaves three digits


@dataclass(frozen=True)
class _Piece:
    file: SortedFile
    vector_sum: Floats
    cover: tuple[int, Ints]
    unusable: Mapping[str, int]
    n_without_z: int


@dataclass(frozen=True)
class Survey:
    store: Store
    workers: Workers
    tiles: Sequence[Tile]
    sample: Records  # rows from all through the catalog
    columns: PositionColumns
    notes: tuple[str, ...]
    n_without_z: int

    @classmethod
    def of(cls, run: Run, job: Job, order: int, folder: Path, workers: Workers) -> "Survey":
        """Tiles are pixels of this HEALPix `order`, or smaller where galaxies are crowded."""
        catalog = run.catalog
        columns = choose_columns(catalog, job.selection, job.needs_redshifts)
        # Any other format is in the client's memory already.
        readers, source = (workers, run.source) if catalog.format in _READ_IN_PIECES else (Workers(), catalog)
        sort = partial(_sort_piece, source, job, columns, order, folder)
        pieces = readers.map(sort, range(0, catalog.n_rows, TASK_GALAXIES), "Reading")
        unusable = unusable_notes(sum((Counter(piece.unusable) for piece in pieces), Counter[str]()))
        galaxies = SortedFiles([piece.file for piece in pieces])
        if not galaxies.count:
            raise ClusterError(f"no usable position in {columns.coordinates}: {'; '.join(unusable)}")
        orders, keys = zip(*(piece.cover for piece in pieces), strict=True)
        tile_order, corners = covering(np.concatenate(keys), min(orders), MOST_TILES)
        widened = f"Tiles are wider than --tile-size, which would make over {MOST_TILES:,} of them."

        def spread(most: int) -> Records:
            return _skim(galaxies, spread_rows(galaxies.count, most), workers).in_row_order()

        centre = normalised(np.sum([piece.vector_sum for piece in pieces], axis=0))
        least_cosine = min(workers.map(partial(_least_cosine, centre), galaxies.files))
        projection = Projection.around(centre, spread(ORIENTATION_SAMPLE)["vector"], least_cosine)
        survey = cls(
            Store(folder, galaxies, projection, job.cosmology),
            workers,
            [Tile(tile_order, pixel) for pixel in pixels_of(corners, tile_order).tolist()],
            spread(SAMPLE),
            columns,
            (*columns.notes, *unusable, *[widened] * (tile_order < order)),
            sum(piece.n_without_z for piece in pieces),
        )
        return replace(survey, tiles=survey._tiles_of_at_most(TASK_GALAXIES))

    @property
    def count(self) -> int:
        return self.store.galaxies.count

    def skimmed(self, rows: Rows) -> SortedFiles:
        """These `spread_rows` of the usable ones, left on disk."""
        return _skim(self.store.galaxies, rows, self.workers)

    def sampled(self, rows: Rows) -> SkyField:
        return self.store.field(self.skimmed(rows).in_row_order())

    def each_tile(self, work: Callable[[Store, Tile, Records], Result], label: str) -> list[Result]:
        """`work` on every tile that has galaxies, and on those."""
        results = self.workers.map(partial(_on_tile, work, self.store), self.tiles, label)
        return [result for result in results if result is not None]

    def on_patches(self, work: Callable[[SkyField], Result]) -> Result:
        """`work` on the whole catalog if one task can hold it, or else on whole patches spread over it."""
        tiles = self._tiles_of_at_most(TASK_GALAXIES // 8)
        keys = np.sort(self.sample["key"])
        if self.count > TASK_GALAXIES:
            filled = [tile for tile in tiles if np.ptp(np.searchsorted(keys, tile.keys))]
            tiles = filled[:: -(-self.count // TASK_GALAXIES)]
        return self.workers.map(partial(_on_tiles, work, self.store), [tiles], "Learning")[0]

    def degrees(self, length: Length) -> float:
        """As `SkyField.degrees` would give for the whole catalog."""
        field = self.store.field(self.sample[:1])
        if length.is_physical and field.z is not None:
            field = replace(field, z=self._middle_redshifts())
        return field.degrees(length)

    def _middle_redshifts(self) -> Floats:
        """The middle two of those above zero: first their leading digits, then among those that have them."""
        files = self.store.galaxies.files
        tallies = self.workers.map(partial(_tally_redshifts, None), files)
        ranks = sum(int(counts.sum()) for _, counts in tallies) - np.array([1, 0])
        if not ranks[1]:
            return np.empty(0)
        coarse, before = _ranked(tallies, ranks // 2)
        exact, _ = _ranked(self.workers.map(partial(_tally_redshifts, coarse), files), ranks // 2 - before)
        return exact.view(np.float64)

    def _tiles_of_at_most(self, galaxies: int) -> list[Tile]:
        keys = np.sort(self.sample["key"])
        return [part for tile in self.tiles for part in tile.split(keys, galaxies * len(keys) / self.count)]


def _sort_piece(
    source: Path | Catalog, job: Job, columns: PositionColumns, order: int, folder: Path, start: int
) -> _Piece:
    catalog = open_catalog(source, job.selection) if isinstance(source, Path) else source
    positions = columns.read(catalog, slice(start, start + TASK_GALAXIES))
    rows = np.flatnonzero(positions.usable)
    vectors = unit_vectors(positions.ra[rows], positions.dec[rows])
    keys = keys_of(vectors)
    fields = {"key": keys, "row": start + rows, "rank": np.arange(len(rows)), "vector": vectors}
    redshifts = {"z": positions.z, "z_err": positions.z_err}
    fields |= {name: values[rows] for name, values in redshifts.items() if values is not None}
    return _Piece(
        SortedFile.write(folder / f"rows-{start}", records_of(fields)),
        np.einsum("ij->j", vectors),
        covering(keys, order, MOST_TILES),
        positions.unusable,
        int(np.count_nonzero(np.isnan(fields["z"]))) if "z" in fields else len(rows),
    )


def _least_cosine(centre: Floats, file: SortedFile) -> float:
    return float(np.einsum("ij,j->i", file.mapped()["vector"], centre).min(initial=1))


def _skim(galaxies: SortedFiles, rows: Rows, workers: Workers) -> SortedFiles:
    if isinstance(rows, slice):
        return galaxies
    ends = np.cumsum([file.count for file in galaxies.files])
    shares = zip(galaxies.files, np.split(rows, np.searchsorted(rows, ends[:-1])), ends, strict=True)
    wanted = [(file, own - (end - file.count)) for file, own, end in shares]
    return SortedFiles(workers.map(partial(_skim_file, f"sample-{len(rows)}"), wanted))


def _skim_file(name: str, wanted: tuple[SortedFile, Ints]) -> SortedFile:
    file, ranks = wanted
    records = file.mapped()
    path = file.path.with_name(f"{file.path.name}-{name}")
    return SortedFile.write(path, records.compress(np.isin(records["rank"], ranks)))


def _on_tile(work: Callable[[Store, Tile, Records], Result], store: Store, tile: Tile) -> Result | None:
    own = store.within([tile])
    return work(store, tile, own) if len(own) else None


def _on_tiles(work: Callable[[SkyField], Result], store: Store, tiles: Sequence[Tile]) -> Result:
    return work(store.field(in_order(store.within(tiles), "row")))


def _tally_redshifts(coarse: Ints | None, file: SortedFile) -> tuple[Ints, Ints]:
    """Distinct values and their counts. The bits of positive floats sort as the floats do."""
    z = file.mapped()["z"]
    bits = z[z > 0].view(np.int64)
    leading = bits >> _COARSE_BITS
    return np.unique(leading if coarse is None else bits[np.isin(leading, coarse)], return_counts=True)


def _ranked(tallies: Sequence[tuple[Ints, Ints]], ranks: Ints) -> tuple[Ints, int]:
    """The values of these ranks, and how many are below the first of them."""
    values, counts = np.hstack(tallies)
    order = np.argsort(values)
    found = values[order][np.searchsorted(np.cumsum(counts[order]), ranks, side="right")]
    return found, int(counts[values < found[0]].sum())
