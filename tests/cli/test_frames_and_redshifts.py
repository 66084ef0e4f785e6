"""Frames, units, blueshifts and two kinds of redshift, from the command line to its outputs."""

import json

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.table import Table

from cluster_cli import KMeans, cluster
from cluster_cli.catalog.selection import Selection
from cluster_cli.run.labelled import LabelledFile
from cluster_cli.sky.cosmology import LIGHT_SPEED
from cluster_cli.sky.sphere import ra_dec


def facts(done):
    assert done.exit_code == 0, done.stderr
    return json.loads(done.stdout)


def field(z, sigma_v, width, n_members=120, n_field=400):
    """One cluster at (187, 12) and this redshift, among field galaxies out to three times as far."""
    rng = np.random.default_rng(3)
    offsets = np.vstack([rng.normal(0, width, (n_members, 2)), rng.uniform(-20 * width, 20 * width, (n_field, 2))])
    members = z + rng.normal(0, sigma_v / LIGHT_SPEED * (1 + z), n_members)
    redshifts = np.append(members, rng.uniform(z / 2, 3 * z, n_field))
    return Table({"ra": 187 + offsets[:, 0], "dec": 12 + offsets[:, 1], "z": redshifts})


@pytest.mark.parametrize("format", ["fits", "csv"])
@pytest.mark.parametrize("parts", [(), ("--tile-size", "1deg"), ("--group-by", "half")])
def test_the_unit_and_frame_reach_the_summary_and_the_record(run, tmp_path, format, parts):
    table = field(0.1, 500, 0.02, n_field=0)
    old = SkyCoord(table["ra"], table["dec"], unit="deg").fk4
    Table({"ra": old.ra.hour, "dec": old.dec.deg, "half": np.zeros(120, int)}).write(tmp_path / "old.fits")
    options = "--angle-unit", "hours", "--frame", "fk4", "--format", format
    made = facts(run("mst", "old.fits", "--length", "0.1deg", *options, *parts, "--json"))
    summary = Table.read(tmp_path / made["summary"])
    np.testing.assert_allclose([*summary["RA"], *summary["DEC"]], [table["ra"].mean(), table["dec"].mean()], atol=1e-4)

    view = LabelledFile.open(tmp_path / made["output"]).view(Selection())
    assert view.method.startswith("mst")
    np.testing.assert_allclose(ra_dec(view.field.vectors), [table["ra"], table["dec"]], atol=1e-7, rtol=0)
    if format == "fits":
        assert facts(run("info", made["output"], "--json"))["ra_range"][0] == pytest.approx(table["ra"].min())


def test_python_takes_the_unit_and_frame():
    galactic = SkyCoord([187, 187.1], [12, 12], unit="deg").galactic
    table = {"x": galactic.l.rad, "y": galactic.b.rad}
    summary = cluster(table, KMeans(1), ra="x", dec="y", angle_unit="rad", frame="galactic").summary
    assert summary["RA"][0] == pytest.approx(187.05)


def test_a_run_that_could_use_redshifts_says_that_there_are_none(run, tmp_path):
    field(0.1, 500, 0.02)["ra", "dec"].write(tmp_path / "flat.fits")
    assert "No redshifts were found" in run("find", "flat.fits").stderr
    assert "No redshifts" not in run("find", "flat.fits", "--no-z", "--overwrite").stderr
    assert "No redshifts" not in run("kmeans", "flat.fits", "-k", 2).stderr


def test_blueshifted_members_count_in_the_dispersion(run, tmp_path):
    table = field(0.0035, 800, 0.5)
    table.write(tmp_path / "virgo.fits")
    made = facts(run("find", "virgo.fits", "--plot", "virgo.png", "--json"))
    blueshifted = Table.read(tmp_path / made["output"])[table["z"] < 0]
    assert len(blueshifted) > 8 and np.mean(blueshifted["ID_CLUSTER"] == 0) > 0.8
    expected = np.std(table["z"][:120]) * LIGHT_SPEED
    assert Table.read(tmp_path / made["summary"])["SIGMA_V"][0] == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("command", [("mst", "--length", "0.1Mpc"), ("fof",)])
def test_tiles_treat_blueshifts_as_the_whole_does(run, tmp_path, command):
    field(0.0035, 800, 0.5).write(tmp_path / "virgo.fits")
    whole = facts(run(*command, "virgo.fits", "-o", "whole.fits", "--json"))
    tiled = facts(run(*command, "virgo.fits", "-o", "tiled.fits", "--tile-size", "5deg", "--json"))
    assert whole["n_clusters"] > 0
    assert [tiled[key] for key in ("parameters", "n_field")] == [whole[key] for key in ("parameters", "n_field")]


def two_kinds(path, has_spectrum):
    table = field(0.3, 400, 0.01)
    rough = table["z"] + np.random.default_rng(4).normal(0, 0.02 * 1.3, len(table))
    table["z_spec"], table["z_phot"] = np.where(has_spectrum, table["z"], -1), rough
    table["ra", "dec", "z_spec", "z_phot"].write(path)
    return table


def test_find_joins_two_kinds_and_measures_motions_from_the_spectra(run, tmp_path):
    table = two_kinds(tmp_path / "both.fits", np.arange(520) % 3 == 0)
    made = facts(run("find", "both.fits", "--json"))
    first = Table.read(tmp_path / made["summary"])[0]
    assert first["N"] > 100
    assert first["SIGMA_V"] == pytest.approx(np.std(table["z"][:120:3]) * LIGHT_SPEED / 1.3, rel=0.1)
    again = facts(run("info", made["output"], "--json"))
    assert again["columns"] == made["columns"] == {"ra": "ra", "dec": "dec", "z": "z_spec", "z_phot": "z_phot"}


def test_fof_links_no_photometric_redshift_among_spectra(run, tmp_path):
    two_kinds(tmp_path / "both.fits", np.arange(520) % 10 > 0)
    outputs = [facts(run("fof", "both.fits", *z, "--json"))["output"] for z in ((), ("--z", "z_spec", "-o", "b.fits"))]
    joined, alone = (Table.read(tmp_path / output)["ID_CLUSTER"] for output in outputs)
    assert joined.max() >= 0 and np.array_equal(joined, alone)
