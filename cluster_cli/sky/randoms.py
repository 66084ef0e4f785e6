"""The share of the sky that was observed, from a random catalog.

A HEALPix pixel is wholly observed, unobserved, evenly thinned, or split into four that are each one of these in turn.
The randoms are a Poisson process on that tree. The density of the fully observed sky, and the odds of the four states
at each size, are fitted by expectation and maximisation. The share is the posterior mean, so holes too small to be seen
one by one still count on average.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammainc, gammaln, hyp1f1

from cluster_cli.arrays import Floats, Ints, distinct, spread_rows
from cluster_cli.errors import ClusterError
from cluster_cli.kernels.threads import map_chunks, thread_map
from cluster_cli.sky.mask import FINEST_ORDER, PixelMask, Runs

_FEWEST_RANDOMS = 100
_SPLITS = 6  # From roots of thousands of randoms, whose density is known to 2%, to leaves of less than one.
_ROOTS_AT_ONCE = 64  # And as many serve to fit the model.
_RUN = 32  # Randoms that give a first density.
_DENSITY_STEP = 1.04  # About the width of the likelihood's peak for one root.
_ITERATIONS = 20
_SHARE_STEPS = 32  # Finer steps would only be noise; these make the interior exactly 1.
_WHOLE, _EMPTY, _THINNED, _SPLIT = range(4)


def mask_of_randoms(keys: Ints) -> PixelMask:
    """From the nested pixel of each random at the finest order, which are sorted in place."""
    keys.sort()
    keys = distinct(keys)
    if len(keys) < _FEWEST_RANDOMS:
        raise ClusterError(f"{len(keys)} distinct positions are too few to show where a survey looked")
    # Nested pixels fill the sky along a curve, so a length of it is an area.
    some = spread_rows(len(keys) - _RUN, 100_000)
    areas = (keys[_RUN:][some] - keys[:-_RUN][some]) / _RUN
    least_area, usual_area = np.quantile(areas, [0.02, 0.5])
    coarsening = min(int(math.log(usual_area, 4)), FINEST_ORDER - _SPLITS)
    leaves = np.right_shift(keys, 2 * coarsening, out=keys)
    roots = distinct(leaves >> 2 * _SPLITS)
    lowest, highest = 0.8 * 4**coarsening / usual_area, 4**coarsening / least_area
    model = _fitted(_counts(leaves, roots[spread_rows(len(roots), _ROOTS_AT_ONCE)]), lowest, highest)

    def runs_under(start: int, stop: int) -> Runs:
        shares = np.round(model.shares(_counts(leaves, roots[start:stop])) * _SHARE_STEPS) / _SHARE_STEPS
        return Runs.of_pixels((roots[start:stop, None] * 4**_SPLITS + np.arange(4**_SPLITS)).ravel(), shares)

    runs = Runs.joined(map_chunks(runs_under, len(roots), _ROOTS_AT_ONCE))
    return PixelMask(1 << FINEST_ORDER - coarsening, "nested", runs)


def _counts(leaves: Ints, roots: Ints) -> list[Ints]:
    """The randoms in each pixel under these roots, at each size from theirs down."""
    size = 4**_SPLITS
    spans = np.searchsorted(leaves, np.column_stack([roots, roots + 1]) * size)
    levels = [np.concatenate([np.bincount(leaves[start:stop] % size, minlength=size) for start, stop in spans])]
    for _ in range(_SPLITS):
        levels.insert(0, _in_fours(levels[0]))
    return levels


def _in_fours(values: NDArray[Any]) -> NDArray[Any]:
    """Each parent's sum."""
    return np.asarray(values[::4] + values[1::4] + values[2::4] + values[3::4])


@dataclass(frozen=True)
class _Model:
    density: float  # Randoms in a wholly observed leaf.
    odds: Floats  # Of each state, at each size.

    def expected(self, level: int) -> float:
        return float(self.density * 4 ** (_SPLITS - level))

    def upward(self, counts: list[Ints]) -> tuple[float, list[Floats]]:
        """The log likelihood, and the chance of each state of each pixel if its parent is split."""
        chances: list[Floats] = []
        of_quarters = np.array([-np.inf])
        for level in range(_SPLITS, -1, -1):
            # Most pixels are leaves, which differ only in their counts.
            n, pixels = (np.arange(counts[-1].max() + 1), counts[-1]) if level == _SPLITS else (counts[level], ...)
            logs = np.empty((4, len(n)))
            logs[_WHOLE], logs[_EMPTY] = -self.expected(level), np.where(n, -np.inf, 0)
            logs[_THINNED], logs[_SPLIT] = _log_thinned(n, self.expected(level)), of_quarters
            logs += np.log(self.odds[level])[:, None]
            best = logs.max(axis=0)
            weights = np.exp(logs - best)
            total = weights.sum(axis=0)
            chances.insert(0, np.array([state[pixels] for state in weights / total]))
            of_pixels = (best + np.log(total))[pixels]
            of_quarters = _in_fours(of_pixels) if level else of_pixels
        return float(of_quarters.sum() + counts[0].sum() * math.log(self.density)), chances

    def states(self, counts: list[Ints]) -> list[Floats]:
        """The chance that each pixel is in the tree, and in each state."""
        chances = self.upward(counts)[1]
        for level in range(_SPLITS):
            chances[level + 1] *= np.repeat(chances[level][_SPLIT], 4)
        return chances

    def improved(self, counts: list[Ints]) -> "_Model":
        """One imagined pixel in each state keeps every state possible."""
        states = self.states(counts)
        totals = np.array([state.sum(axis=1) for state in states]) + 1
        seen = sum(np.sum(state[_WHOLE] * n) for state, n in zip(states, counts, strict=True))
        expected = sum(state[_WHOLE].sum() * self.expected(level) for level, state in enumerate(states))
        return _Model(float(self.density * (seen + 1) / (expected + 1)), totals / totals.sum(axis=1, keepdims=True))

    def shares(self, counts: list[Ints]) -> Floats:
        """Of each leaf."""
        shares = np.zeros(len(counts[0]))
        for level, (state, n) in enumerate(zip(self.states(counts), counts, strict=True)):
            thinning = np.exp(np.diff(_log_thinned(np.arange(n.max() + 2), self.expected(level))))[n]
            shares = np.repeat(shares, 4 if level else 1) + state[_WHOLE] + state[_THINNED] * thinning
        return shares


def _fitted(counts: list[Ints], lowest: float, highest: float) -> _Model:
    """Each level of completeness is a peak of the likelihood, so the density is scanned before it is refined.

    A sky riddled with small holes is another peak, which a start from smooth skies does not reach.
    """
    densities = lowest * _DENSITY_STEP ** np.arange(math.log(highest / lowest, _DENSITY_STEP))
    even = np.full((_SPLITS + 1, 4), 0.25)
    smooth = max((_Model(density, even) for density in densities), key=lambda model: model.upward(counts)[0])
    odds = even.copy()
    odds[:-3] = [1e-9, 0.25, 1e-9, 0.75]
    models = [smooth, _Model(1.25 * smooth.density, odds)]

    def refined(model: _Model) -> _Model:
        for _ in range(_ITERATIONS):
            model = model.improved(counts)
        return model

    return max(thread_map(refined, models), key=lambda model: model.upward(counts)[0])


def _log_thinned(counts: Ints, expected: float) -> Floats:
    """The log of s^n exp(-s expected), averaged over shares s from 0 to 1. Each form underflows on the other's side."""
    n = np.arange(counts.max() + 1)
    few, many = n[n < expected] + 1, n[n >= expected] + 1
    of_few = gammaln(few) + np.log(gammainc(few, expected)) - few * math.log(expected)
    of_many = np.log(hyp1f1(1, many + 1, expected) / many) - expected
    return np.asarray(np.concatenate([of_few, of_many])[counts])
