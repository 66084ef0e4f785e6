"""Two lists of clusters to their pairs and files, for the shell and Python alike."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from cluster_cli import __version__
from cluster_cli.catalog.changes import watching
from cluster_cli.catalog.cluster_lists import ClusterList
from cluster_cli.catalog.formats import STANDARD_STREAM, extension, output_format
from cluster_cli.catalog.reading import catalog_stem, choose_table, read_tables
from cluster_cli.catalog.safe import check_outputs, staged
from cluster_cli.catalog.schema import Columns
from cluster_cli.catalog.selection import Selection
from cluster_cli.catalog.table import Catalog, Record, listed
from cluster_cli.catalog.writing import check_writable, write_labelled, write_table
from cluster_cli.errors import ClusterError, UsageError
from cluster_cli.report.figures import check_figure_path
from cluster_cli.report.matching.outcome import Outcome
from cluster_cli.report.matching.pairs import Tolerance
from cluster_cli.report.matching.tables import bins_table, pairs_table
from cluster_cli.run.outputs import beside
from cluster_cli.sky.lengths import Length

READING = ("ra", "dec", "angle_unit", "frame", "z", "cz", "hdu", "where")  # Each list has its own.
DEFAULT_DZ = 0.03
_RADIUS, _RADIUS_WITHOUT_REDSHIFTS = Length(0.5, "Mpc"), Length(2.0, "arcmin")
_OPTION = re.compile(rf"--(?=({'|'.join(READING).replace('_', '-')})(?![\w-]))")


@dataclass(frozen=True)
class Source:
    """One of the two lists."""

    role: str  # found or known
    content: Any  # a path or an astropy Table
    selection: Selection

    @property
    def path(self) -> Path | None:
        return self.content if isinstance(self.content, Path) else None

    @property
    def name(self) -> str:
        return str(self.path or f"the {self.role} list")

    @property
    def title(self) -> str:
        """With no folder, so that equal runs write equal files."""
        return Path(self.name).name

    def open(self) -> Catalog:
        with self.explaining():
            return choose_table(read_tables(self.content), self.selection)

    def read(self, catalog: Catalog, by: str | None, use_z: bool) -> ClusterList:
        with self.explaining():
            clusters = ClusterList.read(catalog, self.selection, by, use_z)
        return replace(clusters, notes=tuple(map(self._told, clusters.notes)))

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except ClusterError as error:
            raise (UsageError if isinstance(error, UsageError) else ClusterError)(self._told(str(error))) from error

    def _told(self, message: str) -> str:
        return f"{self.name}: {_as_option_of(self.role, message.replace(', or use --columns', ''))}"


def _as_option_of(role: str, message: str) -> str:
    return _OPTION.sub("--known-", message) if role == "known" else message


@dataclass(frozen=True)
class MatchRequest:
    found: Source
    known: Source
    shared: Selection  # for its cosmology and window
    radius: Length | None
    dz: float
    no_z: bool
    by: tuple[str, ...]
    bins: tuple[float, ...]
    z_bins: tuple[float, ...]

    @classmethod
    def of(cls, found: Any, known: Any, options: Mapping[str, Any]) -> "MatchRequest":
        """From the command's options, by their names in Python."""
        if all(isinstance(source, Path) and source == STANDARD_STREAM for source in (found, known)):
            raise UsageError("only one of the two lists can come from standard input")
        dz, by = DEFAULT_DZ if options.get("dz") is None else options["dz"], _words(options.get("by"))
        if not (isinstance(dz, int | float) and dz > 0):
            raise UsageError(f"--dz must be a number above zero, not {dz!r}")
        if len(by) > 2 or not all(by):
            raise UsageError("--by takes one column, or the found list's and the known list's as A,B")
        bins, z_bins = _edges("--bins", options.get("bins")), _edges("--z-bins", options.get("z_bins"))
        if bins and not by:
            raise UsageError("--bins needs --by, to name their column")
        radius = None if options.get("radius") is None else Length.parse(options["radius"])
        shared = Selection.of({name: options.get(name) for name in ("cosmology", "mask", "randoms")})
        shared.check()
        sources = _source("found", found, options, ""), _source("known", known, options, "known_")
        return cls(*sources, shared, radius, dz, bool(options.get("no_z")), by, bins, z_bins)

    @property
    def inputs(self) -> list[Path]:
        paths = self.found.path, self.known.path, *self.shared.files
        return [path for path in paths if path and path != STANDARD_STREAM]

    @property
    def stem(self) -> str:
        return catalog_stem(self.found.path).removesuffix(".summary") if self.found.path else "table"

    def run(self) -> "Matching":
        with watching(self.found.path) as found_unchanged, watching(self.known.path) as known_unchanged:
            catalogs = self.found.open(), self.known.open()
            found, known = (
                source.read(catalog, by, not self.no_z)
                for source, catalog, by in zip((self.found, self.known), catalogs, self._by(catalogs), strict=True)
            )
            outcome = Outcome.of(found, known, self._tolerance(found, known), self.shared.window)
            self._require_reference(outcome)
            table = pairs_table(outcome)
            found_unchanged()
            known_unchanged()
        return Matching(self, outcome, table)

    def _by(self, catalogs: Sequence[Catalog]) -> Sequence[str | None]:
        """A lone name is of whichever lists have it."""
        if len(self.by) != 1:
            return self.by or (None, None)
        names: list[str | None] = [None, None]
        for number, catalog in enumerate(catalogs):
            with suppress(ClusterError):
                names[number] = catalog.heading(self.by[0]).name
        if not any(names):
            found, known = (listed(catalog.names) for catalog in catalogs)
            raise ClusterError(f"--by {self.by[0]} is in neither list: one has {found}; the other has {known}")
        return names

    def _tolerance(self, found: ClusterList, known: ClusterList) -> Tolerance:
        has_distances = (found.z > 0).any() or (known.z > 0).any()
        radius = self.radius or (_RADIUS if has_distances else _RADIUS_WITHOUT_REDSHIFTS)
        if radius.is_physical and not has_distances and len(found.z) and len(known.z):
            raise ClusterError(f"--radius {radius} needs redshifts in one of the lists; give an angle, such as 2arcmin")
        return Tolerance(radius, self.dz, self.shared.cosmology)

    def _require_reference(self, outcome: Outcome) -> None:
        if not len(outcome.known.counts):
            raise ClusterError(outcome.known.clusters.notes[-1])
        if (window := self.shared.window) and not (outcome.known.counts.any() or outcome.found.counts.any()):
            raise ClusterError(f"no cluster of either list lies where {window.option} {window.name} has observations")


def _source(role: str, content: Any, options: Mapping[str, Any], prefix: str) -> Source:
    try:
        selection = Selection.of({name: options.get(prefix + name) for name in READING})
        selection.check()
    except UsageError as error:
        raise UsageError(_as_option_of(role, str(error))) from None
    return Source(role, content, selection)


def _words(given: Any) -> tuple[str, ...]:
    if given is None:
        return ()
    return tuple(str(word).strip() for word in (given.split(",") if isinstance(given, str) else np.ravel(given)))


def _edges(option: str, given: Any) -> tuple[float, ...]:
    with suppress(ValueError):
        edges = tuple(map(float, _words(given)))
        if given is None or (len(edges) > 1 and np.isfinite(edges).all() and (np.diff(edges) > 0).all()):
            return edges
    raise UsageError(f"{option} takes two or more rising edges, as in 0.1,0.2,0.4")


@dataclass(frozen=True)
class MatchPaths:
    pairs: Path
    format: str
    bins: Path | None
    plot: Path | None

    @classmethod
    def checked(
        cls,
        request: MatchRequest,
        output: Path | None,
        out_dir: Path,
        format: str | None,
        plot: Path | None,
        overwrite: bool,
    ) -> "MatchPaths":
        format = output_format(output or Path("match.ecsv"), format)
        pairs = (
            output if output == STANDARD_STREAM else out_dir / (output or f"{request.stem}.match{extension(format)}")
        )
        is_stream = pairs == STANDARD_STREAM or pairs.is_char_device() or pairs.is_fifo()
        paths = cls(pairs, format, None if is_stream else beside(pairs, "bins"), plot)
        if plot:
            check_figure_path(plot)
        check_outputs(paths.all, request.inputs, overwrite)
        return paths

    @property
    def all(self) -> list[Path]:
        return [path for path in (self.pairs, self.bins, self.plot) if path]


@dataclass(frozen=True)
class Matching:
    request: MatchRequest
    outcome: Outcome
    table: Catalog

    @property
    def bins(self) -> Columns:
        return bins_table([*self.outcome.by_redshift(self.request.z_bins), *self.outcome.by_size(self.request.bins)])

    @property
    def notes(self) -> tuple[str, ...]:
        notes: list[str] = []
        for source, side in ((self.request.found, self.outcome.found), (self.request.known, self.outcome.known)):
            notes += side.clusters.notes
            z = side.clusters.z[side.counts]
            if (blank := np.count_nonzero(np.isnan(z))) and not self.request.no_z:
                notes.append(f"{source.name}: with no redshift, {blank:,} of {len(z):,} are paired by position alone")
        return tuple(notes)

    @property
    def record(self) -> Record:
        request, tolerance, window = self.request, self.outcome.tolerance, self.request.shared.window
        parameters = {
            "radius": str(tolerance.radius),
            "dz": None if request.no_z or np.isinf(tolerance.dz) else tolerance.dz,
            "cosmology": tolerance.cosmology.name,
            **({window.option.removeprefix("--"): window.name} if window else {}),
        }
        lists = {
            source.role: {"input": source.title, **side.clusters.chosen, "n_excluded": side.clusters.n_excluded}
            for source, side in ((request.found, self.outcome.found), (request.known, self.outcome.known))
        }
        return {"version": __version__, "method": "match", "parameters": parameters, **lists}

    def write(self, paths: MatchPaths, overwrite: bool, title: str | None) -> None:
        check_writable(self.table, paths.format)
        with staged(overwrite) as stage:
            write_labelled(self.table, (), stage(paths.pairs), paths.format, self.record)
            if paths.bins:
                write_table(self.bins, stage(paths.bins), "ecsv", self.record)
            if paths.plot:
                from cluster_cli.report.figures.matches import write_match

                request = self.request
                title = f"{request.found.title} against {request.known.title}" if title is None else title
                write_match(self.outcome, stage(paths.plot), title, request.z_bins, request.bins)
