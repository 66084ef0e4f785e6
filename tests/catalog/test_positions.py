"""Which columns are taken, and what is made of their values."""

import pickle

import numpy as np
import pytest
from astropy.coordinates import Angle
from astropy.table import Table

from cluster_cli.catalog.positions import choose_columns, read_columns
from cluster_cli.catalog.selection import Selection
from cluster_cli.catalog.writing import write_labelled
from cluster_cli.errors import ClusterError, UsageError
from cluster_cli.sky.cosmology import LIGHT_SPEED
from tests.catalog.catalog_files import opened, positions
from tests.support import real_catalog

RNG = np.random.default_rng(0)
RA, DEC, Z = RNG.uniform(200, 201, 40), RNG.uniform(-1, 1, 40), RNG.uniform(0.02, 0.3, 40)
DECOYS = ["PMRA", "PMDEC", "ra_error", "dec_error", "e_RAJ2000", "e_DEJ2000", "radius", "Rad"]


def sky(units=None, **columns):
    return Table({"ra": RA, "dec": DEC, **columns}, units=units)


@pytest.mark.parametrize(
    "pair",
    [
        *(
            "RA DEC",
            "RAJ2000 DEJ2000",
            "_RAJ2000 _DEJ2000",
            "ALPHA_J2000 DELTA_J2000",
            "TARGET_RA TARGET_DEC",
        ),
        *(
            "R.A. Dec.",
            "radeg decdeg",
            "RAdeg DEdeg",
            "RA(deg) DEC(deg)",
            "RA_ICRS DE_ICRS",
            "raMean decMean",
        ),
        *("right_ascension declination", "coord_ra coord_dec", "RA(J2000) Dec(J2000)", "RA_deg Dec"),
        *("ALPHAWIN_J2000 DELTAWIN_J2000", "RA_gal Dec_gal", "_RA _DE", "ra decl", "PLUG_RA PLUG_DEC"),
    ],
)
def test_the_usual_names_are_found_among_decoys(pair):
    ra, dec = pair.split()
    read = positions(Table({**dict.fromkeys(DECOYS, Z), ra: RA, dec: DEC}))
    assert read.chosen == {"ra": ra, "dec": dec}
    assert np.array_equal(read.ra, RA)


def test_ucds_find_columns_of_any_name():
    table = Table({"a": RA, "b": DEC, "c": Z})
    for name, ucd in zip("abc", ("POS_EQ_RA_MAIN", "pos.eq.dec;meta.main", "src.redshift"), strict=True):
        table[name].meta["ucd"] = ucd
    assert positions(table).chosen == {"ra": "a", "dec": "b", "z": "c"}


@pytest.mark.parametrize(
    "table",
    [
        Table({"ra": np.radians(RA), "dec": np.radians(DEC)}, units=["rad", "rad"]),
        Table({"ra_rad": np.radians(RA), "dec_rad": np.radians(DEC)}),
        Table({"ra": RA / 15, "dec": DEC}, units=["hourangle", "deg"]),
        Table({"RA [h]": RA / 15, "Dec [deg]": DEC}),
        Table({"RA_h": RA / 15, "Dec": DEC}),
        Table({"RA_H": RA, "DEC_H": DEC}),
        Table({"ra_hours_J2000": RA / 15, "dec_J2000": DEC}),
        Table({"ra": RA / 15, "dec": DEC}, descriptions={"ra": "Right ascension in decimal hours (J2000)"}),
        Table({"ra": RA / 15, "dec": DEC}, descriptions={"ra": "[h] Right ascension"}),
        Table({"ra": RA, "dec": DEC}, descriptions={"ra": "Right ascension (hours)"}, units={"ra": "deg"}),
        Table({"ra": RA, "dec": DEC}, descriptions={"ra": "In degrees, from the RA in hours"}),
        Table({"ra": RA, "dec": DEC}, descriptions={"ra": "Centroid (H)"}),
        Table({"ra": RA - 360, "dec": DEC}),
        Table({"ra": RA.astype(str), "dec": DEC.astype(str)}),
        *(
            Table(
                {
                    "ra": Angle(RA, "deg").to_string(unit, precision=6, **style),
                    "dec": Angle(DEC, "deg").to_string(precision=5, **style),
                }
            )
            for unit, style in [("hour", {"sep": ":"}), ("hour", {"sep": " "}), ("hour", {}), ("deg", {})]
        ),
    ],
)
def test_every_notation_gives_the_same_degrees(table):
    read = positions(table)
    np.testing.assert_allclose([read.ra, read.dec], [RA, DEC], atol=1e-8, rtol=0)


def test_an_angle_spread_over_columns():
    names = ["RAh", "RAm", "RAs", "DE-", "DEd", "DEm", "DEs"]
    read = positions(Table(rows=[(1, 30, 36.0, "-", 0, 30, 36), (2, 0, 0.0, "+", 10, 6, 0)], names=names))
    np.testing.assert_allclose([read.ra, read.dec], [[22.65, 30], [-0.51, 10.1]])


def test_of_rivals_for_the_same_positions_the_better_is_taken():
    coarse = {"RA_1": RA.astype("f4"), "DEC_1": DEC.astype("f4")}
    assert positions(Table({**coarse, "RA_2": RA, "DEC_2": DEC})).chosen["ra"] == "RA_2"
    assert positions(Table({**coarse, "RA_2": np.where(Z > 0.1, RA, np.nan), "DEC_2": DEC})).chosen["ra"] == "RA_1"


def test_a_field_centre_in_every_row_is_not_the_galaxies_position():
    table = Table({"RA": np.full(40, 200.5), "DEC": np.zeros(40), "RA_GAL": RA, "DEC_GAL": DEC})
    assert positions(table).chosen == {"ra": "RA_GAL", "dec": "DEC_GAL"}
    assert positions(table["RA", "DEC"]).chosen == positions(table, ra="RA").chosen == {"ra": "RA", "dec": "DEC"}


def test_positions_in_whole_degrees_are_pointed_out():
    assert "whole degrees" in positions(Table({"ra": RA.round(), "dec": DEC.round() + 5})).notes[0]


def test_rivals_that_differ_stop_the_run_until_one_is_named():
    table = Table({"RA_1": RA, "DEC_1": DEC, "RA_2": RA + 1, "DEC_2": DEC})
    with pytest.raises(ClusterError, match=r"RA_1/DEC_1, RA_2/DEC_2.*--ra"):
        positions(table)
    assert positions(table, ra="ra_2").chosen == {"ra": "RA_2", "dec": "DEC_2"}


@pytest.mark.parametrize(
    ("table", "selected", "words"),
    [
        (Table({"x": RA, "y": DEC}), {}, "no RA and Dec among the columns x, y"),
        (sky(), {"ra": "dec", "dec": "ra"}, "off the sky"),
        (sky(), {"ra": "rx"}, "no column 'rx'; there are ra"),
        (sky({"ra": "pix"}), {}, "no angle"),
        (sky(name=["NGC 1"] * 40), {"ra": "name"}, "'NGC 1', which is no angle"),
        (sky(v=np.ones((40, 2))), {"z": "v"}, "one number a row"),
        (sky(v=Z * 3e5), {"z": "v"}, "--cz takes velocities"),
        (sky({"Z": "kpc"}, Z=Z), {"z": "Z"}, "in kpc"),
        (Table({"ra": ["30:10:00"] * 40, "dec": DEC}), {}, "'30:10:00', which is no angle"),
        (sky(v=Z), {"cz": "v"}, "--z takes redshifts"),
        (Table({"ra": [np.nan], "dec": [1.0]}), {}, "no usable position"),
    ],
)
def test_columns_that_cannot_be_right_are_refused(table, selected, words):
    with pytest.raises(ClusterError, match=words):
        positions(table, **selected)


@pytest.mark.parametrize(
    ("ra", "dec", "usable"),
    [
        ([1, np.nan, -999, 1, np.inf], [1, 1, -999, 91, 1], [True, False, False, False, False]),
        ([0, 0, 0.1], [0, 0, 0.1], [False, False, True]),
        ([0, 200], [0, 30], [False, True]),
        ([0, 359.9], [0, 0.1], [True, True]),
        ([0], [0], [True]),
        ([-1, -1, -9.99, 200], [-1, -1, -9.99, 30], [False, False, False, True]),
        ([-1, -0.9], [-1, -1], [True, True]),
    ],
)
def test_which_rows_are_usable(ra, dec, usable):
    read = positions(Table({"ra": ra, "dec": dec}))
    assert read.usable.tolist() == usable
    assert sum(read.unusable.values()) == usable.count(False)


def test_an_unknown_unit_is_pointed_out():
    assert "unknown unit 'best'" in positions(Table({"RA (best)": RA, "Dec": DEC})).notes[0]


def test_what_may_be_the_whole_sky_in_radians_needs_its_unit():
    table = Table({"ra": np.linspace(0.1, 6.2, 40), "dec": DEC})
    with pytest.raises(ClusterError, match="--angle-unit rad"):
        positions(table)
    np.testing.assert_allclose(positions(table, angle_unit="rad").ra, np.degrees(table["ra"]))
    np.testing.assert_array_equal(positions(table, angle_unit="deg").ra, table["ra"])


@pytest.mark.parametrize(
    ("name", "error"),
    [
        ("Z", "ZERR"),
        ("redshift", "redshift_err"),
        ("z_helio", "e_z_helio"),
        ("ZRED", "ZRED_E"),
        ("zspec", "dz_spec"),
    ],
)
def test_redshifts_and_their_errors_are_found(name, error):
    read = positions(sky(**{name: Z, error: Z / 100, "zmag": Z + 18, "ZWARN": np.zeros(40, int)}))
    assert read.chosen == {"ra": "ra", "dec": "dec", "z": name, "z_err": error}
    np.testing.assert_array_equal([read.columns["z"], read.columns["z_err"]], [Z, Z / 100])


@pytest.mark.parametrize(
    "table",
    [sky(cz=Z * LIGHT_SPEED), sky(V=Z * LIGHT_SPEED), sky({"HRV": "m/s"}, HRV=Z * LIGHT_SPEED * 1000)],
)
def test_velocities_become_redshifts(table):
    read = positions(table, z_err="30")
    np.testing.assert_allclose([read.columns["z"], read.columns["z_err"]], [Z, np.full(40, 30 / LIGHT_SPEED)])


@pytest.mark.parametrize(
    "table",
    [
        sky({"Z": "kpc"}, Z=Z),
        sky(z=Z + 17),
        sky(z=np.where(Z > 0.1, Z + 17, -99)),
        sky(Z=DEC),
        sky(V=Z + 15),
        sky(z=np.arange(40) % 3),
        sky(X=np.sqrt(1 - Z**2), Y=Z * 0, Z=Z),
        sky(z=np.full(40, -99.0)),
        sky(r=Z * 8, i=Z * 9, z=Z * 10),
    ],
)
def test_what_only_looks_like_a_redshift_is_passed_over_aloud(table):
    read = positions(table)
    assert "z" not in read.columns
    assert "not taken for a redshift" in read.notes[0]


def test_a_magnitude_called_z_does_not_hide_the_redshift():
    assert positions(sky(r=Z + 18, i=Z + 17, z=Z)).chosen["z"] == "z"
    assert positions(sky(radial_velocity=Z * 900, redshift_ugc=Z)).chosen["z"] == "redshift_ugc"
    assert positions(sky(z=Z + 17, redshift=Z)).chosen["z"] == "redshift"


def test_missing_redshifts_follow_one_rule():
    z = [0.1, 7.5, np.nan, 0, -1, -99, -0.01, 9.99, 9.9999, 99, np.inf]
    read = positions(Table({"ra": RA[:11], "dec": DEC[:11], "z": z}), z_err=0.01)
    assert (
        np.isfinite(read.columns["z"]).tolist()
        == np.isfinite(read.columns["z_err"]).tolist()
        == [True] * 2 + [False] * 9
    )
    assert read.usable.all()


def test_redshifts_that_are_no_numbers_are_pointed_out():
    read = positions(sky(z=["0.05:", "--", *Z[2:].astype(str)]))
    assert (np.isnan(read.columns["z"]).sum(), read.notes) == (
        2,
        ("cells of z such as '0.05:' count as missing redshifts",),
    )


def test_an_ambiguous_redshift_stops_only_a_run_that_needs_it():
    table = sky(zcmb=Z, zhelio=Z + 0.001)
    assert "z" not in positions(table).columns
    with pytest.raises(ClusterError, match=r"zcmb, zhelio.*--z"):
        positions(table, need_redshifts=True)
    with pytest.raises(UsageError, match="not both"):
        positions(table, z="zcmb", cz="zhelio")


def test_our_own_output_is_read_as_its_input_was(tmp_path):
    chosen = {"ra": "a", "dec": "b", "z": "c"}
    catalog = opened(Table({"a": RA, "b": DEC, "c": Z}))
    write_labelled(catalog, (), tmp_path / "out.fits", "fits", {"columns": chosen})
    assert positions(tmp_path / "out.fits").chosen == chosen


def test_slices_read_as_the_whole_does():
    table = sky(z=Z)
    table["ra"][[3, 30]] = table["dec"][[3, 30]] = 0
    catalog = opened(table)
    columns = pickle.loads(pickle.dumps(choose_columns(catalog, Selection(), False)))
    parts = [columns.read(catalog, slice(start, start + 16)).ra for start in (0, 16, 32)]
    np.testing.assert_array_equal(np.concatenate(parts), positions(table).ra)
    assert table["ra"][3] == 0  # The caller's table is not touched.


def test_plain_columns():
    catalog = opened(Table({"a": [1, 2], "b": ["0.5", "n/a"], "c": ["x", "y"]}))
    np.testing.assert_array_equal(read_columns(catalog, ["B", "1"]), [[0.5, 1], [np.nan, 2]])
    with pytest.raises(ClusterError, match="column c holds no numbers"):
        read_columns(catalog, ["a", "c"])


@pytest.mark.parametrize(
    ("name", "chosen", "n_usable"),
    [
        ("fields/A2052_nsa.fits", "RA DEC Z", 934),
        ("fields/sdss_dr8_zred.fit", "RA DEC ZRED ZRED_E", 4830),
        ("fields/sgp_specz_fitsplus.fits", "RA Dec z_helio", 24732),
        ("fields/shapley.csv", "R.A. Dec. V SigV", 4215),
        ("fields/virgo_evcc_vizier.fit", "RAJ2000 DEJ2000 cz", 1589),
        ("truth/des_field.npy", "RA DEC Z", 1107),
        ("wild/desi_zall_iron.fits", "TARGET_RA TARGET_DEC Z ZERR", 10),
        ("wild/hats_Npix11.parquet", "ra dec", 131),
        ("wild/ipac_small.tbl", "ra dec", 9),
        ("wild/ned_near_position.xml", "RA(deg) DEC(deg)", 475),
        ("wild/sdss_simard_zero_rows.fits", "_RAJ2000 _DEJ2000 z", 1800 - 285),
        ("wild/sdss_skyserver.csv", "ra dec specz speczerr", 139),
        ("wild/sextractor_ascii_head.dat", "ALPHA_J2000 DELTA_J2000", 2),
        ("wild/sextractor_ldac.fits", "ALPHA_J2000 DELTA_J2000", 974),
        ("wild/vizier_ascii_table.fit", "RAJ2000 DEJ2000", 2054),
        ("wild/vizier_pipe_two_tables.tsv", "RAJ2000 DEJ2000", 592),
        ("wild/vizier_tab.tsv", "_RAJ2000 _DEJ2000", 50),
    ],
)
def test_real_catalogs_are_read_unaided(name, chosen, n_usable):
    read = positions(real_catalog(name))
    assert (" ".join(read.chosen.values()), read.usable.sum()) == (chosen, n_usable)
