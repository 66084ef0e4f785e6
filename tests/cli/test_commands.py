"""What holds for every clustering command."""

import json

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from scipy.spatial.transform import Rotation

from cluster_cli.report.measures import MEASURES
from cluster_cli.sky.mock import MockSettings, mock_catalog
from cluster_cli.sky.sphere import ra_dec, unit_vectors
from tests.support import ROOT, real_catalog

CLASSIC = ["kmeans -k 6", "meanshift", "gmm", "mst", "gap --references 5"]
EVERY = [*CLASSIC, "fof", "find"]
MOCK = mock_catalog(MockSettings(clusters=6, richness=(20, 60), field_fraction=0.2, z_error=0.0002))
COLUMNS = {"RA": MOCK.ra, "DEC": MOCK.dec, "Z": MOCK.z}


@pytest.fixture
def cluster(run, tmp_path):
    """Run a command on these columns; return its --json line, labelled catalog and summary."""

    def cluster(command, columns, *options):
        Table(columns).write(tmp_path / "in.fits", overwrite=True)
        done = run(*command.split(), "in.fits", "--json", "--overwrite", *options)
        assert done.exit_code == 0, done.stderr
        facts = json.loads(done.stdout, parse_constant=pytest.fail)
        return facts, Table.read(facts["output"], mask_invalid=False), Table.read(facts["summary"])

    return cluster


@pytest.mark.parametrize("command", EVERY)
def test_outputs_agree_with_each_other(cluster, command):
    ra = MOCK.ra.copy()
    ra[[3, 50]] = np.nan
    facts, catalog, summary = cluster(command, COLUMNS | {"RA": ra})
    labels = np.asarray(catalog["ID_CLUSTER"])
    np.testing.assert_array_equal(catalog["RA"], ra)
    assert np.flatnonzero(labels == -2).tolist() == [3, 50]
    assert summary.colnames[: len(MEASURES)] == list(MEASURES)
    assert list(summary["N"]) == sorted(summary["N"], reverse=True) == np.bincount(labels[labels >= 0]).tolist()
    assert np.array_equal(np.isfinite(catalog["SEP"]), labels >= 0)
    assert summary["R_MAX"][0] == pytest.approx(catalog["SEP"][labels == 0].max())
    counts = [facts[key] for key in ("n_rows", "n_skipped", "n_clusters", "n_field")]
    assert counts == [len(ra), 2, len(summary), np.sum(labels == -1)]


@pytest.mark.parametrize("command", [*EVERY, "kmeans -k 6 --use-z", "meanshift --use-z"])
def test_turning_the_sky_changes_nothing(cluster, command):
    expected = cluster(command, COLUMNS)[1]["ID_CLUSTER"]
    vectors = unit_vectors(MOCK.ra, MOCK.dec)
    for place in ([1, 0, 0], [0, 0, -1]):
        turn = Rotation.from_rotvec(place) * Rotation.align_vectors([place], [vectors.mean(axis=0)])[0]
        ra, dec = ra_dec(turn.apply(vectors))
        assert np.array_equal(cluster(command, COLUMNS | {"RA": ra, "DEC": dec})[1]["ID_CLUSTER"], expected)


@pytest.mark.parametrize("command", CLASSIC)
def test_changing_units_changes_nothing(cluster, command):
    labels = [
        cluster(command, {"x": MOCK.ra * unit, "y": MOCK.dec * unit}, "--columns", "x,y")[1]["ID_CLUSTER"]
        for unit in (1, 3600, 1e-7)
    ]
    assert np.array_equal(labels[0], labels[1])
    assert np.array_equal(labels[0], labels[2])


@pytest.mark.parametrize("command", EVERY)
def test_reruns_are_byte_identical_at_any_thread_count(cluster, tmp_path, command):
    written = []
    for threads in (1, 3):
        cluster(command, COLUMNS, "--threads", threads)
        written.append({path.name: path.read_bytes() for path in tmp_path.iterdir()})
    assert written[0] == written[1]


@pytest.mark.parametrize("command", CLASSIC)
def test_every_method_takes_redshifts(cluster, command):
    z = np.where(np.arange(len(MOCK.z)) % 20, MOCK.z, -99)
    facts, catalog, _ = cluster(command, COLUMNS | {"Z": z}, "--use-z")
    assert facts["parameters"]["depth_scale"] > 0
    assert np.mean(catalog["ID_CLUSTER"][z < 0] >= 0) > 0.5


LINE = np.linspace(0, 0.1, 30)
AWKWARD = {
    "one galaxy": ([10.0], [5.0]),
    "two galaxies": ([10.0, 10.01], [5.0, 5.0]),
    "identical": ([10.0] * 30, [5.0] * 30),
    "collinear": (10 + LINE, 0 * LINE),
    "antipodes": ([0.0, 180.0] * 5, [0.0] * 10),
}


@pytest.mark.parametrize("command", ["kmeans -k 1", "meanshift", "gmm", "mst", "gap", "fof --area 1", "find"])
@pytest.mark.parametrize(("ra", "dec"), AWKWARD.values(), ids=AWKWARD)
def test_awkward_fields_work(cluster, command, ra, dec):
    ra = np.add(ra, 1)
    facts, catalog, summary = cluster(command, {"RA": ra, "DEC": dec, "Z": np.full(len(ra), 0.1)})
    assert len(catalog) == len(ra) == summary["N"].sum() + facts["n_field"] + facts["n_repeats"]


@pytest.mark.parametrize("command", CLASSIC)
@pytest.mark.parametrize("name", ["truth/des_field.npy", "fields/A2052_nsa.fits"])
def test_real_catalogs(run, command, name):
    facts = json.loads(run(*command.split(), real_catalog(name), "--json").stdout)
    assert facts["n_clusters"] > 1
    assert facts["output"].endswith(real_catalog(name).suffix)


def test_a_pipe_gets_the_summary_and_the_header_the_recipe(run, tmp_path):
    done = run("kmeans", ROOT / "sample_data/field.fits", "--seed", 7, "-k", 3, "-o", "out/groups.fits")
    printed = Table.read(done.stdout, format="ascii.tab")
    np.testing.assert_allclose(printed["RA"], Table.read(tmp_path / "out/groups.summary.ecsv")["RA"])
    assert "cluster-cli kmeans field.fits -k 3 --seed 7" in fits.getheader("out/groups.fits", 1).values()


def test_an_output_can_be_clustered_again(run):
    run("kmeans", ROOT / "sample_data/field.fits", "-k", 3)
    done = run("mst", "field.kmeans.fits", "--json")
    label = json.loads(done.stdout)["label_column"]
    assert label != "ID_CLUSTER"
    assert label in done.stderr
    assert set(Table.read("field.kmeans.mst.fits")["ID_CLUSTER"]) == {0, 1, 2}


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("kmeans three.npy", 2, "find"),
        ("kmeans three.npy -k 0", 2, "-k must be at least 1"),
        ("kmeans three.npy -k 4", 1, "only 3 distinct positions"),
        ("kmeans missing.fits -k 1", 1, "missing.fits"),
        ("kmeans empty.npy -k 1", 1, "no rows"),
        ("kmeans blank.npy -k 1", 1, "usable position"),
        ("kmeans three.npy -k 1 -o three.npy --overwrite", 1, "input"),
        ("kmeans three.npy -k 1 -o empty.npy", 1, "--overwrite"),
        ("kmeans three.npy -k 1 --use-z", 1, "--z"),
        ("kmeans three.npy -k 1 --plot figure.txt", 2, "png"),
        ("kmeans three.npy -k 1 --cosmology Steady", 2, "Planck18"),
        ("kmeans three.npy -k 1 --scale std", 2, "--columns"),
        ("kmeans three.npy -k 1 --frobnicate", 2, "--frobnicate"),
        ("mst three.npy --length 1Mpc", 1, "redshifts"),
        ("gap three.npy --references 1000000000", 2, "10,000"),
        ("gap blank.npy --reference three.npy --summary three.npy --overwrite", 1, "is an input"),
        ("find three.npy --columns 1,2", 2, "--columns"),
    ],
)
def test_bad_input_gets_one_clear_error_and_changes_no_file(run, tmp_path, words, status, cause):
    np.save("three.npy", [[1.0, 1], [1, 2], [2, 1], [2, 1]])
    np.save("empty.npy", np.empty((0, 2)))
    np.save("blank.npy", np.full((4, 2), np.nan))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = run(*words.split())
    assert (done.exit_code, done.stdout) == (status, "")
    assert cause in done.stderr
    assert len(done.stderr.splitlines()) <= 2
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
