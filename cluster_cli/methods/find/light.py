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
        """Drawn towards that of all galaxies. Blank scores are left out."""
        scores, weights = scores[~np.isnan(scores)], weights[~np.isnan(scores)]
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
    centrals: Gaussian = Gaussian()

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
    central_slope: float = 0.0  # of a central's brightness against ln(richness - 1)

    def densities(self, brightness: Floats, colour: Floats) -> tuple[Floats, Floats]:
        """Of these scores, among lone galaxies and among satellites."""
        lone = self.brightness.lone.density(brightness) * self.colour.lone.density(colour)
        return lone, self.brightness.satellites.density(brightness) * self.colour.satellites.density(colour)

    def central_odds(self, brightness: Floats, colour: Floats) -> Floats:
        """For a central against a satellite, but for the density of a central's brightness, which its halo sets."""
        return self.colour.centrals.density(colour) / self.densities(brightness, colour)[1]

    def refitted(self, brightness: Floats, colour: Floats, lone: Floats, members: Members) -> "Light":
        """From each galaxy's scores and its chance of being lone."""
        if not len(self.brightness.shells) + len(self.colour.shells):
            return self
        light = Light(
            replace(self.brightness, lone=Gaussian.fitted(brightness, lone)),
            replace(self.colour, lone=Gaussian.fitted(colour, lone)),
            self.central_slope,
        )
        rows = np.flatnonzero(members.share > _LEAST_SHARE)
        likely = Members(members.host[rows], members.share[rows], members.richness[rows], members.distance[rows])
        for _ in range(_STEPS):
            light = light._with_roles(brightness[rows], colour[rows], likely)
        return light

    def _with_roles(self, brightness: Floats, colour: Floats, members: Members) -> "Light":
        """A step of expectation-maximisation, in which each halo has one central."""
        log_mass = np.log(np.maximum(members.richness - 1, 0.5))
        odds = members.share / (1 + (members.distance / CENTRAL_CORE) ** 2) ** 2 * self.central_odds(brightness, colour)
        odds *= self.brightness.centrals.density(brightness, self.central_slope * log_mass)
        centrals = odds / np.bincount(members.host, odds)[members.host]
        satellites = members.share * (1 - centrals)

        terms = np.array([np.ones(len(odds)), log_mass])
        weighted = terms * centrals * ~np.isnan(brightness)
        normal = weighted @ terms.T + ALIKE_GALAXIES * np.eye(2)
        slope = float(np.linalg.solve(normal, weighted @ np.nan_to_num(brightness))[1])

        def refitted(mark: Mark, scores: Floats, shift: Floats | float = 0.0) -> Mark:
            return replace(
                mark, satellites=Gaussian.fitted(scores, satellites), centrals=Gaussian.fitted(scores - shift, centrals)
            )

        return Light(refitted(self.brightness, brightness, slope * log_mass), refitted(self.colour, colour), slope)
