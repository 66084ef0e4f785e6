import json
from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table

from benchmarks import finding
from cluster_cli.catalog.schema import by_name
from cluster_cli.errors import UsageError
from cluster_cli.methods.find import Finder
from cluster_cli.methods.find.constants import LEARNING_GALAXIES
from cluster_cli.methods.find.fit import HaloFit
from cluster_cli.methods.find.moves import improve
from cluster_cli.methods.find.profile import Profile
from cluster_cli.methods.find.tracers import Tracers
from cluster_cli.report.scores import score
from cluster_cli.sky.density import surface_density
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.patches import in_patches
from cluster_cli.sky.sphere import unit_vectors
from tests.methods.find.fields import drawn, find, learned
from tests.support import is_in_own_cluster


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
    columns = by_name(result.cluster_columns)
    # A mock's members are all within its box, so those that RICHNESS adds beyond the edge do not count.
    richness, significance = columns["RICHNESS"] * columns["COVERAGE"], columns["SIGNIFICANCE"]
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
    mock = drawn(clusters=5)[0]
    once, twice = (finding.find(*np.tile([mock.ra, mock.dec, mock.z], times)) for times in (1, 2))
    assert np.array_equal(finding.labels_of(twice), np.tile(finding.labels_of(once), 2))
    assert np.array_equal(twice.summary["N"], once.summary["N"])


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


def test_the_command(run):
    mock = drawn(clusters=5)[0]
    Table({"RA": mock.ra, "DEC": mock.dec, "Z": mock.z}).write("in.fits")
    facts = json.loads(run("find", "in.fits", "--no-z", "--min-members", 30, "--json").stdout)
    summary, catalog = Table.read(facts["summary"]), Table.read(facts["output"])
    assert facts["parameters"]["use_z"] is False
    for method in ("find", "fof"):
        assert json.loads(run(method, "in.fits", "--out-dir", "with-z", "--json").stdout)["parameters"]["use_z"] is True
    assert {"RICHNESS", "SIGNIFICANCE", "LOG_ODDS", "RICHNESS_ERR", "COVERAGE", "Z_ERR"} <= {*summary.colnames}
    assert summary["N"].min() >= 30
    assert 0 <= catalog["PMEM"].min() < catalog["PMEM"].max() <= 1


def test_min_members_is_checked():
    with pytest.raises(UsageError, match="--min-members"):
        Finder(min_members=0)


def test_a_tally_of_the_moves_alone_agrees_with_a_whole_one():
    field = drawn(clusters=20, missing=0.1)[1]
    fit = HaloFit(Tracers.of(field, True), replace(learned(field), outlier_share=0.0))
    improve(fit)
    claims, density = fit.claims.copy(), fit.galaxies["density"].copy()
    fit.tally()
    is_member = fit.membership > 0.1
    assert is_member.sum() > 500 and np.array_equal(claims["halo"][is_member], fit.claims["halo"][is_member])
    np.testing.assert_allclose(density, fit.galaxies["density"], rtol=0.01)


def test_a_halo_that_only_changes_its_slot_keeps_its_galaxies():
    field = drawn(galaxies=1000, clusters=3)[1]
    fit = HaloFit(Tracers.of(field, True), learned(field))
    improve(fit)
    fit.tally()
    is_held = fit.claims["halo"] == 0
    fit.haloes = np.append(fit.haloes, fit.haloes[0])
    fit.haloes["richness"][0] = 0
    fit.tally_moves()
    assert set(fit.claims["halo"][is_held]) == {len(fit.haloes) - 1}


def test_galaxies_in_one_place_are_a_cluster_of_finite_density():
    galaxies = np.random.default_rng(0).uniform([10, 0, 0], [11, 1, 0.5], (600, 3))
    galaxies[:300] = galaxies[0]
    result = find(SkyField.of(*galaxies.T))
    assert np.isfinite(result.membership).all() and np.array_equal(result.labels == 0, np.arange(600) < 300)


@pytest.mark.parametrize("missing", [0, 0.2, 1])
def test_no_galaxy_with_a_neighbour_is_taken_to_be_alone(missing):
    field = drawn(missing=missing)[1]
    fit = HaloFit(Tracers.of(field, True), learned(field))
    rows, kernel = np.arange(len(fit.galaxies)), fit.population.kernel(3.0, 1.5, 2.0)
    counts = fit.smoother.smoothed(np.ones(len(rows)), fit.gaps, kernel, rows, 0.0)[1]
    kept = fit.smoother.not_alone(rows, kernel, fit.population.line_of_sight_scale)
    assert np.isin(np.flatnonzero(counts), kept).all() and (len(kept) < len(rows)) == (missing != 0.2)
