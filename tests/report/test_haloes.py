"""Masses, centrals and light. `fof` finds most of the groups here, since it is quick and the code is shared."""

import numpy as np
import pytest
from astropy.cosmology import Planck18
from astropy.table import Table, vstack
from click.testing import CliRunner
from scipy.special import gamma, gammaincc

from cluster_cli import Finder, FriendsOfFriends, cluster
from cluster_cli.cli import cli
from cluster_cli.errors import UsageError
from cluster_cli.report.grouped import Grouped
from cluster_cli.report.haloes.centrals import Candidates
from cluster_cli.report.haloes.light import Schechter
from cluster_cli.sky.sphere import unit_vectors
from tests.support import ROOT

SAMPLE = ROOT / "sample_data" / "survey.fits"
MASSES = ("LOG_MASS", "LOG_MASS_ERR", "R_HALO_MPC")
NEW = (*MASSES, "LOG_MASS_DYN", "LOG_MASS_DYN_ERR", "LOG_LUM", "MAG_GAP", "LAMBDA", "CENTRAL_ROW", "P_CENTRAL")


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    path = tmp_path_factory.mktemp("haloes") / "survey.fits"
    assert CliRunner().invoke(cli, ["mock", str(path), "--mag-limit", "19.3", "--size", "8"]).exit_code == 0
    return Table.read(path)


@pytest.fixture(scope="module")
def found(survey):
    return cluster(survey, FriendsOfFriends())


def values(table, name):
    return np.ma.filled(np.ma.asarray(table[name]).astype(float), np.nan)


def changed(table, **columns):
    table = table.copy()
    table.update(columns)
    return table


def offsets(result):
    return values(result.summary, "LOG_MASS") - values(result.catalog, "TRUE_LOG_M")[result.summary["CENTRAL_ROW"]]


def wrong_roles(result):
    return np.mean(result.catalog["CENTRAL"] != result.catalog["TRUE_CENTRAL"])


def half_range(scattered):
    return np.ptp(np.quantile(scattered, [0.16, 0.84])) / 2


def test_masses_are_unbiased_at_every_redshift_and_their_errors_honest(found):
    rich = np.asarray(found.summary["N"] >= 5)
    misses, z = offsets(found)[rich], values(found.summary, "Z")[rich]
    assert half_range(misses) < 0.3
    assert all(abs(np.median(misses[rows])) < 0.12 for rows in np.array_split(np.argsort(z), 3))
    assert 0.58 < np.mean(np.abs(offsets(found)) < found.summary["LOG_MASS_ERR"]) < 0.78
    lone = found.catalog[(found.catalog["ID_CLUSTER"] == -1) & found.catalog["TRUE_CENTRAL"]]
    assert abs(np.median(lone["LOG_MASS"] - lone["TRUE_LOG_M"])) < 0.1


def test_each_group_has_one_central_and_one_mass(found):
    catalog, summary = found.catalog, found.summary
    centrals, members = catalog[summary["CENTRAL_ROW"]], catalog[catalog["ID_CLUSTER"] >= 0]
    assert np.array_equal(centrals["ID_CLUSTER"], summary["ID"])
    assert centrals["CENTRAL"].all()
    assert members["CENTRAL"].sum() == len(summary)
    assert catalog["CENTRAL"][catalog["ID_CLUSTER"] == -1].all()
    np.testing.assert_allclose([summary["RA_CENTRAL"], summary["DEC_CENTRAL"]], [centrals["RA"], centrals["DEC"]])
    np.testing.assert_allclose(members["LOG_MASS"], summary["LOG_MASS"][members["ID_CLUSTER"]], rtol=1e-6)


@pytest.mark.parametrize("degrees", [1e-5, 1])
def test_centrality_is_the_likelihood_of_an_inverse_square_profile(degrees):
    rng, counts = np.random.default_rng(0), np.array([150, 17, 3])
    vectors, weights = unit_vectors(*40 + degrees * rng.standard_t(4, (2, 170))), rng.random(170)
    found = Candidates.of(Grouped(np.arange(170), counts), vectors, np.zeros(170), np.zeros(170), weights).centrality
    for rows in np.split(np.arange(170), counts.cumsum()[:-1]):
        squares = np.sum((vectors[rows, None] - vectors[rows]) ** 2, axis=2)
        exact = -np.log1p(squares / (0.3**2 * squares.mean() / 2)) @ weights[rows]
        np.testing.assert_allclose(found[rows], exact - exact.max(), rtol=0.01, atol=0.002)


def test_the_probability_of_the_central_is_honest(survey, found):
    """But for the pairs of `fof`, which has no probability that a pair is real."""
    by_find = cluster(survey[survey["RA"] < 149], Finder(min_members=2))
    for result, least in ((by_find, 2), (found, 5)):
        summary = result.summary[result.summary["N"] >= least]
        is_right = result.catalog["TRUE_CENTRAL"][summary["CENTRAL_ROW"]]
        for rows in np.array_split(np.argsort(summary["P_CENTRAL"]), 3):
            assert summary["P_CENTRAL"][rows].mean() == pytest.approx(is_right[rows].mean(), abs=0.08)


def test_light_and_number_mean_the_same_under_a_brighter_limit(survey, found):
    shallow = cluster(survey, FriendsOfFriends(), where="MAG < 18.3").summary
    shallow = shallow[shallow["N"] >= 5]
    deep = found.summary[found.catalog["ID_CLUSTER"][shallow["CENTRAL_ROW"]]]
    assert np.median(shallow["N"] / deep["N"]) < 0.7
    assert np.median(shallow["LOG_LUM"] - deep["LOG_LUM"]) == pytest.approx(0, abs=0.06)
    assert np.median(shallow["LAMBDA"] / deep["LAMBDA"]) == pytest.approx(1, abs=0.15)


def test_the_gap_and_the_dynamical_mass_are_as_defined(found):
    for row in found.summary[:5]:
        first, second = np.sort(found.catalog["MAG"][found.catalog["ID_CLUSTER"] == row["ID"]])[:2]
        assert row["MAG_GAP"] == pytest.approx(second - first, abs=1e-5)
        munari = 1e15 * (row["SIGMA_V"] / 1177) ** (1 / 0.364) / (Planck18.H(row["Z"]).value / 100)
        assert row["LOG_MASS_DYN"] == pytest.approx(np.log10(munari), abs=1e-3)


@pytest.mark.parametrize(
    "spoil",
    [np.random.default_rng(0).permutation, lambda mag: 37 - mag, lambda mag: 24 + 10 ** (0.3 * (mag - 19.3))],
    ids=["dealt", "turned", "squeezed"],
)
def test_useless_magnitudes_give_what_none_give(survey, spoil):
    blind = cluster(survey, FriendsOfFriends(), no_mag=True)
    misled = cluster(changed(survey, MAG=spoil(survey["MAG"])), FriendsOfFriends())
    assert "masses and roles ignore them" in " ".join(misled.notes)
    for name in ("CENTRAL", "LOG_MASS"):
        assert np.array_equal(misled.catalog[name], blind.catalog[name])
    assert "from numbers and motions" in blind.notes[-1]
    assert np.isnan(values(blind.summary, "LOG_LUM")).all()
    assert abs(np.median(offsets(blind)[blind.summary["N"] >= 8])) < 0.12


def test_another_band_and_k_correction_leave_the_masses(survey, found):
    other = cluster(changed(survey, MAG=survey["MAG"] - 1.5 + 1.5 * survey["Z"]), FriendsOfFriends())
    shifts = values(other.summary, "LOG_MASS") - values(found.summary, "LOG_MASS")
    assert all(abs(np.median(shifts[rows])) < 0.06 for rows in np.array_split(np.argsort(found.summary["Z"]), 3))


@pytest.mark.parametrize("tile_size", [None, "4deg"])
@pytest.mark.parametrize(
    "light", [lambda mag: {"FLUX_AUTO": 10 ** (12 - 0.4 * mag)}, lambda mag: {"MAG_AUTO": mag - 30}]
)
def test_an_unknown_zero_point_is_found_from_the_luminosity_function(light, tile_size):
    table = Table.read(SAMPLE)
    known = cluster(table, FriendsOfFriends()).summary
    table = changed(table["RA", "DEC", "Z"], **light(np.array(table["MAG"], float)))
    unknown = cluster(table, FriendsOfFriends(), jobs=1, tile_size=tile_size).summary
    for name, tolerance in (("LOG_MASS", 0.05), ("LOG_LUM", 0.1)):
        assert np.median(values(unknown, name) - values(known, name)) == pytest.approx(0, abs=tolerance)
    assert values(unknown, "LAMBDA").sum() == pytest.approx(known["LAMBDA"].sum(), rel=0.25)


def test_strays_far_below_the_limit_do_not_move_it(survey, found):
    """As 25 is in some catalogs, where it stands for a blank."""
    coded = cluster(changed(survey, MAG=np.where(np.arange(len(survey)) % 30, survey["MAG"], 25)), FriendsOfFriends())
    rich = np.asarray(found.summary["N"] >= 5)
    for name in ("LOG_MASS", "LOG_LUM"):
        shifts = values(coded.summary, name) - values(found.summary, name)
        assert np.median(shifts[rich]) == pytest.approx(0, abs=0.03)


def test_a_galaxy_needs_a_redshift_for_a_mass_but_no_magnitude(survey, found):
    rows = np.arange(len(survey))
    blanks = {"MAG": np.where(rows % 5, survey["MAG"], np.nan), "Z": np.where(rows % 97, survey["Z"], np.nan)}
    patchy = cluster(changed(survey, **blanks), FriendsOfFriends())
    assert np.array_equal(np.isnan(values(patchy.catalog, "LOG_MASS")), rows % 97 == 0)
    assert abs(np.median(offsets(patchy)[patchy.summary["N"] >= 5])) < 0.12


def test_a_void_is_not_taken_for_a_change_with_redshift():
    """A nearby volume-limited survey, whose haloes are filled alike throughout. Its far half is a quarter as dense."""
    rng, count = np.random.default_rng(0), 6000
    mass = np.minimum(11.4 + rng.exponential(0.48, count), 14.5)
    z = rng.uniform(0.01**3, 0.025**3, count) ** (1 / 3)
    ra, dec = rng.uniform(100, 220, count), np.degrees(np.arcsin(rng.uniform(0, 0.8, count)))
    members = (1 + rng.poisson(10 ** (mass - 12.5))) * ((z < 0.02) | (rng.random(count) < 0.25))
    halo = np.repeat(np.arange(count), members)
    is_central = np.diff(halo, prepend=-1) > 0
    east, north, away = rng.normal(size=(3, len(halo))) * ~is_central * 10 ** ((mass[halo] - 13) / 3)
    central = np.minimum(-21.3 - 0.7 * (mass - 13), -18) + np.maximum(12 - mass, 0) * 3 + rng.normal(0, 0.3, count)
    galaxies = {
        "RA": ra[halo] + east * 0.002 / z[halo],
        "DEC": dec[halo] + north * 0.002 / z[halo],
        "Z": z[halo] + away * 0.0006,
        "ABS_MAG": np.where(is_central, central[halo], rng.uniform(-20, -18, len(halo))),
        "TRUE_LOG_M": mass[halo],
    }
    result = cluster(Table(galaxies)[galaxies["ABS_MAG"] < -18], FriendsOfFriends())
    true_mass, is_far = result.catalog["TRUE_LOG_M"][result.summary["CENTRAL_ROW"]], result.summary["Z"] > 0.02
    alike = (true_mass > 12.8) & (true_mass < 13.3)
    near, far = (np.median(offsets(result)[alike & half]) for half in (~is_far, is_far))
    assert far == pytest.approx(near, abs=0.08)


def test_a_cut_out_is_weighed_by_published_relations(survey, found):
    distant = found.summary[found.summary["Z"] > 0.12]
    for row in distant[:3]:
        is_near = np.hypot(survey["RA"] - row["RA"], survey["DEC"] - row["DEC"]) < 2 * row["R50"] / row["R50_MPC"]
        alone = cluster(survey[is_near & (np.abs(survey["Z"] - row["Z"]) < 0.02)], FriendsOfFriends())
        assert "is 0% abundance matching" in alone.notes[-1]
        assert abs(offsets(alone)[0]) < 2 * alone.summary["LOG_MASS_ERR"][0] < 0.6


@pytest.mark.parametrize("method", [Finder, FriendsOfFriends])
def test_groups_too_small_to_list_keep_their_roles_and_masses(method):
    every, few = (cluster(SAMPLE, method(min_members=least)) for least in (2, 8))
    assert 0 < len(few.summary) < len(every.summary)
    assert wrong_roles(few) < 0.13
    for name in ("CENTRAL", "LOG_MASS"):
        assert np.array_equal(few.catalog[name], every.catalog[name])


def test_tiles_give_the_same_columns(survey):
    listed = vstack([survey[::2], survey[:40:2]])  # with some repeats
    whole, tiled = (cluster(listed, FriendsOfFriends(min_members=4), jobs=1, tile_size=size) for size in (None, "4deg"))
    assert tiled.catalog.colnames == whole.catalog.colnames
    assert np.array_equal(tiled.catalog["CENTRAL"], whole.catalog["CENTRAL"])
    np.testing.assert_allclose(tiled.catalog["LOG_MASS"], whole.catalog["LOG_MASS"], atol=1e-5)
    for name in NEW:
        np.testing.assert_allclose(values(tiled.summary, name), values(whole.summary, name), rtol=1e-6, err_msg=name)


def test_each_group_of_rows_is_weighed_alone_and_names_the_catalog_s_rows():
    table = Table.read(SAMPLE)
    table["SIDE"] = table["RA"] > 150
    both, east = cluster(table, FriendsOfFriends(), group_by="SIDE"), cluster(table[table["SIDE"]], FriendsOfFriends())
    assert np.array_equal(both.catalog["LOG_MASS"][table["SIDE"]], east.catalog["LOG_MASS"])
    assert np.array_equal(both.catalog["ID_CLUSTER"][both.summary["CENTRAL_ROW"]], both.summary["ID"])


def test_the_command_takes_a_mass_definition(run):
    masses = []
    for definition in ("500c", "200c", "200m"):
        done = run("fof", SAMPLE, "--mass-def", definition, "-o", f"{definition}.fits")
        assert f"Masses are M{definition}" in done.stderr
        masses.append(values(Table.read(f"{definition}.fits"), "LOG_MASS"))
    assert np.all((np.diff(masses, axis=0) > 0.02) & (np.diff(masses, axis=0) < 0.25))
    with pytest.raises(UsageError, match="--mass-def"):
        Finder(mass_def="vir")


def test_without_redshifts_there_are_centrals_and_no_masses():
    result = cluster(Table.read(SAMPLE)["RA", "DEC", "MAG", "TRUE_CENTRAL"], Finder())
    assert all(np.isnan(values(result.summary, name)).all() for name in MASSES)
    assert "masses and luminosities are blank" in result.notes[-1]
    assert np.mean(result.catalog["TRUE_CENTRAL"][result.summary["CENTRAL_ROW"]]) > 0.6


@pytest.mark.parametrize("method", [Finder, FriendsOfFriends])
@pytest.mark.parametrize("count", [1, 2, 3, 12])
@pytest.mark.parametrize("z", [0.0004, 0.1, 6.0])
def test_the_smallest_catalogs_are_weighed(method, count, z):
    rng = np.random.default_rng(count)
    ra, dec, speeds, mag = rng.normal([[10], [10], [0], [17]], [[0.002], [0.002], [0.0001], [1]], (4, count))
    result = cluster({"ra": ra, "dec": dec, "z": z + speeds, "mag": mag}, method())
    assert np.all((values(result.catalog, "LOG_MASS") > 9) & (values(result.catalog, "LOG_MASS") < 16))


def test_the_luminosity_function_is_recovered_from_groups_of_any_depth():
    rng, grid = np.random.default_rng(1), np.linspace(8.5, 12, 3501)
    limits, ratios = rng.uniform(8.6, 10.3, 3000), 10 ** (grid - 10.5)
    above = np.cumsum((ratios**-0.05 * np.exp(-ratios))[::-1])
    drawn = np.interp(rng.random(3000) * np.interp(limits, grid, above[::-1]), above, grid[::-1])
    function = Schechter.fitted(np.ones(3000), 10**drawn, limits, 0.7)
    assert function.log_l_star == pytest.approx(10.5, abs=0.03)
    x = 10 ** (10 - function.log_l_star)
    number = (gamma(0.95) * gammaincc(0.95, x) - x**-0.05 * np.exp(-x)) / -0.05
    light = 10**function.log_l_star * gamma(0.95) * (1 - gammaincc(0.95, x))
    assert function.light_below(10.0) / function.number_above(10.0) == pytest.approx(light / number, rel=0.002)
