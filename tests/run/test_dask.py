"""On a real cluster of worker processes on the loopback interface."""

import json
import logging
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import dask
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

from tests.survey_support import assert_same_in_parts, contents, facts_of, mock_table, write_fields, write_window


@contextmanager
def loopback_cluster(n_workers, folder):
    settings = {"n_workers": n_workers, "threads_per_worker": 1, "silence_logs": logging.CRITICAL}
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    # By default a cluster gives up for good a worker that takes 15 s to restart, as one does on a busy machine.
    patient = {"distributed.worker.profile.enabled": False, "distributed.deploy.lost-worker-timeout": "1h"}
    with (
        dask.config.set(patient),
        LocalCluster(**settings, **loopback, local_directory=folder) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with loopback_cluster(2, tmp_path_factory.mktemp("dask")) as client:
        yield client


@pytest.fixture
def scheduler(client):
    return "--scheduler", client.scheduler.address


def test_workers_find_the_mask(run, scheduler):
    fields = write_fields(".", 2)
    write_window("--mask", "mask.fits", (10, 11), (0, 1))
    done = facts_of(run("gap", *fields, "--k-max", 2, "--references", 2, "--mask", "mask.fits", "--json", *scheduler))
    assert [facts["parameters"]["mask"] for facts in done] == ["mask.fits"] * 2


def killer(marker, tasks):
    """The first worker that finishes so many tasks dies before it can report the last."""

    class Killer(WorkerPlugin):
        finished = 0

        def transition(self, key, start, finish, **details):
            self.finished += start == "executing" and str(key).startswith("cluster-cli")
            if self.finished == tasks:
                with suppress(FileExistsError):
                    marker.touch(exist_ok=False)
                    os.kill(os.getpid(), signal.SIGKILL)

    return Killer()


@pytest.fixture
def kill_a_worker(client, tmp_path):
    marker = tmp_path / "killed"
    yield lambda after: client.register_plugin(killer(marker, after), name="killer")
    client.wait_for_workers(2)  # The next test starts with both.
    client.unregister_worker_plugin("killer")
    assert marker.exists()


@pytest.mark.parametrize("command", ["kmeans -k 4", "meanshift --bandwidth 1arcmin", "fof"])
def test_a_cluster_gives_the_files_of_one_machine(run, scheduler, command):
    mock_table(1000).write("field.fits")
    assert_same_in_parts(run, (*command.split(), "field.fits"), (*scheduler, "--tile-size", 0.6))


def test_a_worker_killed_among_the_tiles_changes_nothing(run, scheduler, kill_a_worker):
    mock_table(5000).write("field.fits")
    kill_a_worker(after=8)
    command = "mst", "field.fits", "--length", "1arcmin"
    _, tiled = assert_same_in_parts(run, command, (*scheduler, "--tile-size", 0.3))
    assert tiled["n_tiles"] > 16 and contents("whole") == contents("parts")


def test_a_worker_killed_in_a_batch_changes_nothing(run, scheduler, kill_a_worker):
    command = "kmeans", "-k", 3, *write_fields(".", 12), "--json"
    run(*command, "--out-dir", "here")
    kill_a_worker(after=3)
    facts_of(run(*command, "--out-dir", "there", *scheduler))
    assert contents("here") == contents("there")


def test_a_scheduler_file_serves_as_an_address(run, client):
    Path("scheduler.json").write_text(json.dumps({"address": client.scheduler.address}))
    command = "kmeans", "-k", 3, *write_fields(".", 1), "--json", "--scheduler"
    assert facts_of(run(*command, "scheduler.json"))[0]["n_tiles"] >= 1
    result = run(*command, "absent.json", "--overwrite")
    assert result.exit_code == 1 and "cannot reach" in result.stderr


def test_a_run_waits_for_its_first_worker_but_not_for_ever_after_its_last(tmp_path):
    fields = write_fields(tmp_path, 4)
    with loopback_cluster(0, tmp_path) as client, ExitStack() as processes:

        def start(*words):
            command, environment = [sys.executable, "-m", *words], os.environ | {"CLUSTER_CLI_WORKER_WAIT": "1"}
            process = subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True)
            processes.enter_context(process)
            processes.callback(process.kill)
            return process

        address = client.scheduler.address
        client.register_plugin(killer(tmp_path / "killed", 2))
        process = start("cluster_cli", "kmeans", "-k", "3", *fields, "--out-dir", "out", "--scheduler", address)
        assert "Waiting for workers to join" in process.stderr.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(3)
        alone = "--no-nanny", "--nthreads=1", "--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"
        start("distributed.cli.dask_worker", address, *alone)
        said = process.stderr.read()
        assert process.wait() == 1
    assert "has lost its last worker; waiting 1 s for another" in said
    assert "Error: the Dask cluster lost its last worker, and no other joined within 1 s" in said


def test_a_worker_that_joins_in_time_saves_the_run(run, tmp_path):
    command = "kmeans", "-k", 3, *write_fields(".", 3), "--json"
    run(*command, "--out-dir", "here")
    with loopback_cluster(1, tmp_path) as client:
        client.register_plugin(killer(tmp_path / "killed", 1))
        facts_of(run(*command, "--out-dir", "there", "--scheduler", client.scheduler.address))
    assert (tmp_path / "killed").exists() and contents("here") == contents("there")


def test_the_wait_is_a_number_of_seconds(run, scheduler):
    result = run("kmeans", "-k", 3, *write_fields(".", 1), *scheduler, env={"CLUSTER_CLI_WORKER_WAIT": "soon"})
    assert result.exit_code == 2 and "CLUSTER_CLI_WORKER_WAIT" in result.stderr
