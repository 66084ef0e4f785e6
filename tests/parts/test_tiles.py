import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table, vstack
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from sklearn.metrics import adjusted_rand_score

from cluster_cli.catalog.source import Source
from cluster_cli.parts.tiles import clustering, gathering, healpix, mending, sorting, survey
from cluster_cli.parts.tiles.scratch import scratch_folder
from cluster_cli.run import analysis
from cluster_cli.sky.sphere import chord, normalised, unit_vectors
from tests.support import partition, real_catalog
from tests.survey_support import assert_same_in_parts, facts_of, mock_table


@pytest.fixture
def small_tasks(monkeypatch):
    """Catalogs of thousands are then read, split and gathered in pieces, as those of millions are."""
    for module in (clustering, gathering, mending, sorting, survey):
        monkeypatch.setattr(module, "TASK_GALAXIES", 700)
    monkeypatch.setattr(sorting, "_TILE_GALAXIES", 1)


@pytest.fixture
def catalog(run):
    """Across RA 0, with some rows unusable and some redshifts missing."""
    table = mock_table(3000, ra=0.0, dec=0.0, missing=0.05)
    table["RA"][[0, 17, 2999]] = np.nan
    table.write("field.fits")
    return "field.fits"


TILES = ("--tile-size", "0.3deg", "--jobs", 1)


@pytest.mark.parametrize("centre", [(0, 0, 1), (1, 0, 0), (1, 1, 1.265), (0, 1, 0.894), (1, 0.02, -9)])
@pytest.mark.parametrize("degrees", [0.01, 0.7, 25, 170])
def test_a_margin_holds_every_galaxy_within_its_width_once(centre, degrees):
    rng = np.random.default_rng(1)
    vectors = normalised(normalised(np.array(centre, float)) + np.radians(2 * degrees) * rng.normal(size=(4000, 3)))
    keys = healpix.keys_of(vectors)
    for order in {0, healpix.order_for(degrees), healpix.order_for(degrees / 4)}:
        tile = healpix.Tile(order, int(healpix.pixels_of(keys[:1], order)[0]))
        own = (keys >= tile.keys[0]) & (keys < tile.keys[1])
        starts, stops = tile.margin(keys[own], degrees)
        times = np.searchsorted(np.sort(starts), keys, "right") - np.searchsorted(np.sort(stops), keys, "right")
        is_near = KDTree(vectors[own]).query(vectors)[0] <= chord(degrees)
        assert np.all(times[is_near & ~own] == 1) and not times[own].any() and times.max() <= 1


@pytest.mark.parametrize(
    "command",
    [
        "mst --length 0.6arcmin",
        "mst --length 0.2Mpc --min-members 5",
        "mst --length 5arcmin",
        "mst --length 1e-6arcsec",
        "fof --b0 0.2",
        "meanshift",
        "meanshift --bandwidth 0.3Mpc --kernel flat --min-members 10",
        "kmeans -k 7",
    ],
)
def test_tiles_give_the_files_of_one_piece(run, catalog, small_tasks, command):
    whole, tiled = assert_same_in_parts(run, (*command.split(), catalog), TILES)
    assert tiled["n_tiles"] > 4 and tiled["notes"] == whole["notes"]
    assert tiled["parameters"] == pytest.approx(whole["parameters"])


def test_a_mixture_in_parts_is_the_one_machine_fit(run, catalog, small_tasks):
    command = "gmm", catalog, "-k", 4, "--model", "VVV", "--background"
    whole, tiled = assert_same_in_parts(run, command, TILES, rtol=1e-6)
    assert tiled["log_likelihood"] == pytest.approx(whole["log_likelihood"], rel=1e-10)


def test_k_means_restarts_on_the_same_sample_in_parts(run, catalog, small_tasks, monkeypatch):
    monkeypatch.setattr("cluster_cli.methods.kmeans.method.RESTART_ROWS", 500)
    whole, tiled = assert_same_in_parts(run, ("kmeans", catalog, "-k", 3), TILES)
    assert tiled["inertia"] == pytest.approx(whole["inertia"], rel=1e-10)


def test_the_automatic_bandwidth_of_a_sampled_catalog_is_that_of_one_piece(run, catalog, monkeypatch):
    monkeypatch.setattr("cluster_cli.methods.meanshift.method.SAMPLE", 1000)
    whole, tiled = assert_same_in_parts(run, ("meanshift", catalog), TILES)
    assert tiled["parameters"] == whole["parameters"]


def test_margins_grow_to_hold_a_long_climb(run, monkeypatch):
    monkeypatch.setattr("cluster_cli.methods.meanshift.tiles.FIRST_MARGINS", {"gaussian": 1})
    Table({"RA": 10 + 2 * np.linspace(0, 1, 600) ** 2, "DEC": np.zeros(600)}).write("ridge.fits")
    _, tiled = assert_same_in_parts(run, ("meanshift", "ridge.fits", "--bandwidth", 0.02), TILES, rtol=1e-6)
    assert tiled["n_clusters"] == 1


@pytest.mark.parametrize("command", ["mst --length 1arcmin", "meanshift --bandwidth 1arcmin", "kmeans -k 5"])
def test_redshifts_as_a_coordinate(run, command):
    mock_table(1500).write("field.fits")
    assert_same_in_parts(run, (*command.split(), "field.fits", "--use-z"), TILES)


def test_a_chain_round_the_sky_and_over_the_poles_is_one_cluster(run, small_tasks):
    turn, rng = np.arange(0, 360, 0.4), np.random.default_rng(0)
    dec = np.degrees(np.arcsin(np.sin(np.radians(turn))))
    ring = Table({"RA": np.where((turn > 90) & (turn < 270), 180.0, 0.0), "DEC": dec})
    noise = Table({"RA": rng.uniform(0, 360, 4000), "DEC": np.degrees(np.arcsin(rng.uniform(-1, 1, 4000)))})
    table = vstack([ring, noise])[rng.permutation(4900)]
    table.write("sky.fits")
    (facts,) = facts_of(run("mst", "sky.fits", "--length", 1, "--tile-size", 15, "--jobs", 1, "--json"))

    tree = KDTree(unit_vectors(table["RA"], table["DEC"]))
    groups = connected_components(tree.sparse_distance_matrix(tree, float(chord(1.0))))[1]
    labels = Table.read(facts["output"])["ID_CLUSTER"]
    assert partition(labels) == {group for group in partition(groups) if len(group) > 1}
    assert np.count_nonzero(labels == 0) >= len(ring)


def test_fof_links_the_nearest_galaxies_across_many_tiles(run):
    table = mock_table(3000, size=(8, 8), z_error=0.0001)
    table["Z"][:12] = np.linspace(0.0001, 0.0003, 12)
    table.write("near.fits")
    _, tiled = assert_same_in_parts(run, ("fof", "near.fits"), ("--tile-size", 2, "--jobs", 1))
    assert np.bincount(Table.read(tiled["output"])["ID_CLUSTER"][:12] + 1)[1:].max() > 3


def test_fof_on_a_real_survey(run):
    assert_same_in_parts(run, ("fof", real_catalog("truth/gama_g09.fits"), "--format", "fits"), ("--tile-size", 2))


def test_a_cluster_too_large_for_a_task_is_measured_in_shares(run, catalog, small_tasks, monkeypatch):
    monkeypatch.setattr(gathering, "LARGEST_WHOLE", 1400)
    (whole,) = facts_of(run("mst", catalog, "--length", 0.1, "--json"))
    (tiled,) = facts_of(run("mst", catalog, "--length", 0.1, "--json", "--out-dir", "parts", *TILES))
    one, other = Table.read(whole["summary"])[0], Table.read(tiled["summary"])[0]
    for name in ("N", "RA", "DEC", "R_MAX"):
        assert other[name] == pytest.approx(one[name], abs=1e-10)
    assert other["R50"] == pytest.approx(one["R50"], rel=0.1) and "sample" in tiled["notes"][-1]
    np.testing.assert_allclose(*(Table.read(facts["output"])["SEP"].filled(0) for facts in (whole, tiled)))


@pytest.mark.parametrize("name", ["field.npy", "field.parquet", "field.csv", "hats"])
def test_every_format_goes_through_tiles(run, small_tasks, name):
    table = mock_table(2000)
    if name == "hats":
        for pixel, rows in enumerate((slice(900), slice(900, None))):
            path = Path(f"hats/dataset/Norder=0/Dir=0/Npix={pixel}.parquet")
            path.parent.mkdir(parents=True, exist_ok=True)
            table[rows].write(path)
    else:
        np.save(name, table.as_array()) if name.endswith("npy") else table.write(name)
    command = "mst", name, "--length", "1arcmin", "--json"
    (whole,), (tiled,) = facts_of(run(*command)), facts_of(run(*command, *TILES, "--out-dir", "parts"))
    read = {"field.npy": np.load}.get(name, Table.read)
    np.testing.assert_array_equal(read(whole["output"])["ID_CLUSTER"], read(tiled["output"])["ID_CLUSTER"])


@pytest.mark.parametrize("positions", [[(10, 5)], [(10, 5)] * 2000])
@pytest.mark.parametrize("command", ["mst --length 1arcmin", "meanshift", "kmeans -k 1"])
def test_one_position(run, small_tasks, positions, command):
    Table(rows=positions, names=["RA", "DEC"], dtype=[float, float]).write("same.fits")
    facts_of(run(*command.split(), "same.fits", "--json", *TILES))
    assert len(set(Table.read(next(Path().glob("same.*.fits")))["ID_CLUSTER"])) == 1


def test_figures_and_regions_are_drawn_from_tiles(run, catalog):
    words = "--plot", "map.png", "--regions", "map.reg", "--json"
    (facts,) = facts_of(run("mst", catalog, "--length", "1arcmin", *TILES, *words))
    assert Path("map.png").read_bytes().startswith(b"\x89PNG")
    assert Path("map.reg").read_text().count("ellipse") == facts["n_clusters"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("gap", "gap"),
        ("mst", "without --length"),
        ("mst --length 1arcmin --edges e.ecsv", "--edges"),
        ("meanshift --bandwidth self-coverage", "self-coverage"),
        ("gmm -k 2 --bayesian", "--bayesian"),
        ("kmeans -k 2 --columns RA,DEC", "--columns"),
    ],
)
def test_what_cannot_be_split_says_so(run, catalog, command, cause):
    result = run(*command.split(), catalog, *TILES)
    assert result.exit_code == 2 and cause in result.stderr and "--tile-size" in result.stderr
    assert [path.name for path in Path().iterdir()] == [catalog]


def test_a_catalog_beyond_memory_is_tiled_unasked_or_refused(run, catalog, monkeypatch):
    monkeypatch.setattr(analysis, "exceeds_memory", lambda size: size > 100_000)
    assert "n_tiles" in facts_of(run("mst", catalog, "--length", "1arcmin", "--json"))[0]
    assert "would not fit in memory" in facts_of(run("gap", catalog, "--json"), 1)[0]["error"]


def test_scratch_files_go_after_a_failure_and_after_a_kill(run, catalog):
    Path(".field.mst.summary.ecsv.tiles-killed").mkdir()
    result = run("mst", catalog, "--length", "1arcmin", "--use-z", *TILES)
    assert result.exit_code == 1 and "have none" in result.stderr
    assert [path.name for path in Path().iterdir()] == [catalog]


def test_a_second_run_leaves_the_scratch_folder_of_a_live_one(run, catalog):
    with scratch_folder(Path("field.mst.summary.ecsv")) as live:
        (live / "rows-0").touch()
        assert run("mst", catalog, "--length", "1arcmin", *TILES).exit_code == 0
        assert (live / "rows-0").exists()
    assert not list(Path().glob(".*"))


def test_the_scratch_folder_of_a_killed_run_goes_with_its_lock(run, catalog):
    script = """
import os, pathlib
from cluster_cli.parts.tiles.scratch import scratch_folder
with scratch_folder(pathlib.Path("field.mst.summary.ecsv")):
    os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 9 and list(Path().glob(".*"))
    assert run("mst", catalog, "--length", "1arcmin", *TILES).exit_code == 0 and not list(Path().glob(".*"))


def test_tiles_are_widened_rather_than_countless(run, catalog, small_tasks, monkeypatch):
    monkeypatch.setattr(sorting, "MOST_TILES", 30)
    command = "mst", catalog, "--length", "1arcmin"
    _, tiled = assert_same_in_parts(run, command, ("--tile-size", "0.001arcsec", "--jobs", 1))
    assert 4 < tiled["n_tiles"] <= 30 and "--tile-size" in " ".join(tiled["notes"])


@pytest.mark.parametrize("size", ["0.001arcsec", "1arcmin"])
def test_a_small_catalog_gets_few_tiles_and_its_record_repeats_the_run(run, catalog, size):
    command = "mst", catalog, "--length", "1arcmin", "--use-z", "--where", "Z > 0", "--jobs", 1, "--json"
    (first,) = facts_of(run(*command, "--tile-size", size, "--resume"))
    assert 4 < first["n_tiles"] <= 64 and "over 64 of them" in " ".join(first["notes"])
    assert facts_of(run(*command, "--tile-size", size, "--resume"))[0]["status"] == "skipped"
    recorded = shlex.split(Table.read(first["output"]).meta["CLCMD"])[1:]
    assert run(*recorded, "--jobs", 1, "-o", "again.fits").exit_code == 0
    assert Path("again.fits").read_bytes() == Path(first["output"]).read_bytes()


def test_find_on_tiles_agrees_with_one_piece(run, monkeypatch):
    monkeypatch.setattr("cluster_cli.methods.find.method.LEARNING_GALAXIES", 2000)
    mock_table(4000, size=(6, 0.3), ra=0.0, dec=0.0).write("strip.fits")
    (whole,) = facts_of(run("find", "strip.fits", "--json"))
    (tiled,) = facts_of(run("find", "strip.fits", "--json", "--out-dir", "parts", "--tile-size", 2, "--jobs", 1))
    labels = [Table.read(facts["output"])["ID_CLUSTER"] for facts in (whole, tiled)]
    # Each field galaxy is a group of its own, or agreeing on the field would be most of the score.
    assert adjusted_rand_score(*(np.where(own < 0, -1 - np.arange(len(own)), own) for own in labels)) >= 0.99
    assert tiled["n_tiles"] > 3 and tiled["parameters"] == whole["parameters"]
    one, other = Table.read(whole["summary"]), Table.read(tiled["summary"])
    assert one.colnames == other.colnames and other["RICHNESS"][0] == pytest.approx(one["RICHNESS"][0], rel=0.02)


def test_a_giant_cluster_is_the_same_on_tiles(run):
    ra, dec, z = np.random.default_rng(0).normal([[0], [0], [0.3]], [[0.1], [0.1], [0.003]], (3, 12_000))
    Table({"RA": ra % 360, "DEC": dec, "Z": z}).write("giant.fits")
    whole, tiled = assert_same_in_parts(run, ("find", "giant.fits"), ("--tile-size", 0.3, "--jobs", 1))
    assert tiled["n_tiles"] > 3 and whole["n_clusters"] == 1 and whole["n_field"] < 120


def test_a_packed_input_is_unpacked_once(run, small_tasks, monkeypatch):
    mock_table(3000).write("field.fits.gz")
    unpacked, calls = Source._unpacked, []
    monkeypatch.setattr(Source, "_unpacked", lambda *arguments: (calls.append(1), unpacked(*arguments))[1])
    assert run("mst", "field.fits.gz", "--length", "1arcmin", *TILES).exit_code == 0 and len(calls) == 1
