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
)
from cluster_cli.methods.meanshift.pair_counts import BINS_PER_OCTAVE, PairCounter
from cluster_cli.sky.coverage import Coverage
from cluster_cli.sky.field import Field, SkyField


@dataclass(frozen=True)
class WholeCatalog:
    """The whole of a catalog, which need not be in one place."""

    n_galaxies: int
    count_around: Callable[[PairCounter], Floats]

    @classmethod
    def of(cls, points: Floats) -> "WholeCatalog":
        return cls(len(points), lambda counter: counter.count_around(points))


@dataclass(frozen=True)
class Extent:
    """How far the galaxies spread within a piece of the survey, of which there may be several."""

    variances: Floats  # along the principal axes

    @classmethod
    def of(cls, field: Field) -> "Extent":
        pieces = Coverage.of(field).pieces if isinstance(field, SkyField) else [field]
        variances = []
        for piece in pieces:
            covariance = np.atleast_2d(np.cov((piece.points - piece.points[0]).T, bias=True))
            variances.append(np.linalg.eigvalsh(covariance).clip(0))
        return cls(np.average(variances, axis=0, weights=[len(piece.points) for piece in pieces]))

    @property
    def size(self) -> float:
        """The galaxies' root mean square distance from their piece's mean, or 1 if they coincide."""
        return float(np.sqrt(self.variances.sum())) or 1.0

    def dimensions(self, widths: Floats, curved: bool) -> Floats:
        """How many the field fills at each width: a strip is a line to a hat wider than itself."""
        variances = self.variances[int(curved) :, None]
        return np.asarray(np.maximum(np.sum(variances / (variances + widths**2), axis=0), 1))


def automatic_bandwidth(field: Field, extent: Extent, whole: WholeCatalog) -> float | None:
    """The Gaussian bandwidth that suits the clusters, as a distance between points; None if none stands out.

    `field` is the `canonical_sample` of the whole.
    """
    sample, size = field.points, extent.size
    places = np.ascontiguousarray(sample[spread_rows(len(sample), PAIR_CENTRES)])
    radii = size * 2 ** np.arange(-OCTAVES, 4, 1 / BINS_PER_OCTAVE)
    counts, variances = _neighbours(places, radii, sample, whole)
    rounding = 0.0 if field.is_sky else _rounding(places)
    widths = radii[(radii >= max(radii[counts.any(axis=0).argmax()], rounding)) & (radii <= 2 * size)]

    u = (radii[:, None] / widths) ** 2
    dimensions = extent.dimensions(widths, field.is_curved)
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
