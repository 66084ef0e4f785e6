"""The workers read their own runs of rows, and sort them onto the sky."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cluster_cli.arrays import Floats, Ints, spread_rows
from cluster_cli.catalog.galaxies import Reading
from cluster_cli.catalog.positions import PositionColumns, unusable_notes
from cluster_cli.catalog.reading import Catalog, open_catalog
from cluster_cli.catalog.selection import Selection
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
_ALWAYS_ALLOWED = 64  # so that a small catalog can rehearse a large one's run
_TILE_GALAXIES = 1000  # With fewer, a tile costs more than its galaxies do.
_READ_IN_PIECES = ("fits", "npy", "parquet")


@dataclass(frozen=True)
class Piece:
    """The galaxies of a run of rows."""

    file: SortedFile
    vector_sum: list[int]
    cover: tuple[int, Ints]
    n_without_z: int

    @classmethod
    def write(cls, path: Path, fields: Mapping[str, NDArray[Any]], order: int) -> "Piece":
        """`fields` have each galaxy's `row`, rising, and its `vector`. Tiles are to be of this HEALPix `order`."""
        keys = keys_of(fields["vector"])
        return cls(
            SortedFile.write(path, records_of({**fields, "key": keys, "rank": np.arange(len(keys))})),
            exact_sum(fields["vector"]),
            covering(keys, order, MOST_TILES),
            int(np.count_nonzero(np.isnan(fields["z"]))) if "z" in fields else len(keys),
        )


def most_tiles(n_galaxies: int) -> int:
    return min(max(n_galaxies // _TILE_GALAXIES, _ALWAYS_ALLOWED), MOST_TILES)


def read_pieces(
    catalog: Catalog,
    source: Path | None,
    columns: PositionColumns,
    order: int,
    folder: Path,
    workers: Workers,
    keep_angles: bool,
) -> tuple[Sequence[Piece], Reading]:
    """To `keep_angles` is to store `ra` and `dec` too, whose last digits a vector loses."""
    # Any other input the client has read or unpacked already, and each worker would do all of that again.
    is_shared = source and catalog.format in _READ_IN_PIECES and not is_packed(source)
    readers, opened = (workers, source) if source and is_shared else (Workers(), catalog)
    read = partial(_read_piece, opened, columns, order, folder, keep_angles)
    pieces, faults, excluded = zip(*readers.map(read, range(0, catalog.n_rows, TASK_GALAXIES), "Reading"), strict=True)
    unusable = unusable_notes(sum(map(Counter, faults), Counter[str]()))
    if not (count := sum(piece.file.count for piece in pieces)):
        raise ClusterError(f"no usable position in {columns.coordinates}: {'; '.join(unusable)}")
    return pieces, Reading(columns.chosen, (*columns.notes, *unusable), count, sum(excluded))


def sort_onto_sky(pieces: Sequence[Piece], selection: Selection, folder: Path, workers: Workers) -> TiledSurvey:
    """Tiles are the pixels that cover the pieces, or smaller where crowded."""
    galaxies = SortedFiles([piece.file for piece in pieces])

    centre = mean_direction(piece.vector_sum for piece in pieces)
    samples, cosines = zip(*workers.map(partial(_seen_from, centre, galaxies.count), galaxies.files), strict=True)
    projection = Projection.around(centre, np.concatenate(samples), min(cosines))

    orders, keys = zip(*(piece.cover for piece in pieces), strict=True)
    tile_order, corners = covering(np.concatenate(keys), min(orders), most_tiles(galaxies.count))
    overview = skimmed(galaxies, spread_rows(galaxies.count, OVERVIEW), workers).in_row_order()
    seen, most = np.sort(overview["key"]), TASK_GALAXIES * len(overview) / galaxies.count
    pixels = pixels_of(corners, tile_order).tolist()
    tiles = [tile for pixel in pixels for tile in Tile(tile_order, pixel).split(seen, most)]
    return TiledSurvey(Store(folder, galaxies, projection, selection), workers, tiles, overview)


def _read_piece(
    source: Path | Catalog, columns: PositionColumns, order: int, folder: Path, keep_angles: bool, start: int
) -> tuple[Piece, Mapping[str, int], int]:
    catalog = open_catalog(source, columns.selection) if isinstance(source, Path) else source
    positions = columns.read(catalog, slice(start, start + TASK_GALAXIES))
    rows = np.flatnonzero(positions.usable)
    angles = {"ra": positions.ra[rows], "dec": positions.dec[rows]}
    fields = {"row": start + rows, "vector": unit_vectors(*angles.values()), **(angles if keep_angles else {})}
    fields |= {name: values[rows] for name, values in positions.columns.items()}
    return Piece.write(folder / f"rows-{start}", fields, order), positions.unusable, positions.n_excluded


def _seen_from(centre: Floats, count: int, file: SortedFile) -> tuple[Floats, float]:
    return seen_from(centre, count, file.mapped()["vector"])
