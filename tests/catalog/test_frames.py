"""Positions in other frames, units and notations, against astropy's."""

import numpy as np
import pytest
from astropy.coordinates import FK4, FK5, SkyCoord
from astropy.table import Table

from cluster_cli.catalog.selection import Selection, columns_and_settings
from cluster_cli.errors import ClusterError
from tests.catalog.catalog_files import positions, saved

RNG = np.random.default_rng(2)
TRUE = SkyCoord(RNG.uniform(187, 188, 40), RNG.uniform(-1, 1, 40), unit="deg")
RA, DEC = TRUE.ra.deg, TRUE.dec.deg


def in_frame(frame, names="ra dec", meta=None, **about):
    angles = TRUE.transform_to(frame).spherical
    table = Table([angles.lon.deg, angles.lat.deg], names=names.split(), meta=meta)
    for column in table.itercols():
        column.description = about.get("description")
        column.meta.update(about.get("column_meta", {}))
    return table


def assert_true_positions(read, degrees=1e-7):
    np.testing.assert_allclose([read.ra, read.dec], [RA, DEC], atol=degrees, rtol=0)


@pytest.mark.parametrize(
    ("frame", "about"),
    [
        *(("fk4", {"names": names}) for names in ("RAB1950 DEB1950", "RA(1950) Dec(1950)", "ra_fk4 dec_fk4")),
        *(("fk4", {"names": names}) for names in ("RA50 DEC50", "ra_b50 de_b50")),
        (FK4(equinox="B1900"), {"names": "RA1900 DE1900"}),
        ("fk4", {"description": "Position (B1950)"}),
        ("fk4", {"column_meta": {"frame": "fk4"}}),
        (FK5(equinox="J1975"), {"column_meta": {"frame": "fk5", "equinox": "J1975.000"}}),
        *(("fk4", {"meta": meta}) for meta in ({"RADESYS": "FK4"}, {"EQUINOX": 1950.0}, {"EPOCH": 1950})),
        (FK5(equinox="J2010"), {"meta": {"RADECSYS": "FK5", "EQUINOX": 2010.0}}),
        *(
            ("galactic", {"names": names})
            for names in ("GLON GLAT", "l b", "c.l c.b", "gal_l gal_b", "LII BII", "_Glon _Glat")
        ),
        ("galactic", {"names": "l b", "meta": {"RADESYS": "ICRS", "EQUINOX": 2000}}),
        *(
            ("icrs", {"meta": meta})
            for meta in ({"EQUINOX": 2000}, {"EPOCH": 2015.5}, {"EPOCH": 1978.3}, {"EQUINOX": 0})
        ),
        ("icrs", {"meta": {"RADESYS": "ICRS", "EQUINOX": 1950}}),
        ("icrs", {"names": "RAJ2000 DEJ2000", "meta": {"RADESYS": "FK4", "EQUINOX": 1950}}),
        ("icrs", {"names": "ra_2016 dec_2016"}),
        ("icrs", {"description": "J2000, precessed from B1950"}),
        ("icrs", {"names": "X_WORLD Y_WORLD"}),
    ],
)
def test_a_declared_frame_is_converted(frame, about):
    assert_true_positions(positions(in_frame(frame, **about)))


@pytest.mark.parametrize("frame", ["icrs", "fk5", "fk4", "galactic"])
def test_the_option_holds_where_the_file_does_not_say(frame):
    assert_true_positions(positions(in_frame(frame, "a b"), ra="a", dec="b", frame=frame))


@pytest.mark.parametrize(
    ("frame", "names"),
    [
        *(("supergalactic", names) for names in ("SGL SGB", "sg_lon sg_lat", "sgl_deg sgb_deg")),
        *(("barycentricmeanecliptic", names) for names in ("ELON ELAT", "ecl_lon ecl_lat", "lambda beta")),
        ("barycentricmeanecliptic", "ELON_J2000 ELAT_J2000"),
        ("icrs", "alpha beta"),
    ],
)
def test_named_columns_of_other_frames_are_converted(frame, names):
    ra, dec = names.split()
    assert_true_positions(positions(in_frame(frame, names, {"RADESYS": "ICRS"}), ra=ra, dec=dec))


@pytest.mark.parametrize(("option", "frame"), [("icrs", "icrs"), ("fk5", FK5(equinox="J2015.5"))])
def test_a_lone_recent_equinox_needs_the_option_once(option, frame):
    table = in_frame(frame, meta={"EQUINOX": 2015.5})
    with pytest.raises(ClusterError, match=r"EQUINOX = 2015.5.*--frame icrs"):
        positions(table)
    read = positions(table, frame=option)
    assert_true_positions(read)
    assert not any("is not used" in note for note in read.notes)
    columns, parameters = columns_and_settings(read.chosen)
    recorded = Selection().following({"columns": columns, "parameters": parameters}, table.colnames)
    assert_true_positions(positions(table, frame=recorded.frame))


@pytest.mark.parametrize("ends", [(0, 6.2832), (-3.142, 3.142)])
def test_bare_radians_round_the_sky_need_the_option(ends):
    table = Table({"ra": np.linspace(*ends, 40), "dec": DEC})
    with pytest.raises(ClusterError, match="--angle-unit rad"):
        positions(table)
    np.testing.assert_allclose(positions(table, angle_unit="rad").ra, np.degrees(table["ra"]) % 360)


@pytest.mark.parametrize("ends", [(-10, 3), (-3, 5), (3.1, 3.5)])
def test_degrees_near_ra_zero_are_not_taken_for_radians(ends):
    ra = np.linspace(*ends, 40)
    read = positions(Table({"ra": [*ra, -1, -1], "dec": [*DEC, -1, -1]}))
    np.testing.assert_allclose(read.ra[:40], ra % 360)


def test_the_files_own_word_outranks_the_options_aloud():
    read = positions(in_frame("fk4", "ra1950_deg dec1950_deg"), frame="icrs", angle_unit="rad")
    assert_true_positions(read)
    assert sum("is not used" in note for note in read.notes) == 2


def test_icrs_columns_are_preferred_and_unusable_rows_are_not_converted():
    table = in_frame("galactic", "glon glat")
    table["glat"][:2] = np.nan, -999
    table["glon"][2:4] = table["glat"][2:4] = 0
    assert positions(table).usable.tolist() == [False] * 4 + [True] * 36
    table["ra"], table["dec"] = RA, DEC
    assert positions(table).chosen == {"ra": "ra", "dec": "dec"}


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (Table({"L": RA, "B": DEC + 15}), "no RA and Dec"),
        (in_frame("icrs", column_meta={"frame": "detector"}), "'detector' cannot be converted"),
        (Table({"RA": np.linspace(0.1, 23.9, 40), "Dec": DEC * 80}), "--angle-unit hours"),
        (Table({"ra": np.linspace(1200, 1250, 40), "dec": np.linspace(1000, 1050, 40)}), "off the sky"),
    ],
)
def test_what_would_be_a_guess_is_refused(table, words):
    with pytest.raises(ClusterError, match=words):
        positions(table)


def test_bare_numbers_in_other_units():
    assert_true_positions(positions(Table({"ra": RA / 15, "dec": DEC}), angle_unit="hours"))
    assert_true_positions(positions(Table({"ra": np.radians(RA), "dec": np.radians(DEC)}), angle_unit="rad"))
    assert_true_positions(positions(Table({"al2000": RA / 15, "de2000": DEC})))
    strip = Table({"RA": np.linspace(0.1, 23.9, 40), "Dec": DEC * 80})
    np.testing.assert_array_equal(positions(strip, angle_unit="deg").ra, strip["RA"])


def test_packed_angles(tmp_path):
    ras = TRUE.ra.to_string("hour", sep="", precision=4, pad=True)
    decs = TRUE.dec.to_string(sep="", precision=3, pad=True, alwayssign=True)
    text = "ra,dec\n" + "".join(f"{ra},{dec}\n" for ra, dec in zip(ras, decs, strict=True))
    assert_true_positions(positions(saved(tmp_path, text)), 1e-6)
    assert positions(saved(tmp_path, text + "-999,-999\n")).usable.sum() == 40


def test_packed_angles_that_mostly_lie_just_past_ra_zero():
    seconds = np.arange(1.0, 41)
    read = positions(Table({"ra": np.where(seconds > 30, 235_900 + seconds, seconds), "dec": -seconds}))
    np.testing.assert_allclose(read.ra, seconds / 240 + np.where(seconds > 30, 359.75, 0))


@pytest.mark.parametrize("frame", ["galactic", "fk4", FK5(equinox="J1975")])
def test_a_saved_sky_coord(tmp_path, frame):
    Table({"place": TRUE.transform_to(frame)}).write(tmp_path / "saved.ecsv")
    assert_true_positions(positions(tmp_path / "saved.ecsv"))


def test_a_sign_on_the_minutes_or_seconds(tmp_path):
    expected = [-(29 / 60 + 16 / 3600), -16 / 3600, -(1 + 29 / 60 + 16 / 3600), 29 / 60]
    decs = ["0,-29,16", "0,0,-16", "-1,-29,-16", "0,29,0"]
    split = "RAh,RAm,RAs,DEd,DEm,DEs\n" + "".join(f"12,28,49,{dec}\n" for dec in decs)
    joined = "ra,dec\n" + "".join(f"12:28:49,{dec.replace(',', ':')}\n" for dec in decs)
    for text in (split, joined):
        np.testing.assert_allclose(positions(saved(tmp_path, text)).dec, expected)


@pytest.mark.parametrize(
    "ucds",
    [
        {"id": "pos.eq.ra;meta.main", "ra": "pos.eq.dec;meta.main", "dec": "pos.distance", "z": "phot.mag"},
        {"ra": "stat.error", "dec": "phot.mag", "size": "src.redshift;meta.main"},
        {"id": "pos.eq.ra;meta.main", "size": "pos.eq.dec;meta.main"},
    ],
)
def test_stale_ucds_do_not_outrank_plain_names(ucds):
    table = Table({"id": np.arange(40.0), "ra": RA, "dec": DEC, "z": RA / 1000, "size": RA / 900})
    for name, ucd in ucds.items():
        table[name].meta["ucd"] = ucd
    assert positions(table).chosen == {"ra": "ra", "dec": "dec", "z": "z"}


def test_a_hats_catalog_names_its_own_columns():
    table = Table({"ra": RA + 1, "dec": DEC, "p": RA, "q": DEC}, meta={"hats_col_ra": "p", "hats_col_dec": "q"})
    assert_true_positions(positions(table))
    assert positions(table, ra="ra").chosen == {"ra": "ra", "dec": "dec"}
