"""The E and M steps and the modes, against scikit-learn, scipy and brute force."""

from functools import partial

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, vonmises_fisher
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture as Oracle

from cluster_cli.kernels.tree import build_tree
from cluster_cli.methods.gmm.em import converge, evaluated, step
from cluster_cli.methods.gmm.expectation import BLOCK, map_shares, weighted_sums
from cluster_cli.methods.gmm.mixture import MODELS, Space, moments_of, packed
from cluster_cli.methods.gmm.modes import Modes, merged_modes
from cluster_cli.methods.gmm.partitions import partitions
from cluster_cli.sky.projection import DEGREES_PER_RADIAN
from tests.support import partition

PLANE = Space(np.full(2, 1e-20))


def random_mixture(rng, k, d=2, reach=30):
    spans = rng.normal(size=(k, d, d)) * rng.lognormal(0, 0.7, (k, 1, 1))
    covariances = spans @ spans.transpose(0, 2, 1) + 0.02 * np.eye(d)
    return rng.dirichlet(np.full(k, 4.0)), rng.uniform(0, reach, (k, d)), covariances


def drawn(rng, n, weights, means, covariances):
    hosts = rng.choice(len(weights), n, p=weights)
    noise = rng.normal(size=(n, means.shape[1]))
    return means[hosts] + np.einsum("nab,nb->na", np.linalg.cholesky(covariances)[hosts], noise)


def log_terms(points, weights, means, covariances):
    return np.log(weights) + np.column_stack(
        [multivariate_normal(*pair).logpdf(points) for pair in zip(means, covariances, strict=True)]
    )


@pytest.mark.parametrize("d", [2, 3])
def test_thirty_steps_match_scikit_learn(d):
    rng = np.random.default_rng(d)
    weights, means, covariances = random_mixture(rng, 12, d)
    points = drawn(rng, 9000, weights, means, covariances)
    means = means + rng.normal(0, 0.3, means.shape)
    start = {"weights_init": weights, "means_init": means, "precisions_init": np.linalg.inv(covariances)}
    with pytest.warns(ConvergenceWarning):
        oracle = Oracle(12, tol=0, max_iter=30, reg_covar=0, init_params="random", **start).fit(points)
    expect, moments = partial(weighted_sums, build_tree(points, BLOCK)), packed(weights, means, covariances)
    for _ in range(31):
        fit = step(expect, Space.of(points), "VVV", moments)
        moments = fit.moments
    assert fit.log_likelihood == pytest.approx(oracle.score(points) * len(points), abs=1e-5)
    assert fit.mixture.gaussians.means == pytest.approx(oracle.means_, abs=1e-7)
    assert np.linalg.inv(fit.mixture.precisions) == pytest.approx(oracle.covariances_, abs=1e-7)


def test_a_mixture_without_some_components_is_the_rest_with_their_weights_scaled_up():
    rng, gone = np.random.default_rng(5), np.array([0, 4])
    mixture = random_mixture(rng, 7)
    points = drawn(rng, 500, *mixture)
    weights, *shapes = (np.delete(part, gone, axis=0) for part in mixture)
    fit = evaluated(partial(weighted_sums, build_tree(points)), PLANE.maximise("VVV", packed(*mixture)).without(gone))
    assert fit.mixture.k == 5
    assert fit.mixture.weights == pytest.approx(weights / weights.sum())
    expected = logsumexp(log_terms(points, weights / weights.sum(), *shapes), axis=1).sum()
    assert fit.log_likelihood == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("n", [3000, 40_000])
def test_pruning_changes_no_responsibility_even_far_from_every_component(n):
    rng = np.random.default_rng(0)
    mixture = random_mixture(rng, 150, reach=200)
    tree = build_tree(np.vstack([drawn(rng, n, *mixture), rng.uniform(-900, 900, (200, 2))]), BLOCK)
    gaussians = PLANE.maximise("VVV", packed(*mixture)).gaussians
    components, responsibilities, log_density, rows = map_shares(tuple, tree, gaussians, 3)
    terms = log_terms(tree.points, *mixture)
    expected = np.exp(terms - logsumexp(terms, axis=1, keepdims=True))
    assert log_density == pytest.approx(logsumexp(terms, axis=1), rel=1e-10)
    assert responsibilities == pytest.approx(-np.sort(-expected)[:, :3], abs=1e-9)
    assert np.array_equal(components[:, 0], terms.argmax(axis=1))
    assert np.array_equal(rows, tree.order)
    sums = weighted_sums(tree, gaussians)
    assert sums.log_certainty == pytest.approx(np.log(expected.max(axis=1)).sum(), rel=1e-8)
    assert sums.products[:, 0, 0] == pytest.approx(expected.sum(axis=0), abs=1e-6)


def test_sums_over_parts_add_up_to_the_whole():
    rng = np.random.default_rng(1)
    mixture = random_mixture(rng, 9)
    points, gaussians = drawn(rng, 2000, *mixture), PLANE.maximise("VVV", packed(*mixture)).gaussians
    whole, first, second = (weighted_sums(build_tree(p), gaussians) for p in (points, points[:700], points[700:]))
    assert first[0] + second[0] == pytest.approx(whole[0], rel=1e-11)
    assert first.products + second.products == pytest.approx(whole.products, rel=1e-8, abs=1e-7)


@pytest.mark.parametrize("model", MODELS)
def test_every_model_keeps_its_constraints_and_never_loses_likelihood(model):
    rng = np.random.default_rng(2)
    mixture = random_mixture(rng, 4, 3, reach=6)
    points, moments = drawn(rng, 600, *mixture), packed(*mixture)
    expect, space, history = partial(weighted_sums, build_tree(points)), Space.of(points), []
    for _ in range(15):
        fit = step(expect, space, model, moments)
        moments = fit.moments
        history.append(fit.log_likelihood)
    assert np.all(np.diff(history) > -1e-5)
    assert converge(expect, space, fit, 1e-3, 20).log_likelihood > history[-1] - 1e-8

    covariances = np.linalg.inv(fit.mixture.precisions)
    volumes = np.linalg.det(covariances) ** (1 / 3)
    shapes = np.linalg.eigvalsh(covariances) / volumes[:, None]
    commutators = covariances @ covariances[0] - covariances[0] @ covariances
    assert np.allclose(volumes, volumes[0]) == (model[0] == "E")
    assert np.allclose(shapes, shapes[0]) == (model[1] != "V")
    assert np.allclose(shapes, 1) == (model[1] == "I")
    assert np.allclose(commutators, 0) == (model[2] != "V")
    assert np.allclose(np.triu(covariances, 1), 0) == (model[2] == "I")


def test_a_round_component_on_the_sphere_is_a_von_mises_fisher():
    direction = np.array([0.6, 0, -0.8])
    vectors = vonmises_fisher(direction, 12).rvs(4000, random_state=0)
    points = vectors * DEGREES_PER_RADIAN
    fit = step(partial(weighted_sums, build_tree(points)), Space.of(points, True), "VII", moments_of(points))
    best = vonmises_fisher(*vonmises_fisher.fit(vectors))
    per_square_degree = best.logpdf(vectors) - 2 * np.log(DEGREES_PER_RADIAN)
    assert fit.log_likelihood == pytest.approx(per_square_degree.sum(), abs=1e-4)


@pytest.mark.parametrize("sigmas", [(3, 1), (25, 4), (25, 18)])
def test_a_long_component_on_the_sphere_integrates_to_one(sigmas):
    rng = np.random.default_rng(0)

    def on_sphere(lon, lat):
        return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]) * DEGREES_PER_RADIAN

    points = on_sphere(*np.radians(rng.normal(0, sigmas, (2000, 2))).T)
    gaussians = Space.of(points, True).maximise("VVV", moments_of(points)).gaussians
    lon, height = np.meshgrid(np.linspace(-np.pi, np.pi, 300, endpoint=False), np.linspace(-1, 1, 401))
    log_density = map_shares(tuple, build_tree(on_sphere(lon.ravel(), np.arcsin(height.ravel()))), gaussians, 0)[2]
    assert np.exp(log_density).sum() * 41252.96 / (300 * 400) == pytest.approx(1, abs=0.005)


def modes_of(weights, means, covariances):
    mixture = np.array(weights), np.array(means, float), np.array(covariances, float)
    modes = Modes.of(PLANE.maximise("VVV", packed(*mixture)), drawn(np.random.default_rng(0), 2000, *mixture))

    def depth(point):
        return -logsumexp(log_terms(point[None], *mixture))

    for point, log_density in zip(modes.points, modes.log_density, strict=True):
        assert minimize(depth, point + 0.003, tol=1e-9).x == pytest.approx(point, abs=1e-3)
        assert log_density == pytest.approx(-depth(point))
    return modes


@pytest.mark.parametrize(("separation", "count"), [(0, 1), (1.95, 1), (2.05, 2), (8, 2)])
def test_two_unit_normals_have_one_mode_until_they_are_two_sigma_apart(separation, count):
    modes = modes_of([0.5, 0.5], [[0, 0], [separation, 0]], [np.eye(2)] * 2)
    assert len(modes.points) == len(set(modes.of_component)) == count


@pytest.mark.parametrize(("separation", "count"), [(2.4, 1), (3.2, 3)])
def test_minor_modes_along_a_ridge_are_merged(separation, count):
    mixture = np.array([0.3, 0.33, 0.37]), np.outer(range(3), [separation, 0]), np.array([np.eye(2)] * 3)
    fitted = PLANE.maximise("VVV", packed(*mixture))
    modes = Modes.of(fitted, drawn(np.random.default_rng(0), 500, *mixture))
    assert len(modes.points) == 3
    assert len(set(merged_modes(modes, fitted))) == count


def test_two_crossing_components_have_three_modes():
    modes = modes_of([0.5, 0.5], [[1, 0], [0, 1]], [np.diag([1, 0.02]), np.diag([0.02, 1])])
    assert len(modes.points) == 3


def test_three_round_components_can_have_four_modes():
    angles = np.radians([90, 210, 330])
    modes = modes_of([1 / 3] * 3, np.column_stack([np.cos(angles), np.sin(angles)]), [0.72**2 * np.eye(2)] * 3)
    assert len(modes.points) == 4


def test_a_mean_in_a_hollow_is_not_taken_for_a_mode():
    modes = modes_of([0.45, 0.1, 0.45], [[-2, 0], [0, 0], [2, 0]], [np.eye(2)] * 3)
    assert len(modes.points) == 2


def test_quick_partitions_follow_long_clusters():
    rng = np.random.default_rng(0)
    truth = np.repeat([0, 1, 2], 150)
    points = rng.normal(size=(450, 2)) * [1.5, 0.2] + np.outer(truth, [2, 6])
    one, three = partitions(points, False, [1, 3], rng)
    assert not one.any()
    assert partition(three) == partition(truth)
