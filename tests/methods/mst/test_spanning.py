import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist

from cluster_cli.kernels import components
from cluster_cli.kernels.components import connected_components, link_within
from cluster_cli.kernels.threads import using_threads
from cluster_cli.kernels.tree import build_tree
from cluster_cli.methods.mst import spanning
from cluster_cli.methods.mst.constants import NEIGHBOURS
from cluster_cli.methods.mst.short_edges import ascending
from cluster_cli.methods.mst.spacing import LANES, mean_square_spacing
from cluster_cli.methods.mst.spanning import cut_into, spanning_tree
from cluster_cli.sky.sphere import normalised
from tests.support import partition

N = 1600
SHAPES = {
    "uniform": lambda rng: rng.random((N, 2)),
    "clumps in a field": lambda rng: np.vstack(
        [rng.random((8, 2)).repeat(150, axis=0) + rng.normal(0, 1e-3, (1200, 2)), rng.random((400, 2))]
    ),
    "heavy tails": lambda rng: rng.standard_cauchy((N, 2)),
    "lattice": lambda rng: rng.permutation(np.indices((40, 40)).reshape(2, -1).T.astype(float)),
    "lattice with repeats": lambda rng: rng.integers(25, size=(N, 2)).astype(float),
    "piles among others": lambda rng: np.vstack([rng.random((6, 2)).repeat(200, axis=0), rng.random((400, 2))]),
    "one pile": lambda rng: np.ones((300, 2)),
    "line": lambda rng: rng.random((N, 1)) * [1.0, 2.0],
    "sphere": lambda rng: normalised(rng.normal(size=(N, 3))),
    "two": lambda rng: rng.random((2, 2)),
}


@pytest.fixture(params=SHAPES)
def points(request, monkeypatch):
    """With the work cut so finely that these few points cross many of its borders."""
    monkeypatch.setattr(components, "EDGES_A_CALL", 100)
    monkeypatch.setattr(spanning, "_PATCH_LEAVES", 5)
    monkeypatch.setattr(components, "_BRANCH_NODES", 16)
    return SHAPES[request.param](np.random.default_rng(0))


def test_the_tree_is_single_linkage(points):
    ends, lengths = spanning_tree(points)
    assert connected_components(len(points), ends).max() == 0
    np.testing.assert_allclose(lengths, np.linalg.norm(points[ends[:, 0]] - points[ends[:, 1]], axis=1), 1e-13)
    np.testing.assert_allclose(np.sort(lengths), linkage(points, "single")[:, 2], 1e-13)


@pytest.mark.parametrize("percentile", [0, 30, 85, 99.9, 100])
def test_a_tree_that_stops_at_a_percentile_has_every_edge_up_to_it(points, percentile):
    tree, merges = build_tree(points, LANES), linkage(points, "single")
    ends, lengths = spanning.spanning_edges(tree, percentile)
    longest = np.percentile(merges[:, 2], percentile)
    assert np.percentile(lengths, percentile) == pytest.approx(longest, rel=1e-13, abs=0)
    pieces = connected_components(len(points), ends, lengths <= longest * (1 + 1e-9))
    assert partition(pieces) == partition(fcluster(merges, longest * (1 + 1e-9), "distance")[tree.order])


def test_threads_do_not_change_the_tree_even_among_ties(points):
    with using_threads(1):
        alone = spanning_tree(points)[0]
    with using_threads(4):
        np.testing.assert_array_equal(spanning_tree(points)[0], alone)


def test_linking_within_a_length_is_single_linkage(points):
    merges, tree = linkage(points, "single"), build_tree(points, components.LEAF_SIZE)
    for length in np.quantile(merges[:, 2], [0.1, 0.6, 0.95, 1]) * (1 + 1e-9):
        assert partition(link_within(tree, length)) == partition(fcluster(merges, length, "distance"))


def test_spacing_is_that_of_the_nearest_of_all_pairs(points):
    nearest = np.sort(cdist(points, points, "sqeuclidean"))[:, 1 : NEIGHBOURS + 1]
    tree = build_tree(points, LANES)
    np.testing.assert_allclose(mean_square_spacing(tree), nearest.mean(axis=1)[tree.order], 1e-12)


@pytest.mark.parametrize("k", [1, 2, 37])
def test_cutting_into_k_pieces(k):
    points = SHAPES["uniform"](np.random.default_rng(1))
    expected = fcluster(linkage(points, "single"), k, "maxclust")
    assert partition(cut_into(*spanning_tree(points), k)) == partition(expected)
    tied = SHAPES["lattice"](np.random.default_rng(1))
    assert len(partition(cut_into(*spanning_tree(tied), k))) == k


def test_one_point_has_no_edges():
    ends, lengths = spanning_tree(np.zeros((1, 2)))
    assert ends.shape == (0, 2)
    assert cut_into(ends, lengths, 1).tolist() == [0]


def test_ascending_tells_apart_the_last_bit_and_keeps_ties_in_order():
    lengths = 1 + np.random.default_rng(0).integers(50, size=5000) * np.finfo(float).eps
    np.testing.assert_array_equal(ascending(lengths), np.argsort(lengths, kind="stable"))
