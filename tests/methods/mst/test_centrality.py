import networkx as nx
import numpy as np
import pytest
from astropy.table import Table
from scipy.spatial import KDTree

from cluster_cli.errors import ClusterError
from cluster_cli.kernels.threads import using_threads
from cluster_cli.methods.mst import SpanningTree, centrality
from cluster_cli.sky.field import TableField
from cluster_cli.sky.mock import MockSettings, mock_catalog


def measure(points, length):
    found = SpanningTree(length=length, centrality=True).fit(TableField.of(points), 0)
    return {column.name: column.values for column in found.galaxy_columns}, found.notes


@pytest.mark.parametrize("length", [0.04, 0.09])
def test_centralities_are_those_of_networkx(length):
    points = np.random.default_rng(0).random((250, 2))
    points[:5] = points[5]
    graph = nx.empty_graph(len(points))
    graph.add_edges_from(KDTree(points).query_pairs(length))
    found, notes = measure(points, length)
    assert not notes
    assert found["DEGREE"].tolist() == [graph.degree[node] for node in graph]
    for name, oracle in [("BETWEENNESS", nx.betweenness_centrality), ("CLOSENESS", nx.closeness_centrality)]:
        expected = oracle(graph)
        np.testing.assert_allclose(found[name], [expected[node] for node in graph], 1e-10)


def test_a_large_network_is_sampled_and_says_so(monkeypatch):
    points = np.random.default_rng(1).random((1200, 2))
    exact = measure(points, 0.05)[0]
    monkeypatch.setattr(centrality, "LINKS_FOLLOWED", 2 * 10**6)
    sampled, notes = measure(points, 0.05)
    assert "sampled, from 128 galaxies" in notes[0]
    np.testing.assert_allclose(sampled["CLOSENESS"], exact["CLOSENESS"], 0.15)
    assert sampled["BETWEENNESS"].sum() == pytest.approx(exact["BETWEENNESS"].sum(), 0.05)
    assert np.corrcoef(sampled["BETWEENNESS"], exact["BETWEENNESS"])[0, 1] > 0.9
    with using_threads(1):
        np.testing.assert_array_equal(measure(points, 0.05)[0]["BETWEENNESS"], sampled["BETWEENNESS"])


def test_more_shortest_paths_than_a_float_can_count(monkeypatch):
    monkeypatch.setattr(centrality, "LINKS_FOLLOWED", 0)
    chain_of_fours = np.arange(1500.0).repeat(4)[:, None] * [1, 0]
    betweenness = measure(chain_of_fours, 1)[0]["BETWEENNESS"]
    assert np.median(betweenness[2800:3200]) == pytest.approx(1 / 8, 0.1)


def test_a_network_too_large_to_hold_is_refused():
    with pytest.raises(ClusterError, match="shorter --length"):
        measure(np.random.default_rng(0).random((20_000, 2)), 2)


def test_the_environment_follows_membership(run):
    mock = mock_catalog(MockSettings(clusters=8))
    Table({"RA": np.append(mock.ra, np.nan), "DEC": np.append(mock.dec, 0)}).write("field.fits")
    assert run("mst", "field.fits", "--centrality").exit_code == 0
    labelled = Table.read("field.mst.fits")[:-1]
    members = [np.mean(mock.truth[labelled["ENVIRONMENT"] == name] >= 0) for name in ("void", "wall", "cluster")]
    assert members[0] < 0.1 < members[1] < 0.8 < members[2]
    assert np.all(labelled["BRANCH"][labelled["DEGREE"] == 1] == "leaf")
    assert np.mean(labelled["BRANCH"] == "main") == pytest.approx(0.1, abs=0.01)
