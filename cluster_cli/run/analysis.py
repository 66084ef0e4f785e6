"""The one run: from a request and its catalog to all that would be written, whole, in groups or in tiles."""

import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from cluster_cli import __version__
from cluster_cli.catalog.formats import STANDARD_STREAM, output_format
from cluster_cli.catalog.schema import Columns, by_name
from cluster_cli.catalog.selection import columns_and_settings
from cluster_cli.catalog.table import Catalog
from cluster_cli.catalog.writing import free_names, write_labelled, write_table
from cluster_cli.errors import ClusterError, UsageError
from cluster_cli.kernels.memory import exceeds_memory
from cluster_cli.parts.tiles import BYTES_PER_GALAXY
from cluster_cli.parts.whole import Clustered, cluster_whole
from cluster_cli.parts.workers import Workers
from cluster_cli.report.view import View
from cluster_cli.run.outputs import Paths
from cluster_cli.run.request import Request
from cluster_cli.sky.field import Field, SkyField
from cluster_cli.sky.redshifts import one_per_cluster
from cluster_cli.sky.sphere import ra_dec

NO_REDSHIFTS = "No redshifts were found, so positions alone were used; name their column with --z or --cz."
_WIDEST_TILES = "60deg"  # gives HEALPix's 12 base pixels


@dataclass(frozen=True)
class Report:
    """What a finished run has to say."""

    facts: Mapping[str, Any]  # the --json line
    summary: Columns


@dataclass(frozen=True)
class Analysis:
    request: Request
    found: Clustered
    added: Columns  # the new columns, under names that the catalog lacks
    record: dict[str, Any]  # what the outputs say of how they were made
    notes: tuple[str, ...]

    @classmethod
    def of(cls, request: Request, catalog: Catalog, found: Clustered, tile_size: str | None = None) -> "Analysis":
        added = free_names(catalog, found.added)
        notes = [*found.reading.notes, *_redshift_notes(found.field, request), *found.clustering.notes]
        if taken := [(old.name, new.name) for old, new in zip(found.added, added, strict=True) if old.name != new.name]:
            olds, news = (", ".join(names) for names in zip(*taken, strict=True))
            notes.append(f"The input already has {olds}; this run's values are in {news}.")
        return cls(request, found, added, _record(request, found, added[0].name, tile_size), tuple(notes))

    @property
    def view(self) -> View:
        found, method = self.found, self.request.method.name
        # A method's own picture is of one whole field.
        method, tables = (f"{method} in parts", {}) if found.in_parts else (method, found.clustering.tables)
        labels, parameters = found.clustering.labels, self.record["parameters"]
        title = "" if self.request.source == STANDARD_STREAM else self.request.source.name
        view = View(title, method, found.field, labels, found.summary, tables, parameters)
        return replace(view, membership=found.clustering.membership, column_names=self.record["columns"])

    def report(self) -> Report:
        found, sizes, n_rows = self.found, by_name(self.found.summary)["N"], len(self.added[0].values)
        facts = {
            **{key: self.record[key] for key in ("method", "parameters", "columns", "label_column")},
            "n_rows": n_rows,
            "n_skipped": n_rows - found.reading.n_used - found.reading.n_excluded - found.reading.n_repeats,
            "n_excluded": found.reading.n_excluded,
            "n_repeats": found.reading.n_repeats,
            "n_clusters": int(np.count_nonzero(sizes)),
            "n_field": found.reading.n_used - int(sizes.sum()),
            **found.clustering.statistics,
            "notes": list(self.notes),
            **({"error": "\n".join(found.errors)} if found.errors else {}),
        }
        return Report(facts, found.summary)

    def write(self, catalog: Catalog, paths: Paths, stage: Callable[[Path], Path]) -> None:
        """Write every output to the draft that `stage` gives it."""
        documents = self.found.clustering.documents
        tables = {path: self.found.tables[name] for name, path in paths.tables.items() if name not in documents}
        if paths.summary:
            tables[paths.summary] = self.found.summary
        write_labelled(catalog, self.added, stage(paths.catalog), paths.format, self.record)
        for path, columns in tables.items():
            write_table(columns, stage(path), output_format(path, None), self.record)
        for name, text in documents.items():
            stage(paths.tables[name]).write_text(text)
        self.view.draw(paths.plot and stage(paths.plot), paths.regions and stage(paths.regions), paths.title)


@contextmanager
def run(request: Request, catalog: Catalog, workers: Workers, beside: Path | None) -> Iterator[Analysis]:
    """Tiles keep scratch files `beside` an output. Their new columns are read from those while the context lasts."""
    task = catalog, request.selection, request.method, request.seed
    if request.group_by:
        from cluster_cli.parts.groups import cluster_groups

        yield Analysis.of(request, catalog, cluster_groups(*task, workers, request.group_by))
    elif _takes_tiles(request, catalog.n_rows):
        from cluster_cli.parts.tiles.clustering import cluster_tiles

        size, source = request.tile_size or _WIDEST_TILES, None if request.source == STANDARD_STREAM else request.source
        with _scratch(beside) as scratch:
            yield Analysis.of(request, catalog, cluster_tiles(*task, workers, size, source, Path(scratch)), size)
    else:
        yield Analysis.of(request, catalog, cluster_whole(*task))


def _takes_tiles(request: Request, n_rows: int) -> bool:
    asked = "--tile-size" if request.tile_size else "--scheduler" if request.scheduler and not request.in_batch else ""
    if not (asked or exceeds_memory(n_rows * BYTES_PER_GALAXY)):
        return False
    if what := "--columns" if request.selection.columns else request.method.obstacle_to_tiles:
        cause = f"{what} needs the whole catalog at once and cannot be split into tiles"
        if asked:
            raise UsageError(f"{cause}; leave out {asked}")
        raise ClusterError(f"{n_rows:,} rows would not fit in memory, but {cause}")
    return True


def _scratch(beside: Path | None) -> AbstractContextManager[Path | str]:
    from tempfile import TemporaryDirectory

    from cluster_cli.parts.tiles.scratch import scratch_folder

    return scratch_folder(beside) if beside else TemporaryDirectory(prefix="cluster-cli-")


def _record(request: Request, found: Clustered, label_column: str, tile_size: str | None) -> dict[str, Any]:
    """Holds no output path, thread count or time, so that equal runs write equal files."""
    selection, resolved, field = request.selection, found.clustering.parameters, found.field
    command, tangent_point = request.command(request.source.name), None
    if tile_size and request.depends_on_tiles:
        command += f" --tile-size {shlex.quote(tile_size)}"
    columns, reading = columns_and_settings(found.reading.chosen)
    if isinstance(field, SkyField):
        # A method that models redshifts uses them unless it says otherwise.
        use_z = resolved.get("use_z", selection.use_z or request.method.models_redshifts)
        shared = {"use_z": use_z, "cosmology": selection.cosmology.name}
        if window := selection.window:
            shared[window.option.removeprefix("--")] = window.name
        if field.projection.flat:
            tangent_point = [float(angle) for angle in ra_dec(field.projection.centre)]
    else:
        shared = {"scale": selection.scale}
    return {
        "version": __version__,
        "command": command,
        "method": request.method.name,
        "parameters": {**resolved, **shared, **reading, "seed": request.seed},
        "seed": request.seed,
        "tangent_point": tangent_point,
        "columns": columns,
        "label_column": label_column,
        **({"n_repeats": found.reading.n_repeats} if found.reading.n_repeats else {}),
    }


def lacks_redshifts(field: Field) -> bool:
    return field.is_sky and (field.z is None or bool(np.isnan(field.z).all()))


def _redshift_notes(field: Field, request: Request) -> list[str]:
    if (request.selection.use_z or request.method.needs_redshifts) and lacks_redshifts(field):
        return [NO_REDSHIFTS]
    if field.z is not None and one_per_cluster(field.points, field.z):
        return ["The redshifts are one value per cluster, as in a member table, so they give no dispersions."]
    return []
