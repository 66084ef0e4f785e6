"""--resume replaces only what it wrote for the same input, and only while that is unchanged."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table

from cluster_cli.methods.mst import SpanningTree
from cluster_cli.parts.workers import Workers
from cluster_cli.run import batch
from cluster_cli.run.request import Request
from tests.survey_support import assert_refused, contents, mock_table, statuses

MST = "mst", "--length", "3arcmin", "--json"
RESUME = "--out-dir", "res", "--resume"
NORTH, SOUTH = ("north/f1.fits", "north/f2.fits"), ("south/f1.fits", "south/f2.fits")


def write_field(path, seed):
    Path(path).parent.mkdir(exist_ok=True)
    ra, dec = np.random.default_rng(seed).uniform(1, 2, (2, 100))
    Table({"RA": ra, "DEC": dec}).write(path, overwrite=True)


@pytest.fixture(autouse=True)
def project(run, tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    for seed, path in enumerate(NORTH + SOUTH):
        write_field(path, seed)


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("first", [RESUME, RESUME[:2]])
def test_a_namesake_does_not_replace_the_results(run, count, first):
    statuses(run(*MST, *NORTH[:count], *first))
    assert_refused(run, *MST, *SOUTH[:count], *RESUME)
    assert statuses(run(*MST, *SOUTH[:count], *RESUME, "--overwrite")) == ["done"] * count
    assert_refused(run, *MST, *NORTH[:count], *RESUME)


def test_one_name_from_two_working_folders_is_two_inputs(run):
    os.chdir("north")
    statuses(run(*MST, "f1.fits", "--out-dir", "../res", "--resume"))
    assert statuses(run(*MST, Path("f1.fits").absolute(), "--out-dir", "../res", "--resume", "--seed", 1)) == ["done"]
    os.chdir("../south")
    assert run(*MST, "f1.fits", "--out-dir", "../res", "--resume").exit_code == 1


@pytest.mark.parametrize("name", ["f1.mst.fits", "f1.mst.summary.ecsv", "edges.csv", "map.png", "ds9.reg"])
def test_a_file_put_in_the_place_of_an_output_stays(run, name):
    command = *MST, NORTH[0], *RESUME, "--edges", "res/edges.csv", "--regions", "res/ds9.reg"
    command += ("--plot", "res/map.png") * (name == "map.png")
    statuses(run(*command))
    Path("res", name).write_text("precious")
    assert_refused(run, *command)


@pytest.mark.parametrize("name", ["f2.mst.summary.ecsv", "batch.mst.clusters.ecsv", "batch.mst.runs.ecsv"])
@pytest.mark.parametrize("has_receipts", [True, False])
def test_an_annotated_table_of_a_batch_stays(run, name, has_receipts):
    statuses(run(*MST, *NORTH, *RESUME))
    table = Table.read(f"res/{name}")
    table["REMARK"] = "checked by eye"
    table.write(f"res/{name}", overwrite=True)
    edited = Path("res", name).read_bytes()
    if not has_receipts:
        shutil.rmtree("res/.cluster-cli")
    result = run(*MST, *NORTH, *RESUME)
    assert result.exit_code == 1 and "--overwrite" in result.stderr and Path("res", name).read_bytes() == edited


def test_an_old_date_does_not_hide_a_foreign_file(run):
    statuses(run(*MST, *NORTH, *RESUME))
    Path("res/f1.mst.fits").write_text("precious")
    os.utime("res/f1.mst.fits", (1, 1))
    assert statuses(run(*MST, *NORTH, *RESUME), 1) == ["failed", "skipped"]
    assert Path("res/f1.mst.fits").read_text() == "precious"


@pytest.mark.parametrize("is_first", [True, False])
def test_a_file_put_there_during_the_fit_stays(run, monkeypatch, is_first):
    if not is_first:
        statuses(run(*MST, NORTH[0], *RESUME, "--seed", 1))
    fit = SpanningTree.fit

    def intruded(*arguments):
        Path("res").mkdir(exist_ok=True)
        Path("res/f1.mst.fits").write_text("precious")
        return fit(*arguments)

    monkeypatch.setattr(SpanningTree, "fit", intruded)
    assert statuses(run(*MST, NORTH[0], *RESUME), 1) == ["failed"]
    assert Path("res/f1.mst.fits").read_text() == "precious"


def test_a_batch_may_grow_but_not_take_the_tables_of_another(run):
    write_field("north/f3.fits", 8)
    write_field("north/f4.fits", 9)
    others = "north/f3.fits", "north/f4.fits"
    assert statuses(run(*MST, *NORTH, "missing.fits", *RESUME), 1) == ["done", "done", "failed"]
    assert_refused(run, *MST, *others, *RESUME)
    assert statuses(run(*MST, *NORTH, *others, *RESUME)) == ["skipped"] * 2 + ["done"] * 2


def test_the_receipts_can_be_deleted(run):
    statuses(run(*MST, *NORTH, *RESUME))
    expected = contents("res")
    shutil.rmtree("res/.cluster-cli")
    assert statuses(run(*MST, *NORTH, *RESUME)) == ["done"] * 2 and contents("res") == expected


def test_an_output_stays_ours_through_runs_that_do_not_ask_for_it(run):
    for seed, words in enumerate([("--edges", "e.csv"), (), ("--edges", "e.ecsv"), ("--edges", "e.ecsv")]):
        assert statuses(run(*MST, NORTH[0], *RESUME, *words, "--seed", seed)) == ["done"]
    statuses(run(*MST, NORTH[0], *RESUME[:2], "--overwrite"))
    write_field(NORTH[0], 9)
    assert statuses(run(*MST, NORTH[0], *RESUME, "--edges", "e.csv")) == ["done"]


def test_a_moved_project_resumes(run):
    statuses(run(*MST, *NORTH, *RESUME))
    os.chdir("..")
    Path("project").rename("moved")
    os.chdir("moved")
    write_field(NORTH[1], 9)
    assert statuses(run(*MST, *NORTH, *RESUME)) == ["skipped", "done"]
    assert_refused(run, *MST, *SOUTH, *RESUME)


def test_results_moved_beside_a_namesake_are_not_its_own(run):
    statuses(run(*MST, NORTH[0], "--out-dir", "north/res", "--resume"))
    Path("north/res").rename("south/res")
    assert_refused(run, *MST, SOUTH[0], "--out-dir", "south/res", "--resume")
    assert statuses(run(*MST, NORTH[0], "--out-dir", "south/res", "--resume", "--seed", 1)) == ["done"]


@pytest.mark.parametrize("landed", range(9))  # Two fields and the batch each land a receipt and two files.
def test_a_run_stopped_between_any_two_files_resumes(run, monkeypatch, landed):
    statuses(run(*MST, *NORTH, *RESUME, "--seed", 1))
    replace, allowed = Path.replace, iter(range(landed))

    def stopping(draft, target):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        return replace(draft, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", stopping)
        assert run(*MST, *NORTH, *RESUME, "--seed", 2).exit_code == 130
    assert statuses(run(*MST, *NORTH, *RESUME)) == ["done"] * 2
    statuses(run(*MST, *NORTH, "--out-dir", "unbroken"))
    visible = {name: content for name, content in contents("res").items() if not name.startswith(".")}
    assert len(visible) == 5 and visible.items() < contents("unbroken").items()


def test_a_field_that_dask_runs_twice_replaces_only_its_own_files(run, monkeypatch):
    run_field = batch.run_field

    def twice(request):
        run_field(request)
        request.likely_paths.summary.unlink()
        if request.stem == "f2":
            request.likely_paths.catalog.write_text("precious")
        return run_field(request)

    monkeypatch.setattr(batch, "run_field", twice)
    monkeypatch.setattr(Request, "workers", lambda request: Workers())
    assert statuses(run(*MST, *NORTH, "--scheduler", "stand-in"), 1) == ["done", "failed"]
    assert Path("f2.mst.fits").read_text() == "precious"


def test_new_values_in_a_file_that_an_option_names_are_noticed(run):
    mock_table(200).write("deep.fits")
    command = "fof", "deep.fits", "--density", "n.csv", "--json", *RESUME
    for density, status in ((0.01, "done"), (0.01, "skipped"), (0.02, "done")):
        Path("n.csv").write_text(f"z,n\n0.01,{density}\n3,{density}\n")
        assert statuses(run(*command)) == [status]


def test_another_format_under_the_same_name_is_written_anew(run):
    words = *MST, NORTH[0], "-o", "labelled.dat", "--resume", "--format"
    assert [statuses(run(*words, format)) for format in ("csv", "fits", "fits")] == [["done"], ["done"], ["skipped"]]
    assert len(Table.read("labelled.dat", format="fits")) == 100
