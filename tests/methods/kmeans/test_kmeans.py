import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn import cluster

from cluster_cli.errors import ClusterError
from cluster_cli.kernels.threads import using_threads
from cluster_cli.methods.kmeans import KMeans
from cluster_cli.methods.kmeans.descent import COUNT, INERTIA, Descent, descend
from cluster_cli.methods.kmeans.fitting import Lloyd
from cluster_cli.methods.kmeans.seeding import seed_centres
from cluster_cli.sky.field import TableField
from tests.support import classic


def blobs(count, dimensions, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(rng.uniform(0, 20, (12, dimensions))[rng.integers(12, size=count)])


@pytest.mark.parametrize(
    ("count", "dimensions", "k"), [(900, 2, 7), (900, 3, 40), (900, 2, 150), (900, 20, 5), (150_000, 2, 25)]
)
def test_tallies_follow_scikit_learn_from_the_same_start(count, dimensions, k):
    points = blobs(count, dimensions)
    expected = cluster.KMeans(k, init=points[:k], n_init=1, tol=0, max_iter=40).fit(points)
    lloyd, centres = Lloyd(points), points[:k]
    for _ in range(40):
        tally = lloyd.tally(centres)
        centres = tally[:, :COUNT] / tally[:, [COUNT]]
    np.testing.assert_allclose(centres, expected.cluster_centers_, atol=1e-10)
    assert lloyd.tally(centres)[:, INERTIA].sum() == pytest.approx(expected.inertia_, rel=1e-10)
    assert np.array_equal(lloyd.labels(centres), expected.labels_)


def test_momentum_reaches_a_lower_inertia_than_plain_steps_and_in_fewer():
    points, ours, theirs = np.random.default_rng(4).random((6000, 2)), [], []
    lloyd = Lloyd(points)
    for start in points[:400].reshape(4, 100, 2):
        plain = cluster.KMeans(100, init=start, n_init=1, tol=0).fit(points)
        ours.append(lloyd.fit(start, max_iterations=plain.n_iter_ // 2).inertia)
        theirs.append(plain.inertia_)
    assert np.mean(ours) < np.mean(theirs)


@pytest.mark.parametrize(("tolerance", "steps"), [(0, 1000), (1e-3, 1000), (0, 3)])
def test_a_descent_in_parts_is_that_of_the_whole(tolerance, steps):
    points = blobs(3000, 2)
    whole, parts = Lloyd(points).fit(points[:30], tolerance, steps), [Lloyd(half) for half in np.split(points, 2)]
    descent = Descent.starting(points[:30], 1e-22, tolerance)
    _, converged = descend(lambda centres: sum(part.tally(centres) for part in parts), descent, steps)
    np.testing.assert_allclose(descent.centres, whole.centres, atol=1e-10)
    assert converged == whole.converged == (steps > 3)


def test_starts_are_as_good_as_scikit_learns():
    points, rng = blobs(1500, 2), np.random.default_rng(1)
    tree = Lloyd(points).tree

    def cost(centres):
        return cdist(points, centres, "sqeuclidean").min(axis=1).sum()

    ours = np.mean([cost(seed_centres(tree, 20, rng)) for _ in range(60)])
    theirs = np.mean([cost(cluster.kmeans_plusplus(points, 20, random_state=seed)[0]) for seed in range(60)])
    assert ours == pytest.approx(theirs, rel=0.03)


def test_the_answer_is_a_fixed_point():
    field = TableField.of(np.random.default_rng(2).random((20_000, 2)))
    result = KMeans(30, restarts=2).fit(field, 0)
    assert np.array_equal(result.labels, cdist(field.points, result.centres).argmin(axis=1))
    np.testing.assert_allclose(
        result.centres, [field.points[result.labels == k].mean(axis=0) for k in range(30)], atol=1e-12
    )
    assert np.all(np.diff(np.bincount(result.labels)) <= 0)


@pytest.mark.parametrize(("k", "best"), [(2, 89337.8321428572), (4, 12881.0512361466), (5, 10126.7197881828)])
def test_reaches_the_best_of_2000_starts_in_r_on_ruspini(k, best):
    assert KMeans(k).fit(TableField.of(classic("ruspini")), 0).statistics["inertia"] == pytest.approx(best)


def test_a_centre_that_loses_its_points_is_put_to_use():
    points = blobs(300, 2)
    lloyd = Lloyd(points)
    fit = lloyd.fit(np.vstack([points[:3], [1e6, 1e6], [2e6, 2e6]]))
    assert len(np.unique(lloyd.labels(fit.centres))) == 5


def test_k_may_equal_the_distinct_positions_but_not_exceed_them():
    field = TableField.of(np.repeat(blobs(9, 2), 50, axis=0))
    assert np.bincount(KMeans(9).fit(field, 0).labels).tolist() == [50] * 9
    with pytest.raises(ClusterError, match="only 9 distinct positions"):
        KMeans(10).fit(field, 0)


def test_threads_do_not_change_a_large_fit_by_a_bit():
    field, results = TableField.of(blobs(250_000, 2)), []
    for threads in (1, 3):
        with using_threads(threads):
            results.append(KMeans(15, restarts=2).fit(field, 0))
    assert np.array_equal(results[0].centres, results[1].centres)


def test_weights_count_as_repeats():
    points, rng = blobs(700, 2), np.random.default_rng(3)
    weights = rng.integers(1, 9, len(points))
    fit = Lloyd(points, weights.astype(float)).fit(points[:9])
    expected = Lloyd(np.repeat(points, weights, axis=0)).fit(points[:9])
    np.testing.assert_allclose(fit.centres, expected.centres, atol=1e-10)
    assert fit.inertia == pytest.approx(weights @ cdist(points, fit.centres, "sqeuclidean").min(axis=1), rel=1e-10)


def test_a_coarsened_catalog_keeps_its_mass_and_its_strays():
    strays = np.array([[3e5, 0], [0, 3e5], [3e5, 3e5]])
    points = np.vstack([blobs(800_000, 2), strays])
    coarse = Lloyd(points).coarsened(4)
    assert len(coarse.tree.points) < len(points) / 5
    assert coarse.moments.weights.sum() == len(points)
    np.testing.assert_allclose(coarse.moments.weights @ coarse.tree.points, points.sum(axis=0))
    assert np.bincount(KMeans(4).fit(TableField.of(points), 0).labels).tolist() == [800_000, 1, 1, 1]
