"""All that is asked of one run, from the shell or from Python."""

import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from cluster_cli.catalog.formats import OUTPUT_FORMATS, STANDARD_STREAM, default_format, extension, output_format
from cluster_cli.catalog.selection import Selection
from cluster_cli.catalog.table import Catalog
from cluster_cli.catalog.writing import check_writable
from cluster_cli.errors import ClusterError, UsageError
from cluster_cli.kernels.threads import MAX_THREADS
from cluster_cli.methods.base import Method
from cluster_cli.methods.checks import require_between
from cluster_cli.parts.whole import adds_line_of_sight
from cluster_cli.parts.workers import Workers
from cluster_cli.run.outputs import Outputs, Paths
from cluster_cli.sky.lengths import Length

MAX_SEED = 2**32 - 1


@dataclass(frozen=True)
class Request:
    """Most fields are the options of the same names."""

    method: Method
    selection: Selection = Selection()  # noqa: RUF009
    seed: int = 0
    group_by: str | None = None
    tile_size: str | None = None
    threads: int | None = None
    jobs: int | None = None
    scheduler: str | None = None
    resume: bool = False
    outputs: Outputs = Outputs()  # noqa: RUF009
    source: Path = STANDARD_STREAM  # which also stands for a table in memory
    stem: str = ""
    in_batch: bool = False
    typed: str | None = None  # the options that decide the result, if the user typed them
    option_digests: tuple[str, ...] = ()  # of what was read from the files that options name

    @classmethod
    def of(cls, method: Method, options: Mapping[str, Any], **more: Any) -> "Request":
        """From the values of options, by their names."""
        own = {field.name: options[field.name] for field in fields(cls) if field.name in options}
        return cls(method, Selection.of(options), **own, **more)

    def __post_init__(self) -> None:
        self.selection.check()
        require_between("--seed", self.seed, 0, MAX_SEED)
        require_between("threads", self.threads, 1, MAX_THREADS)
        require_between("jobs", self.jobs, 1)
        if self.selection.columns and self.method.models_redshifts:
            raise UsageError(f"{self.method.name} works on sky positions, so it takes no --columns")
        if (self.selection.mag or self.selection.colour) and not self.method.models_redshifts:
            raise UsageError(f"{self.method.name} uses no light, so it takes no --mag or --colour")
        if self.jobs and self.scheduler:
            raise UsageError("give --jobs or --scheduler, not both; a Dask cluster has its own workers")
        if self.tile_size and self.group_by:
            raise UsageError("give --tile-size or --group-by, not both")
        if self.tile_size and Length.parse(self.tile_size).is_physical:
            raise UsageError(f"--tile-size is an angle such as 5deg, not {self.tile_size}")

    def command(self, name: str) -> str:
        """The one that gives this result from a catalog of this name."""
        options = self.typed
        if options is None:
            shared = {"seed": self.seed or None, "group_by": self.group_by}
            options = _spelled({**self.method.options(), **self.selection.options(), **shared})
        name = f"./{name}" if name.startswith("-") and name != "-" else name  # Or it would be read as an option.
        return f"cluster-cli {self.method.name} {shlex.quote(name)} {options}".strip()

    @property
    def depends_on_tiles(self) -> bool:
        return self.method.depends_on_tiles or adds_line_of_sight(self.method, self.selection)

    def workers(self) -> Workers:
        if self.scheduler:
            require_dask_extra("distributed", "--scheduler")
            from cluster_cli.run.dask import DaskCluster

            return DaskCluster(self.scheduler, self.threads)
        from cluster_cli.run.processes import Processes

        return Workers() if self.jobs == 1 else Processes(self.jobs)

    def paths(self, own_format: str) -> Paths:
        side_tables = (*self.method.side_tables, *(["runs"] if self.group_by else []))
        return self.outputs.paths(self.stem, self.method.name, side_tables, own_format)

    def writable_paths(self, catalog: Catalog) -> Paths:
        """The catalog's format settles them. Raises, before the work, if the outputs could not hold it."""
        paths = self.paths(default_format(catalog))
        check_writable(catalog, paths.format)
        paths.check_names()
        return paths

    @cached_property
    def likely_paths(self) -> Paths:
        """Going by the input's name, since to learn its format is to read it."""
        own_format = "fits"
        with suppress(UsageError):
            own_format = output_format(self.source, None)
        return self.paths(own_format)

    @property
    def unlikely_paths(self) -> set[Path]:
        """Where else the labelled catalog could go, should the input's name mislead."""
        likely = self.likely_paths.catalog
        formats = () if self.outputs.format else OUTPUT_FORMATS
        return {likely.with_suffix(extension(format)) for format in formats} - {likely}


def require_dask_extra(module: str, purpose: str) -> None:
    if not find_spec(module):
        raise ClusterError(f"{purpose} needs {module}: pip install 'cluster-cli[dask]'")


def _spelled(options: Mapping[str, Any]) -> str:
    words = []
    for name, value in options.items():
        option = name.replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{option}" if value else f"--no-{option}")
        elif value is not None:
            text = ",".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
            words += [f"--{option}" if option[1:] else f"-{option}", text]
    return shlex.join(words)
