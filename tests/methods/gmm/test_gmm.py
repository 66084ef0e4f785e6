"""Reference values are from mclust (Scrucca, Fraley, Murphy and Raftery) at a tolerance of 1e-10."""

import json
from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table
from scipy.stats import multivariate_normal
from sklearn.metrics import adjusted_rand_score

from cluster_cli.errors import ClusterError
from cluster_cli.kernels.threads import using_threads
from cluster_cli.methods.gmm import GaussianMixture
from cluster_cli.methods.gmm.mixture import MODELS
from cluster_cli.report.scores import score
from cluster_cli.sky.field import SkyField, TableField
from cluster_cli.sky.mock import MockSettings, mock_catalog
from tests.support import DATA, classic, partition, real_catalog

FAITHFUL = TableField.of(classic("faithful"))
# Log-likelihood and degrees of freedom at K = 2, and the log-likelihood at K = 3.
MCLUST = {
    "EII": (-1709.681373, 6, -1663.539601),
    "VII": (-1709.529282, 7, -1637.434418),
    "EEI": (-1157.680012, 7, -1133.455400),
    "VEI": (-1152.880196, 8, -1132.666844),
    "EVI": (-1153.885568, 8, -1132.422440),
    "VVI": (-1147.806353, 9, -1131.818536),
    "EEE": (-1140.186759, 8, -1126.315928),
    "VEE": (-1136.259854, 9, -1124.528183),
    "EVE": (-1136.910261, 9, -1124.831852),
    "VVE": (-1132.112642, 10, -1122.796846),  # at K = 2 the true maximum; mclust stops at -1132.187446
    "EEV": (-1139.331599, 9, -1126.163267),
    "VEV": (-1134.679204, 10, -1122.549392),
    "EVV": (-1135.769904, 10, -1125.660887),
    "VVV": (-1130.263960, 11, -1127.071669),
}


def table(clustering, name):
    return {column.name: column.values for column in clustering.tables[name]}


def mock_field(**settings):
    mock = mock_catalog(MockSettings(**settings))
    return SkyField.of(mock.ra, mock.dec), mock.truth


def blobs(centres, size, sigma=1.0, seed=0):
    centres = np.array(centres, float)
    truth = np.repeat(np.arange(len(centres)), size)
    return centres[truth] + np.random.default_rng(seed).normal(0, sigma, (len(truth), centres.shape[1])), truth


def test_old_faithful_is_three_equal_ellipses_under_two_peaks(run):
    names = (DATA / "faithful.csv").read_text().splitlines()[0].replace('"', "")
    result = run("gmm", DATA / "faithful.csv", "--columns", names, "--json", "--responsibilities", "r.ecsv")
    report = json.loads(result.stdout)
    assert (report["model"], report["n_clusters"], report["n_modes"]) == ("EEE", 3, 2)
    assert report["bic"] == pytest.approx(-2314.296, abs=1e-3)
    assert report["log_likelihood"] == pytest.approx(-1126.3159, abs=1e-4)
    assert list(Table.read(report["summary"])["N"]) == [134, 97, 41]

    grid = Table.read("faithful.gmm.bic.ecsv")
    assert {(k, model) for k in range(1, 6) for model in MODELS} <= set(zip(grid["K"], grid["MODEL"], strict=True))
    assert grid["BIC"].max() == report["bic"]
    assert grid["ICL"][grid["BIC"].argmax()] == pytest.approx(-2358.38, abs=0.05)
    modes = Table.read("faithful.gmm.modes.ecsv")
    peaks = np.column_stack([modes[f"CENTRE_{name}"] for name in names.split(",")])
    assert peaks == pytest.approx(np.array([[4.4488, 80.762], [2.0376, 54.491]]), rel=1e-3)

    labelled, shares = Table.read(report["output"]), Table.read("r.ecsv")
    shares = np.column_stack([shares[f"P_{component}"] for component in range(3)])
    assert shares.sum(axis=1) == pytest.approx(1)
    assert np.array_equal(shares.argmax(axis=1), labelled["ID_CLUSTER"])
    assert shares.max(axis=1) == pytest.approx(labelled["PMEM"].data)
    assert 1 - shares.max(axis=1) == pytest.approx(labelled["UNCERTAINTY"].data, abs=1e-6)


@pytest.mark.parametrize("model", MODELS)
def test_every_model_reaches_mclusts_likelihood(model):
    at_two, freedom, at_three = MCLUST[model]
    two, three = (GaussianMixture(k, (model,)).fit(FAITHFUL, 0).statistics for k in (2, 3))
    assert (two["log_likelihood"], two["df"]) == (pytest.approx(at_two, abs=1e-5), freedom)
    assert three["log_likelihood"] > at_three - 1e-4


def test_icl_prefers_two_components_and_merging_gives_two_clusters():
    by_icl = GaussianMixture((1, 4), criterion="icl").fit(FAITHFUL, 0)
    assert (by_icl.statistics["model"], by_icl.n_clusters) == ("VVE", 2)
    merged = GaussianMixture(3, ("EEE",), merge_modes=True).fit(FAITHFUL, 0)
    assert np.bincount(merged.labels).tolist() == [175, 97]
    assert table(merged, "components")["ID_CLUSTER"].tolist() == [0, 0, 1]
    assert np.median(merged.membership) > 0.999


def test_the_range_grows_by_itself_but_a_given_one_says_when_it_ends_too_soon():
    points, truth = blobs(np.mgrid[:6, :7].reshape(2, -1).T * 12, 25)
    found = GaussianMixture(models=("EII", "VII")).fit(TableField.of(points), 0)
    assert partition(found.labels) == partition(truth)
    assert table(found, "bic")["K"].max() > 42
    short = GaussianMixture((38, 40), ("VII",)).fit(TableField.of(points), 0)
    assert table(short, "bic")["K"].tolist() == [38, 39, 40]
    assert "largest tried" in short.notes[0]


def test_the_des_field_with_no_options():
    catalog = np.load(real_catalog("truth/des_field.npy"))
    found = GaussianMixture().fit(SkyField.of(catalog["RA"], catalog["DEC"]), 0)
    assert found.statistics["bic"] >= 3643.2
    assert score(catalog["MEM_MATCH_ID"], found.labels).f1 >= 0.85


@pytest.mark.parametrize("settings", [{"radius": 0.1}, {"radius": 10}, {"clusters": 240}, {"richness": (200, 3000)}])
def test_defaults_hold_at_other_scales_and_counts(settings):
    field, truth = mock_field(field_fraction=0, **settings)
    found = GaussianMixture().fit(field, 0)
    assert not found.parameters["background"]
    assert score(truth, found.labels).f1 >= 0.85


def test_field_galaxies_get_a_background_unasked_and_seeds_agree():
    field, truth = mock_field(clusters=8)
    first, second = (GaussianMixture().fit(field, seed) for seed in (0, 1))
    assert np.mean(first.labels < 0) == pytest.approx(np.mean(truth < 0), abs=0.1)
    assert score(truth, first.labels).f1 >= 0.75
    assert first.statistics["bic"] == pytest.approx(second.statistics["bic"], abs=0.5)


def test_with_redshifts_the_background_follows_their_distribution(run):
    run("mock", "field.fits", "--clusters", 8)
    report = json.loads(run("gmm", "field.fits", "--use-z", "--model", "VEI", "--json").stdout)
    assert report["n_field"] / report["n_rows"] == pytest.approx(0.6, abs=0.05)
    assert 7 <= report["n_clusters"] <= 10


def test_a_uniform_field_has_no_clusters():
    found = GaussianMixture().fit(mock_field(field_fraction=1, galaxies=1500)[0], 0)
    assert (found.n_clusters, found.statistics["n_modes"]) == (0, 0)


def test_the_background_keeps_field_galaxies_from_inflating_clusters():
    members, _ = blobs([[20, 20], [70, 60]], 200)
    field = TableField.of(np.vstack([members, np.random.default_rng(1).uniform(0, 100, (1000, 2))]))
    found = GaussianMixture(2, ("VII",), background=True, responsibilities=True).fit(field, 0)
    assert table(found, "components")["SIGMA_MAJOR"] == pytest.approx([1, 1], abs=0.1)
    *_, background = found.galaxy_tables["responsibilities"]
    assert (background.name, background.values.sum()) == ("P_FIELD", pytest.approx(1000, abs=15))
    assert found.membership[found.labels < 0].max() <= 0.5


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_a_pile_of_repeats_never_wins_a_component_in_any_unit(unit):
    points, _ = blobs([[0, 0], [10, 0]], 150)
    field = TableField.of(np.vstack([points, [[1.0, 1.0]] * 6]) * unit)
    found = GaussianMixture((1, 4), ("VII", "VVV")).fit(field, 0)
    assert table(found, "components")["SIGMA_MINOR"].min() > 0.05 * unit
    assert not found.degenerate.any()


def test_clusters_an_arcsecond_wide_are_not_taken_for_collapse():
    points, truth = blobs([[10, 0], [11, 0.5], [10.5, 1]], 60, sigma=1 / 3600)
    found = GaussianMixture(3, ("VVV",)).fit(SkyField.of(*points.T), 0)
    assert partition(found.labels) == partition(truth)
    assert table(found, "components")["SIGMA_MAJOR"] * 3600 == pytest.approx([1, 1, 1], abs=0.25)


def test_a_k_that_can_only_collapse_is_fitted_and_flagged():
    found = GaussianMixture(3, ("VVV",)).fit(TableField.of(np.repeat([[0, 0], [1, 0], [0, 1]], 20, axis=0)), 0)
    assert found.degenerate.tolist() == [True] * 3


def test_the_likelihood_is_per_square_degree():
    points, _ = blobs([[40, 0]], 300, sigma=0.05)
    found = GaussianMixture(1, ("VVV",)).fit(SkyField.of(*points.T), 0)
    expected = multivariate_normal(points.mean(axis=0), np.cov(points.T, bias=True)).logpdf(points).sum()
    assert found.statistics["log_likelihood"] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("other", [(2, 61), (200, -30)], ids=["narrow", "wide"])
def test_ellipses_are_in_degrees_and_east_of_north(other):
    along, across = np.random.default_rng(0).normal(0, [[0.2], [0.05]], (2, 3000))
    angle = np.radians(30)
    dec = 60 + along * np.cos(angle) - across * np.sin(angle)
    ra = (along * np.sin(angle) + across * np.cos(angle)) / np.cos(np.radians(dec))
    ra, dec = np.vstack([np.column_stack([ra, dec]), blobs([other], 300, 0.05)[0]]).T
    found = GaussianMixture(2, ("VVV",)).fit(SkyField.of(ra, dec), 0)
    ellipse = {name: values[0] for name, values in table(found, "components").items()}
    assert (ellipse["SIGMA_MAJOR"], ellipse["SIGMA_MINOR"]) == pytest.approx((0.2, 0.05), rel=0.04)
    assert ellipse["PA"] == pytest.approx(30, abs=1)
    assert found.statistics["df"] == 11


def test_clusters_all_over_the_sky():
    field, truth = mock_field(galaxies=6000, clusters=20, size=(360, 180))
    scores = score(truth, GaussianMixture().fit(field, 0).labels)
    assert scores.completeness == 1
    assert scores.ari > 0.99


def test_a_large_catalog_is_searched_on_a_sample_and_finished_on_all_at_any_thread_count():
    points, truth = blobs([[0, 0], [20, 0], [0, 20]], 40_000)
    method, field = GaussianMixture(3, ("VII", "VVV")), TableField.of(points)
    found = method.fit(field, 0)
    with using_threads(1):
        assert method.fit(field, 0).statistics == found.statistics
    centres = sorted(field.positions(found.centres).tolist())
    assert centres == pytest.approx(np.array(sorted(points[truth == i].mean(axis=0).tolist() for i in range(3))))


@pytest.mark.parametrize("model", ["VVV", "EEE", "VVI", "VII"])
def test_the_bayesian_mixture_empties_spare_components_in_any_unit(model):
    points, truth = blobs([[0, 0], [300, 0], [300, 12]], 100)
    method = GaussianMixture(8, (model,), bayesian=True)
    for unit in (1e-5, 1e3):
        assert partition(method.fit(TableField.of(points * unit), 0).labels) == partition(truth)
    assert replace(method, k=None).fit(TableField.of(points[:1]), 0).n_clusters == 1


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ("-k 0", "-k"),
        ("-k 5:2", "MIN:MAX"),
        ("-k 1:1000000000", "50,000"),
        ("-k many", "MIN:MAX"),
        ("--model XYZ", "VVV"),
        ("--bayesian --model VEV", "--model"),
        ("--bayesian --background", "--background"),
    ],
)
def test_impossible_options_are_refused(run, options, remedy):
    result = run("gmm", DATA / "fof_toy.csv", *options.split())
    assert result.exit_code == 2
    assert remedy in result.stderr


def test_what_the_data_cannot_give_is_refused():
    line = TableField.of(np.outer(np.arange(30_000), [1, 2]))
    with pytest.raises(ClusterError, match="--background"):
        GaussianMixture(2, background=True).fit(line, 0)
    with pytest.raises(ClusterError, match="--responsibilities"):
        GaussianMixture(10_000, responsibilities=True).fit(line, 0)


def test_a_given_k_finds_every_blob_in_ten_columns():
    rng = np.random.default_rng(0)
    centres, hosts = rng.normal(0, 2, (8, 10)), rng.integers(8, size=60_000)
    result = GaussianMixture(8, ("VVV",)).fit(TableField.of(rng.normal(centres[hosts])), 0)
    assert adjusted_rand_score(hosts, result.labels) > 0.97
