import json

import numpy as np
import pytest
from astropy.table import Table
from scipy.spatial.distance import pdist

from cluster_cli.methods.gap import Gap, Randoms
from cluster_cli.methods.gap.dispersion import Clusterer
from cluster_cli.methods.gap.pair_distances import METRICS
from cluster_cli.methods.gap.rules import RULES, Curve
from cluster_cli.sky.field import SkyField, TableField
from cluster_cli.sky.mock import MockSettings, mock_catalog
from cluster_cli.sky.sphere import normalised, ra_dec
from tests.support import DATA, classic, real_catalog


def grid_of_blobs(side, members=25):
    centres = 10.0 * np.indices((side, side)).reshape(2, -1).T
    return np.random.default_rng(0).normal(np.repeat(centres, members, axis=0))


def median_k(field, **settings):
    """Along a plateau the pick varies with the seed. A curve that still rises counts at its end."""
    curves = [Gap(**settings).curve(field, seed) for seed in range(5)]
    return np.median([curve.pick(None) or curve.k[-1] for curve in curves])


def chosen_k(field, **settings):
    return Gap(**settings).curve(field, 0).pick(settings.get("rule"))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("count", "tolerance"), [(300, 1e-12), (6000, 5e-3)])
def test_dispersion_is_the_sum_over_pairs(metric, count, tolerance):
    points = np.sort(np.random.default_rng(0).normal(size=(count, 2)), axis=0)
    labels = np.append(np.arange(count - 1) % 3, 3)
    expected = sum(pdist(points[labels == k], metric).sum() / np.sum(labels == k) for k in range(4))
    assert Clusterer("kmeans", metric).within(points, labels) == pytest.approx(expected, rel=tolerance)


def test_each_rule_on_a_curve_where_they_all_differ():
    gap = np.array([0.0, 0.50, 0.58, 0.64, 0.60, 0.95, 1.0, 0.7, 0.6])
    spread = 0.1 / np.sqrt(1.5)  # Two references, so the error is 0.1.
    curve = Curve(np.arange(1, 10), -gap, np.array([[spread] * 9, [-spread] * 9]))
    picks = {rule: curve.pick(rule) for rule in RULES}
    assert picks == {"tibshirani": 2, "first-se": 3, "first-max": 4, "global-se": 6, "global-max": 7}


def test_ruspini_curve_matches_clusgap():
    """R's cluster 2.1.4, with 500 references; it halves W, which cancels in the gap."""
    curve = Gap(k_max=5, references=150, reference="box").curve(TableField.of(classic("ruspini")), 0)
    np.testing.assert_allclose(curve.log_w[:4] - np.log(2), [11.713307, 10.707033, 10.147678, 8.770365], atol=1e-6)
    np.testing.assert_allclose(curve.gap, [-0.099, 0.218, 0.359, 1.357, 1.320], atol=0.025)
    np.testing.assert_allclose(curve.error, [0.075, 0.082, 0.074, 0.078, 0.073], atol=0.015)


@pytest.mark.parametrize(
    ("name", "scale", "k"), [("faithful", "none", 2), ("faithful", "std", 2), ("ruspini", "none", 4)]
)
def test_classic_data(name, scale, k):
    assert chosen_k(TableField.of(classic(name), scale=scale)) == k


def test_nine_blobs_need_the_default_rule():
    result = Gap().fit(TableField.of(grid_of_blobs(3)), 0)
    assert result.n_clusters == 9
    assert result.statistics["picks"]["tibshirani"] == 1
    assert "The rules disagree" in result.notes[-1]


def test_the_range_grows_and_then_closes_in():
    assert chosen_k(TableField.of(grid_of_blobs(6, members=12)), references=8, restarts=20) == 36


def test_a_higher_peak_past_the_first_range_overturns_an_early_one():
    rng = np.random.default_rng(0)
    groups = np.array([[0, 0], [300, 0], [0, 300]])[:, None] + np.indices((5, 5)).reshape(2, -1).T
    field = TableField.of(rng.normal(np.repeat(groups.reshape(-1, 2), 9, axis=0), 0.01))
    assert Gap(k_max=33).curve(field, 0).pick(None) == 3
    assert Gap().curve(field, 0).pick(None) == 75


@pytest.mark.parametrize("seed", range(6))
def test_uniform_noise_is_one_cluster(seed):
    assert chosen_k(SkyField.of(*np.random.default_rng(seed).random((2, 300)))) == 1


def test_the_end_of_the_range_is_not_an_answer():
    result = Gap(k_max=8).fit(TableField.of(grid_of_blobs(3)), 0)
    assert result.statistics["still_rising"]
    assert result.statistics["picks"]["global-se"] is None
    assert result.unconverged.all()
    assert "still rising at K = 8" in result.notes[0]


@pytest.mark.parametrize(
    "settings", [{"method": "gmm"}, {"method": "mst"}, {"metric": "euclidean"}, {"reference": "hull"}]
)
def test_other_clusterers_distances_and_references(settings):
    assert Gap(k_max=7, references=6, **settings).fit(TableField.of(grid_of_blobs(2)), 0).n_clusters == 4


def test_randoms_tell_a_surveys_shape_from_clustering():
    places = np.random.default_rng(0).random((12_000, 2))
    places = places[np.abs(places[:, 0] - 0.5) > 0.25]
    field = SkyField.of(*places[:400].T)
    assert chosen_k(field, reference="box") > 1
    assert chosen_k(field, reference=Randoms(places[400:])) == 1


def test_on_the_sphere_a_ring_is_an_outline_and_clumps_are_clusters():
    rng = np.random.default_rng(0)
    assert chosen_k(SkyField.of(rng.uniform(0, 360, 1500), rng.uniform(-45, -35, 1500)), k_max=12) == 1
    clumps = normalised(rng.normal(np.repeat(normalised(rng.normal(size=(5, 3))), 80, axis=0), 0.02))
    assert chosen_k(SkyField.of(*ra_dec(clumps))) == 5


def test_a_real_field():
    table = np.load(real_catalog("truth/des_field.npy"))
    assert 18 <= median_k(SkyField.of(table["RA"], table["DEC"])) <= 36


@pytest.mark.parametrize(("richness", "radius"), [((4, 30), 0.15), ((200, 3000), 15.0)])
def test_mocks_of_other_sizes(richness, radius):
    mock = mock_catalog(MockSettings(field_fraction=0, richness=richness, radius=radius))
    assert 15 <= median_k(SkyField.of(mock.ra, mock.dec), references=6) <= 36


def test_command_writes_the_curve(run, tmp_path):
    Table(np.random.default_rng(0).uniform(0, 160, (900, 2)), names=["x", "y"]).write(tmp_path / "randoms.fits")
    done = run("gap", DATA / "ruspini.csv", "--columns", "x,y", "--k-max", 8, "--reference", "randoms.fits", "--json")
    assert json.loads(done.stdout)["parameters"]["reference"] == "randoms.fits"
    curve = Table.read(tmp_path / "ruspini.gap.gap.ecsv")
    assert list(curve["K"]) == list(range(1, 9))
    assert "global-se" in curve["RULES"][3]
    assert len(Table.read(tmp_path / "ruspini.gap.summary.ecsv")) == 4


@pytest.mark.parametrize(
    ("gap", "plausible"),
    [
        ([0.0, 0.2, 1.0, 0.5, 0.4], (3, 3)),
        ([0.0, 0.7, 0.95, 1.0, 0.6, 0.7, 0.65], (2, 6)),
        ([0.0, 1.0, 0.95, 0.9, 0.92], (2, None)),
    ],
)
def test_the_range_holds_every_k_that_is_as_good_within_the_errors(gap, plausible):
    spread = np.full(len(gap), 0.1 / np.sqrt(1.5))  # The error is 0.1, and twice that of a difference 0.28.
    curve = Curve(np.arange(1, len(gap) + 1), -np.array(gap), np.array([spread, -spread]))
    assert curve.plausible("global-se") == plausible


def test_the_range_is_told_and_recorded(run, tmp_path):
    Table(grid_of_blobs(3), names=["x", "y"]).write(tmp_path / "blobs.fits")
    command = "gap", "blobs.fits", "--columns", "x,y", "--k-max", 25
    parameters = json.loads(run(*command, "--json").stdout)["parameters"]
    least, most = parameters["k_range"]
    assert least <= parameters["k"] == 9 < most
    assert f"between {least} and {most}" in run(*command, "--overwrite").stderr
    assert "k_range" in (tmp_path / "blobs.gap.summary.ecsv").read_text()
