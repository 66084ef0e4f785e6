import json

import numpy as np
import pytest
from astropy.table import MaskedColumn, Table
from sklearn.metrics import adjusted_rand_score

from tests.support import ROOT

SAMPLE = ROOT / "sample_data" / "across_ra0.fits"
BIG = 2**62  # its neighbours are one and the same float


def scores(run, *words):
    result = run("score", *words, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize("suffix", ["fits", "csv", "npy"])
def test_the_latest_run_is_scored(run, tmp_path, suffix):
    run("kmeans", SAMPLE, "-k", 2, "-o", "first.fits")
    run("kmeans", "first.fits", "-k", 12, "-o", f"second.{suffix}")
    found = scores(run, f"second.{suffix}")
    assert (found["truth"], found["labels"], found["n_found"]) == ("TRUE_ID", "ID_CLUSTER_2", 12)
    (tmp_path / "second.summary.ecsv").unlink()
    assert scores(run, f"second.{suffix}") == found
    first = Table.read("first.fits")
    expected = adjusted_rand_score(first["TRUE_ID"], first["ID_CLUSTER"])
    assert scores(run, f"second.{suffix}", "--labels", "id_cluster")["ari"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("truth", "options"),
    [
        ([BIG, BIG, BIG + 1, BIG + 1, -1, -99], ()),
        ([str(BIG), str(BIG), str(BIG + 1), str(BIG + 1), "-1", "-1"], ()),
        (["A2052", "A2052 ", "Coma", "Coma", "", "--"], ()),
        ([0.31, 0.31, 0.32, 0.32, np.nan, np.nan], ()),
        (MaskedColumn([0, 0, 1, 1, 1, 1], mask=[0, 0, 0, 0, 1, 1]), ()),
        (np.array([2, 2, 1, 1, 0, 0], np.uint8), ("--field-value", 0)),
        ([2, 2, 1, 1, 0, 0], ("--field-value", 0)),
        ([BIG, BIG, BIG + 1, BIG + 1, BIG + 2, BIG + 2], ("--field-value", BIG + 2)),
        (["a", "a", "b", "b", "field", "field"], ("--field-value", "field")),
    ],
)
def test_any_kind_of_truth(run, truth, options):
    Table({"host": truth, "ID_CLUSTER": [1, 1, 0, 0, -1, -2]}).write("table.fits")
    found = scores(run, "table.fits", "--truth", "HOST", *options)
    assert (found["n_true"], found["f1"], found["ari"]) == (2, 1, 1)


def test_a_pipe_gets_one_row_under_its_names(run):
    result = run("score", SAMPLE, "--labels", "TRUE_ID", "--min-members", 50)
    row = dict(zip(*(line.split("\t") for line in result.stdout.splitlines()), strict=True))
    assert row["F1"] == "1.0"
    assert int(row["N_TRUE"]) == np.sum(np.bincount(Table.read(SAMPLE)["TRUE_ID"]) >= 50)


@pytest.mark.parametrize(("words", "option"), [((), "--labels"), (("--truth", "HALO"), "--truth")])
def test_a_missing_column_names_the_file_and_the_option(run, words, option):
    result = run("score", SAMPLE, *words)
    assert result.exit_code == 1
    assert SAMPLE.name in result.stderr
    assert option in result.stderr
