import os
import signal
from contextlib import closing

import pytest

from cluster_cli.errors import ClusterError
from cluster_cli.kernels.threads import available_cores, thread_count, using_threads
from cluster_cli.parts.workers import DIED, Failure
from cluster_cli.run.processes import Processes


@pytest.fixture(scope="module")
def workers():
    with closing(Processes(2)) as workers:
        yield workers


def whereabouts(_):
    print("Stray output does no harm.")
    return os.getpid(), thread_count()


def die_if_there(path):
    if path.exists():
        path.unlink()
        os.kill(os.getpid(), signal.SIGKILL)
    return path.name


def test_processes_start_once_and_share_the_cores(workers):
    with using_threads(8):
        places = {*workers.map(whereabouts, range(20)), *workers.map(whereabouts, range(20))}
    assert len(places) <= 2 and {threads for _, threads in places} == {8 // min(2, available_cores())}
    assert os.getpid() not in dict(places)


def test_a_death_costs_one_item_or_is_made_good(workers, tmp_path):
    paths = [tmp_path / name for name in "abcde"]
    paths[1].touch()
    assert list(workers.each(die_if_there, paths)) == ["a", DIED, "c", "d", "e"]
    paths[2].touch()
    assert workers.map(die_if_there, paths) == list("abcde")


def test_an_error_crosses_from_its_process(workers):
    failure, number = workers.each(int, ["x", "1"])
    assert number == 1 and isinstance(failure, Failure) and "Traceback" in failure.trace
    with pytest.raises(ClusterError, match="unexpected ValueError"):
        workers.map(int, ["x"])
