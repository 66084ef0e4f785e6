from dataclasses import replace

import numpy as np
import pytest

from cluster_cli.catalog.schema import Column, by_name
from cluster_cli.methods.clustering import Clustering
from cluster_cli.report.summary import summarise
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.sphere import separation, unit_vectors

CENTRES, RADIUS = np.array([[0.3, 0.5], [0.7, 0.5]]), 0.1


def outside_hole(vectors):
    """A hole of 0.36 of the second cluster's area, within its circle."""
    return (separation(vectors, unit_vectors(np.array([0.7]), np.array([0.5]))) > 0.6 * RADIUS).astype(float)


def two_discs(n_field):
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1, -1], [300, 300, n_field])
    radii, angles = RADIUS * np.sqrt(rng.random(600)), rng.uniform(0, 2 * np.pi, 600)
    members = CENTRES[labels[:600]].T + radii * [np.cos(angles), np.sin(angles)]
    field = SkyField.of(*np.hstack([members, rng.random((2, n_field))]))
    is_seen = outside_hole(field.vectors) > 0
    centres = field.projection.project(unit_vectors(*CENTRES.T))
    return field.take(is_seen), Clustering(labels[is_seen], centres)


@pytest.mark.parametrize(("n_field", "mask"), [(500, outside_hole), (8000, None), (70_000, None)])
def test_a_hole_lowers_the_coverage_and_raises_edge(n_field, mask):
    field, clusters = two_discs(n_field)
    summary = by_name(summarise(replace(field, mask=mask), clusters).columns)
    np.testing.assert_allclose(summary["COVERAGE"], [1, 0.64], atol=0.06)
    assert summary["EDGE"].tolist() == [False, True]


def test_a_method_s_own_coverage_stands_and_sets_edge():
    field, clusters = two_discs(8000)
    columns = summarise(field, replace(clusters, cluster_columns=[Column("COVERAGE", np.array([0.89, 0.9]))])).columns
    assert [column.values.tolist() for column in columns if column.name == "COVERAGE"] == [[0.89, 0.9]]
    assert by_name(columns)["EDGE"].tolist() == [True, False]


@pytest.mark.parametrize("strays", [0, 0.02])
def test_the_room_between_a_member_table_s_clusters_is_no_hole(strays):
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(25), 100)
    field = SkyField.of(*rng.normal(np.divmod(labels, 5), 0.03))
    summary = by_name(summarise(field, Clustering(np.where(rng.random(len(labels)) < strays, -1, labels))).columns)
    assert not summary["EDGE"].reshape(5, 5)[1:-1, 1:-1].any()
