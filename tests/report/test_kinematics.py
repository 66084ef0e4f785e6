import numpy as np
import pytest
from astropy.table import Table
from scipy.optimize import minimize_scalar

from cluster_cli.catalog.schema import by_name
from cluster_cli.methods.clustering import Clustering
from cluster_cli.methods.find import Finder
from cluster_cli.report.grouped import Grouped
from cluster_cli.report.kinematics import kinematics
from cluster_cli.report.summary import summarise
from cluster_cli.sky.cosmology import LIGHT_SPEED
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.mock import MockSettings, mock_catalog
from tests.survey_support import facts_of


def measured(speeds, errors=None, photometric=False):
    """A cluster a row, at rest."""
    rows = Grouped(np.arange(speeds.size), np.full(len(speeds), speeds.shape[1]))
    z_err = None if errors is None else errors.ravel() / LIGHT_SPEED
    return kinematics(speeds.ravel() / LIGHT_SPEED, z_err, rows, photometric)


def restricted_deviance(sigma, speeds, errors):
    weights = 1 / (sigma**2 + errors**2)
    residuals = speeds - np.average(speeds, weights=weights)
    return weights @ residuals**2 - np.log(weights).sum() + np.log(weights.sum())


@pytest.mark.parametrize("members", [4, 12, 60])
def test_the_dispersion_maximises_the_likelihood(members):
    rng = np.random.default_rng(members)
    errors = rng.choice([0, 20, 150, 500], (60, members))
    speeds = rng.normal(0, np.hypot(300, errors))
    found = measured(speeds, errors)
    assert np.isfinite(found.sigma_v).mean() > 0.7
    for row in np.flatnonzero(np.isfinite(found.sigma_v)):
        best = minimize_scalar(restricted_deviance, bounds=(1, 2000), args=(speeds[row], errors[row])).x
        assert found.sigma_v[row] * (1 + found.z[row]) == pytest.approx(best, rel=2e-3)


@pytest.mark.parametrize("members", [3, 6, 40])
@pytest.mark.parametrize("errors", [None, (30, 250)])
def test_errors_hold_the_truth_two_times_in_three(members, errors):
    rng = np.random.default_rng(0)
    errors = errors and rng.choice(errors, (4000, members))
    found = measured(rng.normal(0, np.hypot(400, 0 if errors is None else errors), (4000, members)), errors)
    has_sigma = np.isfinite(found.sigma_v)
    assert np.mean(np.abs(found.z) < found.z_err) == pytest.approx(0.68, abs=0.04)
    assert np.mean((np.abs(found.sigma_v - 400) < found.sigma_v_err)[has_sigma]) == pytest.approx(0.7, abs=0.08)


def test_photometric_members_give_no_dispersion_unless_three_have_spectra():
    speeds = np.tile([-300.0, 0, 400, 900, -1500, 2000], (3, 1))
    errors = np.array([[10, 10, 10, 700, 700, 700], [10, 10, 700, 700, 700, 700], [10, 10, 10, *[np.nan] * 3]])
    found = measured(speeds, errors, photometric=True)
    assert found.n_z.tolist() == [3, 6, 3]
    np.testing.assert_allclose(found.sigma_v, np.std(speeds[0, :3], ddof=1) * np.array([1, np.nan, 1]), 1e-3)


def test_one_shared_redshift_is_one_measurement():
    assert measured(np.full((1, 9), 5e4), np.full((1, 9), 3000.0)).z_err * LIGHT_SPEED == pytest.approx([3000])
    assert np.isnan(measured(np.full((1, 9), 5e4)).z_err).all()


def test_galaxies_that_approach_us_count(run):
    rng = np.random.default_rng(0)
    cz = rng.normal(900, 750, 300).clip(-1400)
    Table([*rng.normal([[187], [12]], 1, (2, 300)), cz, np.full(300, 30.0)], names=("ra", "dec", "cz", "e_cz")).write(
        "v.csv"
    )
    (facts,) = facts_of(run("kmeans", "v.csv", "-k", 1, "--json"))
    assert Table.read(facts["summary"])["SIGMA_V"][0] == pytest.approx(cz.std(), rel=0.01)


@pytest.mark.parametrize("z_error", [1e-4, 0.015])
def test_z_err_holds_the_true_redshift_of_two_found_clusters_in_three(z_error):
    mock = mock_catalog(MockSettings(clusters=200, richness=(20, 80), z_error=z_error))
    field = SkyField.of(mock.ra, mock.dec, mock.z, mock.z_err)
    found = Finder().fit(field, 0)
    summary = by_name(summarise(field, found).columns)
    hosts = np.array([np.bincount(mock.truth[found.labels == label] + 1).argmax() - 1 for label in summary["ID"]])
    is_held = (np.abs(summary["Z"] - mock.clusters.z[hosts]) < summary["Z_ERR"])[hosts >= 0]
    assert len(is_held) > 150
    assert is_held.mean() == pytest.approx(0.68, abs=0.08)


@pytest.mark.parametrize(("lumpiness", "least", "most"), [(0, 0.63, 0.75), (0.3, 0.47, 0.75)])
def test_z_err_grows_with_subclumps_and_not_without(lumpiness, least, most):
    settings = MockSettings(clusters=500, richness=(100, 400), field_fraction=0, z_error=1e-4, lumpiness=lumpiness)
    mock = mock_catalog(settings)
    summary = by_name(summarise(SkyField.of(mock.ra, mock.dec, mock.z), Clustering(mock.truth)).columns)
    assert least < np.mean(np.abs(summary["Z"] - mock.clusters.z) < summary["Z_ERR"]) < most


@pytest.mark.parametrize("members", [5, 12, 40])
def test_equal_errors_come_off_the_sample_variance_of_every_cluster(members):
    """The fit then lands on the answer in one step, and rounding decides which way the next one points."""
    z, error = 0.2 + np.random.default_rng(0).normal(0, 0.001, (2000, members)), 0.0003
    rows = Grouped(np.arange(z.size), np.full(len(z), members))
    found = kinematics(z.ravel(), np.full(z.size, error), rows, False)
    expected = (z.var(axis=1, ddof=1) - error**2) * (LIGHT_SPEED / (1 + found.z)) ** 2
    is_measured = np.isfinite(found.sigma_v)
    assert is_measured.mean() > 0.9
    np.testing.assert_allclose(found.sigma_v[is_measured] ** 2, expected[is_measured], rtol=1e-3)
