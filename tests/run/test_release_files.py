"""What version 0.1.0 wrote still opens."""

import json
import shutil
from pathlib import Path

import pytest
from astropy.table import Table

from cluster_cli import __version__
from cluster_cli.run import analysis, evidence, resuming
from tests.support import DATA
from tests.survey_support import assert_refused, statuses

KMEANS = "kmeans", "-k", 3, "--json", "--resume"
RUNS = {
    "single": (["a.csv"], ["--out-dir", "single", "--regions", "single/a.reg"]),
    "batch": (["a.csv", "b.csv"], ["--out-dir", "batch", "--format", "fits"]),
}
LABELLED = ["single/a.kmeans.csv", "batch/a.kmeans.fits"]
LABELLED += [f"formats/a.kmeans.{ending}" for ending in ("npy", "ecsv", "vot", "parquet")]
each_run = pytest.mark.parametrize(("inputs", "words"), RUNS.values(), ids=RUNS)


@pytest.fixture(autouse=True)
def stored(run):
    shutil.copytree(DATA / "release-0.1.0", ".", dirs_exist_ok=True)


@pytest.fixture
def later_version(monkeypatch):
    for module in (analysis, evidence, resuming):
        monkeypatch.setattr(module, "__version__", "9.0")


@pytest.mark.parametrize("labelled", LABELLED)
def test_labelled_catalogs_are_scored_and_drawn(run, labelled):
    assert json.loads(run("score", labelled, "--truth", "TRUE_ID", "--json").stdout)["ari"] == 1
    assert run("plot", labelled, "-o", "map.svg").exit_code == 0 and "<svg" in Path("map.svg").read_text()


@each_run
def test_finished_fields_are_kept_and_their_inputs_may_then_change(run, inputs, words):
    status = "skipped" if __version__ == "0.1.0" else "done"
    assert statuses(run(*KMEANS, *inputs, *words)) == [status] * len(inputs)
    shutil.copy("b.csv", "a.csv")
    assert statuses(run(*KMEANS, *inputs, *words)) == ["done", "skipped"][: len(inputs)]


@each_run
def test_other_options_redo_them(run, inputs, words):
    assert statuses(run(*KMEANS, *inputs, *words, "-k", 2)) == ["done"] * len(inputs)


@each_run
def test_a_later_version_redoes_them(run, later_version, inputs, words):
    assert statuses(run(*KMEANS, *inputs, *words)) == ["done"] * len(inputs)


@pytest.mark.parametrize("format", ["npy", "ecsv", "votable", "parquet"])
def test_a_later_version_redoes_a_run_that_kept_no_receipt(run, later_version, format):
    assert statuses(run(*KMEANS, "a.csv", "--out-dir", "formats", "--format", format)) == ["done"]
    assert "9.0" in Table.read("formats/a.kmeans.summary.ecsv").meta["cluster_cli"]


@pytest.mark.parametrize(("inputs", "words"), [*RUNS.values(), (["a.csv"], ["--out-dir=formats", "--format=ecsv"])])
def test_a_namesake_does_not_replace_them(run, inputs, words):
    Path("south").mkdir()
    shutil.copy("b.csv", "south/a.csv")
    assert_refused(run, *KMEANS, "south/a.csv", *inputs[1:], *words)


def test_skipped_fields_keep_their_rows_in_the_batch_s_table(run):
    before = Table.read("batch/batch.kmeans.clusters.ecsv")
    statuses(run(*KMEANS, *RUNS["batch"][0], *RUNS["batch"][1]))
    after = Table.read("batch/batch.kmeans.clusters.ecsv")
    assert all(list(after[name]) == pytest.approx(list(before[name])) for name in ("ID", "N", "RA", "DEC", "R50"))
