"""What only a real process shows: imports, signals, pipes, terminals and the kernel cache."""

import os
import pty
import re
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from tests.support import ROOT

FIELD = ROOT / "sample_data/field.fits"


@pytest.fixture
def start(tmp_path):
    def start(*words, python=(), env=(), stdout=subprocess.PIPE, stderr=subprocess.PIPE):
        command = [sys.executable, *python, "-m", "cluster_cli", *map(str, words)]
        environment = os.environ | dict(env)
        return subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=stdout, stderr=stderr, text=True)

    return start


def imported(process):
    return {line.split("|")[-1].strip() for line in process.communicate()[1].splitlines()}


@pytest.mark.parametrize("words", [["--help"], ["gmm", "--help"]])
def test_help_imports_nothing_heavy(start, words):
    modules = imported(start(*words, python=["-X", "importtime"]))
    assert "click" in modules
    assert not modules & {"numpy", "numba", "astropy", "rich"}


def test_a_small_run_imports_only_what_it_needs(start):
    start("kmeans", FIELD, "-k", 3).communicate()
    modules = imported(start("kmeans", FIELD, "-k", 3, "--overwrite", python=["-X", "importtime"]))
    assert "numba" in modules
    assert not modules & {"sklearn", "matplotlib", "dask", "astropy"}


@pytest.mark.parametrize(("words", "files"), [([], 2), (["-o", "-", "--format", "csv"], 0)])
def test_a_closed_pipe_ends_the_run_as_it_does_a_shell_tool(start, tmp_path, words, files):
    with start("kmeans", FIELD, "-k", 3, *words) as process:
        process.stdout.close()
        assert "Error" not in process.stderr.read()
    assert process.returncode == 128 + signal.SIGPIPE
    assert len(list(tmp_path.iterdir())) == files


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_an_interrupted_write_leaves_nothing(start, tmp_path, number, status):
    np.save(tmp_path / "big.npy", np.random.default_rng(0).random((400_000, 2)))
    process = start("kmeans", "big.npy", "-k", 2, "--restarts", 1, "--format", "votable")
    while len(list(tmp_path.iterdir())) == 1 and process.poll() is None:
        time.sleep(0.005)
    process.send_signal(number)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == status
    assert [path.name for path in tmp_path.iterdir()] == ["big.npy"]


def on_a_terminal(start, *words):
    ours, theirs = pty.openpty()
    start(*words, stdout=theirs, env={"COLUMNS": "80"}).communicate()
    os.close(theirs)
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours)
    return shown


def test_a_terminal_gets_the_largest_clusters_and_a_count_of_the_rest(start):
    shown = on_a_terminal(start, "kmeans", FIELD, "-k", 50)
    assert "R50_MPC" in shown
    assert "and 30 more" in shown


def test_a_comparison_fits_eighty_columns(start):
    shown = on_a_terminal(start, "compare", FIELD, "--truth", "TRUE_ID", "--methods", "meanshift")
    assert all(word in shown for word in ("meanshift", "N_CLUSTERS", "COMPLETENESS"))


def test_a_table_too_wide_for_the_terminal_goes_on_below(start):
    shown = on_a_terminal(start, "measure", FIELD, "--at", "150.0933,1.6682,0.41")
    assert all(word in shown for word in ("R50_MPC", "detected", "SIGNIFICANCE", "LOG_MASS"))
    assert re.search(r"150\.\d{5}", shown)


def test_eight_processes_share_an_empty_cache(start, tmp_path):
    """Half of them compile for two dimensions and half for three, which is when a cache can get crossed."""
    np.save(tmp_path / "table.npy", np.random.default_rng(0).random((50, 3)))

    def job(number):
        columns = "1,2,3" if number % 2 else "1,2"
        words = ["kmeans", "table.npy", "-k", 3, "--columns", columns, "-o", f"{number}.npy"]
        return start(*words, env={"CLUSTER_CLI_CACHE": str(tmp_path / "cache")})

    cold = [job(number) for number in range(8)]
    printed = [process.communicate() for process in cold]
    assert [process.returncode for process in cold] == [0] * 8
    assert any("Compiling" in errors for _, errors in printed)
    for number in (8, 9):
        summary, errors = job(number).communicate()
        assert {summary} == {summary for summary, _ in printed[number % 2 :: 2]}
        assert "Compiling" not in errors


def test_runs_with_nowhere_to_keep_a_cache(start, tmp_path):
    (tmp_path / "tmp").mkdir()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "CLUSTER_CLI_CACHE"], os.devnull)
    process = start("kmeans", FIELD, "-k", 3, env=nowhere | {"TMPDIR": str(tmp_path / "tmp")})
    assert "3 clusters" in process.communicate()[1]
    assert not list((tmp_path / "tmp").iterdir())


def test_a_cache_with_zeroed_pages_heals(start, tmp_path):
    def fof():
        return start("fof", FIELD, "--overwrite", env={"CLUSTER_CLI_CACHE": str(tmp_path / "cache")}).communicate()

    groups, _ = fof()
    entries = list((tmp_path / "cache/cluster-cli").iterdir())
    assert len(entries) > 1 and groups.count("\n") > 100
    for entry in entries:
        with entry.open("r+b") as file:
            file.seek(entry.stat().st_size // 2)
            file.write(bytes(4096))
    healing, healed = fof(), fof()
    assert healing[0] == healed[0] == groups
    assert "Compiling" in healing[1] and "Compiling" not in healed[1]


IN_A_FINALISER = """
import signal, sys, time
from cluster_cli import cli

class Finalised:
    def __del__(self):
        signal.raise_signal(number)

def info(**options):
    Finalised()
    time.sleep(20)

number = int(sys.argv.pop())
signal.signal(signal.SIGINT, signal.default_int_handler)
cli.cli.get_command(None, "info").callback = info
cli.main()
"""


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_is_not_lost_in_a_finaliser(number, status):
    command = [sys.executable, "-c", IN_A_FINALISER, "info", FIELD, str(number.value)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status and "Traceback" not in done.stderr
