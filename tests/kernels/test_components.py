import numpy as np

from cluster_cli.kernels import components
from cluster_cli.kernels.components import connected_components, edges_parting, link_cylinders, link_within
from cluster_cli.kernels.tree import build_tree
from cluster_cli.sky.sphere import unit_vectors
from tests.support import partition


def test_a_length_as_wide_as_the_field_does_not_visit_every_pair():
    points = np.random.default_rng(0).random((300_000, 2))
    assert link_within(build_tree(points), 0.7).max() == 0


def test_cylinders_link_as_a_check_of_every_pair_does(monkeypatch):
    monkeypatch.setattr(components, "_BRANCH_NODES", 16)
    rng = np.random.default_rng(2)
    vectors = unit_vectors(rng.normal(0, 1, 900) ** 3, rng.normal(0, 1, 900) ** 3)
    distances = rng.normal(300, 20, 900)
    for scale in (0.3, 3, 100):
        across, along = scale * rng.lognormal([[-7], [1]], 0.6, (2, 900))
        is_near = np.linalg.norm(vectors[:, None] - vectors, axis=2) <= (across[:, None] + across) / 2
        is_level = np.abs(distances[:, None] - distances) <= (along[:, None] + along) / 2
        expected = connected_components(900, np.argwhere(is_near & is_level))
        assert partition(link_cylinders(np.column_stack([vectors, distances, across, along]))) == partition(expected)


def test_components_are_numbered_by_first_point():
    assert connected_components(6, np.array([[5, 1], [4, 0], [3, 5]])).tolist() == [0, 1, 2, 1, 0, 1]


def test_only_the_kept_edges_join(monkeypatch):
    monkeypatch.setattr(components, "EDGES_A_CALL", 2)
    chain = np.array([[0, 1], [1, 2], [2, 3], [3, 4], [4, 5]])
    assert connected_components(6, chain, np.array([1, 0, 1, 1, 0], bool)).tolist() == [0, 0, 1, 1, 1, 2]


def test_seeds_are_parted_at_the_last_edge_between_them():
    chain = np.array([[0, 1], [2, 3], [1, 2], [3, 4]])
    is_seed = np.array([True, False, False, True, False])
    assert edges_parting(is_seed, chain).tolist() == [False, False, True, False]
