import numpy as np
import pytest
from astropy.table import Table

from cluster_cli import ClusterError, KMeans, SpanningTree, cluster
from tests.support import DATA, ROOT

FIELD = ROOT / "sample_data/field.fits"


@pytest.mark.parametrize("source", [FIELD, str(FIELD), Table.read(FIELD)], ids=["path", "text", "table"])
def test_returns_what_the_command_writes(run, source):
    run("kmeans", FIELD, "-k", 4, "--use-z", "--seed", 3)
    result = cluster(source, KMeans(k=4), use_z=True, seed=3)
    for ours, path in [(result.catalog, "field.kmeans.fits"), (result.summary, "field.kmeans.summary.ecsv")]:
        written = Table.read(path)
        assert ours.colnames == written.colnames
        for name in ours.colnames:
            np.testing.assert_array_equal(ours[name], written[name])
            assert ours[name].unit == written[name].unit


@pytest.mark.parametrize(
    "convert",
    [Table.to_pandas, Table.as_array, dict, lambda table: np.column_stack(list(table.itercols()))],
    ids=["DataFrame", "structured", "dict", "plain"],
)
def test_frames_and_arrays_give_what_a_table_does(convert):
    table = Table.read(FIELD)["RA", "DEC", "Z"]
    expected, result = (cluster(source, KMeans(k=4), use_z=True) for source in (table, convert(table)))
    for name in expected.catalog.colnames:
        np.testing.assert_array_equal(result.catalog[name], expected.catalog[name])


@pytest.mark.parametrize("source", [None, np.zeros(5), np.zeros((0, 2)), {"ra": [1.0, 2.0], "dec": [1.0, 2.0, 3.0]}])
def test_what_is_no_table_is_refused(source):
    with pytest.raises(ClusterError):
        cluster(source, KMeans(1))


def test_the_input_table_is_left_alone_and_edges_name_its_rows():
    table = Table({"ra": [1, np.nan, 1.1, 1.3], "dec": [0.0] * 4})
    edges = cluster(table, SpanningTree(k=1, edges=True)).tables["edges"]
    assert table.colnames == ["ra", "dec"]
    assert {frozenset(edge) for edge in edges["ROW_A", "ROW_B"]} == {frozenset({0, 2}), frozenset({2, 3})}


def test_failures_are_cluster_errors():
    with pytest.raises(ClusterError, match="duration"):
        cluster(DATA / "faithful.csv", KMeans(2), columns=["duration", "waiting"])
