import json
from pathlib import Path

import numpy as np
import pytest
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import Table
from astropy_healpix import HEALPix
from pyarrow import parquet

import cluster_cli
from tests.support import ROOT, real_catalog
from tests.test_docs import blocks

LISTS = "found.fits", "known.ecsv"


@pytest.fixture
def known(run):
    """Ten known clusters. The first six are found, 36 arcseconds to the north, and so are two others."""
    ra, z = 150 + np.arange(12.0) / 4, 0.105 + np.arange(12) / 100
    found = Table({"RA": ra, "DEC": [-0.49] * 12, "Z": z + 0.002 * (1 + z), "N": np.arange(12) + 20})
    found["EDGE"], found["BANDS"] = found["N"] > 22, np.ones((12, 3))
    found[[0, 1, 2, 3, 4, 5, 10, 11]].write("found.fits")
    known = Table({"Name": [f"Abell {n}" for n in range(10)], "RA": ra[:10], "DEC": [-0.5] * 10, "Z": z[:10]})
    known["M500"] = np.arange(10.0, 0, -1) * 1e14
    known.write("known.ecsv")
    return known


def facts(run, *words):
    result = run("match", *words, "--json", "--overwrite")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def test_scores_and_bins(run, known):
    told = facts(run, *LISTS, "--by", "m500", "--bins", "0,5.5e14,2e15", "--z-bins", "0.1,0.15,0.3")
    expected = {"completeness": 0.6, "purity": 0.75, "n_matched": 6, "offset_arcsec": 36, "dz_bias": 0.002}
    in_python = cluster_cli.match(*LISTS)
    assert {name: told[name] for name in expected} == pytest.approx(expected)
    assert {name: getattr(in_python, name) for name in expected} == pytest.approx(expected)
    assert [tuple(row) for row in Table.read(told["bins"])["SCORE", "BY", "N", "N_MATCHED"][:6]] == [
        *[("completeness", "Z", 5, 5), ("completeness", "Z", 5, 1), ("purity", "Z", 5, 5), ("purity", "Z", 3, 1)],
        *[("completeness", "M500", 5, 1), ("completeness", "M500", 5, 5)],
    ]
    assert in_python.write(out_dir="python")[0].read_bytes() == Path(told["output"]).read_bytes()


@pytest.mark.filterwarnings("ignore:Column .EDGE_FOUND. contains NULL")
@pytest.mark.parametrize("suffix", ["ecsv", "fits", "csv", "vot", "parquet"])
def test_the_table_has_the_pairs_and_the_unmatched(run, known, suffix):
    facts(run, *LISTS, "-o", f"pairs.{suffix}")
    table = Table.read(f"pairs.{suffix}")
    assert table["STATUS"].astype(str).tolist() == ["pair"] * 6 + ["missed"] * 4 + ["new"] * 2
    assert table["KNOWN_ROW"].tolist() == [*range(10), -1, -1]
    assert [*table["Name_KNOWN"][:10]] == [*known["Name"]]
    richness = (
        parquet.read_table("pairs.parquet")["N_FOUND"].to_pylist() if suffix == "parquet" else table["N_FOUND"].tolist()
    )
    assert richness == [*range(20, 26), *[None] * 4, 30, 31]


@pytest.mark.parametrize(
    ("words", "n_matched"),
    [
        ("--radius 35arcsec", 0),
        ("--radius 37arcsec", 6),
        ("--radius 82kpc", 2),  # 36 arcseconds are 78 kpc at z = 0.115, and 83 kpc at 0.125
        ("--radius 82kpc --cosmology H0=100,Om0=0.3", 6),
        ("--dz 0.001", 0),
        ("--dz 0.001 --no-z", 6),
        ("--dz inf", 6),
        ("--where N>21 --known-where Z<0.15", 3),
        ("--where N>99", 0),
    ],
)
def test_limits_and_cuts(run, known, words, n_matched):
    assert facts(run, *LISTS, *words.split(), "--plot", "match.svg")["n_matched"] == n_matched


def test_a_list_as_vizier_gives_it(run, known):
    places = SkyCoord(known["RA"], known["DEC"], unit="deg").to_string("hmsdms", sep=" ", precision=1)
    rows = [f"A{n}\t{place[:10]}\t{place[11:]}\t0.9\t{known['Z'][n]:.4f}" for n, place in enumerate(places)]
    heading = ["#RESOURCE=yCat", "", "Name\tRAJ2000\tDEJ2000\tzspec\tzlambda", ' \t"h:m:s"\t"d:m:s"\t \t ']
    Path("list.tsv").write_text("\n".join([*heading, "\t".join(["-----"] * 5), *rows, ""]))
    told = facts(run, "found.fits", "list.tsv")
    assert (told["n_matched"], told["offset_arcsec"]) == (6, pytest.approx(36, abs=0.1))


def test_one_list_s_redshifts_give_the_scale(run, known):
    known["RA", "DEC"].write("bare.csv")
    for lists in (("found.fits", "bare.csv"), ("bare.csv", "found.fits")):
        told = facts(run, *lists)
        assert (told["n_matched"], told["parameters"]["radius"], told["dz_bias"]) == (6, "0.5Mpc", None)
        assert "by position alone" in told["notes"][0]
    assert facts(run, "bare.csv", "bare.csv", "--plot", "bare.pdf")["parameters"]["radius"] == "2.0arcmin"


def test_a_summary_is_icrs_whatever_its_galaxies_were(run):
    galaxies = Table.read(ROOT / "sample_data/across_ra0.fits")["RA", "DEC", "Z"]
    old = SkyCoord(galaxies["RA"], galaxies["DEC"], unit="deg").fk4
    Table({"RA": old.ra.hour, "DEC": old.dec.deg, "Z": galaxies["Z"]}).write("old.csv")
    run("kmeans", "old.csv", "-k", 12, "--frame", "fk4", "--angle-unit", "hours")
    result = cluster_cli.match("old.kmeans.summary.ecsv", cluster_cli.cluster(galaxies, cluster_cli.KMeans(12)))
    assert result.n_matched >= 10 and result.offset_arcsec < 0.1
    run("kmeans", "old.csv", "-k", 2, "-o", "labelled.fits")
    assert "lists galaxies" in run("match", "labelled.fits", "old.kmeans.summary.ecsv").stderr


def test_with_a_mask_only_what_was_observed_counts(run, known):
    grid = HEALPix(8192, "nested")
    seen = np.concatenate(
        [grid.cone_search_lonlat(ra * u.deg, -0.51 * u.deg, 0.011 * u.deg) for ra in known["RA"][2:9]]
    )
    seen = np.append(seen, grid.lonlat_to_healpix(152.75 * u.deg, -0.49 * u.deg))
    header = fits.Header({"PIXTYPE": "HEALPIX", "NSIDE": 8192, "ORDERING": "NESTED"})
    fits.BinTableHDU(Table({"PIXEL": seen}), header).writeto("mask.fits")
    told = facts(run, *LISTS, "--mask", "mask.fits")
    counts = [told[name] for name in ("n_matched", "n_known", "n_found", "n_known_outside", "n_found_outside")]
    assert counts == [4, 7, 5, 3, 3] and len(Table.read(told["output"])) == 8
    assert "is an input" in run("match", *LISTS, "--mask", "mask.fits", "-o", "mask.fits", "--overwrite").stderr


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("-o known.ecsv --overwrite", 1, "is an input"),
        ("--radius far", 2, "not a length"),
        ("--radius 1Mpc --no-z", 1, "needs redshifts"),
        ("--dz nan", 2, "--dz"),
        ("--by mass", 1, "neither list"),
        ("--by Name", 1, "no numbers"),
        ("--z-bins 0.3,0.1", 2, "rising"),
        ("--known-z M500", 1, "known.ecsv: --known-z M500"),
        ("--known-where Z>", 2, "--known-where"),
        ("--known-where Z>5", 1, "no row passes --known-where"),
        ("--plot match.jpg", 2, ".png"),
        ("--require recall>0.5", 2, "--require: no column 'recall'"),
        ("--require purity", 2, "a test is needed"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(run, known, tmp_path, words, status, cause):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = run("match", *LISTS, *words.split())
    assert (result.exit_code, cause in result.stderr) == (status, True), result.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_requirement_sets_the_status_and_the_files_stay(run, known):
    result = run("match", *LISTS, "--require", "completeness > 0.7 and N_MATCHED > 2", "--json")
    assert result.exit_code == 1 and "COMPLETENESS is 0.6, N_MATCHED is 6" in result.stderr
    assert Path(json.loads(result.stdout)["output"]).exists()
    assert "exists" in run("match", *LISTS).stderr
    assert facts(run, *LISTS, "--require", "purity > 0.7")["purity"] == 0.75
    with pytest.raises(cluster_cli.ClusterError, match="does not hold"):
        cluster_cli.match(*LISTS, require="purity > 0.8")


def test_the_manual_s_python_runs(run, tmp_path):
    (tmp_path / "sample_data").symlink_to(ROOT / "sample_data")
    exec(blocks(ROOT / "docs/match.md", "python"), names := {})
    assert (
        names["result"].completeness > 0.5
        and len(names["missed"]) + names["result"].n_matched == names["result"].n_known
    )


def test_an_empty_summary_finds_nothing(run, known):
    run("fof", ROOT / "sample_data/spectroscopic.fits", "--min-members", 999, "--summary", "none.ecsv")
    told = facts(run, "none.ecsv", "known.ecsv", "--plot", "none.svg")
    assert "Completeness: 0 of 10" in Path("none.svg").read_text() and "Centres" not in Path("none.svg").read_text()
    assert (told["completeness"], told["n_found"], len(Table.read(told["output"]))) == (0, 0, 10)


def test_an_empty_list_may_have_columns_of_arrays(run, known):
    known["MAGS"] = np.ones((len(known), 5))
    known[:0].write("none.ecsv")
    told = facts(run, "none.ecsv", "known.ecsv")
    assert (told["n_found"], told["n_known"]) == (0, 10)
    assert "lists no cluster" in run("match", "found.fits", "none.ecsv").stderr


@pytest.mark.parametrize("summary", ["measured.ecsv", "measured.csv"])
def test_targets_with_nothing_there_are_not_found(run, summary):
    field = ROOT / "sample_data/field.fits"
    Path("targets.csv").write_text("RA,DEC,Z\n20,-40,0.3\n150.093,1.668,0.41\n150.099,1.669,0.41\n")
    assert run("measure", field, "--targets", "targets.csv", "--summary", summary).exit_code == 0
    told = facts(run, summary, "targets.csv")
    assert (told["n_found"], told["n_known"], told["n_matched"], told["n_excluded"]) == (1, 3, 1, 0)
    assert facts(run, "targets.csv", summary)["n_known"] == 1
    assert facts(run, summary, "targets.csv", "--where", "STATUS != 'detected'")["n_found"] == 0


def test_central_galaxies_beside_the_centres_are_not_taken_for_them(run, known):
    known["RA_CENTRAL"], known["DEC_CENTRAL"], known["LOG_MASS_ERR"], known["LOG_MASS"] = known["RA"], -0.49, 0.2, 14.0
    known["RA", "DEC", "RA_CENTRAL", "DEC_CENTRAL", "Z", "LOG_MASS_ERR", "LOG_MASS"].write("ours.csv")
    result = cluster_cli.match("found.fits", "ours.csv")
    assert (result.offset_arcsec, result.record["known"]["by"]) == (pytest.approx(36), "LOG_MASS")
    assert cluster_cli.match("found.fits", "ours.csv", known_ra="RA_CENTRAL").offset_arcsec == pytest.approx(0)


def test_in_a_pipe_it_leaves_no_file(run, known, tmp_path):
    result = run("match", "found.fits", "-", "-o", "-", input=Path("known.ecsv").read_bytes())
    assert len(Table.read(result.stdout, format="ascii.csv")) == 12 and len([*tmp_path.iterdir()]) == 2


@pytest.mark.parametrize("name", ["cosmos_xray_south.ecsv", "sdss_dr8_redmapper.ecsv", "gama_g09_groups.fits"])
def test_a_published_list_is_its_own_match(name):
    result = cluster_cli.match(*[real_catalog(f"truth/{name}")] * 2)
    assert (result.f1, result.offset_mpc, result.dz_scatter) == (1, 0, 0)
    assert result.record["known"]["by"] in ("LOG_M200C", "LAMBDA", "MASS_DYN")
