"""Where tasks run. This process, local processes and a Dask cluster all offer `each` and `map`."""

import os
import traceback
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import TypeVar

from cluster_cli import progress
from cluster_cli.errors import ClusterError, UsageError, describe
from cluster_cli.kernels.threads import using_threads

Item = TypeVar("Item")
Result = TypeVar("Result")

MANY_FIELDS = 100  # enough small fields to repay starting processes
_ATTEMPTS = 3


@dataclass(frozen=True)
class Failure:
    """An exception, in a form that can leave its process."""

    message: str
    trace: str = ""
    is_usage: bool = False

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        trace = "" if isinstance(error, ClusterError) else "".join(traceback.format_exception(error))
        return cls(describe(error), trace, isinstance(error, UsageError))

    def __str__(self) -> str:
        is_wanted = self.trace and os.environ.get("CLUSTER_CLI_TRACEBACK")
        return f"{self.message}\n{self.trace.rstrip()}" if is_wanted else self.message

    def as_error(self) -> ClusterError:
        return (UsageError if self.is_usage else ClusterError)(str(self))


DIED = Failure("the worker died, perhaps for lack of memory; see --jobs and --tile-size")


def attempt(work: Callable[[Item], Result], item: Item, threads: int | None = None) -> Result | Failure:
    try:
        with using_threads(threads):
            return work(item)
    except BrokenPipeError:
        raise
    except Exception as error:
        return Failure.of(error)


class Workers:
    """This process alone. For the others, `work` and the items must be fit to pickle."""

    def for_load(self, is_heavy: bool) -> "Workers":
        """Those to use for work that would, or would not, repay starting processes."""
        return self

    def close(self) -> None:
        pass

    def each(
        self, work: Callable[[Item], Result], items: Sequence[Item], label: str = ""
    ) -> Generator[Result | Failure, None, None]:
        """Every item's outcome, in the items' order. Closing the generator stops the work."""
        with (
            closing(self._outcomes(work, items)) as outcomes,
            (progress if label else progress.Watcher()).task(label, len(items)) as advance,
        ):
            for outcome in outcomes:
                if isinstance(outcome, Failure) and outcome.is_usage:
                    raise outcome.as_error()
                advance(1)
                yield outcome

    def map(self, work: Callable[[Item], Result], items: Sequence[Item], label: str = "") -> list[Result]:
        """Every item's result, or an error. `work` is idempotent: it is run again if its worker dies."""
        results: dict[int, Result] = {}
        for _ in range(_ATTEMPTS):
            waiting = [index for index in range(len(items)) if index not in results]
            with closing(self.each(work, [items[index] for index in waiting], label)) as outcomes:
                for index, outcome in zip(waiting, outcomes, strict=True):
                    if not isinstance(outcome, Failure):
                        results[index] = outcome
                    elif outcome != DIED:
                        raise outcome.as_error()
            if len(results) == len(items):
                return [results[index] for index in range(len(items))]
        raise DIED.as_error()

    def _outcomes(
        self, work: Callable[[Item], Result], items: Sequence[Item]
    ) -> Generator[Result | Failure, None, None]:
        return (attempt(work, item) for item in items)
