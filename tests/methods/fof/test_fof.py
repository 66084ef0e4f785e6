import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table

from cluster_cli.catalog.reading import open_catalog
from cluster_cli.catalog.selection import Selection
from cluster_cli.methods.fof import FriendsOfFriends
from cluster_cli.report.scores import score
from cluster_cli.sky.cosmology import LIGHT_SPEED, Cosmology
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.mock import MockSettings, mock_catalog
from cluster_cli.sky.sphere import separation, unit_vectors
from tests.support import DATA, partition, real_catalog

TOY = DATA / "fof_toy.csv"
FLAT = Cosmology("H0=70,Om0=0.3")


def mock_field(**settings):
    mock = mock_catalog(MockSettings(**settings))
    return SkyField.of(mock.ra, mock.dec, mock.z)


@pytest.mark.parametrize(("b0", "r0"), [(0.06, 18), (0.05, 36)])
def test_nessies_labels(run, b0, r0):
    Path("density.csv").write_text("z,density\n0.01,1\n1,0.0001\n")
    # Nessie's lengths carry an extra 1/h.
    result = run("fof", TOY, "--b0", b0 / 0.7, "--r0", r0, "--density", "density.csv", "--cosmology", FLAT.name)
    assert result.exit_code == 0, result.stderr
    labelled = Table.read("fof_toy.fof.csv")
    assert partition(labelled["ID_CLUSTER"]) == partition(labelled[f"nessie_b{b0}_r{r0}"])


def test_lengths_stop_at_those_of_the_largest_halo():
    z = np.array([1e-9, 0.1, 0.3])
    field = SkyField.of(z, z, z, cosmology=FLAT)
    distances, across, along = FriendsOfFriends(density=1e-12).calibrate(field, 3).cylinders(z)
    np.testing.assert_allclose(across * distances, [2.06298, 2.19878, 2.42115], 2e-4)
    np.testing.assert_allclose(along * FLAT.hubble(z) / (1 + z), [2042.25, 2074.73, 2149.40], 2e-4)


@pytest.mark.parametrize("fall", [0, 1.5])
def test_the_density_and_area_are_recovered_up_to_the_redshift_cuts(fall):
    """A wedge of 20 x 10 degrees whose density falls as a power of distance."""
    rng, n, grid = np.random.default_rng(0), 30_000, np.linspace(0.1, 0.3, 200)
    distance, power = FLAT.comoving_distance(grid), 3 - fall
    z = np.interp(rng.uniform(distance[0] ** power, distance[-1] ** power, n), distance**power, grid)
    dec = np.degrees(np.arcsin(rng.uniform(0, np.sin(np.radians(10)), n)))
    steradians = np.radians(20) * np.sin(np.radians(10))
    expected = n * power * distance**-fall / (distance[-1] ** power - distance[0] ** power) / steradians
    rule = FriendsOfFriends().calibrate(SkyField.of(rng.uniform(-10, 10, n), dec, z, cosmology=FLAT), n)
    assert rule.parameters["area"] == pytest.approx(steradians / np.radians(1) ** 2, 0.02)
    np.testing.assert_allclose(rule.density.spacing(grid), expected ** (-1 / 3), 0.08)


def test_galaxies_without_a_redshift_are_field_galaxies_and_change_nothing_else():
    field = mock_field(z_error=1e-4, missing=0.2)
    known = np.isfinite(field.z)
    found = FriendsOfFriends().fit(field, 0)
    assert np.all(found.labels[~known] == -1)
    assert found.n_clusters > 10
    assert "no redshift" in found.notes[0]
    np.testing.assert_array_equal(found.labels[known], FriendsOfFriends().fit(field.take(known), 0).labels)


@pytest.mark.parametrize(("z_error", "is_photometric"), [(1e-4, False), (0.015, True)])
def test_photometric_redshifts_are_noticed(run, z_error, is_photometric):
    mock = mock_catalog(MockSettings(z_error=z_error))
    Table({"RA": mock.ra, "DEC": mock.dec, "Z": mock.z}).write("field.fits")
    for stated in ((), ("--z-err", z_error)):
        assert ("photometric" in run("fof", "field.fits", "--overwrite", *stated).stderr) == is_photometric


def test_min_members_and_a_given_area(run):
    record = json.loads(run("fof", TOY, "--area", 20, "--min-members", 5, "--json").stdout)
    assert record["parameters"]["area"] == 20
    assert min(map(len, partition(Table.read(record["output"])["ID_CLUSTER"]))) == 5


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--b0", 0), "--b0"),
        (("--r0", "nan"), "--r0"),
        (("--area", 50_000), "--area"),
        (("--density", -1), "above zero"),
        (("--density", "absent.csv"), "--density absent.csv"),
        (("--density", "one.csv"), "--density"),
        (("--density", 0.01, "--area", 5), "not both"),
    ],
)
def test_fof_refusals(run, options, words):
    Path("one.csv").write_text("z\n0.1\n0.2\n")
    result = run("fof", TOY, *options)
    assert result.exit_code == 2
    assert words in result.stderr


def test_no_redshifts(run):
    Path("flat.csv").write_text("ra,dec\n1,2\n1.1,2\n")
    result = run("fof", "flat.csv")
    assert result.exit_code == 1
    assert "--z or --cz" in result.stderr


@pytest.mark.parametrize(
    ("name", "truth", "settings", "least_f1"),
    [
        ("eco_mock.fits", "HALO_ID", (0.08, 27), 0.8),
        ("gama_g09.fits", "GROUP_ID", (0.06 / 0.7, 18), 0.85),
        ("gama_g09.fits", "GROUP_ID", (), 0.905),
        ("eco_haloes_a.fits", "TRUE_ID", (), 0.845),
        ("cone.parquet", "TRUE_ID", (), 0.86),
    ],
)
def test_real_surveys(name, truth, settings, least_f1):
    table = open_catalog(real_catalog(f"truth/{name}"), Selection())
    found = FriendsOfFriends(*settings).fit(SkyField.of(*map(table.numbers, ("RA", "DEC", "Z"))), 0)
    assert not found.notes
    assert score(table.column(truth), found.labels, 5).f1 >= least_f1


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("members", "z"), [(40, 0.03), (100, 0.08), (300, 0.2)])
def test_a_cluster_that_was_cut_out_stays_whole(seed, members, z):
    rng = np.random.default_rng(seed)
    ra, dec = rng.normal(0, 0.4 / FLAT.mpc_per_degree(z), (2, members))
    field = SkyField.of(ra, dec, z + (1 + z) * rng.normal(0, 700 / LIGHT_SPEED, members), cosmology=FLAT)
    assert np.mean(FriendsOfFriends().fit(field, 0).labels == 0) >= 0.85


@pytest.mark.parametrize(("ra", "dec", "published"), [(229.19, 7.0, 666), (230.758, 8.639, 862)])
def test_abell_clusters_cut_out_to_one_mpc_have_their_published_dispersions(run, ra, dec, published):
    table = Table.read(real_catalog("fields/A2052_nsa.fits"), unit_parse_strict="silent")
    table = Table({name: table[name].data for name in ("RA", "DEC", "Z")})
    degrees = separation(unit_vectors(table["RA"], table["DEC"]), unit_vectors(np.array([ra]), np.array([dec])))
    table[degrees * FLAT.mpc_per_degree(0.035) < 1].write("cut.fits")
    assert run("fof", "cut.fits").exit_code == 0
    assert Table.read("cut.fof.summary.ecsv")["SIGMA_V"][0] == pytest.approx(published, rel=0.1)


def test_a_given_area_gives_the_plain_density_however_small_the_volume():
    z = np.random.default_rng(0).uniform(0.0299, 0.0301, 50)
    volume = np.diff(FLAT.comoving_distance(np.array([z.min() / 1.01, z.max() * 1.01])) ** 3) / 3 * np.radians(1) ** 2
    rule = FriendsOfFriends(area=1).calibrate(SkyField.of(z, z, z, cosmology=FLAT), len(z))
    np.testing.assert_allclose(rule.density.spacing(z), np.cbrt(volume[0] / len(z)), 1e-3)


def test_a_mask_gives_the_area_where_its_holes_are_too_small_to_infer():
    def stripes(vectors):
        return (np.degrees(vectors[:, 1]) * 50 % 1 < 0.7).astype(float)

    rng = np.random.default_rng(0)
    field = SkyField.of(*rng.uniform([[0], [0], [0.1]], [[4], [4], [0.3]], (3, 8000)))
    field = replace(field.take(stripes(field.vectors) > 0), mask=stripes)
    assert FriendsOfFriends().fit(field, 0).parameters["area"] == pytest.approx(0.7 * 16, rel=0.04)


def test_links_follow_the_galaxies_that_a_mask_says_were_observed():
    field = mock_field(z_error=1e-4)
    thinned = replace(field, mask=lambda vectors: np.full(len(vectors), 1 / 8))
    labels = FriendsOfFriends(0.04, density=0.1).fit(thinned, 0).labels
    assert labels.max() > 10
    np.testing.assert_array_equal(labels, FriendsOfFriends(0.08, density=0.1).fit(field, 0).labels)
