"""`parts.mending` in tiles: each tallies its close rows, and the sum decides which are repeats."""

from functools import partial

import numpy as np

from cluster_cli.arrays import Bools, Floats
from cluster_cli.catalog.galaxies import SAMPLE, Galaxies
from cluster_cli.methods.base import Method
from cluster_cli.parts.mending import Precision
from cluster_cli.parts.tiles.healpix import Tile
from cluster_cli.parts.tiles.records import Records, SortedFile, SortedFiles, in_order, joined, records_of
from cluster_cli.parts.tiles.sorting import Piece, sort_onto_sky
from cluster_cli.parts.tiles.store import COLUMNS, LISTED, TASK_GALAXIES, Store
from cluster_cli.parts.tiles.survey import TiledSurvey
from cluster_cli.sky.repeats import may_have_repeats
from cluster_cli.sky.sphere import unit_vectors

_MARGIN = 1 / 60  # degrees: many times the reach of a repeat, and of the ring that it is judged by


def mended(
    survey: TiledSurvey, method: Method, order: int, n_rows: int
) -> tuple[TiledSurvey, SortedFiles | None, tuple[str, ...]]:
    """With the repeats, each a row as `key` and its `original`; and the notes. The store must have `ra` and `dec`."""
    store, workers = survey.store, survey.workers
    precision = Precision.of(_galaxies(survey.sample_records(SAMPLE)), method)
    tally = np.sum(workers.map(partial(_tally, store, precision), survey.tiles, "Checking"), axis=0)
    if not (precision.notes or may_have_repeats(tally, precision.cell)):
        return survey, None, ()
    mend = partial(_mend, store, precision, tally)
    galaxies, repeats = map(SortedFiles, zip(*workers.map(mend, survey.tiles, "Mending"), strict=True))
    pieces = workers.map(partial(_piece, store, galaxies, order), range(0, n_rows, TASK_GALAXIES), "Sorting")
    return sort_onto_sky(pieces, store.selection, store.folder, workers), repeats, precision.notes


def _galaxies(records: Records) -> Galaxies:
    columns = {name: records[name] for name in COLUMNS if name in (records.dtype.names or ())}
    return Galaxies((records["ra"], records["dec"]), columns, records["row"])


def _with_margin(store: Store, precision: Precision, tile: Tile) -> tuple[Galaxies, Bools]:
    """In the catalog's order; and which of them are the tile's own."""
    records, (first, last) = store.within([tile]), tile.keys
    if len(records):
        steps = (2 * grid.step for grid in (precision.rounding.ra, precision.rounding.dec) if grid)
        records = in_order(joined([records, store.around(tile, records, max([_MARGIN, *steps]))]), "row")
    return _galaxies(records), (first <= records["key"]) & (records["key"] < last)


def _tally(store: Store, precision: Precision, tile: Tile) -> Floats:
    galaxies, is_own = _with_margin(store, precision, tile)
    return precision.listings(galaxies).tally(is_own)


def _mend(store: Store, precision: Precision, tally: Floats, tile: Tile) -> tuple[SortedFile, SortedFile]:
    """Its distinct galaxies and its repeats, both by row."""
    galaxies, is_own = _with_margin(store, precision, tile)
    rows = np.asarray(galaxies.rows)
    originals = rows[precision.listings(galaxies).representatives(tally)]
    is_repeat = is_own & (originals != rows)
    repeats = {"key": rows[is_repeat], "original": originals[is_repeat]}

    listed = galaxies.take(is_own & ~is_repeat)
    seen = precision.dequantised(listed)
    fields = {"key": rows[is_own & ~is_repeat], "vector": unit_vectors(*seen.coordinates), **seen.columns}
    own_values = precision.listed_columns(listed, seen).items()
    fields |= {LISTED + name: values for name, values in own_values if values is not seen.columns.get(name)}
    if precision.rounding.of_positions:
        fields[LISTED + "vector"] = unit_vectors(*listed.coordinates)
    return (
        SortedFile.write(store.path("distinct", tile.order, tile.pixel), records_of(fields)),
        SortedFile.write(store.path("repeats", tile.order, tile.pixel), records_of(repeats)),
    )


def _piece(store: Store, galaxies: SortedFiles, order: int, start: int) -> Piece:
    records = in_order(galaxies.read(start, start + TASK_GALAXIES), "key")
    fields = {name: records[name] for name in records.dtype.names or ()}
    return Piece.write(store.path("mended", start), {**fields, "row": records["key"]}, order)
