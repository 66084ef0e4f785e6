"""Catalogs to divide, and ways to tell that dividing them changed nothing."""

import json
from pathlib import Path

import numpy as np
from astropy import units
from astropy.table import Table
from astropy_healpix import lonlat_to_healpix

from cluster_cli.sky.mock import MockSettings, mock_catalog


def mock_table(galaxies, **settings):
    mock = mock_catalog(MockSettings(galaxies=galaxies, **settings))
    return Table({"RA": mock.ra, "DEC": mock.dec, "Z": mock.z})


def write_fields(folder, count, galaxies=200):
    rng = np.random.default_rng(count)
    paths = [Path(folder) / f"f{number:03}.fits" for number in range(count)]
    for path in paths:
        Table({"RA": rng.uniform(10, 11, galaxies), "DEC": rng.uniform(0, 1, galaxies)}).write(path)
    return paths


def write_window(option, path, ra, dec):
    """A file for --mask or --randoms, by which this box was observed."""
    places = np.random.default_rng(0).uniform(*np.transpose([ra, dec]), (5000, 2))
    if option == "--randoms":
        Table(places, names=("RA", "DEC")).write(path, overwrite=True)
    else:
        pixels = np.unique(lonlat_to_healpix(*(places.T * units.deg), 256, order="nested"))
        Table({"PIXEL": pixels}, meta={"NSIDE": 256, "ORDERING": "NESTED"}).write(path, overwrite=True)


def contents(folder):
    """Every file under the folder, hidden ones too, but for the table of runs, which holds times."""
    files = [path for path in Path(folder).rglob("*") if path.is_file() and ".runs." not in path.name]
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def facts_of(result, status=0):
    assert result.exit_code == status, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


def statuses(result, status=0):
    return [facts["status"] for facts in facts_of(result, status)]


def assert_refused(run, *words):
    """The command asks for --overwrite, and changes no file."""
    before = contents(".")
    result = run(*words)
    assert result.exit_code == 1 and "--overwrite" in result.stderr, result.output
    assert contents(".") == before


def assert_same_tables(one, other, rtol=1e-9):
    one, other = Table.read(one), Table.read(other)
    assert one.colnames == other.colnames
    for name in one.colnames:
        a, b = (np.ma.filled(table[name], np.nan if table[name].dtype.kind == "f" else 0) for table in (one, other))
        assert a.dtype == b.dtype and one[name].unit == other[name].unit, name
        if name == "PA":  # 0 and 180 are one angle.
            a = a + 180 * np.nan_to_num(np.rint((b - a) / 180))
        if a.dtype.kind == "f":
            np.testing.assert_allclose(a, b, rtol=rtol, atol=rtol, err_msg=name)
        else:
            np.testing.assert_array_equal(a, b, err_msg=name)


def assert_same_in_parts(run, command, parts, rtol=1e-9):
    """Runs the command whole and with the options `parts`, and returns the facts of the second."""
    (whole,) = facts_of(run(*command, "--json", "--out-dir", "whole"))
    (tiled,) = facts_of(run(*command, *parts, "--json", "--out-dir", "parts"))
    for key in ("output", "summary"):
        assert_same_tables(whole[key], tiled[key], rtol)
    for key in ("n_clusters", "n_field", "n_skipped", "n_repeats", "label_column"):
        assert whole[key] == tiled[key], key
    assert {path.name for path in Path("parts").iterdir()} == {path.name for path in Path("whole").iterdir()}
    return whole, tiled
