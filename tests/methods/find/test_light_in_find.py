import numpy as np
import pytest
from scipy import stats

from cluster_cli import Finder, cluster
from cluster_cli.methods.find.light import Gaussian, Mark
from cluster_cli.report.scores import score
from cluster_cli.sky.mock import SurveySettings, mock_survey


@pytest.fixture(scope="module")
def survey():
    mock = mock_survey(SurveySettings(size=(3, 3), mag_limit=19.8, z_error=0.01))
    return mock, {"RA": mock.ra, "DEC": mock.dec, "Z": mock.z, "MAG": mock.mag, "TINT": mock.colour}


def labels(table, finder=None, **reading):
    return np.asarray(cluster(table, finder or Finder(min_members=2), **reading).catalog["ID_CLUSTER"])


@pytest.fixture(scope="module")
def without_light(survey):
    return labels(survey[1], no_mag=True)


def test_magnitudes_and_then_colours_find_more_true_groups(survey, without_light):
    mock, table = survey
    none, mags, both = (
        score(mock.truth, found, 2).f1 for found in (without_light, labels(table), labels(table, colour="TINT"))
    )
    assert none < mags < both


def test_a_useless_column_drops_out(survey, without_light):
    mock, table = survey
    shuffled = labels({**table, "MAG": np.random.default_rng(0).permutation(mock.mag)})
    assert score(mock.truth, shuffled, 2).f1 > score(mock.truth, without_light, 2).f1 - 0.02


def test_galaxies_with_no_magnitude_are_still_placed(survey, without_light):
    mock, table = survey
    is_blank = np.arange(len(mock.mag)) % 3 == 0
    found = labels({**table, "MAG": np.where(is_blank, 99, mock.mag)})
    assert np.mean(found[is_blank] >= 0) == pytest.approx(np.mean(without_light[is_blank] >= 0), rel=0.2)


def test_a_saved_model_keeps_what_light_said(survey, tmp_path):
    result = cluster(survey[1], Finder(save_model=True), colour="TINT")
    (model,) = (path for path in result.write(out_dir=tmp_path) if path.suffix == ".json")
    assert np.array_equal(labels(survey[1], Finder(load_model=model), colour="TINT"), result.catalog["ID_CLUSTER"])


def test_scores_are_normal_at_every_redshift_under_a_flux_limit():
    rng = np.random.default_rng(0)
    log_z = rng.uniform(0.05, 0.4, 20_000)
    brightness = 10 * log_z + rng.exponential(1 - log_z)
    scores = Mark.of(brightness, log_z).scores(brightness, log_z)
    for shell in np.split(scores[np.argsort(log_z)], 4):
        assert stats.kstest(shell, "norm").statistic < 0.04


def test_a_density_of_scores_holds_one_galaxy():
    scores = np.linspace(-8, 8, 2001)
    assert np.trapezoid(Gaussian(1.2, 0.6).density(scores) * stats.norm.pdf(scores), scores) == pytest.approx(1)
