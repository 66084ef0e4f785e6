from dataclasses import replace

import numpy as np
import pytest
from astropy import units as u
from astropy.cosmology import Planck18
from colossus.cosmology import cosmology
from colossus.lss.mass_function import massFunction
from scipy import integrate, stats
from scipy.spatial import KDTree

from cluster_cli.sky.mock import SurveySettings, mock_survey
from cluster_cli.sky.mock.occupation import Occupation
from cluster_cli.sky.mock.survey import _nfw_radii
from cluster_cli.sky.sphere import unit_vectors

SETTINGS = SurveySettings(size=(20, 20), dec=0, mag_limit=18.5, z_range=(0.05, 0.2), z_error=0, ellipticity=0)


@pytest.fixture(scope="module")
def survey():
    return mock_survey(SETTINGS)


def test_a_halo_has_one_mass_and_at_most_one_central(survey):
    hosts = survey.truth[survey.truth >= 0]
    assert np.bincount(hosts, survey.is_central[survey.truth >= 0]).max() == 1
    assert len({*zip(hosts, survey.log_mass[survey.truth >= 0], strict=True)}) == len({*hosts})
    assert np.all(np.diff(survey.clusters.richness) <= 0)
    assert 18.49 < survey.mag.max() < 18.5
    assert 0.15 < np.mean(~survey.is_central) < 0.4


@pytest.mark.parametrize("least", [12.8, 13.6])
def test_masses_follow_tinker_s_function_of_m200c(survey, least):
    h = cosmology.setCosmology("planck18", persistence="").h
    masses, edges = np.logspace(least, 15.6, 200), np.linspace(0.05, 0.2, 7)
    volumes = np.diff(Planck18.comoving_volume(edges).value) * 398 / 41253
    densities = [
        integrate.trapezoid(massFunction(masses * h, z, mdef="200c", model="tinker08", q_out="dndlnM"), np.log(masses))
        for z in edges[1:] - 0.0125
    ]
    expected = volumes @ densities * h**3
    assert np.sum(survey.is_central & (survey.log_mass > least)) == pytest.approx(expected, rel=0.12)


def test_satellites_fill_their_extent_and_move_virially(survey):
    rows = np.flatnonzero(~survey.is_central & (survey.truth >= 0))
    host, mass = survey.truth[rows], 10 ** survey.log_mass[rows]
    z = survey.clusters.z[host]
    speed = (survey.z[rows] - z) / (1 + z) * 299792.458
    munari = 1177 * (Planck18.H(z).value / 100 * mass / 1e15) ** 0.364
    assert np.std(speed / munari) == pytest.approx(1, abs=0.03)
    r200 = np.cbrt(mass * u.Msun / (800 / 3 * np.pi * Planck18.critical_density(z))).to_value("Mpc")
    angle = np.linalg.norm(unit_vectors(survey.ra[rows], survey.dec[rows]) - survey.clusters.centre[host], axis=1)
    radii = angle * Planck18.angular_diameter_distance(z).value / (SETTINGS.extent * r200)
    assert 0.93 < np.percentile(radii, 99.5) < 1.02


def test_radii_are_nfw():
    def enclosed(r):
        return np.log1p(4 * r) - 4 * r / (1 + 4 * r)

    radii = _nfw_radii(np.full(5000, 4.0), 1.5, np.random.default_rng(0))
    assert stats.kstest(radii, lambda r: enclosed(r) / enclosed(1.5)).pvalue > 0.01


def test_satellites_are_schechter():
    occupation, mass = Occupation(replace(SETTINGS, faint_slope=-0.5)), np.full(5000, 14.0)
    knee = occupation.central_light(mass)[0] + np.log10(SETTINGS.satellite_light)
    shares = 10 ** (occupation.satellite_lights(mass, knee - 1, np.random.default_rng(0)) - knee)
    schechter = stats.gamma(0.5)
    assert stats.kstest(shares, lambda x: 1 - schechter.sf(x) / schechter.sf(0.1)).pvalue > 0.01


def test_central_light_follows_mass_with_its_scatter(survey):
    rows = survey.is_central & (survey.log_mass > 13)
    light = -0.4 * (survey.mag - Planck18.distmod(survey.z).value - SETTINGS.k_correction * survey.z)[rows]
    line = stats.linregress(survey.log_mass[rows], light)
    assert line.slope == pytest.approx(0.27, abs=0.04)
    assert np.std(light - line.slope * survey.log_mass[rows]) == pytest.approx(0.16, abs=0.015)


def test_clusters_have_a_red_sequence(survey):
    near = abs(survey.z - 0.15) < 0.01
    members, field = (survey.colour[near & rows] for rows in (survey.log_mass > 14, survey.truth < 0))
    assert np.mean(members < 1.05) < 0.5 * np.mean(field < 1.05)  # the blue share
    assert stats.iqr(members) < 0.5 * stats.iqr(field)


def test_haloes_are_clustered(survey):
    def neighbours(mock):
        z = mock.z[mock.is_central]
        tree = KDTree(unit_vectors(mock.ra, mock.dec)[mock.is_central] * Planck18.comoving_distance(z).value[:, None])
        return np.diff(tree.count_neighbors(tree, [4, 8]))[0] / len(z) ** 2

    # Real galaxies' correlation is about 1 there.
    assert 1.5 < neighbours(survey) / neighbours(mock_survey(replace(SETTINGS, clustering=0))) < 3


def test_flaws_keep_each_galaxy_s_light():
    flawed = mock_survey(SurveySettings(size=(2, 2), repeats=0.3, masked=0.2, holes=2, cutout=2))
    assert np.isin(flawed.mag[flawed.is_repeat], flawed.mag[~flawed.is_repeat]).all()
    assert np.mean(flawed.is_repeat) == pytest.approx(0.3 / 1.3, abs=0.08)
    assert np.all(flawed.window.coverage(unit_vectors(flawed.ra, flawed.dec)[~flawed.is_repeat]) == 1)
    np.testing.assert_allclose(flawed.clusters.centre[0], unit_vectors(np.array([150.0]), np.array([2.0]))[0])
