"""Gaussian mixtures."""

import tempfile
import time
import warnings
from functools import partial

import numpy as np

from benchmarks.harness import Case, Timed, rscript
from benchmarks.speed_kmeans import des_field
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.mock import MockSettings, mock_catalog

K, ITERATIONS = 50, 30


def mock_field(galaxies, **settings):
    mock = mock_catalog(MockSettings(galaxies=galaxies, **settings))
    return SkyField.of(mock.ra, mock.dec)


def points_and_start():
    """The start has equal weights, the first K galaxies as means, and a Kth of the field's covariance."""
    points = mock_field(10**5, clusters=K).points
    return points, np.full(K, 1 / K), points[:K], np.tile(np.cov(points.T) / K, (K, 1, 1))


def our_em(data):
    from cluster_cli.kernels.tree import build_tree
    from cluster_cli.methods.gmm.em import step
    from cluster_cli.methods.gmm.expectation import BLOCK, weighted_sums
    from cluster_cli.methods.gmm.mixture import Space, packed

    points, *start = data

    def run():
        expect, space, moments = partial(weighted_sums, build_tree(points, BLOCK)), Space.of(points), packed(*start)
        for _ in range(ITERATIONS + 1):  # The last only scores the fit.
            fit = step(expect, space, "VVV", moments)
            moments = fit.moments
        return fit.log_likelihood

    return run


def sklearn_em(data):
    from sklearn.mixture import GaussianMixture

    points, weights, means, covariances = data
    start = {"weights_init": weights, "means_init": means, "precisions_init": np.linalg.inv(covariances)}
    model = GaussianMixture(K, tol=0, max_iter=ITERATIONS, reg_covar=0, init_params="random_from_data", **start)

    def run():
        started = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):
            model.fit(points)
        return Timed(time.perf_counter() - started, model.score(points) * len(points))

    return run


def mlpack_em(data):
    """mlpack takes no start from Python, so it makes its own with one iteration of k-means, and is not scored."""
    import mlpack

    def run():
        options = {"max_iterations": ITERATIONS + 1, "tolerance": 1e-300, "kmeans_max_iterations": 1, "seed": 1}
        mlpack.gmm_train(input_=data[0].copy(), gaussians=K, **options)
        return -np.inf

    return run


def our_search(k, field):
    from cluster_cli.methods.gmm import GaussianMixture

    return lambda: GaussianMixture(k).fit(field, 0).statistics["bic"]


def mclust_search(field):
    code = """x <- as.matrix(read.table(commandArgs(TRUE)[1]));
        took <- system.time(b <- mclustBIC(x, G = 1:35, verbose = FALSE));
        cat(took[["elapsed"]], max(b, na.rm = TRUE))"""

    def run():
        with tempfile.NamedTemporaryFile() as file:
            np.savetxt(file.name, field.points)
            return Timed(*map(float, rscript("mclust", " ".join(code.split()), file.name).split()))

    return run


CASES = [
    Case(
        f"EM, 10^5 points, K = {K}, full covariances, {ITERATIONS} iterations",
        points_and_start,
        our_em,
        {"mlpack": mlpack_em, "scikit-learn": sklearn_em},
        target=30,
        as_good=lambda ours, theirs: ours >= theirs - 1e-3,
    ),
    Case(
        "BIC over 14 models and K = 1 to 35 on des_field.npy",
        des_field,
        partial(our_search, (1, 35)),
        {"mclust": mclust_search},
        target=10,
        as_good=lambda ours, theirs: ours >= theirs,
        remark=lambda bic: f"BIC {bic:.1f}",
    ),
    Case("gmm, 10^6 galaxies, K = 100, 14 models", partial(mock_field, 10**6), partial(our_search, 100)),
    Case("gmm with no options, 10^5 galaxies", partial(mock_field, 10**5), partial(our_search, None)),
]
