"""`find` on tiles. All share one model, and a halo that two tiles see is known by its surest member."""

from dataclasses import replace
from functools import partial

import numpy as np

from cluster_cli.arrays import best_of_each, spread_rows
from cluster_cli.catalog.schema import FIELD_GALAXY
from cluster_cli.methods.base import Clustering
from cluster_cli.methods.find import Finder
from cluster_cli.methods.find.giants import Giants
from cluster_cli.methods.find.population import Population
from cluster_cli.methods.find.tracers import PATCH_SAMPLE, Patches
from cluster_cli.parts.tables import stacked
from cluster_cli.parts.tiles.fragments import Part, Stitched, fragments_of, some_clusters
from cluster_cli.parts.tiles.healpix import Tile
from cluster_cli.parts.tiles.links import bridges, stitch
from cluster_cli.parts.tiles.records import Records, SortedFiles, SortedFile, joined
from cluster_cli.parts.tiles.store import Store
from cluster_cli.parts.tiles.survey import Survey


def find(method: Finder, survey: Survey, seed: int) -> Stitched:
    store, workers = survey.store, survey.workers
    patches = Patches.of(survey.sampled(spread_rows(survey.count, PATCH_SAMPLE)).vectors, survey.count)
    in_patches = SortedFiles(workers.map(partial(_in_patches, store, patches), store.galaxies.files))
    model = method.learn(store.field(in_patches.in_row_order()), survey.count, survey.sampled)
    stitched = _assigned(method, model, survey) if isinstance(model, Giants) else _searched(method, model, survey)
    return stitched.ranked(method.min_members)


def _assigned(method: Finder, giants: Giants, survey: Survey) -> Stitched:
    """Every tile is given the same haloes, so there is nothing to join."""
    parts = survey.each_tile(partial(_assign_tile, method, giants), "Placing galaxies")
    fragments = fragments_of(parts)
    clusters = method.label(survey.store.field(survey.sample[:1]), giants)
    return Stitched(parts, fragments, replace(clusters, labels=fragments["label"], membership=None))


def _searched(method: Finder, population: Population, survey: Survey) -> Stitched:
    results = survey.each_tile(partial(_find_in_tile, method, population), "Finding clusters")
    parts, crossings, seen = zip(*results, strict=True)

    stitched = stitch(survey, parts, fragments_of(parts, [len(haloes.centres) for haloes in seen]), crossings)
    haloes = Clustering(
        stitched.clustering.labels,
        np.concatenate([haloes.centres for haloes in seen]),
        cluster_columns=stacked([haloes.cluster_columns for haloes in seen]),
    )
    # A cluster is described by the tile that holds most of it.
    largest = best_of_each(haloes.labels, stitched.fragments["size"])
    described = some_clusters(haloes, stitched.fragments["label"][largest])
    clustering = replace(described, labels=haloes.labels, parameters=seen[0].parameters, notes=seen[0].notes)
    return replace(stitched, clustering=clustering)


def _in_patches(store: Store, patches: Patches, file: SortedFile) -> SortedFile:
    galaxies = file.mapped()
    return SortedFile.write(store.path("patches", file.path.name), galaxies[patches.hold(galaxies["vector"])])


def _assign_tile(method: Finder, giants: Giants, store: Store, tile: Tile, own: Records) -> Part:
    return Part.keep(store, tile, own, method.label(store.field(own), giants))


def _find_in_tile(
    method: Finder, population: Population, store: Store, tile: Tile, own: Records
) -> tuple[Part, SortedFile, Clustering]:
    galaxies = joined([own, store.around(tile, own, population.margin)])
    found = method.label(store.field(galaxies), population)
    assert found.membership is not None
    is_bridge = np.arange(len(galaxies)) < len(own)
    is_bridge[best_of_each(found.labels, found.membership)] = True
    crossing = bridges(store, tile, galaxies, np.where(is_bridge, found.labels, FIELD_GALAXY), len(own))
    haloes = replace(some_clusters(found, slice(None)), parameters=found.parameters, notes=found.notes)
    return Part.keep(store, tile, own, found), crossing, haloes
