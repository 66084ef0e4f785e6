"""From galaxies to the modes that they climb to.

`ascend` is local: a galaxy's peak depends only on the smoothing and on the galaxies within its `reach`.
So a catalog can be climbed in tiles, and `find_basins` on their `Ascent.joined` gives the one-piece result.
"""

import numpy as np

from cluster_cli import progress
from cluster_cli.arrays import Floats, Ints
from cluster_cli.kernels.threads import thread_map
from cluster_cli.kernels.tree import build_tree
from cluster_cli.methods.clustering import Clustering
from cluster_cli.methods.meanshift.ascent import Ascent, AscentBuilder
from cluster_cli.methods.meanshift.constants import KERNELS
from cluster_cli.methods.meanshift.dense_cells import DenseCells
from cluster_cli.methods.meanshift.kde import KernelDensity, Smoothing
from cluster_cli.methods.meanshift.peaks import dominant_peaks

_CHUNK, _BATCH = 1 << 12, 1 << 19  # galaxies that climb on one thread, and on all before they are logged


def ascend(points: Floats, smoothing: Smoothing, n_wanted: int | None = None) -> Ascent:
    """Climb from every one of the points, or from the first `n_wanted`, on the density of them all."""
    n_wanted = len(points) if n_wanted is None else n_wanted
    builder, order = _climb_in_spatial_order(points, smoothing, n_wanted)
    return builder.ascent(order, n_wanted)


def find_basins(ascent: Ascent, bandwidth: float, kernel: str) -> Clustering:
    """Label each galaxy with its mode. The result is not yet `ranked`."""
    owners = dominant_peaks(ascent.peaks, ascent.heights, KERNELS[kernel].resolution)
    is_mode = owners == np.arange(len(owners))
    mode_of = (np.cumsum(is_mode) - 1)[owners]
    return Clustering(
        labels=mode_of[ascent.peak_of],
        centres=ascent.peaks[is_mode] * bandwidth,
        unconverged=np.bincount(mode_of, ~ascent.converged) > 0,
    )


def _climb_in_spatial_order(points: Floats, smoothing: Smoothing, n_wanted: int) -> tuple[AscentBuilder, Ints]:
    """So that neighbours climb together. Returns their climbs and that order."""
    galaxies, pitch = build_tree(smoothing.in_bandwidths(points), overwrite=True), KERNELS[smoothing.kernel].widest_cell
    dense_cells = DenseCells.among(galaxies.points, pitch) if smoothing.shortcuts else None
    kde, order = KernelDensity(galaxies, smoothing), galaxies.order
    del galaxies
    builder, must_climb = AscentBuilder(len(points)), order < n_wanted

    def places_of(starts: Ints) -> Floats:
        return smoothing.in_bandwidths(points.take(order[starts], axis=0))

    def climb(starts: Ints) -> Ascent:
        return Ascent.of(kde, places_of(starts))

    if dense_cells:
        must_climb = dense_cells.climb_corners(kde, places_of, must_climb, builder)
    for first in progress.track(range(0, len(points), _BATCH), "Climbing"):
        starts = first + np.flatnonzero(must_climb[first : first + _BATCH])
        if len(starts):
            builder.enter(
                starts, Ascent.joined(thread_map(climb, np.split(starts, range(_CHUNK, len(starts), _CHUNK))))
            )
    return builder, order
