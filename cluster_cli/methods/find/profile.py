"""The haloes' common radial profile: a blend of fixed shapes, from a cusp to a cluster cut off at its radius."""

from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.methods.find.density import PROFILE_ROWS

# Each shape is exp(-(r^2 / 2 width^2)^sharpness) / sqrt(1 + (slope r)^2), with r in the halo's radii. The one with a
# sharp edge falls within it too, or a round pointing would pass for a cluster.
_WIDTHS = np.array([0.15, 0.3, 0.55, 0.9, 1.4, 1.5])
_SHARPNESS = np.array([1.0, 1.0, 1.0, 1.0, 1.25, 4.0])
_SLOPES = np.array([0, 0, 0, 0, 0, 2.0])
_USUAL_SHARES = np.array([0.02, 0.08, 0.2, 0.3, 0.2, 0.2])
_USUAL_WEIGHT = 30  # members' worth
_STEPS = 50  # of expectation-maximisation
_RADII = np.linspace(0, 6, 6 * PROFILE_ROWS + 1)


def _shapes() -> Floats:
    """(radii, shapes): surface densities that each hold one member."""
    shapes = np.exp(-((_RADII[:, None] ** 2 / (2 * _WIDTHS**2)) ** _SHARPNESS)) / np.hypot(1, _RADII[:, None] * _SLOPES)
    return np.asarray(shapes / (2 * np.pi * _RADII[1] * _RADII @ shapes))


@dataclass(frozen=True)
class Profile:
    shares: Floats
    enclosed: float = 0.998  # of the members, within the radius at which it is cut off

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

    @property
    def half_radius(self) -> float:
        return float(self.radius_holding(0.5))

    def radius_holding(self, share: Floats | float) -> Floats:
        radii, surface, _ = self.table()
        enclosed = np.cumsum(surface * radii)
        return np.asarray(np.interp(share * enclosed[-1], enclosed, radii))

    def table(self) -> tuple[Floats, Floats, Floats]:
        """Out to where the profile is cut off: radii, surface density, and -2 dln(density)/d(r^2)."""
        surface = _shapes() @ self.shares
        pull = np.append(0, -np.gradient(np.log(surface), _RADII)[1:] / _RADII[1:])
        enclosed = np.cumsum(surface * _RADII)
        end = np.searchsorted(enclosed, self.enclosed * enclosed[-1]) + 1
        return _RADII[:end], surface[:end], np.maximum(pull[:end], 0.01)
