"""The automatic bandwidth: from the scale at which galaxies stand out most from their surroundings.

Around each of a sample of galaxies, the others are summed under a Mexican hat (the Laplacian of a Gaussian)
of every width. The hat sums to zero over a smooth field, so field galaxies add noise but no signal.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Bools, Floats, spread_rows
from cluster_cli.methods.meanshift.constants import (
    CLOSE_NEIGHBOURS,
    FALSE_DISCOVERIES,
    LEAST_SHARE,
    OCTAVES,
    PAIR_CENTRES,
    SAMPLE,
)
from cluster_cli.methods.meanshift.pair_counts import BINS_PER_OCTAVE, PairCounter
from cluster_cli.sky.field import Field


@dataclass(frozen=True)
class WholeCatalog:
    """The whole of a catalog, which need not be in one place."""

    n_galaxies: int
    count_around: Callable[[PairCounter], Floats]

    @classmethod
    def of(cls, points: Floats) -> "WholeCatalog":
        return cls(len(points), lambda counter: counter.count_around(points))


def field_size(field: Field) -> float:
    """The galaxies' root mean square distance from their mean, or 1 if they coincide."""
    sample = _spread(field.points, SAMPLE)
    return float(np.linalg.norm((sample - sample[0]).std(axis=0))) or 1.0


def automatic_bandwidth(field: Field, whole: WholeCatalog) -> float | None:
    """The Gaussian bandwidth that suits the clusters, as a distance between points; None if none stands out.

    `field` holds the whole catalog, or just its rows `spread_rows(n, SAMPLE)`.
    """
    sample, size = _spread(field.points, SAMPLE), field_size(field)
    places = _spread(sample, PAIR_CENTRES)
    radii = size * 2 ** np.arange(-OCTAVES, 4, 1 / BINS_PER_OCTAVE)
    counts, variances = _neighbours(places, radii, sample, whole)
    rounding = 0.0 if field.is_sky else _rounding(places)
    widths = radii[(radii >= max(radii[counts.any(axis=0).argmax()], rounding)) & (radii <= 2 * size)]

    u = (radii[:, None] / widths) ** 2
    dimensions = _dimensions(places, widths, field.is_curved)
    bell = np.exp(-u / 2, where=u < 100, out=np.zeros_like(u))
    hat = (dimensions - u) * bell
    weight, excess = counts @ bell, counts @ hat
    stands_out = _discoveries(excess / np.sqrt(variances @ hat**2 + 1e-9))

    # The contrast rises to 1 as the hat takes in a whole cluster, and falls when it meets the next.
    # Over the root of the weight, a cluster's vote grows as its significance does, not as its richness.
    contrast = excess / (dimensions * weight + 1e-9)
    votes = np.sum(stands_out * contrast / np.sqrt(1 + weight), axis=0)
    # What is still rising at the widest hat is the field's own outline.
    falls = np.flatnonzero(np.diff(votes) < 0)
    if not len(falls):
        return None
    votes[falls[-1] + 1 :] = 0
    support = (votes / votes.max()) ** 4  # the peak's centroid is steadier than its top
    width = np.exp(np.average(np.log(widths), weights=support))
    # Half that width resolves close pairs. Field galaxies roughen the density, and call for up to half as much again.
    field_share = 1 - np.average(stands_out.mean(axis=0), weights=support)
    return float(width / 2 * (1 + field_share / 2))


def _spread(points: Floats, most: int) -> Floats:
    return np.ascontiguousarray(points[spread_rows(len(points), most)])


def _neighbours(places: Floats, radii: Floats, sample: Floats, whole: WholeCatalog) -> tuple[Floats, Floats]:
    """The number of other galaxies at each radius from each place, and the variance of that number."""
    counts = PairCounter(places, radii, np.full(len(places), np.inf), blur=1.3).count_around(sample)
    thinning = whole.n_galaxies / len(sample)
    variances = counts * thinning**2
    if thinning > 1:
        close = np.cumsum(counts, axis=1) - counts[:, :1] <= CLOSE_NEIGHBOURS
        limits = np.max(close * radii, axis=1) * 2 ** (0.5 / BINS_PER_OCTAVE)
        exact = whole.count_around(PairCounter(places, radii, limits, blur=1.0))
        counts, variances = np.where(close, exact, counts * thinning), np.where(close, exact, variances)
    # The first bin holds a galaxy's own copies. Where positions repeat, each copy is no new evidence.
    variances *= counts[:, :1]
    counts[:, 0] = variances[:, 0] = 0
    return counts, variances


def _dimensions(sample: Floats, widths: Floats, curved: bool) -> Floats:
    """How many dimensions the field fills at each width: a strip is a line to a hat wider than itself."""
    offsets = sample - sample.mean(axis=0)
    variances = np.linalg.eigvalsh(offsets.T @ offsets / len(sample))[int(curved) :, None].clip(0)
    return np.asarray(np.maximum(np.sum(variances / (variances + widths**2), axis=0), 1))


def _discoveries(sigmas: Floats) -> Bools:
    """Benjamini and Hochberg's test of each column of standard scores."""
    n = len(sigmas)
    grid = np.linspace(0, 6, 61)
    chance = np.interp(sigmas, grid, [math.erfc(sigma / math.sqrt(2)) / 2 for sigma in grid])
    allowed = FALSE_DISCOVERIES * np.arange(1, n + 1)[:, None] / n
    limit = np.max(allowed * (np.sort(chance, axis=0) <= allowed), axis=0, initial=0)
    return np.asarray((chance <= limit) & (limit >= FALSE_DISCOVERIES * LEAST_SHARE))


def _rounding(sample: Floats) -> float:
    """The coarsest step to which a column is rounded. Its rows of equal values are no clusters."""
    columns = [np.unique(column) for column in sample.T]
    # A column of only a few values is a category, and does part the rows.
    return max((float(np.diff(values).min()) for values in columns if len(values) > 10), default=0.0)
