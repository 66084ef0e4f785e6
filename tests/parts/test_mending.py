"""Repeated galaxies and rounded values, through the command line."""

import numpy as np
import pytest
from astropy.table import Table, vstack

from cluster_cli.catalog.galaxies import Galaxies
from cluster_cli.catalog.selection import Selection
from cluster_cli.methods.find import Finder
from cluster_cli.parts.mending import Mended
from cluster_cli.parts.tiles import clustering, gathering, mending, sorting, survey
from cluster_cli.sky.mock import MockSettings, mock_catalog
from tests.support import partition
from tests.survey_support import assert_same_in_parts, assert_same_tables, facts_of, mock_table

SPECTRA = {"clusters": 8, "z_error": 0.0001}


def read(path):
    return Table.read(path, **({"mask_invalid": False} if str(path).endswith(".fits") else {}))


def listed_again(table, rows):
    """0.1 arcsec away and with no redshift, so that it is plain which listing stands for the galaxy."""
    again = table[rows]
    again["DEC"] += 0.1 / 3600
    again["Z"] = np.nan
    return vstack([table, again])


def assert_counts_add_up(facts):
    members = read(facts["summary"])["N"].sum()
    assert members + sum(facts[f"n_{kind}"] for kind in ("field", "repeats", "skipped", "excluded")) == facts["n_rows"]


def f1(run, path):
    assert run("find", path).exit_code == 0
    return facts_of(run("score", path.replace(".fits", ".find.fits"), "--json"))[0]["f1"]


@pytest.mark.parametrize(
    "flaw", ["--repeats 0.5", "--repeats 1 --repeat-offset 0", "--position-step 0.01", "--z-step 0.01", "--z-step 0.02"]
)
def test_find_does_as_on_the_clean_file(run, flaw):
    run("mock", "clean.fits", "--clusters", 12)
    run("mock", "flawed.fits", "--clusters", 12, *flaw.split())
    assert f1(run, "flawed.fits") == pytest.approx(f1(run, "clean.fits"), abs=0.03)


@pytest.mark.parametrize("every", [1, 3])
def test_copies_among_rounded_positions_and_redshifts(run, every):
    run("mock", "clean.fits", "--clusters", 12)
    run("mock", "rounded.fits", "--clusters", 12, "--position-step", 0.01, "--z-step", 0.01)
    table = read("rounded.fits")
    vstack([table, table[::every]]).write("flawed.fits")
    assert f1(run, "flawed.fits") == pytest.approx(f1(run, "clean.fits"), abs=0.03)
    (facts,) = facts_of(run("fof", "flawed.fits", "--json"))
    assert facts["n_rows"] - facts["n_repeats"] == pytest.approx(len(table), rel=0.05)


def test_one_redshift_for_all_is_as_none(run):
    table = mock_table(1500, clusters=8)
    table["Z"] = 0.3
    table.write("a.fits")
    (facts,) = facts_of(run("find", "a.fits", "--json"))
    run("find", "a.fits", "--no-z", "-o", "none.fits")
    assert_same_tables("a.find.fits", "none.fits")
    assert "Every redshift is 0.3, so positions alone were used." in facts["notes"]
    assert set(read(facts["summary"])["Z"]) == {0.3}


def test_repeated_detections_around_one_cluster(run):
    rng = np.random.default_rng(0)
    places = np.vstack([rng.uniform((127, 1), (127.3, 1.3), (200, 2)), rng.normal((127.15, 1.15), 0.008, (40, 2))])
    Table(rng.normal(np.repeat(places, 3, axis=0), 0.1 / 3600), names=("ra", "dec")).write("a.csv")
    (facts,) = facts_of(run("find", "a.csv", "--json"))
    (found,) = read(facts["summary"])
    assert (found["RA"], found["DEC"]) == pytest.approx((127.15, 1.15), abs=0.005)
    assert found["N"] == pytest.approx(40, abs=6)
    assert facts["n_repeats"] == 480


@pytest.mark.parametrize("command", ["find", "fof", "fof --group-by half", "find --tile-size 0.5deg --jobs 1"])
def test_repeats_change_nothing_but_their_own_rows(run, command):
    table, rows = mock_table(1200, **SPECTRA), np.r_[5:1200:3, 5, 5]
    table["half"] = table["RA"] > 150
    table["RA"][0] = np.nan
    table.write("once.fits")
    listed_again(table, rows).write("twice.fits")
    once, twice = (
        facts_of(run(*command.split(), name, "--where", "not DEC > 2.3", "--json"))[0]
        for name in ("once.fits", "twice.fits")
    )
    assert_same_tables(once["summary"], twice["summary"])
    expected, found = read(once["output"])[np.r_[:1200, rows]], read(twice["output"])
    for name in found.colnames[4:]:
        np.testing.assert_array_equal(found[name], expected[name])
    assert twice["n_repeats"] == np.sum(table["DEC"][rows] <= 2.3)
    assert f"{twice['n_repeats']} rows list a galaxy again" in " ".join(twice["notes"])
    assert_counts_add_up(twice)
    assert run("plot", twice["output"]).exit_code == 0


def test_plot_still_refuses_another_summary(run):
    listed_again(mock_table(600, **SPECTRA), slice(20)).write("a.fits")
    assert ", 20 repeated" in run("fof", "a.fits").stderr
    summary = read("a.fof.summary.ecsv")
    for change in (21, -21):
        other = summary.copy()
        other["N"][0] += change
        other.write("other.ecsv", overwrite=True)
        assert "does not describe" in run("plot", "a.fof.fits", "--summary", "other.ecsv").stderr


def test_a_galaxy_in_two_groups_is_in_both(run):
    table = vstack([mock_table(300, **SPECTRA)] * 3)
    table["cutout"] = np.repeat([0, 1, 1], 300)
    table.write("a.fits")
    (facts,) = facts_of(run("fof", "a.fits", "--group-by", "cutout", "--json"))
    runs, labels = read(facts["tables"]["runs"]), read(facts["output"])["ID_CLUSTER"]
    assert (runs["N_REPEATS"].tolist(), runs["N_SKIPPED"].tolist()) == ([0, 300], [0, 0])
    assert partition(labels[:300]) == partition(labels[600:])


def test_the_classic_methods_keep_every_row_and_compare_scores_them_all(run):
    run("mock", "a.fits", "--clusters", 5, "--repeats", 0.5)
    (facts,) = facts_of(run("kmeans", "a.fits", "-k", 2, "--json"))
    assert read(facts["summary"])["N"].sum() == facts["n_rows"]
    (compared,) = facts_of(run("compare", "a.fits", "--methods", "find", "--truth", "TRUE_ID", "--json"))
    assert compared["methods"][0]["f1"] == f1(run, "a.fits")


@pytest.mark.parametrize(
    "flaws",
    [
        {"repeats": 0.5, "repeat_offset": 0.9},
        {"repeats": 0.3, "z_step": 0.001, "dec": 90},
        {"position_step": 0.01, "ra": 0},
        {"position_step": 0.01, "z_step": 0.001},
        {"position_step": 0.002, "z_step": 0.001, "missing": 0.1},
    ],
    ids=str,
)
def test_tiles_agree_with_a_whole_run(run, monkeypatch, flaws):
    for module in (clustering, gathering, mending, sorting, survey):
        monkeypatch.setattr(module, "TASK_GALAXIES", 700)
    table = mock_table(2000, **SPECTRA, **flaws)
    table["Z_ERR"] = 0.0001
    vstack([table, table[::2]]).write("a.fits")
    whole, tiled = assert_same_in_parts(run, ["fof", "a.fits"], ["--tile-size", "0.2deg", "--jobs", 1], 1e-7)
    assert sorted(whole["notes"]) == sorted(tiled["notes"])
    assert tiled["n_repeats"] >= 1000
    assert_counts_add_up(tiled)


def test_stated_errors_grow_to_the_true_ones():
    true = mock_catalog(MockSettings(z_error=0))
    z = (true.z + np.random.default_rng(0).normal(0, 0.002, len(true.z))).round(2)
    mended = Mended.of(Galaxies((true.ra, true.dec), {"z": z, "z_err": np.full(len(z), 0.002)}), Selection(), Finder())
    for field in (mended.field, mended.as_listed):
        assert np.std((field.z - true.z) / field.z_err) == pytest.approx(1, abs=0.05)


def test_a_cluster_s_redshift_is_not_rounded(run):
    rng = np.random.default_rng(0)
    centres = np.column_stack([rng.uniform((10, 0), (13, 3), (10, 2)), 0.209 + 0.04 * np.arange(10)])
    members = rng.normal(np.repeat(centres, 150, axis=0), (0.02, 0.02, 0.015))
    table = Table(np.vstack([members, rng.uniform((10, 0, 0.1), (13, 3, 0.8), (1500, 3))]), names=("RA", "DEC", "Z"))
    table["Z"] = (table["Z"] / 2).round(2) * 2
    table.write("a.fits")
    run("find", "a.fits")
    np.testing.assert_allclose(np.sort(read("a.find.summary.ecsv")["Z"][:10]), centres[:, 2], atol=0.005)


def test_the_catalog_and_the_summary_keep_the_listed_values(run):
    rng = np.random.default_rng(0)
    centres = np.column_stack([rng.uniform((10, 0), (13, 3), (20, 2)), rng.uniform(0.05, 0.15, 20)])
    field = rng.uniform((10, 0, 0.03), (13, 3, 0.17), (1500, 3))
    members = np.repeat(centres, 80, axis=0)
    members[:, :2] += rng.normal(0, 0.03, (1600, 2))
    members[:, 2] += rng.normal(0, 250 / 299_792, 1600) * (1 + members[:, 2])
    table = Table(np.vstack([members, field]), names=("RA", "DEC", "Z"))
    table.write("clean.fits")
    for name, decimals in {"RA": 2, "DEC": 2, "Z": 3}.items():
        table[name] = table[name].round(decimals)
    table.write("rounded.fits")
    clean, rounded = (facts_of(run("find", name, "--json"))[0] for name in ("clean.fits", "rounded.fits"))
    assert "RA to 0.01 deg, Dec to 0.01 deg, z to 0.001" in " ".join(rounded["notes"])

    labelled, summary = read(rounded["output"]), read(rounded["summary"])
    assert all(np.array_equal(labelled[name], table[name]) for name in table.colnames)
    members = labelled[labelled["ID_CLUSTER"] >= 0]
    east, north = (members[name] - summary[name][members["ID_CLUSTER"]] for name in ("RA", "DEC"))
    np.testing.assert_allclose(members["SEP"], np.hypot(east * np.cos(np.radians(members["DEC"])), north), atol=1e-4)
    assert summary["SIGMA_V"][:20].mean() == pytest.approx(read(clean["summary"])["SIGMA_V"][:20].mean(), rel=0.03)


def test_a_cluster_within_one_step_of_redshift_still_has_an_error(run):
    mock_table(3000, z_error=0.004, z_step=0.02).write("field.fits")
    (facts,) = facts_of(run("fof", "field.fits", "--json"))
    summary = Table.read(facts["summary"]).filled(np.nan)
    assert np.any(summary["Z_SCATTER"] == 0) and np.all(summary["Z_ERR"] > 0)
