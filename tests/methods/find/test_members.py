import numpy as np
import pytest
from astropy.table import Table, join, vstack

from cluster_cli import Finder, cluster
from tests.methods.find.fields import search_in_blocks_of
from tests.survey_support import assert_refused, mock_table


@pytest.fixture(scope="module")
def strip():
    """Crowded, so that clusters share galaxies."""
    return mock_table(1500, size=(1.6, 0.2))


def listed(table, min_members=3, **options):
    result = cluster(table, Finder(min_members=min_members, members=True), **options)
    assert_agree(result.catalog, result.tables["members"])
    return result.tables["members"]


def assert_agree(catalog, members):
    rows, clusters, probability = (np.asarray(members[name]) for name in ("ROW", "ID_CLUSTER", "PMEM"))
    labels = np.asarray(catalog["ID_CLUSTER"])
    assert len({*zip(rows, clusters, strict=True)}) == len(members)
    assert set(clusters) == set(labels[labels >= 0])
    assert probability.min() > 0
    assert np.bincount(rows, probability).max() <= 1 + 1e-6
    assert np.all(labels[rows] != -2)
    surest = np.unique(rows, return_index=True)[1]
    surest = surest[labels[rows[surest]] >= 0]
    assert np.array_equal(clusters[surest], labels[rows[surest]])
    np.testing.assert_allclose(probability[surest], catalog["PMEM"][rows[surest]], atol=1e-6)
    assert len(surest) == np.sum(labels >= 0)


def assert_alike(one, other):
    pairs = join(one, other, ["ROW", "ID_CLUSTER"], "outer", metadata_conflicts="silent").filled(0)
    assert np.mean(np.abs(pairs["PMEM_1"] - pairs["PMEM_2"]) > 0.05) < 0.01


def test_the_file_agrees_with_the_catalog(run, strip):
    strip.write("a.fits")
    assert run("find", "a.fits", "--members", "members.ecsv").exit_code == 0
    members = Table.read("members.ecsv")
    assert_agree(Table.read("a.find.fits"), members)
    assert np.bincount(members["ROW"]).max() > 1
    assert_refused(run, "find", "a.fits", "--members", "members.ecsv", "--out-dir", "again")


def test_clusters_that_are_too_poor_are_left_out(strip):
    assert listed(strip, min_members=60)["ID_CLUSTER"].max() < listed(strip)["ID_CLUSTER"].max()


@pytest.mark.parametrize("parts", [{}, {"tile_size": "1deg", "jobs": 1}], ids=str)
def test_rows_are_those_of_the_file_and_a_repeat_has_none(strip, parts):
    result = cluster(vstack([strip, strip[:300]]), Finder(members=True), where="Z < 0.5", **parts)
    assert result.tables["members"]["ROW"].max() < len(strip)
    assert_agree(result.catalog[: len(strip)], result.tables["members"])


def test_blocks_and_tiles_list_the_same(strip, monkeypatch):
    whole = listed(strip)
    assert_alike(whole, listed(strip, tile_size="1deg", jobs=1))
    search_in_blocks_of(500, monkeypatch)
    assert_alike(whole, listed(strip))


def test_groups_list_what_each_would_alone():
    table = vstack([mock_table(500, clusters=4, seed=seed) for seed in (0, 1)])
    table["part"] = np.repeat([0, 1], 500)
    table = table[np.random.default_rng(0).permutation(len(table))]
    members = listed(table, group_by="part", jobs=1)
    for part in (0, 1):
        rows = np.flatnonzero(table["part"] == part)
        alone, together = listed(table[rows]), members[np.isin(members["ROW"], rows)]
        assert np.array_equal(together["ROW"], rows[alone["ROW"]])
        np.testing.assert_allclose(together["PMEM"], alone["PMEM"], atol=1e-6)


def test_no_clusters_give_an_empty_table():
    members = cluster(mock_table(100, field_fraction=1), Finder(members=True)).tables["members"]
    assert (len(members), members.colnames) == (0, ["ROW", "ID_CLUSTER", "PMEM"])
