import json
import shutil
import subprocess

import numpy as np
import pytest
from astropy.coordinates import angular_separation
from astropy.table import Table
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import coo_array, csgraph

from cluster_cli.methods.mst import SpanningTree
from cluster_cli.report.scores import score
from cluster_cli.sky.field import SkyField, TableField
from cluster_cli.sky.mock import MockSettings, mock_catalog
from cluster_cli.sky.redshifts import with_line_of_sight
from tests.support import classic, partition, real_catalog


def mock_field(**settings):
    mock = mock_catalog(MockSettings(profile="mixed", **settings))
    return SkyField.of(mock.ra, mock.dec, mock.z), mock.truth


def mean_f1(prepare=lambda field: field, **settings):
    fields = [mock_field(seed=seed, **settings) for seed in (20, 21, 22, 23)]
    return np.mean([score(truth, SpanningTree().fit(prepare(field), 0).labels).f1 for field, truth in fields])


@pytest.fixture
def catalog(tmp_path):
    """Eight degrees across RA 0 and near the pole, where a plane or a cos(Dec) shortcut would change some links."""
    mock = mock_catalog(MockSettings(galaxies=1500, size=(7.5, 7.5), ra=0, dec=-80, radius=8))
    table = Table({"RA": mock.ra, "DEC": mock.dec})
    table.write(tmp_path / "field.fits")
    return table


def separations(catalog, a, b):
    ra, dec = np.radians(catalog["RA"]), np.radians(catalog["DEC"])
    return np.degrees(np.asarray(angular_separation(ra[a], dec[a], ra[b], dec[b])))


def test_a_length_is_single_linkage_on_the_sphere(run, catalog):
    result = run("mst", "field.fits", "--length", "7arcmin", "--min-members", 3, "--json")
    assert json.loads(result.stdout)["parameters"]["length"] == pytest.approx(7 / 60)
    merges = linkage(separations(catalog, *np.triu_indices(len(catalog), 1)), "single")
    expected = {group for group in partition(fcluster(merges, 7 / 60, "distance")) if len(group) >= 3}
    assert partition(Table.read("field.mst.fits")["ID_CLUSTER"]) == expected


@pytest.mark.skipif(not shutil.which("stilts"), reason="STILTS is not installed")
def test_stilts_internal_match_confirms_a_length(run, catalog):
    run("mst", "field.fits", "--length", "420arcsec")
    match = ["tmatch1", "matcher=sky", "params=420", "values=RA DEC", "action=identify", "progress=none"]
    subprocess.run(["stilts", *match, "in=field.mst.fits", "out=matched.csv"], check=True, capture_output=True)
    matched = Table.read("matched.csv")
    assert partition(matched["ID_CLUSTER"]) == partition(matched["GroupID"].filled(-1))


def test_a_grid_links_at_exactly_its_spacing():
    field = SkyField.of(np.full(50, 33.3), np.arange(50) * 0.01)
    assert SpanningTree(length=0.01).fit(field, 0).labels.tolist() == [0] * 50
    assert SpanningTree(length=0.00999).fit(field, 0).n_clusters == 0


def test_percentile_and_count_cuts():
    field = TableField.of(np.random.default_rng(0).normal(size=(401, 2)))
    merges = linkage(field.points, "single")
    expected = partition(fcluster(merges, 21, "maxclust"))
    for method in (SpanningTree(k=21), SpanningTree(percentile=95, min_members=1)):
        found = method.fit(field, 0)
        assert partition(found.labels) == expected
        assert found.parameters["length"] == pytest.approx(merges[-21, 2])


@pytest.mark.parametrize("cut", [(), ("--length", "7arcmin"), ("-k", 40)])
def test_the_edges_name_catalog_rows_and_give_back_the_clusters(run, catalog, cut):
    catalog["RA"][[0, 700]] = np.nan
    catalog.write("field.fits", overwrite=True)
    assert run("mst", "field.fits", *cut, "--edges", "edges.fits").exit_code == 0
    edges, labels = Table.read("edges.fits"), np.array(Table.read("field.mst.fits")["ID_CLUSTER"])
    assert len(edges) == len(catalog) - 3
    assert edges["LENGTH"].unit == "deg"
    np.testing.assert_allclose(edges["LENGTH"], separations(catalog, edges["ROW_A"], edges["ROW_B"]), 0.01)
    kept = edges[~edges["CUT"]]
    links = coo_array((np.ones(len(kept)), (kept["ROW_A"], kept["ROW_B"])), shape=(len(catalog),) * 2)
    pieces = csgraph.connected_components(links, directed=False)[1]
    assert partition(np.where(labels >= 0, pieces, -1)) == partition(labels)
    assert not np.any(labels[kept["ROW_A"]] < 0)


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (("-k", 3, "--length", 1), 2, "only one of"),
        (("--percentile", 101), 2, "--percentile"),
        (("--length", "3furlongs"), 2, "not a length"),
        (("--min-members", 0), 2, "--min-members"),
        (("-k", 1501), 1, "only 1,500 distinct"),
        (("--length", "1Mpc"), 1, "needs redshifts"),
    ],
)
def test_mst_refusals(run, catalog, options, status, words):
    result = run("mst", "field.fits", *options)
    assert result.exit_code == status
    assert words in result.stderr


def test_the_default_cut_on_a_real_field():
    galaxies = np.load(real_catalog("truth/des_field.npy"))
    labels = SpanningTree().fit(SkyField.of(galaxies["RA"], galaxies["DEC"]), 0).labels
    assert score(galaxies["MEM_MATCH_ID"], labels).f1 >= 0.85


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"radius": 0.1},
        {"radius": 10},
        {"clusters": 3},
        {"clusters": 240},
        {"richness": (200, 3000), "clusters": 12},
    ],
    ids=str,
)
def test_the_default_cut_holds_at_other_scales_and_counts(settings):
    assert mean_f1(field_fraction=0, **settings) >= 0.85
    assert mean_f1(field_fraction=0.6, **settings) >= 0.75


def test_the_hump_of_the_redshift_distribution_is_no_cluster():
    assert mean_f1(with_line_of_sight, field_fraction=0.6) >= 0.85


def test_shuffled_and_repeated_rows_do_not_change_the_default_cut():
    field = mock_field()[0]
    rng, n = np.random.default_rng(0), len(field.points)
    rows = rng.permutation(np.arange(n).repeat(rng.integers(1, 4, n)))
    expected = SpanningTree().fit(field, 0).labels[rows]
    assert partition(SpanningTree().fit(field.take(rows), 0).labels) == partition(expected)


def test_noise_has_almost_no_clusters():
    found = [SpanningTree().fit(mock_field(field_fraction=1, seed=seed)[0], 0).n_clusters for seed in range(10)]
    assert sum(found) <= 2


@pytest.mark.parametrize(("n", "seed"), [(300, 0), (50_000, 1), (50_000, 2)])
def test_a_lone_cluster_stays_whole(n, seed):
    found = SpanningTree().fit(TableField.of(np.random.default_rng(seed).normal(size=(n, 2))), 0)
    assert found.n_clusters == 1
    assert np.mean(found.labels == 0) > 0.7


@pytest.mark.parametrize("seed", range(6))
def test_a_poor_lone_cluster_keeps_its_core(seed):
    points = np.random.default_rng(seed).normal(size=(60, 2))
    found, radii = SpanningTree().fit(TableField.of(points), 0), np.linalg.norm(points, axis=1)
    assert found.n_clusters == 1
    assert np.mean(found.labels[radii < 1] == 0) > 0.75


@pytest.mark.parametrize(("name", "clusters"), [("faithful", 2), ("ruspini", 4)])
def test_the_default_cut_on_the_classics(name, clusters):
    assert SpanningTree().fit(TableField.of(classic(name), scale="std"), 0).n_clusters == clusters
