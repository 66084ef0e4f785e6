"""Which files a run writes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cluster_cli.catalog.formats import extension, output_format
from cluster_cli.catalog.reading import catalog_stem
from cluster_cli.errors import UsageError

STANDARD_OUTPUT = Path("-")
_JSON = ("model",)  # the side outputs that are documents, not tables


@dataclass(frozen=True)
class Paths:
    catalog: Path
    format: str
    summary: Path | None
    tables: Mapping[str, Path]
    plot: Path | None
    regions: Path | None
    title: str | None = None  # of the figure

    @property
    def all(self) -> list[Path]:
        paths = (self.catalog, self.summary, *self.tables.values(), self.plot, self.regions)
        return [path for path in paths if path is not None]

    def check_names(self) -> None:
        """Raise unless the name of each table and figure shows its format."""
        tables = [path for name, path in self.tables.items() if name not in _JSON]
        for table in filter(None, (self.summary, *tables)):
            output_format(table, None)
        if self.plot:
            from cluster_cli.report.figures import check_figure_path

            check_figure_path(self.plot)


@dataclass(frozen=True)
class Outputs:
    """What the user asked for; whatever is None takes its default."""

    output: Path | None = None
    summary: Path | None = None
    out_dir: Path = Path()
    format: str | None = None
    plot: Path | None = None
    regions: Path | None = None
    tables: Mapping[str, Path] = field(default_factory=dict)
    overwrite: bool = False
    title: str | None = None

    def __post_init__(self) -> None:
        if self.title is not None and not self.plot:
            raise UsageError("--title is of a figure; ask for one with --plot")

    @property
    def named(self) -> list[Path]:
        """The files that the user named."""
        output = self.output and self.out_dir / self.output
        return [path for path in (output, self.summary, self.plot, self.regions, *self.tables.values()) if path]

    def absolute(self) -> "Outputs":
        """The same files, from any working folder."""
        named = {name: path.absolute() for name, path in vars(self).items() if isinstance(path, Path)}
        tables = {name: path.absolute() for name, path in self.tables.items()}
        return Outputs(**{**vars(self), **named, "output": self.output, "tables": tables})

    def paths(self, stem: str, method: str, side_tables: Sequence[str], own_format: str) -> Paths:
        """`own_format` is the input's, which serves unless another was asked for."""
        if self.output is None:
            format = output_format(STANDARD_OUTPUT, self.format or own_format)
            labelled = self.out_dir / f"{stem}.{method}{extension(format)}"
        else:
            format = output_format(self.output, self.format)
            labelled = self.output if self.output == STANDARD_OUTPUT else self.out_dir / self.output

        # A run in a pipe leaves no files but those that were named.
        summary = self.summary or (None if labelled == STANDARD_OUTPUT else beside(labelled, "summary"))
        tables = dict(self.tables)
        if summary is not None:
            tables = {name: beside(summary, name) for name in side_tables} | tables
        return Paths(labelled, format, summary, tables, self.plot, self.regions, self.title)


def beside(path: Path, table: str) -> Path:
    """Where a table goes that belongs with this labelled catalog or summary."""
    ending = "json" if table in _JSON else "ecsv"
    return path.with_name(f"{catalog_stem(path).removesuffix('.summary')}.{table}.{ending}")
