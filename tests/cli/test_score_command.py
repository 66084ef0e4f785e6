import json

import numpy as np
import pytest
from astropy.table import MaskedColumn, Table
from sklearn.metrics import adjusted_rand_score

import cluster_cli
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


@pytest.fixture
def haloes():
    """101 haloes of five whose masses are off by 0, 0.01, ... 1; then one too light, one too poor and one unweighed."""
    host = np.repeat(np.arange(104), [*[5] * 102, 4, 5])
    is_central, true_mass = np.diff(host, prepend=-1) > 0, np.where(host == 101, 12.9, 14)
    mass = np.where(host == 103, np.nan, true_mass + np.where(is_central & (host < 101), host / 100, 5))
    called = is_central ^ (np.arange(len(host)) < 30)
    truths = {"TRUE_ID": host, "TRUE_CENTRAL": is_central, "TRUE_LOG_M": true_mass, "M": 10**true_mass}
    return Table(truths | {"ID_CLUSTER": host, "CENTRAL": called, "LOG_MASS": mass})


@pytest.mark.parametrize(("name", "mass"), [("t.fits", "TRUE_LOG_M"), ("t.csv", "M")])
def test_roles_and_masses(run, haloes, name, mass):
    haloes.write(name)
    expected = {"wrong_roles": 30 / 519, "mass_error": 0.34, "mass_bias": 0.5, "n_haloes": 102, "n_masses": 101}
    words = name, "--truth-central", "TRUE_CENTRAL", "--truth-mass", mass
    row = dict(zip(*(line.split("\t") for line in run("score", *words).stdout.splitlines()), strict=True))
    found, in_python = scores(run, *words), cluster_cli.score(name, truth_central="TRUE_CENTRAL", truth_mass=mass)
    for key, value in expected.items():
        assert [found[key], float(row[key.upper()]), getattr(in_python, key)] == pytest.approx([value] * 3)
    assert expected.keys().isdisjoint(scores(run, name))
    assert scores(run, name, "--truth-mass", mass, "--where", "TRUE_ID > 100")["mass_error"] is None


def test_roles_are_those_of_the_run_that_is_scored(run, haloes):
    haloes["ID_CLUSTER_2"], haloes["CENTRAL_2"], haloes["ID_CLUSTER_3"] = 0, haloes["TRUE_CENTRAL"], 0
    haloes.write("t.fits")
    words = "t.fits", "--truth-central", "TRUE_CENTRAL"
    assert scores(run, *words, "--labels", "ID_CLUSTER")["wrong_roles"] == 30 / 519
    assert scores(run, *words, "--labels", "ID_CLUSTER_2")["wrong_roles"] == 0
    assert "no CENTRAL column goes with ID_CLUSTER_3" in run("score", *words).stderr
    assert "true or 1 for a central" in run("score", "t.fits", "--truth-central", "TRUE_ID").stderr


def test_several_files_and_a_requirement(run, tmp_path):
    Table({"TRUE_ID": [0, 0, 1, 1], "ID_CLUSTER": [0, 0, 1, 1]}).write("good.fits")
    Table({"TRUE_ID": [0, 0, 1, 1], "ID_CLUSTER": [0, 0, -1, -1]}).write("poor.fits")
    result = run("score", "poor.fits", "absent.fits", "good.fits", "--require", "F1 > 0.9", "--json")
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(line.get("completeness"), "error" in line) for line in lines] == [(0.5, True), (None, True), (1, False)]
    assert result.exit_code == 1 and "poor.fits: --require 'F1 > 0.9' does not hold: F1 is 0.666667" in result.stderr
    (tmp_path / "all.txt").write_text("poor.fits\ngood.fits\n")
    result = run("score", "@all.txt", "--require", "purity == 1")
    rows = [line.split("\t")[:2] for line in result.stdout.splitlines()]
    assert result.exit_code == 0 and rows == [["INPUT", "COMPLETENESS"], ["poor.fits", "0.5"], ["good.fits", "1.0"]]
    for mistake in ("F2 > 0.9", "F1 >", "F1", "", "mass_error < 1"):
        assert run("score", "good.fits", "--require", mistake).exit_code == 2
    with pytest.raises(cluster_cli.ClusterError, match="does not hold"):
        cluster_cli.score("poor.fits", require="f1 > 0.9")


def test_a_blank_score_fails_a_requirement(run, haloes):
    haloes.write("t.fits")
    words = "--truth-mass", "M", "--where", "TRUE_ID > 100", "--require", "MASS_ERROR < 0.3"
    result = run("score", "t.fits", *words)
    assert result.exit_code == 1 and "MASS_ERROR is blank" in result.stderr
