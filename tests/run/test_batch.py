import io
import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
from astropy.table import Table

from cluster_cli.methods.kmeans import KMeans
from cluster_cli.run import resuming
from cluster_cli.run.inputs import distinct_stems
from tests.survey_support import contents, facts_of, statuses, write_fields

KMEANS = "kmeans", "-k", 3


@pytest.fixture
def fields(run):
    return write_fields(".", 3)


def test_a_field_is_the_same_alone_in_a_batch_and_on_a_worker(run, fields):
    run(*KMEANS, fields[1], "--out-dir", "alone")
    run(*KMEANS, *fields, "--out-dir", "batch")
    run(*KMEANS, *fields, "--out-dir", "workers", "--jobs", 2)
    assert len(contents("alone")) == 2 and contents("alone").items() < contents("batch").items()
    assert contents("batch") == contents("workers")


def test_a_bad_field_is_reported_and_the_others_finish(run, fields):
    fields[1].write_bytes(fields[1].read_bytes()[:6000])
    result = run(*KMEANS, *fields, "missing.fits")
    assert result.exit_code == 1 and "f001.fits: truncated" in result.stderr

    runs, clusters = Table.read("batch.kmeans.runs.ecsv"), Table.read("batch.kmeans.clusters.ecsv")
    assert list(runs["FIELD"]) == ["f000", "f001", "f002", "missing"]
    assert list(runs["STATUS"]) == ["done", "failed", "done", "failed"]
    assert list(runs["N_CLUSTERS"]) == [3, -1, 3, -1] and runs["ERROR"][3] == "no such file"
    assert list(clusters["FIELD"]) == ["f000"] * 3 + ["f002"] * 3 and clusters["RA"].unit == "deg"
    np.testing.assert_array_equal(clusters["RA"][3:], Table.read("f002.kmeans.summary.ecsv")["RA"])
    piped = np.genfromtxt(io.StringIO(result.stdout), delimiter="\t", names=True, dtype=None)
    np.testing.assert_array_equal(piped["N"], clusters["N"])


def test_a_batch_in_which_every_field_fails_still_writes_its_tables(run):
    assert statuses(run(*KMEANS, "a.fits", "b.fits", "--json"), 1) == ["failed"] * 2
    assert len(Table.read("batch.kmeans.clusters.ecsv")) == 0


def test_a_list_names_its_batch(run, fields):
    Path("north.txt").write_bytes(b"# tonight\r\nf000.fits\r\n\r\n f002.fits \r\n./f000.fits\r\n")
    assert [facts["input"] for facts in facts_of(run(*KMEANS, "@north.txt", "--json"))] == ["f000.fits", "f002.fits"]
    assert len(Table.read("north.kmeans.runs.ecsv")) == 2
    for list_name in ("@absent.txt", "@f000.fits"):
        result = run(*KMEANS, list_name)
        assert result.exit_code == 1 and len(result.stderr.splitlines()) == 1


def test_stems_never_collide():
    names = "n/f.fits s/f.fits s/F.npy n_f.fits g.fits.gz a/b/h.csv a_b/h.csv"
    stems = distinct_stems([Path(name) for name in names.split()])
    assert stems == ["n_f_2", "s_f_fits", "s_F_npy", "n_f", "g", "a_b_h", "a_b_h_2"]


def test_named_files_take_each_stem_in_front(run, fields):
    words = "--regions", "ds9/all.reg", "--edges", "edges.csv", "--summary", "all.fits"
    assert run("mst", "--length", 0.05, *fields[:2], *words).exit_code == 0
    assert {"ds9/f001.all.reg", "f001.edges.csv", "f001.mst.summary.ecsv", "all.fits"} <= set(contents("."))
    assert Path("all.runs.ecsv").exists() and run(*KMEANS, *fields, "-o", "one.fits").exit_code == 2


@pytest.mark.parametrize("taken", ["f002.kmeans.fits", "batch.kmeans.runs.ecsv"])
@pytest.mark.parametrize("words", [(), ("--resume",)])
def test_a_file_in_the_way_stops_the_batch_before_any_work(run, fields, taken, words):
    Path(taken).write_text("precious")
    before = contents(".")
    result = run(*KMEANS, *fields, *words)
    assert result.exit_code == 1 and f"{taken} exists; --overwrite" in result.stderr
    assert contents(".") == before


def test_no_output_lands_on_another_input(run, fields):
    run(*KMEANS, *fields)
    Table.read(fields[0]).write("misnamed.txt", format="csv")
    shutil.copy("misnamed.txt", "misnamed.kmeans.csv")
    before = contents(".")
    for inputs in (sorted(Path().glob("*.fits")), ["misnamed.txt", "misnamed.kmeans.csv"]):
        result = run(*KMEANS, *inputs, "--overwrite")
        assert result.exit_code == 1 and "is an input" in result.stderr and contents(".") == before


def test_resume_leaves_out_the_outputs_that_a_pattern_picks_up(run, fields):
    run(*KMEANS, *fields[:2])
    assert statuses(run(*KMEANS, *sorted(Path().glob("*.fits")), "--resume", "--json")) == ["skipped"] * 2 + ["done"]


def test_resume_redoes_exactly_what_is_not_whole_and_current(run, monkeypatch):
    fields = write_fields(".", 6)
    command = *KMEANS, *fields, "--json", "--out-dir", "out"
    run(*command)
    expected = contents("out")
    Path("out/f000.kmeans.summary.ecsv").unlink()
    Path("out/f001.kmeans.fits").unlink()
    Path("out/.cluster-cli/f002.kmeans.resume").write_text("{")
    os.utime(fields[3], (0, 0))
    assert statuses(run(*command, "--resume")) == ["done"] * 3 + ["skipped"] * 3
    assert contents("out") == expected

    table, stamp = Table.read(fields[5]), fields[5].stat()
    table["RA"][0] += 0.01
    table.write(fields[5], overwrite=True)
    os.utime(fields[5], ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert statuses(run(*command, "--resume")) == ["skipped"] * 5 + ["done"]
    assert statuses(run(*command, "--resume", "--seed", 1)) == ["done"] * 6
    monkeypatch.setattr(resuming, "__version__", "9.0")
    assert statuses(run(*command, "--resume", "--seed", 1)) == ["done"] * 6


def test_resume_on_one_input(run, fields):
    command = *KMEANS, fields[0], "--json"
    assert [statuses(run(*command, *words))[0] for words in ([], ["--resume"], ["--resume"])] == [
        "done",
        "done",
        "skipped",
    ]


def test_an_unexpected_failure_shows_its_traceback_only_on_request(run, fields, monkeypatch):
    monkeypatch.setattr(KMeans, "fit", lambda *arguments: 1 / 0)
    assert "Traceback" not in run(*KMEANS, fields[0]).stderr
    monkeypatch.setenv("CLUSTER_CLI_TRACEBACK", "1")
    assert run(*KMEANS, *fields).stderr.count("Traceback") == 3


def test_json_is_strict(run, fields, monkeypatch):
    fit = KMeans.fit
    monkeypatch.setattr(KMeans, "fit", lambda *arguments: replace(fit(*arguments), statistics={"inertia": np.inf}))
    assert json.loads(run(*KMEANS, fields[0], "--json").stdout, parse_constant=pytest.fail)["inertia"] is None


def test_one_small_input_imports_nothing_for_surveys(fields):
    command = [sys.executable, "-X", "importtime", "-m", "cluster_cli", "kmeans", "-k", "3", fields[0]]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert not any(name in imported for name in ("distributed", "dask", "healpix", "survey.batch", "survey.tiles."))


def start_batch(*words):
    """A batch on two workers, caught once it has finished a field."""
    command = [sys.executable, "-m", "cluster_cli", *map(str, (*KMEANS, *words, "--jobs", 2, "--json"))]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, process_group=0)
    process.stdout.readline()
    return process, psutil.Process(process.pid).children()


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    return write_fields(tmp_path_factory.mktemp("many"), 100)


def test_a_dying_worker_costs_only_its_field(run, many):
    process, workers = start_batch(*many)
    workers[0].kill()
    process.communicate()
    runs = Table.read("batch.kmeans.runs.ecsv")
    failed = runs[runs["STATUS"] == "failed"]
    assert len(failed) == process.returncode <= 1 and all("worker died" in error for error in failed["ERROR"])
    assert len(list(Path().glob("*.kmeans.fits"))) >= len(many) - 1 and not list(Path().rglob("*draft*"))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_batch_resumes_to_the_same_files(run, many, stop):
    process, workers = start_batch(*many, "--out-dir", "stopped")
    os.killpg(process.pid, stop)
    errors = process.communicate()[1]
    if stop == signal.SIGINT:
        assert (process.returncode, errors) == (130, "Error: interrupted\n")
        assert not list(Path().rglob("*draft*")) and not any(worker.is_running() for worker in workers)

    assert set(statuses(run(*KMEANS, *many, "--out-dir", "stopped", "--resume", "--json", "--jobs", 1))) == {
        "skipped",
        "done",
    }
    run(*KMEANS, *many, "--out-dir", "unbroken", "--jobs", 1)
    assert contents("stopped") == contents("unbroken")
