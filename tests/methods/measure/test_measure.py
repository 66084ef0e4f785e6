from pathlib import Path

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.table import MaskedColumn, Table

from cluster_cli import ClusterError, Finder, Measurer, cluster
from cluster_cli.sky.cosmology import Cosmology
from cluster_cli.sky.mock import MockSettings, mock_catalog
from cluster_cli.sky.sphere import ra_dec, separation, unit_vectors
from tests.methods.find.fields import search_in_blocks_of
from tests.support import real_catalog
from tests.survey_support import facts_of, write_window


def drawn(**settings):
    """Galaxies, and their clusters by falling richness."""
    mock = mock_catalog(MockSettings(z_error=1e-4, **settings))
    ra, dec = ra_dec(mock.clusters.centre)
    galaxies = Table({"RA": mock.ra, "DEC": mock.dec, "Z": mock.z, "TRUE_ID": mock.truth})
    return galaxies, Table({"RA": ra, "DEC": dec, "Z": mock.clusters.z})


@pytest.fixture(scope="module")
def sky():
    return drawn(clusters=8, richness=(30, 150))


def by_target(summary):
    return summary[np.argsort(summary["TARGET"])]


@pytest.mark.parametrize("columns", [("RA", "DEC", "Z"), ("RA", "DEC")])
def test_each_target_gets_its_own_cluster_with_the_numbers_of_find(sky, columns):
    galaxies, clusters = sky
    result, blind = cluster(galaxies, Measurer(targets=clusters[columns][::2])), cluster(galaxies, Finder())
    assert set(result.summary["STATUS"]) == {"detected"}
    assert np.all(np.diff(result.summary["N"]) <= 0)
    for row in result.summary:
        is_member = result.catalog["ID_CLUSTER"] == row["ID"]
        assert np.mean(galaxies["TRUE_ID"][is_member] == 2 * row["TARGET"]) > 0.85
        (same,) = set(blind.catalog["ID_CLUSTER"][is_member])
        for name in ("N", "RA", "Z", "SIGMA_V", "SIGMA_V_ERR", "SIGNIFICANCE", "LOG_MASS", "LOG_MASS_DYN"):
            assert row[name] == pytest.approx(blind.summary[name][same], rel=1e-9), name
    others = result.catalog[galaxies["TRUE_ID"] == 1]
    assert set(others["ID_CLUSTER"]) == {-1} and others["PMEM"].max() < 0.5 and np.isnan(others["LOG_MASS"]).all()


def test_every_target_keeps_its_row_and_its_columns(run, sky):
    galaxies, clusters = sky
    galaxies.write("field.fits")
    ra, dec, z = clusters[1]
    rows = {
        "outside": (ra + 180, -dec, z),
        "duplicate": (ra + 0.003, dec, z),
        "unplaced": (np.nan, np.nan, z),
        "detected": (ra, dec, z),
        "outside its depth": (ra, dec, 5.0),
        "empty": (ra, dec, galaxies["Z"].min()),
    }
    targets = Table(rows=[*rows.values()], names=("ra", "dec", "z"))
    targets["NAME"], targets["id"] = [*rows], MaskedColumn(2**60 + np.arange(6), mask=np.arange(6) == 2)
    targets["ARP"] = MaskedColumn(np.arange(6), mask=np.arange(6) == 3)
    targets.write("list.ecsv")
    words = "measure field.fits --targets list.ecsv --members m.fits --regions r.reg --json"
    (facts,) = facts_of(run(*words.split()))
    summary = Table.read(facts["summary"])
    assert summary["TARGET"].tolist() == [3, 0, 1, 2, 4, 5] and summary["ID"].tolist() == [*range(6)]
    assert summary["STATUS"].tolist() == [name.split()[0] for name in summary["NAME"]]
    assert by_target(summary)["id_TARGET"].tolist() == [number and str(number) for number in targets["id"].tolist()]
    np.testing.assert_array_equal(by_target(summary)["ARP"], [0, 1, 2, np.nan, 4, 5])
    assert summary["SAME_AS"].tolist() == [-1, -1, 0, -1, -1, -1]
    assert not summary["N"][1:].any() and np.isnan(summary["SIGMA_V"][1:]).all()
    np.testing.assert_allclose(summary["RA"][1:], summary["ra_TARGET"][1:])
    assert (facts["n_clusters"], facts["n_targets"], facts["n_outside"]) == (1, 6, 2)
    assert any("2 outside the survey" in note for note in facts["notes"])
    assert set(Table.read("m.fits")["ID_CLUSTER"]) == {0}
    assert Path("r.reg").read_text().count("ellipse") == 1
    assert run(*words.split(), "--overwrite", "--summary", "s.npy").exit_code == 0
    assert run("plot", facts["output"], "-o", "again.png").exit_code == 0


@pytest.mark.parametrize("at", ["10,-60", "10,-60,0.1"])
def test_a_run_with_nothing_at_any_target_succeeds(run, sky, at):
    sky[0].write("field.fits")
    (facts,) = facts_of(run("measure", "field.fits", "--at", at, "--json", "--plot", "none.png", "--members", "m.csv"))
    assert Table.read(facts["summary"])["STATUS"].tolist() == ["outside"]
    assert set(Table.read(facts["output"])["ID_CLUSTER"]) == {-1}


def test_a_masked_target_is_outside(tmp_path):
    galaxies = Table(np.random.default_rng(0).uniform([10, 0], [20, 10], (30, 2)), names=("RA", "DEC"))
    write_window("--mask", tmp_path / "mask.fits", (9.8, 20.2), (-0.2, 10.2))
    statuses = [
        cluster(galaxies, Measurer(at=(20.7, 5)), mask=mask).summary["STATUS"][0]
        for mask in (None, tmp_path / "mask.fits")
    ]
    assert statuses == ["empty", "outside"]


def test_a_group_too_weak_for_find_is_measured_at_a_given_place():
    galaxies, clusters = drawn(clusters=60, richness=(4, 60), field_fraction=0.9)
    galaxies.remove_column("Z")
    summary = cluster(galaxies, Measurer(targets=clusters)).summary
    weak, detected = (summary[summary["STATUS"] == status] for status in ("weak", "detected"))
    assert len(weak) >= 5 and weak["LOG_ODDS"].max() < 0 < detected["LOG_ODDS"].min()
    assert 1 < np.median(weak["SIGNIFICANCE"]) < 4 < np.median(detected["SIGNIFICANCE"])
    assert len(detected) <= len(cluster(galaxies, Finder(min_members=1)).summary) + 2


def test_random_places_in_an_even_field_are_not_detected():
    rng = np.random.default_rng(0)
    galaxies, targets = (
        Table(rng.uniform([10, 0, 0.1], [11, 1, 0.3], (n, 3)), names=("RA", "DEC", "Z")) for n in (3000, 99)
    )
    summary = cluster(galaxies, Measurer(targets=targets["RA", "DEC"])).summary
    assert np.isin(summary["STATUS"], ["weak", "empty", "duplicate"]).sum() >= 97
    assert np.nanmax(summary["SIGNIFICANCE"]) < 5


def test_a_position_means_the_same_however_it_is_written(run, sky):
    galaxies, clusters = sky
    galaxies.write("field.fits")
    ra, dec, z = clusters[2]
    place = SkyCoord(ra, dec, unit="deg")
    expected = cluster(galaxies, Measurer(at=(ra, dec, z))).summary[0]
    assert cluster(galaxies, Measurer(at=place.galactic)).summary["OFFSET"][0] == pytest.approx(expected["OFFSET"])
    for sep in (":", " ", "hms"):
        at = f"{place.ra.to_string('hour', sep=sep)}, {place.dec.to_string(sep=sep.replace('h', 'd'))},{z}"
        (facts,) = facts_of(run("measure", "field.fits", "--at", at, "--json", "--overwrite"))
        assert Table.read(facts["summary"])["OFFSET"][0] == pytest.approx(expected["OFFSET"], abs=1e-6)


def test_with_no_target_it_takes_the_richest(sky):
    galaxies, _ = sky
    (row,), blind = cluster(galaxies, Measurer()).summary, cluster(galaxies, Finder()).summary
    assert (row["RICHNESS"], row["STATUS"]) == (blind["RICHNESS"].max(), "detected")


def test_a_catalog_with_no_cluster_has_no_richest():
    galaxies = Table(np.random.default_rng(0).uniform(10, 11, (300, 2)), names=("RA", "DEC"))
    result = cluster(galaxies, Measurer())
    assert not len(result.summary) and set(result.catalog["ID_CLUSTER"]) == {-1}


def test_discs_in_blocks_give_what_a_whole_search_does(monkeypatch):
    galaxies, clusters = drawn(clusters=80)
    targets = clusters[::8]
    whole = by_target(cluster(galaxies, Measurer(targets=targets)).summary)
    monkeypatch.setattr("cluster_cli.methods.measure.method.LEARNING_GALAXIES", 2000)
    search_in_blocks_of(2000, monkeypatch)
    parts = by_target(cluster(galaxies, Measurer(targets=targets)).summary)
    for name in ("N", "SIGMA_V", "SIGNIFICANCE"):
        np.testing.assert_allclose(parts[name], whole[name], rtol=0.06)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--at 150", "RA,DEC"),
        ("--at 25:00:00,2", "for RA"),
        ("--at 150,91", "for Dec"),
        ("--at 150,2,10500", "no redshift"),
        ("--at 150,2 --targets list.csv", "not both"),
        ("--targets missing.csv", "--targets missing.csv"),
        ("--targets names.csv", "--targets names.csv"),
        ("--targets list.csv --summary list.csv --overwrite", "list.csv"),
        ("--group-by TRUE_ID", "--group-by"),
        ("--tile-size 1deg", "--tile-size"),
    ],
)
def test_bad_requests_name_their_cause(run, sky, words, cause):
    sky[0].write("field.fits")
    sky[1].write("list.csv")
    Path("names.csv").write_text("name,kind\nComa,rich\n")
    result = run("measure", "field.fits", *words.split())
    assert result.exit_code and cause in result.stderr and "bug" not in result.stderr
    assert {path.name for path in Path().iterdir()} == {"field.fits", "list.csv", "names.csv"}


def test_python_is_told_what_targets_may_be():
    with pytest.raises(ClusterError, match="a path or an astropy Table"):
        Measurer(targets=[(150, 2)])


def test_a_batch_keeps_each_field_s_rows_and_resumes_until_the_list_changes(run, sky):
    galaxies, clusters = sky
    galaxies.write("a.fits")
    drawn(clusters=2, ra=20)[0].write("b.fits")
    words = "measure a.fits b.fits --targets list.csv --resume --overwrite --jobs 1 --json"
    for count, status in ((2, "done"), (2, "skipped"), (3, "done")):
        clusters[:count].write("list.csv", overwrite=True)
        assert {facts["status"] for facts in facts_of(run(*words.split()))} == {status}
        assert (
            Table.read("batch.measure.clusters.ecsv")["STATUS"].tolist() == ["detected"] * count + ["outside"] * count
        )


@pytest.mark.parametrize(("ra", "dec", "published"), [(229.190, 7.000, 666), (230.758, 8.639, 862)])
@pytest.mark.parametrize("mpc", [np.inf, 1.5])
def test_abell_clusters_have_their_published_dispersions(ra, dec, published, mpc):
    table = Table.read(real_catalog("fields/A2052_nsa.fits"), unit_parse_strict="silent")
    degrees = separation(unit_vectors(table["RA"], table["DEC"]), unit_vectors([ra], [dec]))
    summary = cluster(table[degrees * Cosmology().mpc_per_degree(0.035) < mpc], Measurer(at=(ra, dec))).summary
    assert summary["SIGMA_V"][0] == pytest.approx(published, rel=0.1)
