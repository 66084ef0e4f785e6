from pathlib import Path

import numpy as np
import pytest
from astropy.table import MaskedColumn, Table, vstack

from tests.support import partition
from tests.survey_support import contents, facts_of, mock_table


@pytest.fixture
def pointings(run):
    """Three fields far apart on the sky, with their rows shuffled together."""
    parts = [mock_table(300 + 50 * n, ra=120.0 * n, dec=40.0 * n, seed=n) for n in range(3)]
    table = vstack(parts)
    table["POINTING"] = np.repeat(["w1", "w2", "w3"], [len(part) for part in parts])
    table = table[np.random.default_rng(0).permutation(len(table))]
    table["RA"][5] = np.nan
    table.write("all.fits")
    return table


@pytest.mark.parametrize("command", ["kmeans -k 4", "gmm -k 2 --model VVV", "kmeans -k 2 --columns RA,Z --scale std"])
def test_each_group_is_clustered_as_if_alone_and_numbered_with_the_rest(run, pointings, command):
    (facts,) = facts_of(run(*command.split(), "all.fits", "--group-by", "pointing", "--json"))
    labelled, summary = Table.read(facts["output"], mask_invalid=False), Table.read(facts["summary"])
    labels = labelled["ID_CLUSTER"]
    np.testing.assert_array_equal(np.bincount(labels[labels >= 0]), summary["N"])
    assert np.all(np.diff(summary["N"]) <= 0) and list(summary["ID"]) == list(range(len(summary)))
    np.testing.assert_array_equal(summary["POINTING"][labels[labels >= 0]], pointings["POINTING"][labels >= 0])

    rows = pointings["POINTING"] == "w2"
    pointings[rows].write("w2.fits")
    (alone,) = facts_of(run(*command.split(), "w2.fits", "--json"))
    own = Table.read(alone["output"], mask_invalid=False)
    assert partition(own["ID_CLUSTER"]) == partition(labels[rows])
    for name in {*own.colnames} - {"ID_CLUSTER"}:
        np.testing.assert_array_equal(own[name], labelled[name][rows])
    np.testing.assert_array_equal(Table.read(alone["summary"])["R50"], summary["R50"][summary["POINTING"] == "w2"])


def test_side_tables_follow_the_rows_and_labels_of_the_whole_file(run, pointings):
    words = "all.fits", "--group-by", "POINTING", "--json"
    facts_of(run("mst", *words, "--length", 0.02, "--edges", "edges.ecsv", "--plot", "map.png"))
    edges = Table.read("edges.ecsv")
    assert len(edges) == len(pointings) - 1 - 3 and Path("map.png").exists()
    for end in ("ROW_A", "ROW_B"):
        np.testing.assert_array_equal(pointings["POINTING"][edges[end]], edges["POINTING"])

    (facts,) = facts_of(run("gmm", *words, "-k", 2, "--model", "VVV"))
    components, summary = Table.read(facts["tables"]["components"]), Table.read(facts["summary"])
    np.testing.assert_allclose(summary["RA"][components["ID_CLUSTER"]], components["RA"])


def test_failed_and_blank_groups_are_unusable_and_the_rest_finish(run, pointings):
    pointings["N"] = MaskedColumn(np.repeat([7, 8, -9], [3, 2, len(pointings) - 5]), mask=np.arange(len(pointings)) < 3)
    pointings.write("numbered.fits")
    (facts,) = facts_of(run("kmeans", "-k", 3, "numbered.fits", "--group-by", "N", "--json"), 1)
    assert facts["error"].startswith("N 8: 3 clusters were asked for") and facts["n_skipped"] == 6
    assert list(Table.read(facts["output"])["ID_CLUSTER"][:6]) == [-2] * 6
    assert list(Table.read(facts["summary"])["N_2"]) == [-9] * 3
    assert [tuple(row) for row in Table.read(facts["tables"]["runs"])["N", "STATUS"]] == [(-9, "done"), (8, "failed")]


def test_groups_are_the_same_on_workers(run, pointings):
    for jobs in (1, 2):
        run("kmeans", "-k", 3, "all.fits", "--group-by", "POINTING", "--jobs", jobs, "--out-dir", jobs)
    assert contents("1") == contents("2") != {}
