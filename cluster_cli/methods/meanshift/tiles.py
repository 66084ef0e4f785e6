"""Climbing in tiles. A margin grows until it holds all that had a say in the climbs from its tile."""

from dataclasses import replace
from functools import partial

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.methods.clustering import Fragments
from cluster_cli.methods.meanshift.ascent import Ascent
from cluster_cli.methods.meanshift.basins import ascend
from cluster_cli.methods.meanshift.constants import FIRST_MARGINS
from cluster_cli.methods.meanshift.kde import Smoothing
from cluster_cli.methods.meanshift.pair_counts import PairCounter
from cluster_cli.methods.survey import Part, Tiles
from cluster_cli.sky.field import SkyField


def count_in_tiles(tiles: Tiles, counter: PairCounter) -> Floats:
    return np.asarray(sum(tiles.each(partial(_count_around, counter), "Choosing a bandwidth")))


def ascend_in_tiles(tiles: Tiles, smoothing: Smoothing) -> tuple[Ascent, Fragments | None]:
    """The ascent has a start for each fragment."""
    peaks, ascents = tiles.divide(partial(_climb_tile, smoothing), "Climbing")
    return replace(Ascent.joined(ascents), peak_of=peaks.labels), peaks.fragments


def _count_around(counter: PairCounter, field: SkyField) -> Floats:
    return counter.count_around(field.points)


def _climb_tile(smoothing: Smoothing, part: Part) -> tuple[Ints, Ascent]:
    def degrees(bandwidths: float) -> float:
        return float(part.projection.degrees(bandwidths * smoothing.bandwidth))

    reach = float(FIRST_MARGINS[smoothing.kernel])
    part.widen(degrees(reach))
    while True:
        ascent = ascend(part.field().points, smoothing, part.n_own)
        if not part.widen(degrees(ascent.reach.max()), ascent.reach > reach):
            return ascent.peak_of, ascent.only_peaks()
