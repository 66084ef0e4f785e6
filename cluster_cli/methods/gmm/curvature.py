"""Components on the sphere: each is a Gaussian of the three coordinates, fitted in its own tangent plane.

Its radial sigma is set to its major sigma on the sky. That makes a round component a von Mises-Fisher
distribution, and lets a long one follow its great circle. A redshift coordinate is carried along.
"""

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.methods.gmm.covariance import Ellipsoids
from cluster_cli.sky.projection import DEGREES_PER_RADIAN
from cluster_cli.sky.sphere import normalised


def unrolled(means: Floats, covariances: Floats) -> tuple[Floats, Floats, Floats]:
    """The means raised onto the sphere, the frames there (radial axis first), and the tangent covariances."""
    centres = means.copy()
    centres[:, :3] = normalised(means[:, :3]) * DEGREES_PER_RADIAN
    frames, rise = _frames(centres), centres - means
    local = frames @ (covariances + rise[:, :, None] * rise[:, None]) @ frames.transpose(0, 2, 1)
    # The radial offsets are measured by the major sigma, so they count towards it.
    direction = np.arctan2(2 * local[:, 1, 2], local[:, 1, 1] - local[:, 2, 2]) / 2
    major = np.column_stack([np.cos(direction), np.sin(direction)])
    local[:, 1:3, 1:3] += local[:, :1, :1] * major[:, :, None] * major[:, None]
    return centres, frames, local[:, 1:, 1:]


def lifted(tangent: Ellipsoids, frames: Floats) -> Ellipsoids:
    """Ellipsoids in the tangent planes as ellipsoids in space, whose volumes are measured on the sphere."""
    spans = tangent.whitening[:, :, :2] / np.sum(tangent.whitening**2, axis=2, keepdims=True)
    along, across = spans[:, :, 0], spans[:, :, 1]
    xx, xy, yy = (np.einsum("ka,ka->k", a, b) for a, b in [(along, along), (along, across), (across, across)])
    major = (xx + yy) / 2 + np.hypot((xx - yy) / 2, xy)
    radial = frames[:, :1] / np.sqrt(major)[:, None, None]
    # The integral over the sphere against that over the plane: exact if round, else to first order in 1/kappa.
    kappa, roundness = DEGREES_PER_RADIAN**2 / major, (xx + yy) / major - 1
    excess = (1 - roundness) * (1 + 3 * roundness) / (8 * kappa) - roundness * np.exp(-2 * kappa)
    whitening = np.concatenate([radial, tangent.whitening @ frames[:, 1:]], axis=1)
    return Ellipsoids(whitening, tangent.log_volumes + np.log1p(excess), tangent.flatness)


def _frames(centres: Floats) -> Floats:
    """The field's own axes, carried along the great circle from its centre, which is the third axis."""
    k, d = centres.shape
    radial = centres[:, :3] / DEGREES_PER_RADIAN
    halfway = normalised(radial + np.array([0, 0, 1]))
    frames = np.tile(np.eye(d), (k, 1, 1))
    frames[:, 0, :3] = radial
    frames[:, 1:3, :3] = np.eye(2, 3) - 2 * halfway[:, :2, None] * halfway[:, None]
    return frames
