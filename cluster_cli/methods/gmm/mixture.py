"""The 14 covariance models, and the M step from a mixture's moments to its density.

Moments are one (k, d + 1, d + 1) array. For each component, [0, 0] is its count, [0, 1:] its mean and
[1:, 1:] its covariance. Where there is a background, it is one more component, the last.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints
from cluster_cli.kernels.jit import kernel
from cluster_cli.methods.gmm.constants import SIGMA_FLOOR
from cluster_cli.methods.gmm.covariance import constrained
from cluster_cli.methods.gmm.curvature import lifted, unrolled
from cluster_cli.methods.gmm.expectation import EVEN, Gaussians
from cluster_cli.sky.coverage import Exposure

# Volume, shape and orientation, each Equal among the components, Variable or the Identity. mclust's order.
MODELS = ("EII", "VII", "EEI", "VEI", "EVI", "VVI", "EEE", "VEE", "EVE", "VVE", "EEV", "VEV", "EVV", "VVV")

_NOBODY = 1e-12  # the least count, which keeps its logarithm finite


class Mixture(NamedTuple):
    model: str
    k: int  # the background is not counted
    weights: Floats
    gaussians: Gaussians
    flatness: Floats  # per component, how many of its axes rest on the floor

    @property
    def precisions(self) -> Floats:
        return self.gaussians.whitening.transpose(0, 2, 1) @ self.gaussians.whitening

    def without(self, components: Ints) -> "Mixture":
        """The others keep their shapes and grow in weight, so that none of them newly collapses."""
        weights, means, whitening, log_peaks, flatness = (
            np.delete(part, components, axis=0) for part in (self.weights, *self.gaussians, self.flatness)
        )
        gaussians = Gaussians(means, whitening, log_peaks - np.log(weights.sum()))
        return Mixture(self.model, len(flatness), weights / weights.sum(), gaussians, flatness)


@dataclass(frozen=True)
class Space:
    """What every mixture of one catalog has in common."""

    floor: Floats  # the least variance in each coordinate
    is_curved: bool = False
    volume: float | None = None  # over which the background is spread, if there is one
    has_line_of_sight: bool = False  # a last coordinate, in which the background is Gaussian, not uniform
    flatness: float = 0.0  # of the data themselves, as when they are collinear
    exposure: Exposure | None = None  # which the background follows, and by which its volume is weighted

    @classmethod
    def of(cls, points: Floats, is_curved: bool = False, one_unit: bool = True) -> "Space":
        """Coordinates that are not in `one_unit` each have their own floor."""
        whole = moments_of(points)
        variances = np.diagonal(whole[0])[1:] * (np.ptp(points, axis=0) > 0)
        widest = variances.max() or 1.0
        space = cls(SIGMA_FLOOR**2 * np.where(one_unit | (variances == 0), widest, variances), is_curved)
        return replace(space, flatness=float(space.maximise("VVV", whole).flatness[0]))

    @property
    def has_background(self) -> bool:
        return self.volume is not None

    @property
    def dimensions(self) -> int:
        """The directions in which a galaxy is free to move."""
        return len(self.floor) - self.is_curved

    def log_exposure(self, points: Floats) -> Floats:
        return EVEN if self.exposure is None else np.log(self.exposure.at(points))

    def maximise(self, model: str, moments: Floats) -> Mixture:
        k = len(moments) - self.has_background
        counts = np.maximum(moments[:, 0, 0], _NOBODY)
        means, covariances = moments[:, 0, 1:].copy(), moments[:k, 1:, 1:]
        if self.is_curved:
            means[:k], frames, covariances = unrolled(means[:k], covariances)
        ellipsoids = constrained(model, counts[:k], covariances, self.floor[self.is_curved :])
        whitening, log_volumes, flatness = lifted(ellipsoids, frames) if self.is_curved else ellipsoids
        if self.volume is not None:
            whitening = np.concatenate([whitening, np.zeros((1, *whitening.shape[1:]))])
            log_volumes = np.append(log_volumes, np.log(self.volume))
            if self.has_line_of_sight:
                sigma = np.sqrt(max(moments[-1, -1, -1], self.floor[-1]))
                whitening[-1, -1, -1] = 1 / sigma
                log_volumes[-1] += np.log(np.sqrt(2 * np.pi) * sigma)
        weights = counts / counts.sum()
        return Mixture(model, k, weights, Gaussians(means, whitening, np.log(weights) - log_volumes), flatness)

    def collapsed(self, mixture: Mixture, n: float) -> Bools:
        """The components that have shrunk onto a point or a line, or hold too few galaxies for their model."""
        if mixture.model[1:] == "VV":
            needed = max(self.dimensions - self.flatness, 2) + 1
        else:
            needed = 3 if "V" in mixture.model else 1
        too_few = mixture.weights[: mixture.k] * n < min(needed, n) - 0.5
        return np.asarray(too_few | (mixture.flatness > self.flatness))

    def degrees_of_freedom(self, model: str, k: int) -> int:
        """As mclust counts them, for which a background has a weight and a volume."""
        d = self.dimensions
        copies = {"I": 0, "E": min(k, 1), "V": k}
        factors = zip(model, (1, d - 1, d * (d - 1) // 2), strict=True)
        background = 2 * self.has_background + 2 * self.has_line_of_sight
        background += 3 * self.exposure.depth.n_steps if self.exposure else 0
        return k - 1 + k * d + sum(copies[kind] * size for kind, size in factors) + background


def packed(counts: Floats, means: Floats, covariances: Floats) -> Floats:
    k, d = means.shape
    moments = np.zeros((k, d + 1, d + 1))
    moments[:, 0, 0], moments[:, 0, 1:], moments[:, 1:, 1:] = counts, means, covariances
    return moments


def centred(sums: Floats, origins: Floats) -> Floats:
    """Moments, from each component's sum of r [1, u] [1, u]' with u measured from its origin."""
    moments = np.empty(sums.shape)
    _centre(np.ascontiguousarray(sums), np.ascontiguousarray(origins), moments)
    return moments


@kernel
def _centre(sums: Floats, origins: Floats, moments: Floats) -> None:
    for k in range(len(sums)):
        moments[k, 0, 0], count = sums[k, 0, 0], sums[k, 0, 0] + _NOBODY**2
        for a in range(1, sums.shape[1]):
            offset = sums[k, 0, a] / count
            moments[k, 0, a], moments[k, a, 0] = origins[k, a - 1] + offset, 0.0
            for b in range(1, a + 1):
                moments[k, a, b] = moments[k, b, a] = (sums[k, a, b] - offset * sums[k, 0, b]) / count


def outer_products(offsets: Floats) -> Floats:
    """[1, u] [1, u]' for each row u."""
    rows = np.column_stack([np.ones(len(offsets)), offsets])
    return np.asarray(rows[:, :, None] * rows[:, None])


def moments_of(points: Floats) -> Floats:
    """Of one component that holds all the points."""
    mean = points.mean(axis=0)
    offsets = points - mean
    return packed(np.array([len(points)]), mean[None], np.einsum("ia,ib", offsets, offsets) / len(points))
