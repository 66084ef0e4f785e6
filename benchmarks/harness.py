"""Runs contenders side by side, each in a fresh process with the same data and threads.

A `speed_NAME.py` module lists `CASES`. Their callables are sent to the child processes, so they are
module-level functions or `functools.partial`s of them.
"""

import multiprocessing
import os
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

REPEAT_SECONDS = 3.0
MOST_REPEATS = 7
CLUSTER_CLI = (sys.executable, "-m", "cluster_cli")
# A process inherits its parent's peak memory, so commands are started from this small one.
_STOPWATCH = """
import resource, signal, subprocess, sys, time
started = time.perf_counter()
child = subprocess.Popen(sys.argv[2:])
signal.signal(signal.SIGALRM, lambda *_: (child.kill(), sys.exit(124)))
signal.setitimer(signal.ITIMER_REAL, float(sys.argv[1]))  # Waiting with a timeout would poll, every 50 ms.
status = child.wait()
seconds, used = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
print(seconds, used.ru_maxrss, used.ru_utime + used.ru_stime, file=sys.stderr)
sys.exit(status)
"""
TIMED_OUT = 124


class Skipped(Exception):
    """A peer or a catalog is not here."""


@dataclass(frozen=True)
class Timed:
    """What a run returns when it has timed itself, as an R script does."""

    seconds: float
    result: Any = None
    peak_mb: float | None = None  # where the work was done in another process
    cpu_seconds: float | None = None  # likewise


@dataclass(frozen=True)
class Case:
    """A contender takes the data, does any untimed set-up, and returns the function to time."""

    work: str
    data: Callable[[], Any]
    ours: Callable[[Any], Callable[[], Any]]
    peers: Mapping[str, Callable[[Any], Callable[[], Any]]] = field(default_factory=dict)
    target: float | None = None  # times faster than the fastest peer
    as_good: Callable[[Any, Any], bool] | None = None  # from our result and a peer's
    remark: Callable[[Any], str] | None = None  # from our result


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_mb: float
    result: Any


def real_catalog(name: str) -> Path:
    """A file under the folder that CLUSTER_CLI_DATA names."""
    path = Path(os.environ.get("CLUSTER_CLI_DATA", Path(__file__).parents[2] / "shared" / "data")) / name
    if not path.exists():
        raise Skipped(f"no {name} under CLUSTER_CLI_DATA")
    return path


def rscript(package: str, code: str, *arguments: object) -> str:
    """What R prints for `code`, with `package` loaded."""
    if not shutil.which("Rscript"):
        raise Skipped("no Rscript")
    load = f"if (!suppressMessages(require({package}))) quit(status = 77);"
    done = subprocess.run(["Rscript", "-e", load + code, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode == 77:
        raise Skipped(f"no R package {package}")
    done.check_returncode()
    return done.stdout


def command(*words: object, folder: str | Path = ".", limit: float = 3600) -> Timed:
    """A whole command, start to exit: its output, the peak of its largest process, and the CPU time of them all."""
    watched = [sys.executable, "-c", _STOPWATCH, *map(str, (limit, *words))]
    done = subprocess.run(watched, cwd=folder, check=True, capture_output=True, text=True)
    seconds, peak_kb, cpu_seconds = map(float, done.stderr.splitlines()[-1].split())
    return Timed(seconds, done.stdout, peak_kb / 1024, cpu_seconds)


def measure(data: Callable[[], Any], contender: Callable[[Any], Callable[[], Any]]) -> Measurement:
    # Spawned from here, it would inherit whatever peak the checks have given this process.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as child:
        return child.submit(_best_run, data, contender).result()


def _best_run(data: Callable[[], Any], contender: Callable[[Any], Callable[[], Any]]) -> Measurement:
    """The fastest of as many runs as fit in a few seconds. The first also pays for loading and compiling."""
    try:
        run = contender(data())
    except ModuleNotFoundError as error:
        raise Skipped(f"no {error.name}") from None
    times: list[float] = []
    while len(times) < MOST_REPEATS and (sum(times[1:]) < REPEAT_SECONDS and sum(times) < 10 * REPEAT_SECONDS):
        started = time.perf_counter()
        result = run()
        timed = result if isinstance(result, Timed) else Timed(time.perf_counter() - started, result)
        times.append(timed.seconds)
    peak_kb = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return Measurement(min(times), timed.peak_mb or peak_kb / 1024, timed.result)
