"""`report.haloes.weighing` in tiles. Groups are tallied and given centrals in bundles, and lone galaxies by tile."""

from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from cluster_cli.catalog.schema import FIELD_GALAXY, ID_CLUSTER, LOG_MASS, Columns, by_name
from cluster_cli.methods.clustering import Clustering
from cluster_cli.parts.tables import stacked
from cluster_cli.parts.tiles.fragments import TileFragments
from cluster_cli.parts.tiles.gathering import Bundle, bundles, by_cluster, by_row, on_disk
from cluster_cli.parts.tiles.healpix import Tile
from cluster_cli.parts.tiles.records import Records, SortedFile, SortedFiles, records_of
from cluster_cli.parts.tiles.store import Store
from cluster_cli.parts.tiles.survey import TiledSurvey
from cluster_cli.report.haloes.weighing import Depth, Scales, Tally


def weigh_tiles(
    survey: TiledSurvey,
    listed: Clustering,
    definition: str,
    n_rows: int,
    repeats: SortedFiles | None,
    photometric: bool,
) -> tuple[Clustering, Columns]:
    """The clustering with its clusters' new columns, and the catalog's, which stay on disk."""
    store, workers = replace(survey.store, folder=survey.store.path("haloes")), survey.workers
    store.folder.mkdir()
    survey, found = replace(survey, store=store), listed.groups or listed
    assert isinstance(found.fragments, TileFragments)
    members, others, sizes = by_cluster(survey, found)

    sample, rows = store.field(survey.overview, as_listed=True), survey.overview["row"]
    depth = Depth.of(sample, survey.count, photometric, listed.parameters.get("area"))
    tallies = chain.from_iterable(
        workers.map(partial(_tally, store, members, depth), bundles(found, sizes), "Weighing")
    )
    lone = sample.take(np.isin(rows, others.read(rows, rows + 1)["key"]))
    scales, columns = Scales.learn(depth, [*tallies], sample, lone, survey.count, definition)

    weighed = bundles(replace(found, cluster_columns=columns), sizes)
    files, of_galaxies, of_centrals = zip(
        *workers.map(partial(_in_bundle, store, members, scales), weighed), strict=True
    )
    tiles = [(part.tile, file) for part, file in zip(found.fragments.tiles, others.files, strict=True)]
    merged = by_row(survey, [*files, *workers.map(partial(_in_tile, store, scales), tiles)], repeats, n_rows)
    return scales.onto(listed, [*columns, *stacked(of_centrals)]), on_disk(merged, of_galaxies[0])


def _tally(store: Store, members: SortedFiles, depth: Depth, bundle: Bundle) -> list[Tally]:
    galaxies, groups = bundle.read(members)
    return depth.tally(store.field(galaxies, as_listed=True), groups)


def _in_bundle(
    store: Store, members: SortedFiles, scales: Scales, bundle: Bundle
) -> tuple[SortedFile, Columns, Columns]:
    """The members' new columns on disk, those columns with no values, and the groups' own."""
    galaxies, groups = bundle.read(members)
    masses = by_name(groups.cluster_columns)[LOG_MASS.name]
    columns, of_centrals = scales.assign(store.field(galaxies, as_listed=True), groups, masses)
    file = SortedFile.write(store.path("grouped", bundle.keys[0]), _records(galaxies, groups, columns))
    return file, [column.holding(column.values[:0].copy()) for column in columns], of_centrals


def _in_tile(store: Store, scales: Scales, lone: tuple[Tile, SortedFile]) -> SortedFile:
    tile, listed = lone
    galaxies = store.within([tile])
    galaxies = galaxies[np.isin(galaxies["row"], listed.mapped()["key"])]
    alone = Clustering(np.full(len(galaxies), FIELD_GALAXY))
    columns, _ = scales.assign(store.field(galaxies, as_listed=True), alone, np.empty(0))
    return SortedFile.write(store.path("lone", tile.order, tile.pixel), _records(galaxies, alone, columns))


def _records(galaxies: Records, found: Clustering, columns: Columns) -> Records:
    return records_of({"key": galaxies["row"], ID_CLUSTER.name: found.labels, **by_name(columns)})
