"""From a cut-out to a giant, and the pointings that must not pass for either."""

import numpy as np
import pytest

from benchmarks import finding
from benchmarks.accuracy_real import is_one_whole_cluster
from benchmarks.hard_fields import giant_among_groups
from cluster_cli.methods.find import Finder
from cluster_cli.report.scores import score
from cluster_cli.sky.field import SkyField
from tests.methods.find.fields import blobs, drawn, find


@pytest.mark.parametrize(("count", "members"), [(1, 300), (2, 100), (3, 100), (9, 100), (3, 3000)])
def test_rich_clusters_in_an_empty_sky_are_not_a_patchy_survey(count, members):
    truth = np.repeat(np.arange(count), members)
    ra, dec = np.random.default_rng(0).normal(0.3 * np.array(np.divmod(truth, 3)), 0.02)
    found = Finder().fit(SkyField.of(ra, dec), 0)
    assert found.n_clusters == count
    assert np.mean(found.labels >= 0) > 0.97


def test_the_patches_of_a_survey_are_not_clusters():
    patch = np.repeat(np.arange(4), 150)
    ra, dec = np.random.default_rng(0).uniform(0, 0.1, (2, len(patch))) + np.divmod(patch, 2)
    assert Finder().fit(SkyField.of(ra, dec), 0).n_clusters == 0


@pytest.mark.parametrize(("count", "side"), [(200, 0.3), (300, 0.2)])
def test_a_cluster_does_not_swallow_a_small_field(count, side):
    rng = np.random.default_rng(0)
    ra, dec = np.hstack([rng.normal(side / 2, 0.02, (2, count)), rng.uniform(0, side, (2, count))])
    assert np.bincount(Finder().fit(SkyField.of(ra, dec), 0).labels + 1) == pytest.approx([count, count], rel=0.15)


def test_a_lone_rich_cluster_with_spectra():
    ra, dec, z = np.random.default_rng(0).normal([[10], [0], [0.3]], [[0.1], [0.1], [0.003]], (3, 10_000))
    found = Finder().fit(SkyField.of(ra, dec, z), 0)
    assert found.n_clusters == 1
    assert np.mean(found.labels == 0) > 0.97


@pytest.mark.parametrize(
    ("count", "members", "field", "no_z"), [(1, 60_000, 0, True), (1, 100_000, 0, False), (3, 10_000, 20_000, False)]
)
def test_clusters_of_many_thousands_come_out_whole(count, members, field, no_z):
    catalog, truth = blobs(count, members, field)
    found = find(catalog, no_z=no_z)
    assert found.n_clusters == count
    assert np.mean((found.labels >= 0) == (truth >= 0)) > 0.98
    assert found.cluster_columns[0].values == pytest.approx(members, rel=0.05)
    if field:
        assert found.parameters["field_density"] == pytest.approx(field / count, rel=0.15)


def test_small_groups_are_not_thinned_away_beside_a_giant():
    catalog, truth = blobs(1, 8000, 32_000, groups=8)
    assert score(truth, find(catalog).labels).f1 > 0.9


def test_a_giant_among_a_hundred_groups():
    galaxies, truth = giant_among_groups(60_000)
    assert finding.f1(truth, finding.find(*galaxies)) == 1


@pytest.mark.parametrize("members", [30, 100, 400])
@pytest.mark.parametrize("profile", ["nfw", "king"])
@pytest.mark.parametrize("field_fraction", [0, 0.1])
def test_a_cutout_is_one_whole_cluster(members, profile, field_fraction):
    sky = {"clusters": 1, "richness": (members, members), "z_range": (0.05, 0.05), "size": (0.6, 0.6), "cutout": 1.0}
    mock = drawn(**sky, z_error=0.0001, profile=profile, field_fraction=field_fraction, seed=members)[0]
    assert is_one_whole_cluster(finding.find(mock.ra, mock.dec, mock.z))


@pytest.mark.parametrize("use_z", [False, True])
@pytest.mark.parametrize(("pointings", "galaxies"), [(1, 400), (4, 1200), (9, 1000), (12, 4000)])
def test_round_pointings_are_not_clusters(pointings, galaxies, use_z):
    mock = drawn(field_fraction=1, galaxies=galaxies, pointings=pointings, size=(6, 6))[0]
    assert not finding.find(mock.ra, mock.dec, mock.z if use_z else None).summary


@pytest.mark.parametrize("use_z", [False, True])
def test_the_groups_in_a_strip_of_pointings_are_found(use_z):
    rng = np.random.default_rng(0)
    corners = np.column_stack([10 + 3 * np.arange(6), np.zeros(6), np.full(6, 0.2)])
    field = np.repeat(corners, 300, axis=0) + rng.uniform(0, [1, 1, 0.4], (1800, 3))
    groups = rng.normal(np.repeat(corners + rng.uniform(0.1, [0.9, 0.9, 0.3], (6, 3)), 25, axis=0), 0.015)
    result = finding.find(*np.vstack([field, groups]).T[: 2 + use_z])
    assert finding.f1(np.repeat(np.arange(-1, 6), [1800, *[25] * 6]), result) == 1


def test_a_table_of_members_over_a_wide_sky():
    mock = drawn(clusters=40, richness=(15, 80), field_fraction=0, size=(12, 12), lumpiness=0.2)[0]
    assert finding.mock_f1(mock, use_z=False) >= 0.98
