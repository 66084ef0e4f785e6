"""What is asked of one input."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cluster_cli.run.analysis import Job
from cluster_cli.catalog.formats import OUTPUT_FORMATS, extension, output_format
from cluster_cli.errors import UsageError
from cluster_cli.run.outputs import Outputs, Paths
from cluster_cli.run.plan import Plan


@dataclass(frozen=True)
class Order:
    source: Path
    stem: str
    job: Job
    outputs: Outputs
    plan: Plan
    option_digests: tuple[str, ...] = ()  # of what was read from the files that options name
    in_batch: bool = False

    @property
    def side_tables(self) -> tuple[str, ...]:
        return (*self.job.method.side_tables, *(["runs"] if self.plan.group_by else []))

    def paths(self, own_format: str) -> Paths:
        return self.outputs.paths(self.stem, self.job.method.name, self.side_tables, own_format)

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


def depends_on_tiles(job: Job) -> bool:
    """Whether labels found in tiles may differ from those of one piece by more than rounding."""
    return job.method.name == "find" or job.adds_line_of_sight
