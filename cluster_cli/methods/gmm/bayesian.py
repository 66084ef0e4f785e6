"""scikit-learn's variational mixture, with priors at the scale of the catalog's own clusters."""

import warnings

import numpy as np

from cluster_cli.arrays import Floats, spread_rows
from cluster_cli.methods.gmm.em import MixtureFit
from cluster_cli.methods.gmm.mixture import moments_of, packed

COVARIANCE_TYPES = {"VVV": "full", "EEE": "tied", "VVI": "diag", "VII": "spherical"}
# scikit-learn holds every galaxy's responsibility for every component.
MAX_COMPONENTS = 200
MAX_RESPONSIBILITIES = 1_000_000
# One start often leaves a spare component on a cluster, so more are made while they are quick.
_RESTART_RESPONSIBILITIES, _MOST_RESTARTS = 10_000, 4


def variational(points: Floats, pilot: MixtureFit, most: int, seed: int) -> tuple[Floats, bool]:
    """The posterior's moments for those of `most` components that keep any galaxies, and whether it converged.

    scikit-learn's own priors expect each component to be as wide as the whole field. These expect it to be like
    those of the `pilot` fit, and anywhere in the field.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import BayesianGaussianMixture

    if (most := min(most, len(points))) == 1:
        return moments_of(points), True
    points = points[spread_rows(len(points), MAX_RESPONSIBILITIES // most)]
    d, kind = points.shape[1], COVARIANCE_TYPES[pilot.mixture.model]
    sigmas = np.sqrt(np.median(np.linalg.inv(pilot.mixture.precisions).diagonal(0, 1, 2), axis=0))
    spread = moments_of(points / sigmas)[0, 1:, 1:].trace() / d
    freedom = d + 2
    prior = {"full": np.eye(d), "tied": np.eye(d), "diag": np.ones(d), "spherical": 1.0}[kind]
    fitted = BayesianGaussianMixture(
        n_components=most,
        covariance_type=kind,
        mean_precision_prior=1 / max(spread, 1),
        degrees_of_freedom_prior=freedom,
        covariance_prior=freedom * prior,
        tol=1e-6 * len(points),
        max_iter=1000,
        n_init=1 + min(_RESTART_RESPONSIBILITIES // (len(points) * most), _MOST_RESTARTS),
        random_state=seed % 2**32,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        used = np.unique(fitted.fit_predict(points / sigmas))
    covariances = fitted.covariances_
    if kind in ("diag", "spherical"):
        covariances = covariances.reshape(most, 1, -1) * np.eye(d)
    covariances = np.broadcast_to(covariances * np.outer(sigmas, sigmas), (most, d, d))
    return packed(fitted.weights_, fitted.means_ * sigmas, covariances)[used], bool(fitted.converged_)
