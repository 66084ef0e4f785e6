"""The density and the climbing tracks, for figures. A `bandwidth` here is in the field's `length_unit`."""

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.kernels.threads import map_chunks
from cluster_cli.kernels.tree import build_tree
from cluster_cli.methods.meanshift.constants import MAX_STEPS, Stage
from cluster_cli.methods.meanshift.kde import KernelDensity, Smoothing
from cluster_cli.methods.meanshift.trajectories import quantise
from cluster_cli.sky.field import Field
from cluster_cli.sky.lengths import Length

_ONE_STEP = Stage(max_steps=1)


def density(field: Field, bandwidth: float, kernel: str, queries: Floats) -> Floats:
    """The number of galaxies under a kernel of height 1 at each of some places in the field's space."""
    kde, unit = _kde(field, bandwidth, kernel)
    places = quantise(np.ascontiguousarray(queries) / unit)
    return np.concatenate(
        map_chunks(lambda start, stop: kde.climb(places[start:stop], _ONE_STEP).heights, len(places), 4096)
    )


def tracks(field: Field, bandwidth: float, kernel: str, rows: Ints) -> list[Floats]:
    """For each of the galaxies `rows`, the places that its climb visits, from itself to its peak."""
    kde, unit = _kde(field, bandwidth, kernel)
    places = [quantise(field.points[rows] / unit)]
    lengths, arrived = np.ones(len(rows), np.int64), np.zeros(len(rows), bool)
    while not arrived.all() and len(places) <= MAX_STEPS:
        step = kde.climb(places[-1], _ONE_STEP)
        places.append(step.positions)
        lengths += ~arrived
        arrived |= step.arrived
    return [path[:length] * unit for path, length in zip(np.stack(places, axis=1), lengths, strict=True)]


def _kde(field: Field, bandwidth: float, kernel: str) -> tuple[KernelDensity, float]:
    smoothing = Smoothing.of(field, field.distance(Length(bandwidth)), kernel)
    galaxies = build_tree(smoothing.in_bandwidths(field.points), overwrite=True)
    return KernelDensity(galaxies, smoothing), smoothing.bandwidth
