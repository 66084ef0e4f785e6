"""Workers on a Dask cluster, which itself runs a task again if its worker dies."""

import asyncio
import logging
import os
import pickle
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import wait
from pathlib import Path
from typing import Any
from uuid import uuid4

from distributed import Client, KilledWorker

from cluster_cli import __version__, progress
from cluster_cli.errors import ClusterError, UsageError
from cluster_cli.parts.workers import DIED, Failure, Item, Result, Workers, attempt

_WORKER_WAIT = "300"  # seconds for a lost worker to be restarted
_POLL = 0.5  # seconds without a result between counts of the workers


class DaskCluster(Workers):
    def __init__(self, address: str, threads: int | None) -> None:
        """`address` may also name a scheduler file. A task takes one thread, as Dask expects, unless told."""
        self._wait = _worker_wait()
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # Failures are told once, by us.
        where = {"scheduler_file" if address.endswith(".json") else "address": address}
        try:
            if address.endswith(".json"):
                Path(address).stat()  # Dask would wait for it without end.
            self._client: Any = Client(**where, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ClusterError(f"cannot reach the Dask scheduler at {address}: {error}") from None
        self._threads = threads or 1
        # The first workers may sit in a batch queue for hours, so only the wait for replacements has an end.
        self._has_had_workers = bool(self._client.nthreads())
        self._deadline: float | None = None
        if not self._has_had_workers:
            progress.announce(f"Waiting for workers to join {address}.")

    def close(self) -> None:
        self._client.close()

    def _outcomes(
        self, work: Callable[[Item], Result], items: Sequence[Item]
    ) -> Generator[Result | Failure, None, None]:
        # As bytes, so that Dask does not search through the arguments for tasks of its own.
        shared = self._client.submit(bytes, pickle.dumps(work), pure=False)
        futures = self._client.map(
            _run,
            [pickle.dumps(item) for item in items],
            key=f"cluster-cli-{uuid4().hex}",
            pure=False,
            work=shared,
            threads=self._threads,
            version=__version__,
        )
        futures.reverse()
        try:
            while futures:  # Each is let go once read, or Dask would run it again when its worker died.
                yield self._outcome(futures.pop())
        finally:
            self._client.cancel(futures)

    def _outcome(self, future: Any) -> Any:
        async def fetch() -> Any:
            return await self._client.gather(future, asynchronous=True)

        # A time-out of Dask's own would abandon, each time, a large result that was on its way.
        fetching = asyncio.run_coroutine_threadsafe(fetch(), self._client.loop.asyncio_loop)
        try:
            while not wait([fetching], _POLL).done:
                self._note_workers(are_present=bool(self._client.nthreads()))
            self._note_workers(are_present=True)
            return fetching.result()
        except KilledWorker:
            return DIED
        except ClusterError:
            raise
        except Exception as error:
            raise ClusterError(
                f"the Dask cluster failed ({' '.join(str(error).split())[:200]})\n"
                "Its scheduler and workers all need cluster-cli installed; --resume continues a batch."
            ) from error
        finally:
            fetching.cancel()

    def _note_workers(self, are_present: bool) -> None:
        if are_present:
            self._has_had_workers, self._deadline = True, None
        elif self._has_had_workers and self._deadline is None:
            self._deadline = time.monotonic() + self._wait
            progress.announce(f"The Dask cluster has lost its last worker; waiting {self._wait} s for another.")
        elif self._deadline is not None and time.monotonic() > self._deadline:
            raise ClusterError(
                f"the Dask cluster lost its last worker, and no other joined within {self._wait} s\n"
                "CLUSTER_CLI_WORKER_WAIT sets the wait; --resume continues a batch."
            )


def _worker_wait() -> int:
    seconds = os.environ.get("CLUSTER_CLI_WORKER_WAIT") or _WORKER_WAIT
    if not seconds.isdecimal():
        raise UsageError(f"CLUSTER_CLI_WORKER_WAIT is a whole number of seconds, not {seconds!r}")
    return int(seconds)


def _run(item: bytes, work: bytes, threads: int, version: str) -> Any:
    if version != __version__:
        return Failure(f"a worker has cluster-cli {__version__}, not {version}; install one version on all")
    return attempt(pickle.loads(work), pickle.loads(item), threads)
