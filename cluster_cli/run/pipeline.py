"""One catalog from file to files: read and check (`Run.prepare`), analyse, write, report."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cluster_cli.run.analysis import Analysis
from cluster_cli.catalog.formats import default_format, output_format
from cluster_cli.catalog.reading import Catalog, open_catalog
from cluster_cli.catalog.schema import Columns
from cluster_cli.catalog.selection import Selection
from cluster_cli.catalog.writing import check_writable, write_labelled, write_table
from cluster_cli.run.outputs import Paths
from cluster_cli.report.view import View, by_name


@dataclass(frozen=True)
class Report:
    """What a finished run has to say."""

    facts: Mapping[str, Any]  # the --json line
    summary: Columns


@dataclass(frozen=True)
class Run:
    source: Path
    catalog: Catalog
    paths: Paths

    @classmethod
    def prepare(cls, source: Path, selection: Selection, paths_for: Callable[[str], Paths]) -> "Run":
        """Open the catalog, whose format settles the paths, and fail now if the outputs could not hold it."""
        catalog = open_catalog(source, selection)
        paths = paths_for(default_format(catalog))
        check_writable(catalog, paths.format)
        check_names(paths)
        return cls(source, catalog, paths)

    def write(self, analysis: Analysis, stage: Callable[[Path], Path]) -> None:
        """Write every output to the draft that `stage` gives it."""
        paths, record, clustering = self.paths, analysis.record, analysis.clustering
        tables = {path: analysis.tables[name] for name, path in paths.tables.items()}
        if paths.summary:
            tables[paths.summary] = analysis.summary
        view = View(
            self.source.name,
            record["method"],
            analysis.galaxies.field,
            clustering.labels,
            analysis.summary,
            {} if analysis.in_parts else clustering.tables,
            record["parameters"],
        )
        write_labelled(self.catalog, analysis.added, stage(paths.catalog), paths.format, record)
        for path, columns in tables.items():
            write_table(columns, stage(path), output_format(path, None), record)
        if paths.regions:
            from cluster_cli.report.regions import write_regions

            write_regions(view, stage(paths.regions))
        if paths.plot:
            from cluster_cli.report.figures import write_figure

            # A method's own picture is of one whole field.
            method = f"{view.method} in parts" if analysis.in_parts else view.method
            write_figure(replace(view, method=method), stage(paths.plot))

    @property
    def files(self) -> dict[str, Any]:
        """The first of the --json line's facts; `report` has the rest."""
        return {
            "input": str(self.source),
            "output": str(self.paths.catalog),
            "summary": self.paths.summary and str(self.paths.summary),
            "tables": {name: str(path) for name, path in self.paths.tables.items()},
        }

    def report(self, analysis: Analysis) -> Report:
        sizes = by_name(analysis.summary)["N"]
        facts = {
            **{key: analysis.record[key] for key in ("method", "parameters", "columns", "label_column")},
            "n_rows": self.catalog.n_rows,
            "n_skipped": self.catalog.n_rows - analysis.n_usable,
            "n_clusters": len(sizes),
            "n_field": analysis.n_usable - int(sizes.sum()),
            **analysis.clustering.statistics,
            "notes": list(analysis.notes),
            **({"error": "\n".join(analysis.errors)} if analysis.errors else {}),
        }
        return Report(facts, analysis.summary)


def check_names(paths: Paths) -> None:
    """Raise unless the name of each table and figure shows its format."""
    for table in filter(None, (paths.summary, *paths.tables.values())):
        output_format(table, None)
    if paths.plot:
        from cluster_cli.report.figures import check_figure_path

        check_figure_path(paths.plot)
