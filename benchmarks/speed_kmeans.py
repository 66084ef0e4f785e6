"""k-means and the gap statistic."""

import tempfile
import time
from functools import partial

import numpy as np

from benchmarks.harness import Case, Timed, real_catalog, rscript
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.mock import MockSettings, mock_catalog

ITERATIONS = 30


def million(k):
    mock = mock_catalog(MockSettings(galaxies=10**6, size=(7, 7)))
    return SkyField.of(mock.ra, mock.dec).points, k


def inertia(points, centres):
    from scipy.spatial import KDTree

    return float(np.sum(KDTree(centres).query(points)[0] ** 2))


def scored(fit):
    """A contender from `fit(points, k)`, which returns the function that gives centres. Scoring is not timed."""
    return partial(_scored, fit)


def _scored(fit, data):
    find_centres = fit(*data)

    def run():
        started = time.perf_counter()
        centres = find_centres()
        return Timed(time.perf_counter() - started, inertia(data[0], centres))

    return run


def our_iterations(points, k):
    from cluster_cli.methods.kmeans.fitting import Lloyd

    return lambda: Lloyd(points).fit(points[:k], 0, ITERATIONS).centres


def faiss_iterations(points, k):
    import faiss

    single = points.astype(np.float32)

    def run():
        model = faiss.Kmeans(2, k, niter=ITERATIONS, max_points_per_centroid=len(points))
        model.train(single, init_centroids=single[:k])
        return model.centroids

    return run


def mlpack_iterations(algorithm, points, k):
    import mlpack

    options = {
        "max_iterations": ITERATIONS,
        "algorithm": algorithm,
        "labels_only": True,
        "copy_all_inputs": True,
    }
    return lambda: mlpack.kmeans(k, points, initial_centroids=points[:k], **options)["centroid"]


def sklearn_iterations(points, k):
    from sklearn.cluster import KMeans

    return lambda: KMeans(k, init=points[:k], n_init=1, max_iter=ITERATIONS, tol=0).fit(points).cluster_centers_


def our_whole_fit(points, k):
    """The command's own fit with two starts, carried on to a fixed point, where scikit-learn has one start."""
    from cluster_cli.methods.kmeans import KMeans
    from cluster_cli.sky.field import TableField

    field = TableField.of(points)
    return lambda: field.positions(KMeans(k, restarts=2).fit(field, 0).centres)


def sklearn_whole_fit(points, k):
    from sklearn.cluster import KMeans

    return lambda: KMeans(k, n_init=1, random_state=0).fit(points).cluster_centers_


def des_field():
    table = np.load(real_catalog("truth/des_field.npy"))
    return SkyField.of(table["RA"], table["DEC"])


def our_gap(field):
    from cluster_cli.methods.gap import Gap

    return lambda: Gap(k_max=30, references=10, restarts=1, reference="pca").curve(field, 0).gap


def sklearn_gap(field):
    from sklearn.cluster import KMeans

    def run():
        points, rng = field.points, np.random.default_rng(0)
        sets = [points, *rng.uniform(points.min(axis=0), points.max(axis=0), (10, *points.shape))]
        log_w = np.log([[KMeans(k, n_init=1).fit(one).inertia_ for k in range(1, 31)] for one in sets])
        return log_w[1:].mean(axis=0) - log_w[0]

    return run


def clusgap(field):
    code = """x <- as.matrix(read.table(commandArgs(TRUE)[1])); set.seed(1);
        took <- system.time(g <- clusGap(x, kmeans, K.max = 30, B = 10, d.power = 2, iter.max = 100, verbose = FALSE));
        cat(took[["elapsed"]], g$Tab[, "gap"])"""

    def run():
        with tempfile.NamedTemporaryFile() as file:
            np.savetxt(file.name, field.points)
            seconds, *gap = map(float, rscript("cluster", " ".join(code.split()), file.name).split())
        return Timed(seconds, np.array(gap))

    return run


CASES = [
    *(
        Case(
            f"k-means, 10^6 points, K = {k}, {ITERATIONS} iterations from one start",
            partial(million, k),
            scored(our_iterations),
            {
                "faiss": scored(faiss_iterations),
                "mlpack": scored(partial(mlpack_iterations, "hamerly" if k == 100 else "pelleg-moore")),
                "scikit-learn": scored(sklearn_iterations),
            },
            target=10,
            as_good=lambda ours, theirs: ours <= theirs * 1.001,  # faiss works in single precision
        )
        for k in (100, 1000)
    ),
    *(
        Case(
            f"k-means, 10^6 points, K = {k}, seeded and converged",
            partial(million, k),
            scored(our_whole_fit),
            {"scikit-learn": scored(sklearn_whole_fit)},
            target=20,
            as_good=lambda ours, theirs: ours <= theirs,
        )
        for k in (100, 1000)
    ),
    Case(
        "Gap on des_field.npy, K to 30, 10 references",
        des_field,
        our_gap,
        {"clusGap": clusgap, "scikit-learn": sklearn_gap},
        target=10,
        as_good=lambda ours, theirs: ours.mean() > theirs.mean() - 0.03,  # the noise of single starts
    ),
]
