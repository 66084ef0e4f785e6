"""The workers read their own runs of rows, and sort them onto the sky."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from cluster_cli.arrays import Floats, Ints, spread_rows
from cluster_cli.catalog.galaxies import Reading
from cluster_cli.catalog.positions import PositionColumns, unusable_notes
from cluster_cli.catalog.reading import Catalog, open_catalog
from cluster_cli.catalog.source import is_packed
from cluster_cli.errors import ClusterError
from cluster_cli.methods.survey import OVERVIEW
from cluster_cli.parts.tiles.healpix import Tile, covering, keys_of, pixels_of
from cluster_cli.parts.tiles.records import SortedFile, SortedFiles, records_of
from cluster_cli.parts.tiles.samples import skimmed
from cluster_cli.parts.tiles.store import TASK_GALAXIES, Store
from cluster_cli.parts.tiles.survey import TiledSurvey
from cluster_cli.parts.workers import Workers
from cluster_cli.sky.projection import Projection, exact_sum, mean_direction, seen_from
from cluster_cli.sky.sphere import unit_vectors

MOST_TILES = 1000  # that --tile-size makes; the crowded ones are then split
_READ_IN_PIECES = ("fits", "npy", "parquet")


@dataclass(frozen=True)
class _Piece:
    file: SortedFile
    vector_sum: list[int]
    cover: tuple[int, Ints]
    unusable: Mapping[str, int]
    n_excluded: int
    n_without_z: int


def sort_onto_sky(
    catalog: Catalog, source: Path | None, columns: PositionColumns, order: int, folder: Path, workers: Workers
) -> tuple[TiledSurvey, Reading, int]:
    """Tiles are pixels of this HEALPix `order`, or smaller where crowded. Also counts the galaxies with no redshift."""
    # Any other input the client has read or unpacked already, and each worker would do all of that again.
    is_shared = source and catalog.format in _READ_IN_PIECES and not is_packed(source)
    readers, opened = (workers, source) if source and is_shared else (Workers(), catalog)
    sort = partial(_sort_piece, opened, columns, order, folder)
    pieces = readers.map(sort, range(0, catalog.n_rows, TASK_GALAXIES), "Reading")
    unusable = unusable_notes(sum((Counter(piece.unusable) for piece in pieces), Counter[str]()))
    galaxies = SortedFiles([piece.file for piece in pieces])
    if not galaxies.count:
        raise ClusterError(f"no usable position in {columns.coordinates}: {'; '.join(unusable)}")

    centre = mean_direction(piece.vector_sum for piece in pieces)
    samples, cosines = zip(*workers.map(partial(_seen_from, centre, galaxies.count), galaxies.files), strict=True)
    projection = Projection.around(centre, np.concatenate(samples), min(cosines))

    orders, keys = zip(*(piece.cover for piece in pieces), strict=True)
    tile_order, corners = covering(np.concatenate(keys), min(orders), MOST_TILES)
    overview = skimmed(galaxies, spread_rows(galaxies.count, OVERVIEW), workers).in_row_order()
    seen, most = np.sort(overview["key"]), TASK_GALAXIES * len(overview) / galaxies.count
    pixels = pixels_of(corners, tile_order).tolist()
    tiles = [tile for pixel in pixels for tile in Tile(tile_order, pixel).split(seen, most)]

    widened = f"Tiles are wider than --tile-size, which would make over {MOST_TILES:,} of them."
    notes = (*columns.notes, *unusable, *[widened] * (tile_order < order))
    return (
        TiledSurvey(Store(folder, galaxies, projection, columns.selection), workers, tiles, overview),
        Reading(columns.chosen, notes, galaxies.count, sum(piece.n_excluded for piece in pieces)),
        sum(piece.n_without_z for piece in pieces),
    )


def _sort_piece(source: Path | Catalog, columns: PositionColumns, order: int, folder: Path, start: int) -> _Piece:
    catalog = open_catalog(source, columns.selection) if isinstance(source, Path) else source
    positions = columns.read(catalog, slice(start, start + TASK_GALAXIES))
    rows = np.flatnonzero(positions.usable)
    vectors = unit_vectors(positions.ra[rows], positions.dec[rows])
    keys = keys_of(vectors)
    fields = {"key": keys, "row": start + rows, "rank": np.arange(len(rows)), "vector": vectors}
    fields |= {name: values[rows] for name, values in positions.columns.items()}
    return _Piece(
        SortedFile.write(folder / f"rows-{start}", records_of(fields)),
        exact_sum(vectors),
        covering(keys, order, MOST_TILES),
        positions.unusable,
        positions.n_excluded,
        int(np.count_nonzero(np.isnan(fields["z"]))) if "z" in fields else len(rows),
    )


def _seen_from(centre: Floats, count: int, file: SortedFile) -> tuple[Floats, float]:
    return seen_from(centre, count, file.mapped()["vector"])
