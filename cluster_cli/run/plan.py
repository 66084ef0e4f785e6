"""How a run is divided, and where it works."""

from dataclasses import dataclass
from importlib.util import find_spec

from cluster_cli.errors import ClusterError, UsageError
from cluster_cli.sky.lengths import Length
from cluster_cli.parts.workers import Workers


@dataclass(frozen=True)
class Plan:
    """The fields are the options of the same names."""

    threads: int | None = None
    jobs: int | None = None
    scheduler: str | None = None
    resume: bool = False
    group_by: str | None = None
    tile_size: str | None = None

    def __post_init__(self) -> None:
        if self.jobs and self.scheduler:
            raise UsageError("give --jobs or --scheduler, not both; a Dask cluster has its own workers")
        if self.tile_size and self.group_by:
            raise UsageError("give --tile-size or --group-by, not both")
        if self.tile_size and Length.parse(self.tile_size).is_physical:
            raise UsageError(f"--tile-size is an angle such as 5deg, not {self.tile_size}")

    def workers(self) -> Workers:
        if self.scheduler:
            require_dask_extra("distributed", "--scheduler")
            from cluster_cli.run.dask import DaskCluster

            return DaskCluster(self.scheduler, self.threads)
        from cluster_cli.run.processes import Processes

        return Workers() if self.jobs == 1 else Processes(self.jobs)


def require_dask_extra(module: str, purpose: str) -> None:
    if not find_spec(module):
        raise ClusterError(f"{purpose} needs {module}: pip install 'cluster-cli[dask]'")
