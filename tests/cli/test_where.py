"""--where gives what a file that was cut beforehand does."""

import json
from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table

from cluster_cli.catalog import table as table_module
from cluster_cli.sky.mock import MockSettings, mock_catalog
from tests.survey_support import assert_same_tables, facts_of

WHERE = "--where", "mag < 21.3 and field != 'c'"
TILES = "--tile-size 0.3 --jobs 1"


@pytest.fixture
def kept(run):
    """Writes all.fits and cut.fits. The excluded rows would change the projection and the reading of the columns."""
    mock, rng = mock_catalog(MockSettings(galaxies=900, clusters=6, z_error=0.0005)), np.random.default_rng(0)
    mag, field = rng.uniform(18, 22, 900).astype("f4"), rng.choice(["a", "b", "c"], 900, p=[0.45, 0.45, 0.1])
    mag[5:9], mag[10], field[10] = np.nan, 19, "a"
    table = Table({"RA": mock.ra, "DEC": mock.dec, "Z": mock.z, "TRUE_ID": mock.truth, "mag": mag, "field": field})
    table["DEC"][field == "c"] += rng.uniform(20, 200, np.sum(field == "c"))
    table["RA"][10] = np.nan
    kept = (mag < 21.3) & (field != "c")
    table.write("all.fits")
    table[kept].write("cut.fits")
    return kept


@pytest.mark.parametrize(
    "command",
    [
        *(
            f"{method} {parts}"
            for method in ("find", "fof", "kmeans -k 4")
            for parts in ("", "--group-by field", TILES)
        ),
        "mst --length 0.2Mpc --use-z",
        "meanshift",
        "gmm -k 2 --model VII",
        "gap --k-max 3 --references 2",
        "kmeans -k 3 --columns RA,DEC --scale std",
    ],
)
def test_the_clusters_are_those_of_a_file_cut_beforehand(run, kept, monkeypatch, command):
    monkeypatch.setattr(table_module, "_PIECE_CELLS", 600)
    (cut,) = facts_of(run(*command.split(), "cut.fits", "--json"))
    (chosen,) = facts_of(run(*command.split(), "all.fits", *WHERE, "--json"))
    labels = Table.read(chosen["output"])["ID_CLUSTER"]
    assert (labels[~kept] == -2).all() and labels[kept].tolist() == Table.read(cut["output"])["ID_CLUSTER"].tolist()
    if "CENTRAL_ROW" in (expected := Table.read(cut["summary"])).colnames:  # It counts the rows that were cut.
        expected["CENTRAL_ROW"][:] = np.flatnonzero(kept)[expected["CENTRAL_ROW"]]
        expected.write(cut["summary"], overwrite=True)
    assert_same_tables(chosen["summary"], cut["summary"], rtol=0)
    assert (chosen["n_rows"], chosen["n_excluded"], chosen["n_skipped"]) == (900, np.sum(~kept), 1)
    assert chosen["parameters"] == {**cut["parameters"], "where": WHERE[1]}
    assert (chosen["n_field"], chosen["notes"]) == (cut["n_field"], cut["notes"])


def test_edges_name_the_rows_of_the_whole_file(run, kept):
    for name, words in {"cut": (), "all": WHERE}.items():
        assert run("mst", f"{name}.fits", *words, "--group-by", "field", "--edges", f"{name}.ecsv").exit_code == 0
    assert Table.read("all.ecsv")["ROW_B"].tolist() == np.flatnonzero(kept)[Table.read("cut.ecsv")["ROW_B"]].tolist()


@pytest.mark.parametrize("format", ["fits", "csv"])
def test_a_result_is_read_back_without_the_excluded_rows(run, kept, format):
    def scores(*words):
        facts = json.loads(run("score", *words, "--json").stdout)
        return {key: value for key, value in facts.items() if key not in ("input", "n_rows", "n_excluded")}

    for name, words in {"cut": (), "all": WHERE}.items():
        assert run("fof", f"{name}.fits", *words, "--format", format).exit_code == 0
        assert run("plot", f"{name}.fof.{format}", "-o", f"{name}.svg", "--regions", f"{name}.reg").exit_code == 0
    assert Path("all.reg").read_text() == Path("cut.reg").read_text()
    whole, cut = f"all.fof.{format}", f"cut.fof.{format}"
    assert scores(whole) == scores(cut) != scores(cut, "--where", "mag < 20") == scores(whole, "--where", "mag < 20")


def test_a_new_run_on_an_output_does_not_inherit_the_cut(run, kept):
    run("kmeans", "cut.fits", "-k", 2, "--where", "mag < 20")
    assert facts_of(run("kmeans", "cut.kmeans.fits", "-k", 2, "--json"))[0]["n_excluded"] == 0


def test_info_and_compare(run, kept):
    (cut,), (chosen,) = facts_of(run("info", "cut.fits", "--json")), facts_of(run("info", "all.fits", *WHERE, "--json"))
    assert all(chosen[key] == cut[key] for key in ("n_usable", "n_skipped", "dec_range", "z_range"))
    assert chosen["n_excluded"] == np.sum(~kept)
    for name, words in {"cut": (), "all": WHERE}.items():
        assert run("compare", f"{name}.fits", *words, "--methods", "fof", "--truth", "TRUE_ID").exit_code == 0
    assert_same_tables("all.compare.ecsv", "cut.compare.ecsv")
    assert json.loads(Table.read("all.compare.ecsv").meta["cluster_cli"])["parameters"]["where"] == WHERE[1]
    assert "Made by    cluster-cli compare" in run("info", "all.compare.ecsv").stdout


def test_a_batch_counts_each_field_s_excluded_rows(run, kept):
    assert run("kmeans", "all.fits", "cut.fits", "-k", 2, *WHERE).exit_code == 0
    assert Table.read("batch.kmeans.runs.ecsv")["N_EXCLUDED"].tolist() == [np.sum(~kept), 0]


@pytest.mark.parametrize("words", ["", "--group-by field", TILES, "--columns RA,Z"])
@pytest.mark.parametrize(("where", "status", "cause"), [("mag > 99", 1, "no row passes"), ("mag <", 2, "--where")])
def test_a_cut_that_leaves_nothing_or_is_wrong_writes_nothing(run, kept, words, where, status, cause):
    result = run("kmeans", "all.fits", "-k", 2, "--where", where, *words.split())
    assert result.exit_code == status and cause in result.stderr
    assert len(list(Path().iterdir())) == 2


def test_a_result_is_read_back_after_its_tested_columns_are_dropped(run, kept):
    assert run("fof", "all.fits", *WHERE).exit_code == 0
    table = Table.read("all.fof.fits")
    del table["mag"]
    table.write("slim.fits")
    assert facts_of(run("score", "slim.fits", "--json"))[0]["n_excluded"] == np.sum(~kept) + 1  # and the unusable row
    for name in ("slim", "all.fof"):
        words = "--summary", "all.fof.summary.ecsv", "--regions", f"{name}.reg"
        assert run("plot", f"{name}.fits", *words).exit_code == 0
    assert Path("slim.reg").read_text() == Path("all.fof.reg").read_text()


@pytest.mark.parametrize("command", ["score", "plot"])
def test_a_mistake_on_a_result_is_shown_as_it_was_typed(run, kept, command):
    run("kmeans", "all.fits", "-k", 2, *WHERE)
    result = run(command, "all.kmeans.fits", "--where", "Z < nope")
    assert result.exit_code == 2 and result.stderr.endswith("\n  Z < nope\n      ^\n")


@pytest.mark.parametrize("command", ["kmeans -k 2", "info"])
def test_a_field_that_lacks_a_tested_column_fails_alone(run, kept, command):
    Table.read("all.fits")["RA", "DEC"].write("bare.fits")
    result = run(*command.split(), "bare.fits", "all.fits", *WHERE, "--json")
    bare, full = map(json.loads, result.stdout.splitlines())
    assert result.exit_code == 1 and "bare.fits: --where: no column 'mag'" in result.stderr
    assert "error" in bare and full["n_excluded"] == np.sum(~kept)
    assert run(*command.split(), "bare.fits", *WHERE).exit_code == 2
    assert run(*command.split(), "bare.fits", "all.fits", "--where", "mag <").exit_code == 2


def test_a_batch_is_resumed_only_under_the_same_cut(run, kept):
    def statuses(*words):
        return {facts["status"] for facts in facts_of(run("kmeans", "all.fits", "cut.fits", "-k", 2, *words, "--json"))}

    assert statuses(*WHERE) == {"done"} and statuses("--resume", *WHERE) == {"skipped"}
    assert statuses("--resume", "--where", "mag < 20 and field != 'c'") == {"done"}


@pytest.mark.parametrize("parts", ["", "--group-by field", TILES])
def test_the_positions_of_excluded_rows_may_hold_any_text(run, kept, monkeypatch, parts):
    monkeypatch.setattr(table_module, "_PIECE_CELLS", 600)
    table = Table.read("all.fits", mask_invalid=False)
    table["RA"] = np.where(kept, table["RA"].astype(str), "not observed")
    table.write("text.fits")
    text, numbers = (
        facts_of(run("kmeans", name, "-k", 3, *WHERE, *parts.split(), "--json"))[0]
        for name in ("text.fits", "all.fits")
    )
    assert Table.read(text["output"])["ID_CLUSTER"].tolist() == Table.read(numbers["output"])["ID_CLUSTER"].tolist()
