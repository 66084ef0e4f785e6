"""`meanshift` on tiles. A margin grows until it holds all that had a say in the climbs from its tile."""

from dataclasses import replace
from functools import partial

import numpy as np

from cluster_cli.arrays import Floats, spread_rows
from cluster_cli.methods.base import Clustering
from cluster_cli.methods.meanshift import MeanShift
from cluster_cli.methods.meanshift.ascent import Ascent
from cluster_cli.methods.meanshift.basins import ascend
from cluster_cli.methods.meanshift.constants import EXACT_UP_TO, SAMPLE
from cluster_cli.methods.meanshift.kde import Smoothing
from cluster_cli.methods.meanshift.method import AUTO
from cluster_cli.methods.meanshift.pair_counts import PairCounter
from cluster_cli.methods.meanshift.scale import WholeCatalog
from cluster_cli.sky.lengths import Length
from cluster_cli.parts.tiles.fragments import Part, Stitched, fragments_of
from cluster_cli.parts.tiles.healpix import Tile
from cluster_cli.parts.tiles.records import Records, joined
from cluster_cli.parts.tiles.store import Store
from cluster_cli.parts.tiles.survey import Survey

_FIRST_MARGINS = {"gaussian": 20, "flat": 10}  # in bandwidths


def mean_shift(method: MeanShift, survey: Survey, seed: int) -> Stitched:
    if method.bandwidth not in (None, AUTO):
        method = replace(method, bandwidth=survey.degrees(Length.parse(str(method.bandwidth))))

    def count_around(counter: PairCounter) -> Floats:
        return np.asarray(sum(survey.each_tile(partial(_count_around, counter), "Choosing a bandwidth")))

    sample = survey.sampled(spread_rows(survey.count, SAMPLE))
    choice = method.choose(sample, WholeCatalog(survey.count, count_around))
    smoothing = Smoothing(choice.bandwidth, method.kernel, sample.is_curved, survey.count > EXACT_UP_TO)
    parts, ascents = zip(*survey.each_tile(partial(_climb_tile, smoothing), "Climbing"), strict=True)

    fragments = fragments_of(parts, [len(ascent.peaks) for ascent in ascents])
    ascent = replace(Ascent.joined(ascents), peak_of=fragments["label"])
    modes = replace(method, min_members=1).label(sample, choice, ascent)
    modes = replace(modes, parameters={**modes.parameters, "min_members": method.min_members})
    return Stitched(parts, fragments, modes).ranked(method.min_members)


def _count_around(counter: PairCounter, store: Store, tile: Tile, own: Records) -> Floats:
    return counter.count_around(store.field(own).points)


def _climb_tile(smoothing: Smoothing, store: Store, tile: Tile, own: Records) -> tuple[Part, Ascent]:
    def degrees(bandwidths: float) -> float:
        return float(store.projection.degrees(bandwidths * smoothing.bandwidth))

    reach = float(_FIRST_MARGINS[smoothing.kernel])
    margin = store.around(tile, own, degrees(reach))
    while True:
        ascent = ascend(store.field(joined([own, margin])).points, smoothing, len(own))
        further = store.around(tile, own[ascent.reach > reach], degrees(ascent.reach.max()))
        missed = further[~np.isin(further["row"], margin["row"])]
        if not len(missed):
            break
        margin = joined([margin, missed])
    part = Part.keep(store, tile, own, Clustering(ascent.peak_of))
    return part, ascent.only_peaks()
