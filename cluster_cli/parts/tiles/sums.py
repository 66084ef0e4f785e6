"""`kmeans` and `gmm` in parts. Each round, every part sums its statistics and the client updates the fit."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import joblib
import numpy as np

from cluster_cli import progress
from cluster_cli.arrays import Floats
from cluster_cli.kernels.tree import build_tree
from cluster_cli.methods.base import Clustering, rank_by_size
from cluster_cli.methods.checks import require_distinct
from cluster_cli.methods.gmm import GaussianMixture
from cluster_cli.methods.gmm.expectation import BLOCK, Gaussians, Sums, weighted_sums
from cluster_cli.methods.gmm.solution import Solution
from cluster_cli.methods.kmeans import KMeans
from cluster_cli.methods.kmeans.constants import MAX_ITERATIONS, STILL
from cluster_cli.methods.kmeans.fitting import KMeansFit, Lloyd, descend, descend_with_momentum
from cluster_cli.methods.kmeans.lloyd import INERTIA
from cluster_cli.parts.tiles.fragments import Part, Stitched, fragments_of
from cluster_cli.parts.tiles.healpix import Tile
from cluster_cli.parts.tiles.records import Records, SortedFiles
from cluster_cli.parts.tiles.store import Store
from cluster_cli.parts.tiles.survey import TASK_GALAXIES, Survey

_LEAST_PARTS = 8


def k_means(method: KMeans, survey: Survey, seed: int) -> Stitched:
    sample = survey.skimmed(method.sample_rows(survey.count))
    (centres,) = survey.workers.map(partial(_start, method, seed, survey.store), [sample], "Restarts")
    indices = _indexed(survey, Lloyd)
    variance = float(survey.store.field(survey.sample).points.var(axis=0).mean())
    with progress.task("Iterating") as advance:

        def tally_at(centres: Floats) -> Floats:
            advance(1)
            return np.asarray(sum(survey.workers.map(partial(_tally, centres), indices)))

        centres = descend_with_momentum(tally_at, centres, STILL * variance)
        tally, taken = descend(tally_at, centres, MAX_ITERATIONS, STILL * variance)
    fit = KMeansFit(centres, float(tally[:, INERTIA].sum()), taken, taken < MAX_ITERATIONS)
    parts = survey.each_tile(partial(_nearest, centres), "Labelling")
    fragments = fragments_of(parts)
    return Stitched(parts, fragments, method.describe(fragments["label"], fit)).ranked()


def gaussian_mixture(method: GaussianMixture, survey: Survey, seed: int) -> Stitched:
    sample = survey.sampled(method.sample_rows(survey.count))
    require_distinct(sample.points, method.k_range[0])
    indices = _indexed(survey, partial(build_tree, leaf_size=BLOCK))

    def expect(gaussians: Gaussians) -> Sums:
        likelihoods, certainties, products = zip(*survey.workers.map(partial(_expect, gaussians), indices), strict=True)
        return Sums(sum(likelihoods), sum(certainties), np.asarray(sum(products)))

    outcome = method.solve(sample, survey.count, expect, seed)
    parts = survey.each_tile(partial(_likeliest, outcome.solution), "Labelling")
    fragments = fragments_of(parts)
    # Any galaxy's clustering has the centres and columns of them all.
    anyone = outcome.solution.clustering(build_tree(sample.points[:1], BLOCK))
    groups = replace(anyone, labels=fragments["label"], membership=None, galaxy_columns=())
    ranked_groups = rank_by_size(groups.labels, counts=fragments["size"])
    return Stitched(parts, fragments, outcome.reported(groups.ranked(1, fragments["size"]), sample, ranked_groups))


def _indexed(survey: Survey, index: Callable[[Floats], object]) -> list[Path]:
    """Files of the parts' indices, which workers map rather than keep, so that none is lost with its worker.

    A part is a run of tiles, since every part costs a task in every round.
    """
    length = -(-len(survey.tiles) // max(_LEAST_PARTS, 4 * survey.count // TASK_GALAXIES))
    runs = [survey.tiles[start : start + length] for start in range(0, len(survey.tiles), length)]
    return [*filter(None, survey.workers.map(partial(_index, index, survey.store), runs, "Indexing"))]


def _index(index: Callable[[Floats], object], store: Store, tiles: Sequence[Tile]) -> Path | None:
    if not len(galaxies := store.within(tiles)):
        return None
    path = store.path("index", os.urandom(6).hex())
    joblib.dump(index(store.field(galaxies).points), path)
    return path


def _start(method: KMeans, seed: int, store: Store, sample: SortedFiles) -> Floats:
    return method.start(store.field(sample.in_row_order()).points, seed)


def _tally(centres: Floats, index: Path) -> Floats:
    lloyd: Lloyd = joblib.load(index, mmap_mode="c")
    return lloyd.tally(centres)


def _expect(gaussians: Gaussians, index: Path) -> Sums:
    return weighted_sums(joblib.load(index, mmap_mode="c"), gaussians)


def _nearest(centres: Floats, store: Store, tile: Tile, own: Records) -> Part:
    return Part.keep(store, tile, own, Clustering(Lloyd(store.field(own).points).labels(centres)))


def _likeliest(solution: Solution, store: Store, tile: Tile, own: Records) -> Part:
    return Part.keep(store, tile, own, solution.clustering(build_tree(store.field(own).points, BLOCK)))
