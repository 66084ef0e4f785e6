"""The commands as Python functions. Their keywords are the commands' options."""

import os
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Protocol

from astropy.table import Table
from numpy.typing import ArrayLike, NDArray

from cluster_cli.arrays import plain
from cluster_cli.catalog.changes import Stamp, stamp_of, watching
from cluster_cli.catalog.formats import STANDARD_STREAM
from cluster_cli.catalog.reading import catalog_stem, open_catalog
from cluster_cli.catalog.safe import check_outputs, staged
from cluster_cli.catalog.selection import FRAMES, Selection
from cluster_cli.catalog.writing import as_table
from cluster_cli.errors import ClusterError, UsageError
from cluster_cli.kernels.threads import using_threads
from cluster_cli.methods.base import Method
from cluster_cli.methods.checks import require_between, require_choice
from cluster_cli.report.figures import check_figure_path
from cluster_cli.report.scores import Scores
from cluster_cli.report.view import cluster_ids
from cluster_cli.run.analysis import Analysis, run
from cluster_cli.run.arguments import PathLike, as_astropy, as_path, as_text
from cluster_cli.run.labelled import LabelledFile, plot_file
from cluster_cli.run.outputs import Outputs
from cluster_cli.run.request import Request
from cluster_cli.run.requirement import Requirement
from cluster_cli.sky.cosmology import LIGHT_SPEED
from cluster_cli.sky.lengths import LENGTH, without_unit

# Python may give these as numbers or units.
_TEXTS = {"ra", "dec", "angle_unit", "z", "cz", "z_err", "z_phot", "z_phot_err", "mag", "colour", "hdu"}


class DataFrame(Protocol):
    """pandas's, which is no dependency."""

    @property
    def iloc(self) -> Any: ...


@dataclass(frozen=True)
class Result:
    catalog: Table  # the input with the new columns last
    summary: Table
    tables: Mapping[str, Table]  # side tables, such as "bic", "gap" and "edges"
    label_column: str
    parameters: Mapping[str, Any]  # as resolved
    statistics: Mapping[str, Any]
    notes: tuple[str, ...]
    n_excluded: int
    n_repeats: int
    record: Mapping[str, Any]  # what the outputs say of how they were made
    _analysis: Analysis = field(repr=False)
    _stamp: Stamp = field(repr=False)  # of the input as it was read; empty if it is no file

    @property
    def _inputs(self) -> list[Path]:
        return [*self._stamp, *self._analysis.request.selection.files]

    def write(
        self,
        output: PathLike | None = None,
        *,
        summary: PathLike | None = None,
        out_dir: PathLike = ".",
        format: str | None = None,
        plot: PathLike | None = None,
        title: str | None = None,
        regions: PathLike | None = None,
        overwrite: bool = False,
    ) -> list[Path]:
        """Write the files that the command would, and return their paths."""
        named = as_path(output), as_path(summary), Path(out_dir), format, as_path(plot), as_path(regions)
        outputs = Outputs(*named, title=as_text(title))
        analysis, request = self._analysis, replace(self._analysis.request, outputs=outputs)
        with watching(request.source) as require_unchanged:
            if not self._stamp:  # The user's table may have been sorted since; ours keeps each label on its row.
                catalog, analysis = open_catalog(self.catalog, Selection()), replace(analysis, added=())
            elif stamp_of(request.source) == self._stamp:
                catalog = open_catalog(request.source, request.selection)
            else:
                raise ClusterError(f"{request.source} has changed since it was clustered, so nothing was written")
            paths = request.writable_paths(catalog)
            check_outputs(paths.all, self._inputs, overwrite)
            with staged(overwrite) as stage:
                analysis.write(catalog, paths, stage)
                require_unchanged()
        return paths.all


def cluster(
    source: "PathLike | Table | Mapping[str, ArrayLike] | NDArray[Any] | DataFrame",
    method: Method,
    *,
    seed: int = 0,
    group_by: str | None = None,
    tile_size: Any = None,
    threads: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    **reading: Any,
) -> Result:
    """Run `method` on a file or a table, which is left unchanged.

    `reading` takes ra, dec, z, mag, where, use_z, cosmology and the other options that say how a catalog is read.
    """
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    size = None if tile_size is None else str(without_unit("tile_size", tile_size, LENGTH))
    request = Request(method, _selection(reading), plain(seed), group_by, size, threads, jobs, scheduler, stem="table")
    if path:  # In full, since workers, and a later `write`, may have another working folder.
        request = replace(request, source=path if path == STANDARD_STREAM else path.absolute(), stem=catalog_stem(path))
    beside = Path(request.stem) if scheduler else None  # Other machines cannot reach this one's temporary folder.
    with using_threads(threads), watching(path) as require_unchanged, closing(request.workers()) as workers:
        stamp, catalog = stamp_of(request.source), open_catalog(path or as_astropy(source), request.selection)
        with run(request, catalog, workers, beside) as analysis:
            analysis = replace(analysis, added=[column.holding(column.values[:]) for column in analysis.added])
        require_unchanged()  # To read the mapped pages of a file that has shrunk would kill the process.
        labelled = catalog.to_table(analysis.added)
        require_unchanged()
    found, record = analysis.found, analysis.record
    return Result(
        labelled,
        as_table(found.summary, record),
        {name: as_table(side_table, record) for name, side_table in found.tables.items()},
        record["label_column"],
        record["parameters"],
        found.clustering.statistics,
        (*analysis.notes, *found.errors),
        found.reading.n_excluded,
        found.reading.n_repeats,
        record,
        replace(analysis, found=replace(found, added=())),
        stamp,
    )


def score(
    labelled: Result | PathLike,
    truth: str | None = None,
    *,
    truth_central: str | None = None,
    truth_mass: str | None = None,
    labels: str | None = None,
    min_members: int = 1,
    field_value: object = None,
    where: str | None = None,
    hdu: str | int | None = None,
    require: str | None = None,
) -> Scores:
    """Score a result, or a labelled file, against a column of true groups, and any of true roles and masses."""
    require_between("min_members", min_members, 1)
    requirement = Requirement.of(require)
    if isinstance(labelled, Result):
        file = LabelledFile(STANDARD_STREAM, open_catalog(labelled.catalog, Selection()), None, labelled.record)
    else:
        file = LabelledFile.open(Path(labelled), as_text(hdu))
    scores = file.score(truth, labels, min_members, as_text(field_value), where, truth_central, truth_mass)[0]
    requirement.enforce(scores.given)
    return scores


def plot(
    labelled: Result | PathLike,
    output: PathLike,
    *,
    cluster: int | Iterable[int] | str | None = None,
    title: str | None = None,
    regions: PathLike | None = None,
    overwrite: bool = False,
    summary: PathLike | None = None,
    labels: str | None = None,
    **reading: Any,
) -> None:
    """Draw a result as it was run, or a labelled file as the keywords after `overwrite` say to read it.

    With `cluster`, the figure has a portrait of each of those IDs.
    """
    figure, ds9, title, clusters = Path(output), as_path(regions), as_text(title), cluster_ids(cluster)
    if not isinstance(labelled, Result):
        plot_file(
            Path(labelled), _selection(reading), figure, ds9, as_path(summary), labels, overwrite, title, clusters
        )
        return
    if summary or labels or reading:
        raise UsageError("a result is drawn as it was run; to read it otherwise, write it and plot the file")
    check_figure_path(figure)
    check_outputs(filter(None, [figure, ds9]), labelled._inputs, overwrite)
    with staged(overwrite) as stage:
        labelled._analysis.view.draw(stage(figure), ds9 and stage(ds9), title, clusters)


def _selection(options: Mapping[str, Any]) -> Selection:
    if unknown := sorted(options.keys() - {own.name for own in fields(Selection)}):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
    require_choice("frame", options.get("frame") or "icrs", FRAMES)
    if not isinstance(options.get("where"), str | None):
        raise UsageError('where is a test as text, such as "mag_r < 21"')
    given = {name: plain(value) for name, value in options.items() if value is not None}
    given |= {name: _in_redshift(name, given[name]) for name in given.keys() & {"z_err", "z_phot_err"}}
    given |= {name: str(given[name]) for name in given.keys() & _TEXTS}
    columns = given.get("columns", ())
    names = map(str.strip, columns.split(",")) if isinstance(columns, str) else map(str, columns)
    return Selection.of({**given, "columns": tuple(names)})


def _in_redshift(name: str, error: Any) -> Any:
    """A quantity may be a speed."""
    if not hasattr(error, "to_value"):
        return error
    return without_unit(name, error, "") if error.unit == "" else without_unit(name, error, "km/s") / LIGHT_SPEED
