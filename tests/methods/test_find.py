import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from sklearn.metrics import adjusted_rand_score

from cluster_cli.errors import UsageError
from cluster_cli.kernels.threads import using_threads
from cluster_cli.methods.find import Finder
from cluster_cli.methods.find.constants import LEARNING_GALAXIES
from cluster_cli.methods.find.fit import HaloFit
from cluster_cli.methods.find.moves import improve
from cluster_cli.methods.find.profile import Profile
from cluster_cli.methods.find.statistics import surface_density
from cluster_cli.methods.find.tracers import Tracers
from cluster_cli.methods.survey import OnePiece
from cluster_cli.parts.blocks import Blocks
from cluster_cli.report.scores import score
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.mock import MockSettings, mock_catalog
from cluster_cli.sky.patches import in_patches
from cluster_cli.sky.sphere import unit_vectors
from tests.support import is_in_own_cluster, real_catalog


def drawn(**settings):
    mock = mock_catalog(MockSettings(**settings))
    return mock, SkyField.of(mock.ra, mock.dec, mock.z)


def find(field, **settings):
    return Finder(**settings).fit(field, 0)


def learned(field):
    return Finder().learn(OnePiece(field))


def blobs(count, members, field=0, groups=0):
    """Gaussian clusters in a row, on a uniform field with tight groups of 60. Returns the field and the truth."""
    rng = np.random.default_rng(0)
    low, high = np.array([[9.5, -0.5, 0.05], [9.5 + count, 0.5, 0.5]])
    centres = np.column_stack([10.0 + np.arange(count), np.zeros(count), np.full(count, 0.3)])
    parts = (
        rng.normal(np.repeat(centres, members, axis=0), [0.08, 0.08, 0.003]),
        rng.normal(np.repeat(rng.uniform(low, high, (groups, 3)), 60, axis=0), [0.003, 0.003, 0.001]),
        rng.uniform(low, high, (field, 3)),
    )
    truth = np.repeat([*range(count + groups), -1], [*[members] * count, *[60] * groups, field])
    return SkyField.of(*np.vstack(parts).T), truth


@pytest.fixture(scope="module")
def usual():
    mock, field = drawn()
    return mock, field, find(field)


def test_a_field_with_background(usual):
    mock, _, result = usual
    assert score(mock.truth, result.labels).f1 >= 0.92


def test_membership_is_calibrated(usual):
    mock, _, result = usual
    near = (result.labels >= 0) & (np.abs(result.membership - 0.8) < 0.15)
    assert near.sum() > 200
    share = is_in_own_cluster(mock.truth, result.labels)[near].mean()
    assert share == pytest.approx(result.membership[near].mean(), abs=0.06)


def test_richness_and_the_learned_scales_are_the_true_ones(usual):
    mock, _, result = usual
    richness, significance, _ = (column.values for column in result.cluster_columns)
    counts = np.bincount(mock.truth + 1)[1:9]
    assert np.all(np.abs(richness[:8] - counts) < 3 * np.sqrt(counts))
    assert richness[:8].sum() == pytest.approx(counts.sum(), rel=0.05)
    assert significance[0] > significance[-1] > 3
    assert result.parameters["dispersion"] == pytest.approx(0.015 * 299_792, rel=0.15)


def test_stated_errors_are_not_taken_for_dispersion(usual):
    mock, field, _ = usual
    result = find(field.with_columns(z_err=mock.z_err))
    assert result.parameters["dispersion"] < 1500
    assert score(mock.truth, result.labels).f1 >= 0.92


@pytest.mark.parametrize(
    ("settings", "least"),
    [
        ({"field_fraction": 0}, 0.95),
        ({"z_error": 0.0001, "richness": (5, 60), "clusters": 60}, 0.92),
        ({"clusters": 10, "radius": 10, "dec": 90, "profile": "plummer"}, 0.9),
        ({"clusters": 10, "radius": 0.1, "ra": 0, "profile": "nfw", "holes": 10}, 0.9),
        ({"clusters": 30, "size": (360, 180), "z_range": (0.02, 0.05), "z_error": 0.0001}, 0.95),
    ],
)
def test_other_kinds_of_catalog(settings, least):
    mock, field = drawn(**settings)
    assert score(mock.truth, find(field).labels).f1 >= least


def test_galaxies_with_no_redshift_or_a_wild_one_are_placed_by_position():
    mock, field = drawn(clusters=10, field_fraction=0.2, missing=0.2, outliers=0.1)
    result = find(field)
    assert is_in_own_cluster(mock.truth, result.labels)[np.isnan(mock.z) & (mock.truth >= 0)].mean() > 0.8
    assert result.parameters["outlier_share"] == pytest.approx(0.1, abs=0.04)


def test_one_redshift_per_cluster():
    mock, field = drawn(clusters=10, field_fraction=0)
    assert score(mock.truth, find(field.with_columns(z=0.3 + 0.01 * mock.truth)).labels).ari > 0.99


@pytest.mark.parametrize("no_z", [False, True])
def test_uniform_fields_hold_next_to_no_clusters(no_z):
    fields = [drawn(field_fraction=1, galaxies=1000, holes=seed, seed=seed)[1] for seed in range(10)]
    assert sum(find(field, no_z=no_z).n_clusters for field in fields) <= 2


def test_repeated_rows_are_one_galaxy():
    mock, field = drawn(clusters=5)
    twice = find(SkyField.of(*(np.tile(column, 2) for column in (mock.ra, mock.dec, mock.z))))
    assert np.array_equal(twice.labels, np.tile(find(field).labels, 2))


def test_a_part_with_its_margin_is_labelled_as_in_the_whole():
    mock, field = drawn(clusters=60, richness=(20, 80), size=(4, 0.5))
    population = learned(field)
    whole = Finder().label(field, population).labels
    part = mock.ra < 150 + population.margin
    assert part.mean() < 0.8
    labels = Finder().label(SkyField.of(mock.ra[part], mock.dec[part], mock.z[part]), population).labels
    core = mock.ra[part] < 150
    assert adjusted_rand_score(whole[part][core], labels[core]) >= 0.99


def test_moves_keep_the_density_that_a_fresh_tally_gives():
    field = drawn(clusters=5, missing=0.1)[1]
    fit = HaloFit(Tracers.of(field, False), replace(learned(field), outlier_share=0.0))
    improve(fit)
    starts = np.column_stack([fit.haloes, np.zeros_like(fit.haloes)])
    fit.adopt(replace(fit.population, objects=2 * fit.population.objects))
    before = fit.galaxies["density"].copy()
    fit.attempt(np.column_stack([np.arange(len(starts)), np.full(len(starts), -1)]), starts)
    kept = fit.galaxies["density"].copy()
    fit.tally()
    assert not np.allclose(kept, before)
    np.testing.assert_allclose(kept, fit.galaxies["density"], rtol=0.01)


def test_the_profile_holds_one_member():
    radii, surface, _ = Profile.usual().table()
    assert np.trapezoid(2 * np.pi * radii * surface, radii) == pytest.approx(1, abs=0.005)


@pytest.mark.parametrize("size", [(1, 1), (100, 0.01)])
def test_surface_density_is_blind_to_edges(size):
    mock = drawn(field_fraction=1, galaxies=3000, size=size)[0]
    assert surface_density(unit_vectors(mock.ra, mock.dec)) * np.radians(1) ** 2 == pytest.approx(3000, rel=0.08)


def test_a_large_catalog_is_learned_from_patches():
    vectors = drawn(field_fraction=1, galaxies=300_000)[1].vectors
    assert 0.6 < in_patches(vectors, LEARNING_GALAXIES).sum() / LEARNING_GALAXIES < 1.2


def test_des_from_positions_alone():
    table = np.load(real_catalog("truth/des_field.npy"))
    scores = score(table["MEM_MATCH_ID"].astype(int), find(SkyField.of(table["RA"], table["DEC"])).labels)
    assert scores.f1 >= 0.95
    assert scores.ari >= 0.93


def test_the_haloes_of_a_simulated_survey():
    table = fits.getdata(real_catalog("truth/eco_mock.fits"))
    labels = find(SkyField.of(table["RA"], table["DEC"], table["Z"].astype(float))).labels
    scores = score(table["HALO_ID"].astype(int), labels, 5)
    assert scores.f1 >= 0.84
    assert scores.s >= 0.45


def test_the_command(run):
    mock = drawn(clusters=5)[0]
    Table({"RA": mock.ra, "DEC": mock.dec, "Z": mock.z}).write("in.fits")
    facts = json.loads(run("find", "in.fits", "--no-z", "--min-members", 30, "--json").stdout)
    summary, catalog = Table.read(facts["summary"]), Table.read(facts["output"])
    assert facts["parameters"]["use_z"] is False
    for method in ("find", "fof"):
        assert json.loads(run(method, "in.fits", "--out-dir", "with-z", "--json").stdout)["parameters"]["use_z"] is True
    assert summary.colnames[-3:] == ["RICHNESS", "SIGNIFICANCE", "LOG_ODDS"]
    assert summary["N"].min() >= 30
    assert 0 <= catalog["PMEM"].min() < catalog["PMEM"].max() <= 1


def test_min_members_is_checked():
    with pytest.raises(UsageError, match="--min-members"):
        Finder(min_members=0)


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


def searched(field, population):
    return Blocks(field).search(partial(Finder().label, model=population), population.margin)


def search_in_blocks_of(size, monkeypatch):
    for name in ("FEWEST_GALAXIES", "MOST_GALAXIES"):
        monkeypatch.setattr(f"cluster_cli.parts.blocks.{name}", size)
    monkeypatch.setattr("cluster_cli.parts.blocks._CRAMPED", 0)


@pytest.mark.parametrize("size", [(2, 1), (60, 40)])
def test_blocks_agree_with_one_piece_at_any_thread_count(size, monkeypatch):
    field = drawn(clusters=60, richness=(20, 80), size=size, radius=size[1])[1]
    population = learned(field)
    whole = searched(field, population).ranked()
    search_in_blocks_of(800, monkeypatch)
    in_blocks = searched(field, population).ranked()
    assert in_blocks.n_clusters == whole.n_clusters
    assert adjusted_rand_score(whole.labels, in_blocks.labels) > 0.995
    assert np.mean(np.abs(in_blocks.membership - whole.membership) > 0.05) < 0.01
    assert np.sort(in_blocks.cluster_columns[0].values) == pytest.approx(np.sort(whole.cluster_columns[0].values), 0.05)
    with using_threads(1):
        assert np.array_equal(searched(field, population).ranked().labels, in_blocks.labels)


def test_a_block_widens_its_margin_for_a_cluster_that_crosses_it(usual, monkeypatch):
    _, field, whole = usual
    population = replace(learned(field), margin=0.02)
    search_in_blocks_of(1000, monkeypatch)
    assert adjusted_rand_score(whole.labels, searched(field, population).labels) > 0.98
