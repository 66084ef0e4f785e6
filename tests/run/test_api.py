import json
import pickle
import shlex
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from astropy import units as u
from astropy.coordinates import Angle
from astropy.cosmology import WMAP9, FlatwCDM, LambdaCDM
from astropy.table import Table

from cluster_cli import (
    ClusterError,
    Finder,
    FriendsOfFriends,
    Gap,
    GaussianMixture,
    KMeans,
    MeanShift,
    SpanningTree,
    cluster,
    plot,
    score,
)
from tests.support import DATA, ROOT
from tests.survey_support import contents

FIELD = ROOT / "sample_data/field.fits"


@pytest.mark.parametrize("source", [FIELD, str(FIELD), Table.read(FIELD)], ids=["path", "text", "table"])
def test_returns_what_the_command_writes(run, source):
    run("kmeans", FIELD, "-k", 4, "--use-z", "--seed", 3)
    result = cluster(source, KMeans(k=4), use_z=True, seed=3)
    for ours, path in [(result.catalog, "field.kmeans.fits"), (result.summary, "field.kmeans.summary.ecsv")]:
        written = Table.read(path)
        assert ours.colnames == written.colnames
        for name in ours.colnames:
            np.testing.assert_array_equal(ours[name], written[name])
            assert ours[name].unit == written[name].unit


@pytest.mark.parametrize(
    "convert",
    [Table.to_pandas, Table.as_array, dict, lambda table: np.column_stack(list(table.itercols()))],
    ids=["DataFrame", "structured", "dict", "plain"],
)
def test_frames_and_arrays_give_what_a_table_does(convert):
    table = Table.read(FIELD)["RA", "DEC", "Z"]
    expected, result = (cluster(source, KMeans(k=4), use_z=True) for source in (table, convert(table)))
    for name in expected.catalog.colnames:
        np.testing.assert_array_equal(result.catalog[name], expected.catalog[name])


@pytest.mark.parametrize("source", [None, np.zeros(5), np.zeros((0, 2)), {"ra": [1.0, 2.0], "dec": [1.0, 2.0, 3.0]}])
def test_what_is_no_table_is_refused(source):
    with pytest.raises(ClusterError):
        cluster(source, KMeans(1))


def test_the_input_table_is_left_alone_and_edges_name_its_rows():
    table = Table({"ra": [1, np.nan, 1.1, 1.3], "dec": [0.0] * 4})
    edges = cluster(table, SpanningTree(k=1, edges=True)).tables["edges"]
    assert table.colnames == ["ra", "dec"]
    assert {frozenset(edge) for edge in edges["ROW_A", "ROW_B"]} == {frozenset({0, 2}), frozenset({2, 3})}


def test_failures_are_cluster_errors():
    with pytest.raises(ClusterError, match="duration"):
        cluster(DATA / "faithful.csv", KMeans(2), columns=["duration", "waiting"])


@pytest.mark.parametrize(
    ("method", "options"),
    [
        (Finder(min_members=5), {"where": "Z < 0.5", "tile_size": 30 * u.arcmin, "jobs": 1}),
        (FriendsOfFriends(b0=0.1, area=3600 * u.arcmin**2), {"cosmology": WMAP9, "z_err": 30 * u.km / u.s}),
        (SpanningTree(length=300 * u.kpc), {"cosmology": FlatwCDM(60, 0.4, w0=-0.8, Tcmb0=2.7), "group_by": "HALF"}),
        (MeanShift(bandwidth=Angle("0d1m30s"), min_members=3), {"use_z": True, "ra": "RA", "hdu": 1}),
        (GaussianMixture(k=(2, 3), models=("EII", "VII"), background=False), {"seed": 5}),
        (Gap(k_max=3, references=2), {"columns": ["RA", "DEC"], "scale": "std"}),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_the_recorded_command_writes_the_same_files(run, method, options):
    table = Table.read(FIELD)[:600]
    table["HALF"] = np.arange(600) % 2
    table.write("field.fits")
    result = pickle.loads(pickle.dumps(cluster("field.fits", method, **options)))
    written = result.write(out_dir="python", regions=None if "columns" in options else "python/ds9.reg")
    regions = [] if "columns" in options else ["--regions", "shell/ds9.reg"]
    assert run(*shlex.split(result.record["command"])[1:], "--out-dir", "shell", *regions).exit_code == 0
    assert contents("python") == contents("shell") and {*written} == {*Path("python").iterdir()}


@pytest.mark.parametrize(
    "model", [WMAP9, FlatwCDM(60, 0.4, w0=-0.8, Tcmb0=2.7, m_nu=[0, 0.1, 0.2]), WMAP9.clone(H0=50)]
)
def test_lengths_are_in_the_given_cosmology(model):
    summary = cluster(FIELD, KMeans(3), cosmology=model).summary
    expected = np.radians(np.asarray(summary["R50"])) * model.angular_diameter_distance(np.asarray(summary["Z"])).value
    np.testing.assert_allclose(summary["R50_MPC"], expected, rtol=1e-6)


def test_wrong_quantities_and_cosmologies_are_refused():
    for wrong in (
        lambda: MeanShift(bandwidth=3 * u.kg),
        lambda: FriendsOfFriends(area=3 * u.deg),
        lambda: cluster(FIELD, KMeans(2), cosmology=LambdaCDM(70, 0.3, 0.2)),
        lambda: cluster(FIELD, KMeans(2), cosmology=70),
        lambda: cluster(FIELD, KMeans(2), tile_size=1 * u.Mpc),
    ):
        with pytest.raises(ClusterError):
            wrong()
    with pytest.raises(TypeError, match="were"):
        cluster(FIELD, KMeans(2), were="Z < 1")


def test_score_and_plot_take_a_result_or_its_file(run):
    result = cluster(FIELD, KMeans(5), where="Z < 0.4")
    labelled = result.write()[0]
    facts = json.loads(run("score", labelled, "--min-members", 3, "--json").stdout)
    assert score(result, min_members=3) == score(labelled, "TRUE_ID", min_members=3)
    assert asdict(score(result, min_members=3)).items() <= facts.items() and facts["n_excluded"] == result.n_excluded
    for name, source in {"result": result, "file": labelled}.items():
        plot(source, f"{name}.svg", regions=f"{name}.reg")
    assert Path("result.reg").read_text() == Path("file.reg").read_text() and "<svg" in Path("result.svg").read_text()


def test_writing_loses_nothing(run):
    table = Table.read(FIELD)
    table.write("field.fits")
    from_file, from_table = cluster("field.fits", KMeans(3)), cluster(table, KMeans(3))
    table.sort("RA")
    written = Table.read(from_table.write()[0])
    assert written["RA", "ID_CLUSTER"].as_array().tolist() == from_file.catalog["RA", "ID_CLUSTER"].as_array().tolist()
    with pytest.raises(ClusterError, match="exists"):
        from_table.write()
    with pytest.raises(ClusterError, match="is an input"):
        from_file.write("field.fits", overwrite=True)
    table.write("field.fits", overwrite=True)
    with pytest.raises(ClusterError, match="has changed"):
        from_file.write()
