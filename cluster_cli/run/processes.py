"""Worker processes on this machine. Unlike a `multiprocessing` pool, they outlive the death of one."""

import gc
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cached_property
from queue import LifoQueue
from typing import Any

from cluster_cli.kernels.memory import memory_limit
from cluster_cli.kernels.signals import unwind_on_signals
from cluster_cli.kernels.threads import available_cores, thread_count
from cluster_cli.parts.workers import DIED, Failure, Item, Result, Workers, attempt

_WORKER_BYTES = 1 << 30
_GRACE = 3.0  # seconds in which a worker that is told to stop can remove its unfinished files


class Processes(Workers):
    """They start when first needed, and divide this thread's share of the cores."""

    def __init__(self, jobs: int | None) -> None:
        self._is_optional = jobs is None
        self._all = [_Worker() for _ in range(min(jobs or thread_count(), available_cores()))]

    @cached_property
    def _workers(self) -> list["_Worker"]:
        """As many as were asked for, or else as memory allows, which a light run never looks up."""
        return self._all[: max(1, memory_limit() // _WORKER_BYTES)] if self._is_optional else self._all

    def for_load(self, is_heavy: bool) -> Workers:
        return self if not self._is_optional or (is_heavy and len(self._workers) > 1) else Workers()

    def close(self) -> None:
        for step in (_Worker.dismiss, _Worker.reap):
            for worker in self._all:
                step(worker)

    def _outcomes(
        self, work: Callable[[Item], Result], items: Sequence[Item]
    ) -> Generator[Result | Failure, None, None]:
        threads = max(1, thread_count() // max(1, min(len(self._workers), len(items))))
        idle: LifoQueue[_Worker] = LifoQueue()
        for worker in self._workers:
            idle.put(worker)

        def call(item: Item) -> Any:
            worker = idle.get()
            try:
                return worker.call(work, item, threads)
            finally:
                idle.put(worker)

        # Workers inherit the mask, so Ctrl-C reaches this process alone, which then stops them in order.
        masking = signal.SIG_BLOCK, [signal.SIGINT]
        with ThreadPoolExecutor(len(self._workers), "", signal.pthread_sigmask, masking) as callers:
            futures: list[Future[Any]] = []
            try:
                futures.extend(callers.submit(call, item) for item in items)
                yield from (future.result() for future in futures)
            finally:
                running = [future for future in reversed(futures) if not (future.cancel() or future.done())]
                for stop in (signal.SIGTERM, signal.SIGKILL) if running else ():
                    for worker in self._workers:
                        worker.send(stop)
                    wait(running, _GRACE)


class _Worker:
    """A process that answers one pickled call after another, and is replaced if it has died."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def call(self, *arguments: Any) -> Any:
        if self._process is None or self._process.poll() is not None:
            self.reap()
            environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"}
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=environment,
            )
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump(arguments, self._process.stdin, pickle.HIGHEST_PROTOCOL)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            self._process.kill()
            self._process.wait()
            return DIED

    def send(self, signal_number: int) -> None:
        if self._process:
            self._process.send_signal(signal_number)

    def dismiss(self) -> None:
        if self._process and self._process.stdin:
            with suppress(BrokenPipeError):
                self._process.stdin.close()

    def reap(self) -> None:
        self.dismiss()
        if self._process:
            with self._process:
                self._process = None


def _serve() -> None:
    """Until the caller closes its end, or dies."""
    gc.set_threshold(1_000_000)
    unwind_on_signals()
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints stays out of the answers.
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError), answers:
        while True:
            pickle.dump(attempt(*pickle.load(sys.stdin.buffer)), answers, pickle.HIGHEST_PROTOCOL)
            answers.flush()
    gc.freeze()


if __name__ == "__main__":
    _serve()
