"""Which member is the central: the others gather around it, and it is usually the brightest.

Each clue is the other's test. How far each is to be trusted is learned from how often they agree.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cluster_cli.arrays import Floats, Ints
from cluster_cli.kernels.jit import inline, kernel
from cluster_cli.report.grouped import Grouped

Singles = NDArray[np.float32]

_CORE = 0.3  # of a group's rms radius
_WIDE_GAP = 0.3  # dex
_WITNESSES = 200  # members that judge each candidate in a richer group
# The trials, in ln odds for a unit of centrality and for a dex of light, and ln of the prior on each pair.
_PLACE, _LIGHT = 2 ** np.linspace(-2.5, 0, 6), np.array([0, 0.5, 1, 2, 3, 4.5, 6.5, 9, 12, 16, 22])
_HEADLESS = np.array([0.01, 0.02, 0.04, 0.08, 0.16])  # the share of groups that lack their central, as fragments do
_TRIALS = np.meshgrid(_PLACE, _LIGHT, _HEADLESS, indexing="ij")
_LN_PRIOR = (
    -2 * np.log(_TRIALS[0] / 0.4) ** 2 - np.log((_TRIALS[1] + 0.5) / 7) ** 2 / 2 - np.log(_TRIALS[2] / 0.03) ** 2
)


@dataclass(frozen=True)
class Candidates:
    """The members of some groups. Arrays stand beside `members.values`."""

    members: Grouped
    centrality: Floats  # ln likelihood of the others' places and speeds about this one
    light: Floats  # dex below the group's brightest, with wide gaps shortened; as the group's mean where not known

    @classmethod
    def of(cls, members: Grouped, vectors: Floats, z: Floats, brightness: Floats, weights: Floats) -> "Candidates":
        offsets = np.array([axis - members.spread(members.sums(axis) / members.counts) for axis in vectors.T])
        cores = np.sqrt(_CORE**2 * members.sums(np.sum(offsets**2, axis=0)) / members.counts + 1e-20)
        places, by_place = (offsets / members.spread(cores)).astype(np.float32), np.zeros(len(z), np.float32)
        _add_centrality(places, weights.astype(np.float32), members.bounds, by_place)
        # A central is nearly at rest, while a satellite's speed is drawn from the group's.
        speeds2 = _deviations(members, z) ** 2
        centrality = by_place - 2 * np.log1p(speeds2 / members.spread(members.sums(speeds2) / members.counts + 1e-20))
        # One that far outshines the rest may lie in front of them, so a wide gap says little more than a narrow one.
        fainter = -_below_best(members, _deviations(members, brightness))
        return cls(members, _below_best(members, centrality), -_WIDE_GAP * np.log1p(fainter / _WIDE_GAP))

    def agreement(self) -> Floats:
        """For each pair of trials, ln likelihood of who has which magnitude, against their being dealt at random."""
        rich = self.members.spread(self.members.counts > 2)
        members = Grouped(self.members.values[rich], self.members.counts[self.members.counts > 2])
        by_place = [_chances(members, trust * self.centrality[rich]) for trust in _PLACE]
        by_light = (_chances(members, trust * self.light[rich]) for trust in _LIGHT)
        ratios = ([members.counts * members.sums(place * light) for place in by_place] for light in by_light)
        by_trial = [[np.log(share + (1 - share) * np.array(row)).sum(axis=1) for share in _HEADLESS] for row in ratios]
        return np.moveaxis(np.array(by_trial), -1, 0)


@dataclass(frozen=True)
class CentralRule:
    place: float
    light: float
    headless: float
    ln_odds_of_light: float  # that it says anything at all

    @classmethod
    def of(cls, agreement: Floats) -> "CentralRule":
        ln_posterior = agreement + _LN_PRIOR
        weights = np.exp(ln_posterior - ln_posterior.max())
        weights /= weights.sum()
        place, light, headless = (float(np.sum(weights * trials)) for trials in _TRIALS)
        useless, useful = (np.logaddexp.reduce(part, axis=None) for part in np.hsplit(ln_posterior, [2]))
        return cls(place, light, headless, float(useful - useless))

    def choose(self, candidates: Candidates) -> tuple[Ints, Floats]:
        """Each group's likeliest, by its place among the candidates, and its probability."""
        members = candidates.members
        ln_odds = _below_best(members, self.place * candidates.centrality + self.light * candidates.light)
        best = np.flatnonzero(ln_odds == 0)
        best = best[np.searchsorted(best, members.bounds[:-1])]
        by_place, by_light = (
            _chances(members, self.place * candidates.centrality),
            _chances(members, self.light * candidates.light),
        )
        headed = (1 - self.headless) * members.counts * members.sums(by_place * by_light)
        # A group whose clues disagree is as likely to be merely lopsided as to lack its central.
        return best, _chances(members, ln_odds)[best] * (headed + self.headless / 2) / (headed + self.headless)


def _deviations(members: Grouped, values: Floats) -> Floats:
    """From the group's mean, and 0 where blank."""
    known = np.isfinite(values)
    means = members.sums(np.where(known, values, 0)) / np.maximum(members.sums(known), 1)
    return np.where(known, values - members.spread(means), 0)


def _below_best(members: Grouped, values: Floats) -> Floats:
    return np.asarray(values - members.spread(np.maximum.reduceat(values, members.bounds[:-1])))


def _chances(members: Grouped, ln_odds: Floats) -> Floats:
    odds = np.exp(np.maximum(ln_odds, -200))
    return np.asarray(odds / members.spread(members.sums(odds)))


@kernel
def _add_centrality(places: Singles, weights: Singles, bounds: Ints, centrality: Singles) -> None:
    """Satellites fall off as the inverse square of the radius, beyond a core. `places` are in cores, a row an axis."""
    x, y, z = places[0], places[1], places[2]
    for group in range(len(bounds) - 1):
        start, stop = bounds[group], bounds[group + 1]
        for witness in range(start, stop, 1 + (stop - start) // _WITNESSES):
            x0, y0, z0, weight = x[witness], y[witness], z[witness], weights[witness]
            for candidate in range(np.uint64(start), np.uint64(stop)):
                dx, dy, dz = x[candidate] - x0, y[candidate] - y0, z[candidate] - z0
                centrality[candidate] -= weight * _ln(np.float32(1) + dx * dx + dy * dy + dz * dz)


@inline
def _ln(x: np.float32) -> np.float32:
    """Borchardt's formula on the fourth root, good to 0.1% up to 100. Unlike a logarithm, square roots vectorise."""
    root, one = np.sqrt(np.sqrt(x)), np.float32(1)
    return np.float32(np.float32(24) * (root - one) / (root + one + np.float32(4) * np.sqrt(root)))
