"""The classic methods take a survey's pieces and depths for no clusters, and clusters for no survey."""

from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table

from cluster_cli import GaussianMixture, MeanShift, SpanningTree
from cluster_cli.methods.gap import Gap
from cluster_cli.report.scores import score
from cluster_cli.sky.coverage import Coverage
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.mock import MockSettings, mock_catalog
from cluster_cli.sky.order import canonical_sample
from tests.support import real_catalog
from tests.survey_support import assert_same_in_parts

METHODS = [MeanShift(), SpanningTree(), GaussianMixture(models=("VII",))]


def coverage_of(field):
    return Coverage.of(canonical_sample(field))


def two_depths(seed, share, count=4000):
    """A square degree, and whether each galaxy is in its deep half, which lies in any direction."""
    rng = np.random.default_rng(seed)
    places, angle = rng.uniform(-0.5, 0.5, (count, 2)), rng.uniform(0, 2 * np.pi)
    is_deep = places @ [np.cos(angle), np.sin(angle)] > 0
    is_seen = is_deep | (rng.random(count) < share)
    return places[is_seen].T + np.array([[10], [0]]), is_deep[is_seen]


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
@pytest.mark.parametrize("field_fraction", [0, 0.6])
def test_two_fields_far_apart_give_what_each_does_alone(method, field_fraction):
    mocks = [
        mock_catalog(MockSettings(clusters=12, field_fraction=field_fraction, dec=dec, seed=dec)) for dec in (0, 30)
    ]
    alone = [method.fit(SkyField.of(mock.ra, mock.dec), 0).labels for mock in mocks]
    labels = method.fit(SkyField.of(*np.hstack([(mock.ra, mock.dec) for mock in mocks])), 0).labels
    together = np.split(labels, [len(alone[0])])
    assert labels.max() + 1 == pytest.approx(sum(own.max() + 1 for own in alone), rel=0.25)
    assert np.mean(labels < 0) == pytest.approx(np.mean(np.concatenate(alone) < 0), abs=0.1)
    apart, joined = (
        [score(mock.truth, own).f1 for mock, own in zip(mocks, run, strict=True)] for run in (alone, together)
    )
    assert np.mean(joined) > np.mean(apart) - 0.07


@pytest.mark.parametrize("share", [1 / 2, 1 / 3])
def test_noise_of_two_depths_has_no_more_clusters_than_even_noise(share):
    fields = [SkyField.of(*two_depths(seed, share)[0]) for seed in range(10)]
    assert sum(SpanningTree().fit(field, 0).n_clusters for field in fields) <= 3
    assert sum(GaussianMixture().fit(field, 0).n_clusters for field in fields[:3]) == 0
    assert Gap(k_max=8).fit(fields[0], 0).n_clusters == 1


@pytest.mark.parametrize("seed", range(5))
def test_the_exposure_is_the_true_depth_and_the_background_is_normalised(seed):
    places, is_deep = two_depths(seed, 1 / 3)
    field = SkyField.of(*places)
    coverage = coverage_of(field)
    expected = len(is_deep) * coverage.exposure.at(field.points) / coverage.volume
    assert np.mean(np.isclose(expected, np.where(is_deep, 4000, 4000 / 3), rtol=0.15)) > 0.96
    found = GaussianMixture().fit(field, 0)
    assert found.statistics["log_likelihood"] == pytest.approx(np.log(expected / len(is_deep)).sum())


def test_an_uneven_background_is_the_same_in_tiles(run):
    blob = np.random.default_rng(0).normal([[10.1], [0.2]], 0.02, (2, 200))
    Table(np.hstack([two_depths(0, 1 / 3)[0], blob]).T, names=["RA", "DEC"]).write("field.fits")
    command = "gmm", "field.fits", "--model", "VII"
    whole, _ = assert_same_in_parts(run, command, ("--tile-size", 0.5, "--jobs", 1), rtol=1e-6)
    assert whole["n_clusters"] == 1


def test_a_mask_shapes_the_background_and_the_references():
    def stripes(vectors):
        return (np.degrees(vectors[:, 2]) % 0.2 < 0.1).astype(float)

    field = SkyField.of(*np.random.default_rng(0).uniform(0, 0.9, (2, 8000)))
    field = replace(field.take(stripes(field.vectors) > 0), mask=stripes)
    coverage = coverage_of(field)
    assert coverage.volume == pytest.approx(0.9 * 0.5, rel=0.04)
    assert stripes(field.positions(coverage.draw(1000, np.random.default_rng(0)))).mean() > 0.995
    assert GaussianMixture().fit(field, 0).n_clusters == 0
    assert Gap(k_max=8).fit(field, 0).n_clusters == 1


@pytest.mark.parametrize("settings", [{}, {"field_fraction": 0}, {"field_fraction": 1, "galaxies": 2000}], ids=str)
def test_an_even_field_is_one_piece_of_one_depth(settings):
    mocks = [mock_catalog(MockSettings(seed=seed, **settings)) for seed in range(8)]
    assert all(coverage_of(SkyField.of(mock.ra, mock.dec)).exposure is None for mock in mocks)


def test_a_few_clusters_with_no_field_are_seldom_taken_for_pieces():
    mocks = [mock_catalog(MockSettings(clusters=3 + seed % 6, field_fraction=0, seed=seed)) for seed in range(100, 220)]
    assert np.mean([len(coverage_of(SkyField.of(mock.ra, mock.dec)).pieces) > 1 for mock in mocks]) < 0.08


@pytest.mark.parametrize("name", ["des_field.npy", "sva1_members.fits"])
def test_real_members_are_no_pieces_of_survey(name):
    path = real_catalog(f"truth/{name}")
    table = Table(np.load(path)) if name.endswith("npy") else Table.read(path)
    columns = {
        column.upper(): np.asarray(table[column], float) for column in table.colnames if column.upper() in ("RA", "DEC")
    }
    assert coverage_of(SkyField.of(columns["RA"], columns["DEC"])).exposure is None


@pytest.mark.parametrize("method", METHODS[1:], ids=lambda method: method.name)
def test_a_turn_of_the_sky_leaves_uneven_depth_alone(method):
    mocks = [
        mock_catalog(MockSettings(clusters=8, galaxies=4000, field_fraction=0.8, shallow=1.0, ra=ra, dec=dec))
        for ra, dec in [(150, 2), (0, -89)]
    ]
    fields = [SkyField.of(mock.ra, mock.dec) for mock in mocks]
    assert coverage_of(fields[0]).exposure is not None
    np.testing.assert_array_equal(*(method.fit(field, 0).labels for field in fields))
