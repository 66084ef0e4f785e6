"""The haloes' common radial profile: a blend of fixed shapes, from a cusp to a disc with a sharp edge."""

import math
from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.methods.find.density import PROFILE_ROWS

# Each shape is exp(-(r^2 / 2 width^2)^sharpness), with r in the halo's radii.
_WIDTHS = np.array([0.15, 0.3, 0.55, 0.9, 1.4, 1.4])
_SHARPNESS = np.array([1.0, 1.0, 1.0, 1.0, 1.25, 4.0])
_USUAL_SHARES = np.array([0.02, 0.08, 0.2, 0.3, 0.2, 0.2])
_USUAL_WEIGHT = 30  # members' worth
_STEPS = 50  # of expectation-maximisation
_ENCLOSED = 0.998
_RADII = np.linspace(0, 6, 6 * PROFILE_ROWS + 1)


def _shapes() -> Floats:
    """(radii, shapes): surface densities that each hold one member."""
    scale = 2 * _WIDTHS**2
    area = np.pi * scale * [math.gamma(1 + 1 / sharpness) for sharpness in _SHARPNESS]
    return np.asarray(np.exp(-((_RADII[:, None] ** 2 / scale) ** _SHARPNESS)) / area)


@dataclass(frozen=True)
class Profile:
    shares: Floats

    @classmethod
    def usual(cls) -> "Profile":
        return cls(_USUAL_SHARES)

    def refitted(self, distances: Floats, weights: Floats) -> "Profile":
        """To members at these distances from their haloes' centres, in radii."""
        counts = np.bincount(np.rint(distances / _RADII[1]).astype(int), weights, len(_RADII))
        shapes, shares = _shapes(), self.shares
        for _ in range(_STEPS):
            members = shares * ((counts / (shapes @ shares)) @ shapes) + _USUAL_WEIGHT * _USUAL_SHARES
            shares = members / members.sum()
        return Profile(shares)

    def table(self) -> tuple[Floats, Floats, Floats]:
        """Out to where the profile is cut off: radii, surface density, and -2 dln(density)/d(r^2)."""
        surface = _shapes() @ self.shares
        pull = np.append(0, -np.gradient(np.log(surface), _RADII)[1:] / _RADII[1:])
        enclosed = np.cumsum(surface * _RADII)
        end = np.searchsorted(enclosed, _ENCLOSED * enclosed[-1]) + 1
        return _RADII[:end], surface[:end], np.maximum(pull[:end], 0.01)
