"""The plan for one large catalog, which is the same on local processes and on a Dask cluster."""

from dataclasses import replace
from pathlib import Path

from cluster_cli.catalog.positions import choose_columns
from cluster_cli.catalog.selection import Selection
from cluster_cli.catalog.table import Catalog
from cluster_cli.errors import ClusterError
from cluster_cli.methods.base import Method
from cluster_cli.methods.line_of_sight import canonical_scale, with_scale
from cluster_cli.parts.tiles.gathering import gather
from cluster_cli.parts.tiles.healpix import order_for
from cluster_cli.parts.tiles.sorting import sort_onto_sky
from cluster_cli.parts.tiles.store import TASK_GALAXIES
from cluster_cli.parts.whole import Clustered, adds_line_of_sight
from cluster_cli.parts.workers import Workers
from cluster_cli.sky.lengths import Length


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
    columns = choose_columns(catalog, selection, method.needs_redshifts)
    workers, order = workers.for_load(catalog.n_rows > 2 * TASK_GALAXIES), order_for(Length.parse(tile_size).degrees)
    survey, reading, n_without_z = sort_onto_sky(catalog, source, columns, order, scratch, workers)
    on_sky, scale = survey.store, None
    if adds_line_of_sight(method, selection):
        if n_without_z:
            raise ClusterError(
                f"on tiles --use-z needs a redshift for every galaxy, and {n_without_z:,} have none; "
                "leave those rows out with --where, or use `find`"
            )
        scale = survey.on_neighbourhoods(canonical_scale, TASK_GALAXIES)
        survey.store = replace(on_sky, line_of_sight_scale=scale)
        note = "The line-of-sight scale was judged on a part of the sky, and differs a little from the whole's."
        reading = replace(reading, notes=reading.notes + (note,) * (survey.count > TASK_GALAXIES))

    found, summary, added = gather(survey, with_scale(method.fit_tiles(survey, seed), scale), catalog.n_rows)
    return Clustered(on_sky.field(survey.overview), found, added, summary, found.tables, reading, in_parts=True)
