import json

import numpy as np
import pytest
from astropy import units
from astropy.table import MaskedColumn, Table

import cluster_cli
from cluster_cli.catalog.positions import read_positions
from cluster_cli.catalog.selection import Selection
from cluster_cli.errors import ClusterError, UsageError
from cluster_cli.methods.fof import FriendsOfFriends
from tests.catalog.catalog_files import opened

N = 300
RNG = np.random.default_rng(1)
SKY = {"RA": RNG.uniform(10, 11, N), "DEC": RNG.uniform(0, 1, N), "Z": RNG.uniform(0.05, 0.2, N)}
MAG = 20 - RNG.exponential(0.8, N)
SMALL = RNG.uniform(0.01, 0.9, N)


def light(columns, **selected):
    return read_positions(opened(Table(SKY | columns)), Selection(**selected), False, with_light=True)


@pytest.mark.parametrize(
    "names",
    [
        "REFMAG rmag imag",
        "mag_r mag_i MAG mag_g",
        "MAG_AUTO_I MAG_AUTO_G MAG_APER_R",
        "petroMag_r psfMag_r fiberMag_r petroMag_g",
        "cModelMag_r modelMag_r",
        "i_cmodel_mag g_cmodel_mag",
        "rMeanKronMag rMeanPSFMag",
        "SOF_CM_MAG_CORRECTED_R SOF_CM_MAG_CORRECTED_G",
        "R_PETRO u_petro",
        "dered_r dered_g",
        "r u g i",
        "Vmag Bmag",
        "k_m_ext",
        "W1mpro W2mpro",
    ],
)
def test_the_first_of_these_is_taken(names):
    columns = {name: MAG + number for number, name in reversed([*enumerate(names.split())])}
    read = light(columns)
    assert read.chosen["mag"] == names.split()[0]
    np.testing.assert_array_equal(read.columns["mag"], MAG)


def test_other_quantities_are_not_magnitudes():
    alike = "mu_r SB_MAG_R MAGLIM_R mag_depth_r MAG_ZP dist_mod_mag BCG_MAG X_IMAGE r HAFLUX FLUX_IVAR_R FLUX_RADIUS"
    alike += " gal_b v_obs FWHM_r"
    small = "e_rmag MAGERR_AUTO extinction_r A_r g_r mag_g_r MAG_GAP magnification redmagic"
    columns = dict.fromkeys(alike.split(), MAG) | dict.fromkeys(small.split(), SMALL)
    columns |= {"rmag": MAG * units.mag / units.arcsec**2, "imag": np.full(N, 99.0), "M_B": RNG.lognormal(2.2, 0.1, N)}
    assert light(columns).columns.keys() == {"z"}


@pytest.mark.parametrize(("name", "values", "role"), [("rmag", MAG, "mag"), ("M_r", MAG - 40, "abs_mag")])
def test_codes_are_blank(name, values, role):
    codes = [99, -99, 0, 99.99, -9999, -9.99, -1, np.inf, np.nan] * 20
    column = MaskedColumn(np.r_[codes, values[180:]], mask=np.arange(N) == 180)
    read = light({name: column})
    assert read.columns.keys() == {"z", role}
    assert read.usable.all()
    np.testing.assert_array_equal(read.columns[role], np.where(np.arange(N) > 180, values, np.nan))


def test_apparent_is_preferred_unless_it_is_much_emptier():
    assert light({"ABSMAG_R": MAG - 40, "imag": MAG}).chosen["mag"] == "imag"
    assert light({"ABSMAG_R": MAG - 40, "imag": np.where(SMALL < 0.3, MAG, 99)}).chosen["mag"] == "ABSMAG_R"


@pytest.mark.parametrize("unit", ["Jy", "mJy", "uJy", "nJy", "nanomaggy"])
def test_fluxes_become_ab_magnitudes(unit):
    flux = (MAG * units.ABmag).to_value(3631e-9 * units.Jy if unit == "nanomaggy" else unit)
    flux[:2] = 0, -1
    read = light({"FLUX_R": MaskedColumn(flux, unit=units.Unit(unit, parse_strict="silent"))})
    np.testing.assert_allclose(read.columns["mag"], np.r_[np.nan, np.nan, MAG[2:]], atol=1e-3)
    assert not read.notes


@pytest.mark.parametrize(
    ("name", "values", "selected"),
    [
        ("FLUX_AUTO", 10 ** (12 - 0.4 * MAG), {}),
        ("MAG_AUTO", MAG - 34, {}),
        ("L", 10 ** (18 - 0.4 * MAG), {"mag": "l"}),
    ],
)
def test_an_unknown_zero_point_is_told(name, values, selected):
    read = light({name: values}, **selected)
    assert np.ptp(read.columns["mag"] - MAG) < 1e-9
    assert "zero point is unknown" in read.notes[0]
    assert "relative_mag" in read.columns


@pytest.mark.parametrize(("name", "zero_point"), [("maggies_r", 0), ("FLUX_VIS_2FWHM_APER_uJy", 23.9)])
def test_a_name_may_give_the_unit(name, zero_point):
    np.testing.assert_allclose(light({name: 10 ** (0.4 * (zero_point - MAG))}).columns["mag"], MAG)


def test_vectors_and_colours():
    columns = {"MAG": np.c_[MAG + SMALL, MAG], "g-r": np.r_[-99, SMALL[1:]], "a-b": np.r_[99, MAG[1:] + 1]}
    assert "--mag 'MAG[0]'" in light(columns).notes[0]
    read = light(columns, mag="mag[1]", colour="mag[0] - MAG[-1]")
    assert (read.chosen["mag"], read.chosen["colour"]) == ("MAG[1]", "MAG[0]-MAG[-1]")
    np.testing.assert_allclose([read.columns["mag"], read.columns["colour"]], [MAG, SMALL])
    np.testing.assert_array_equal(light(columns, colour="g-r").columns["colour"], np.r_[np.nan, SMALL[1:]])
    np.testing.assert_allclose(light(columns, colour="a-b-MAG[1]").columns["colour"], np.r_[np.nan, np.ones(N - 1)])


@pytest.mark.parametrize(
    ("selected", "message"),
    [
        ({"mag": "MAG"}, "choose an element"),
        ({"mag": "MAG[2]"}, "are 0 to 1"),
        ({"mag": "rmag[0]"}, "no vectors"),
        ({"colour": "rmag"}, "no colour"),
        ({"colour": "gmag-rmag"}, "no column 'gmag'"),
        ({"colour": "M_g-rmag"}, "mixes an absolute"),
    ],
)
def test_mistakes_are_named(selected, message):
    with pytest.raises(ClusterError, match=message):
        light({"MAG": np.c_[MAG, MAG], "rmag": MAG, "M_g": MAG - 40}, **selected)


def test_only_find_and_fof_read_light(run):
    Table(SKY | {"gmag": MAG + 1, "rmag": MAG}).write("f.fits")

    def columns(*words):
        return json.loads(run(*words, "--json", "--overwrite").stdout)["columns"]

    assert columns("fof", "f.fits")["mag"] == "rmag"
    assert columns("fof", "f.fits", "--mag", "gmag", "-o", "g.fits")["mag"] == "gmag"
    assert columns("fof", "g.fits")["mag"] == "gmag"
    assert "mag" not in columns("fof", "g.fits", "--no-mag") | columns("kmeans", "g.fits", "-k", 2)
    assert run("fof", "f.fits", "--mag", "gmag", "--no-mag").exit_code == 2
    with pytest.raises(UsageError, match="uses no light"):
        cluster_cli.cluster("f.fits", cluster_cli.KMeans(2), mag="rmag")


@pytest.mark.parametrize("parts", [{}, {"group_by": "half"}, {"tile_size": "0.5deg"}])
def test_light_reaches_the_method_through_repeats_and_rounding(parts):
    table = Table(SKY | {"Z": SKY["Z"].round(2), "rmag": MAG, "gmag": MAG + SMALL, "half": np.arange(N) % 2})
    table, seen = table[np.r_[:N, :20]], []

    class Watched(FriendsOfFriends):
        def fit_tiles(self, tiles, seed):
            seen.append(tiles.store.field_of(tiles.store.galaxies))
            return super().fit_tiles(tiles, seed)

        def fit(self, field, seed):
            seen.append(field)
            return super().fit(field, seed)

    result = cluster_cli.cluster(table, Watched(), colour="gmag-rmag", jobs=1, **parts)
    assert result.n_repeats == 20
    assert sum(len(field.points) for field in seen) == N
    for field in seen:
        rows = field.catalog_rows(np.arange(len(field.points))) % N
        np.testing.assert_allclose([field.columns["mag"], field.columns["colour"]], [MAG[rows], SMALL[rows]])
