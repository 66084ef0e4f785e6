"""What magnitudes and colours say of membership.

Each becomes a normal score among the galaxies at its redshift, so that no zero point, k-correction or flux limit need
be known. Scores are then Gaussian for lone galaxies, for satellites, and for centrals about a power of their halo's
richness. Where a column says nothing, or there is none, these are all alike and drop out of the likelihood.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.methods.find.constants import ALIKE_GALAXIES, CENTRAL_CORE, UNUSUAL_SHARE

SCORES = np.linspace(-3, 3, 13)
_MOST_SHELLS, _SHELL_GALAXIES = 24, 300
_LEAST_SHARE = 0.05  # of a galaxy, for it to be a candidate central
_STEPS = 10  # of expectation-maximisation


@dataclass(frozen=True)
class Gaussian:
    mean: float = 0.0
    width: float = 1.0

    @classmethod
    def fitted(cls, scores: Floats, weights: Floats) -> "Gaussian":
        """Drawn towards that of all galaxies."""
        total = weights.sum() + ALIKE_GALAXIES
        mean = weights @ scores / total
        return cls(float(mean), float(np.sqrt((weights @ (scores - mean) ** 2 + ALIKE_GALAXIES) / total)))

    def density(self, scores: Floats, shift: Floats | float = 0.0) -> Floats:
        """Over that of all galaxies, with a share that follow no rule; 1 where a score is blank."""
        ratio = np.exp((scores**2 - ((scores - shift - self.mean) / self.width) ** 2) / 2) / self.width
        return np.nan_to_num(UNUSUAL_SHARE + (1 - UNUSUAL_SHARE) * ratio, nan=1.0)


@dataclass(frozen=True)
class Mark:
    """A brightness or a colour."""

    shells: Floats  # rising ln(1 + z); none if the catalog has no such column
    levels: Floats  # for each shell in turn, the values that have the usual scores
    lone: Gaussian = Gaussian()
    satellites: Gaussian = Gaussian()

    @classmethod
    def of(cls, values: Floats, log_z: Floats) -> "Mark":
        known = np.flatnonzero(~np.isnan(values))
        count = min(len(known) // _SHELL_GALAXIES + 1, _MOST_SHELLS) if len(known) else 0
        shells = np.array_split(known[np.argsort(log_z[known])], count) if count else []
        shares = [NormalDist().cdf(score) for score in SCORES]
        levels = [np.quantile(values[shell], shares) for shell in shells]
        return cls(np.array([np.median(log_z[shell]) for shell in shells]), np.ravel(levels))

    def scores(self, values: Floats, log_z: Floats) -> Floats:
        if not len(self.shells):
            return np.full(len(values), np.nan)
        levels = [np.interp(log_z, self.shells, level) for level in self.levels.reshape(len(self.shells), -1).T]
        with np.errstate(invalid="ignore", divide="ignore"):  # Equal values share the middle of their scores.
            passed = ((values - low) / (high - low) for low, high in pairwise(levels))
            steps = sum(np.nan_to_num(np.clip(part, 0, 1), nan=0.5) for part in passed)
        return np.where(np.isnan(values), np.nan, SCORES[0] + steps * (SCORES[1] - SCORES[0]))

    def refitted(self, scores: Floats, lone: Floats, satellites: Floats) -> "Mark":
        known = ~np.isnan(scores)
        fits = (Gaussian.fitted(scores[known], weights[known]) for weights in (lone, satellites))
        return Mark(self.shells, self.levels, *fits)


class Members(NamedTuple):
    """For each galaxy, the halo that claims it."""

    host: Ints
    share: Floats
    richness: Floats
    distance: Floats  # in its radii


@dataclass(frozen=True)
class Light:
    brightness: Mark
    colour: Mark
    centrals: Gaussian = Gaussian()  # of a pair's brightness
    central_slope: float = 0.0  # against ln(richness - 1)

    def densities(self, brightness: Floats, colour: Floats) -> tuple[Floats, Floats]:
        """Of these scores, among lone galaxies and among satellites."""
        lone = self.brightness.lone.density(brightness) * self.colour.lone.density(colour)
        return lone, self.brightness.satellites.density(brightness) * self.colour.satellites.density(colour)

    def refitted(self, brightness: Floats, colour: Floats, lone: Floats, members: Members) -> "Light":
        """From each galaxy's scores and its chance of being lone."""
        rows = np.flatnonzero(~np.isnan(brightness) & (members.share > _LEAST_SHARE))
        scores, shares, hosts = brightness[rows], members.share[rows], members.host[rows]
        log_mass = np.log(np.maximum(members.richness[rows] - 1, 0.5))
        nearness = shares / (1 + (members.distance[rows] / CENTRAL_CORE) ** 2) ** 2
        terms = np.column_stack([np.ones(len(rows)), log_mass])

        centrals, slope, satellites = self.centrals, self.central_slope, self.brightness.satellites
        for _ in range(_STEPS):
            odds = nearness * centrals.density(scores, slope * log_mass) / satellites.density(scores)
            is_central = odds / np.bincount(hosts, odds)[hosts]
            weighted = terms.T * is_central
            slope = float(np.linalg.solve(weighted @ terms + ALIKE_GALAXIES * np.eye(2), weighted @ scores)[1])
            centrals = Gaussian.fitted(scores - slope * log_mass, is_central)
            satellites = Gaussian.fitted(scores, shares * (1 - is_central))
        mark = replace(self.brightness.refitted(brightness, lone, members.share), satellites=satellites)
        return Light(mark, self.colour.refitted(colour, lone, members.share), centrals, slope)
