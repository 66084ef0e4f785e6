"""What FITS, Parquet and NPY files say of their columns: names, and frames."""

import re

import numpy as np
import pandas as pd
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import Table
from astropy.time import Time

from cluster_cli.errors import ClusterError
from tests.catalog.catalog_files import label, opened

NAMES = ["a\nb", "a\r\tb\x7f", "é\x85銀", "it's &", "a.b", " padded ", "'" * 34, "L" * 68]
TOO_LONG_FOR_FITS = ["L" * 69, "'" * 35, "銀" * 12]
READERS = {
    "fits": Table.read,
    "parquet": Table.read,
    "npy": lambda path: Table(np.load(path)),
}


def with_column(name):
    return Table(np.array([(1, 2, 3), (4, 5, 6)], [("ra", "f8"), ("dec", "f8"), (name, "f8")]))


@pytest.mark.filterwarnings("ignore:It is strongly recommended that column names")
@pytest.mark.parametrize("format", READERS)
@pytest.mark.parametrize("name", NAMES + TOO_LONG_FOR_FITS)
def test_any_name_is_readable_or_refused_with_a_format_that_holds_it(name, format, tmp_path):
    if format == "fits" and name in TOO_LONG_FOR_FITS:
        with pytest.raises(ClusterError, match="68 characters") as refusal:
            label(with_column(name), tmp_path / "out.fits")
        better = re.search(r"--format (\w+)", str(refusal.value))[1]
        assert Table.read(label(with_column(name), tmp_path / f"out.{better}"))[name].tolist() == [3, 6]
        return
    first = label(with_column(name), tmp_path / f"first.{format}")
    for path in first, label(first, tmp_path / f"second.{format}"):
        back = READERS[format](path)
        assert back.columns[2].tolist() == [3, 6]
        spelled = name.encode("unicode_escape").decode() if format == "fits" else name
        assert back.colnames[2].strip() == spelled.strip()
    assert format != "parquet" or pd.read_parquet(first)[name].tolist() == [3, 6]


@pytest.mark.parametrize("names", [[" "], ["a\nb", r"a\nb"], ["a", "a "]])
def test_names_that_fits_would_confuse_are_refused(names, tmp_path):
    np.save(tmp_path / "in.npy", np.zeros(2, [(name, "f8") for name in names]))
    with pytest.raises(ClusterError, match="blank or repeated names"):
        label(tmp_path / "in.npy", tmp_path / "out.fits")


def test_a_long_name_is_refused_before_the_work(run, tmp_path):
    np.save("in.npy", with_column("L" * 70).as_array())
    result = run("kmeans", "in.npy", "-k", 1, "-o", "x.fits")
    assert (result.exit_code, "--format ecsv" in result.output) == (1, True)
    assert [path.name for path in tmp_path.iterdir()] == ["in.npy"]


def fits_with(path, primary, own):
    hdus = fits.HDUList([fits.PrimaryHDU(), fits.BinTableHDU(with_column("z"))])
    hdus[0].header.update(primary)
    hdus[1].header.update(own)
    hdus.writeto(path)
    return path


@pytest.mark.parametrize(
    ("primary", "own", "expected"),
    [
        ({"RADECSYS": "FK4", "EPOCH": 1950.0, "OBSERVER": "x"}, {}, {"RADECSYS": "FK4", "EPOCH": 1950.0}),
        ({"RADESYS": "ICRS"}, {"EQUINOX": 1950.0}, {"EQUINOX": 1950.0}),
        ({"RADESYS": "ICRS"}, {"EPOCH": 2016.0}, {"RADESYS": "ICRS", "EPOCH": 2016.0}),
        ({"CTYPE1": "RA---TAN", "RADESYS": "FK4", "EQUINOX": 1950.0}, {}, {}),
    ],
)
def test_a_tables_frame_is_its_own_or_else_the_primary_headers(primary, own, expected, tmp_path):
    path = fits_with(tmp_path / "in.fits", primary, own)
    assert opened(path).meta == expected
    back = label(label(path, tmp_path / "out.parquet"), tmp_path / "back.fits")
    assert opened(back).meta == expected


def frame_of(path, name):
    meta = opened(path).heading(name).extras.get("meta", {})
    return meta.get("frame"), Time(meta["equinox"]) if "equinox" in meta else None


@pytest.mark.parametrize(
    ("cards", "frame", "equinox"),
    [
        ({}, None, None),
        ({"RADE1": "FK4-NO-E", "EQUI1": 1950.0}, "fk4noeterms", Time("B1950")),
        ({"EQUI1": 1900}, "fk4", Time("B1900")),
        ({"EQUI1": 1975.0, "RADESYS": "FK5"}, "fk5", Time("J1975")),
        ({"RADE1": "FK4", "RADESYS": "FK5", "EQUINOX": 2000.0}, "fk4", None),
        ({"TCTYP1": "GLON-TAN"}, "galactic", None),
    ],
)
def test_a_columns_own_frame_goes_with_it(cards, frame, equinox, tmp_path):
    path = fits_with(tmp_path / "in.fits", {}, cards)
    parquet = label(path, tmp_path / "out.parquet")
    for each in path, label(path, tmp_path / "out.fits"), parquet, label(parquet, tmp_path / "back.fits"):
        assert frame_of(each, "ra") == (frame, equinox)
        assert frame_of(each, "z") == (None, None)


@pytest.mark.parametrize("format", ["fits", "parquet"])
@pytest.mark.parametrize(("frame", "part", "equinox"), [("fk4", "dec", Time("B1975")), ("galactic", "l", None)])
def test_a_skycoords_frame_goes_with_its_columns(frame, part, equinox, format, tmp_path):
    coord = SkyCoord([1, 2], [3, 4], unit="deg", frame=frame, **({"equinox": equinox} if equinox else {}))
    Table({"c": coord}).write(path := tmp_path / f"in.{format}")
    for each in path, label(path, tmp_path / "out.fits"), label(path, tmp_path / "out.parquet"):
        assert frame_of(each, f"c.{part}") == (frame, equinox)
