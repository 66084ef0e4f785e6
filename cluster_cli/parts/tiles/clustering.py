"""The plan for one large catalog, which is the same on local processes and on a Dask cluster."""

from dataclasses import replace
from pathlib import Path

from cluster_cli.catalog.positions import choose_columns
from cluster_cli.catalog.schema import Columns
from cluster_cli.catalog.selection import Selection
from cluster_cli.catalog.table import Catalog
from cluster_cli.errors import ClusterError
from cluster_cli.methods.base import Method
from cluster_cli.methods.line_of_sight import canonical_scale, with_scale
from cluster_cli.parts.tiles.gathering import gather
from cluster_cli.parts.tiles.healpix import order_for
from cluster_cli.parts.tiles.mending import mended
from cluster_cli.parts.tiles.sorting import most_tiles, read_pieces, sort_onto_sky
from cluster_cli.parts.tiles.store import TASK_GALAXIES
from cluster_cli.parts.tiles.weighing import weigh_tiles
from cluster_cli.parts.whole import Clustered, adds_line_of_sight
from cluster_cli.parts.workers import Workers
from cluster_cli.report.summary import redshift_notes
from cluster_cli.sky.lengths import Length
from cluster_cli.sky.photometric import looks_photometric
from cluster_cli.sky.redshifts import PATCH_GALAXIES


def cluster_tiles(
    catalog: Catalog,
    selection: Selection,
    method: Method,
    seed: int,
    workers: Workers,
    tile_size: str,
    source: Path | None,
    scratch: Path,
) -> Clustered:
    """`source` is the catalog's file, if it has one. The result's new columns are read from files in `scratch`."""
    columns = choose_columns(catalog, selection, method.needs_redshifts, with_light=method.models_redshifts)
    workers, order = workers.for_load(catalog.n_rows > 2 * TASK_GALAXIES), order_for(Length.parse(tile_size).degrees)
    pieces, reading = read_pieces(catalog, source, columns, order, scratch, workers, method.models_redshifts)
    survey, repeats = sort_onto_sky(pieces, columns.selection, scratch, workers), None
    if selection.window:
        selection.window.check_covers(survey.overview["vector"])
    if method.models_redshifts:
        survey, repeats, notes = mended(survey, method, order, catalog.n_rows)
        reading = reading.without_repeats(repeats.count if repeats else 0)
        reading = replace(reading, notes=reading.notes + notes)
    if min(tile.order for tile in survey.tiles) < order:
        most, count = most_tiles(survey.count), survey.count
        note = f"Tiles are wider than --tile-size, which would make over {most:,} of them for {count:,} galaxies."
        reading = replace(reading, notes=(*reading.notes, note))

    on_sky, scale = survey.store, None
    has_redshifts = on_sky.field(survey.overview[:1]).z is not None
    photometric = has_redshifts and survey.on_neighbourhoods(looks_photometric, PATCH_GALAXIES)
    reading = replace(reading, notes=reading.notes + redshift_notes(photometric))
    if adds_line_of_sight(method, selection):
        if n_without_z := sum(piece.n_without_z for piece in pieces):
            raise ClusterError(
                f"on tiles --use-z needs a redshift for every galaxy, and {n_without_z:,} have none; "
                "leave those rows out with --where, or use `find`"
            )
        scale = survey.on_neighbourhoods(canonical_scale, TASK_GALAXIES)
        survey.store = replace(on_sky, line_of_sight_scale=scale)
        note = "The line-of-sight scale was judged on a part of the sky, and differs a little from the whole's."
        reading = replace(reading, notes=reading.notes + (note,) * (survey.count > TASK_GALAXIES))

    found = with_scale(method.fit_tiles(survey, seed), scale)
    of_haloes: Columns = []
    if method.halo_definition:
        found, of_haloes = weigh_tiles(survey, found, method.halo_definition, catalog.n_rows, repeats, photometric)
    found, summary, added = gather(survey, found, catalog.n_rows, repeats, photometric)
    overview = on_sky.field(survey.overview, as_listed=True)
    return Clustered(overview, found, [*added, *of_haloes], summary, found.tables, reading, in_parts=True)
