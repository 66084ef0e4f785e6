"""Every method on one catalog."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np

from cluster_cli import __version__, methods, progress
from cluster_cli.arrays import Ints
from cluster_cli.catalog.changes import watching
from cluster_cli.catalog.formats import output_format
from cluster_cli.catalog.galaxies import Galaxies, read_galaxies
from cluster_cli.catalog.reading import Catalog, open_catalog
from cluster_cli.catalog.safe import check_outputs, staged
from cluster_cli.catalog.schema import FIELD_GALAXY, Column, Columns
from cluster_cli.catalog.selection import Selection
from cluster_cli.catalog.writing import write_table
from cluster_cli.errors import ClusterError, UsageError, describe
from cluster_cli.methods.checks import require_between, require_choice
from cluster_cli.methods.clustering import Clustering
from cluster_cli.methods.kmeans import KMeans
from cluster_cli.parts.mending import Mended
from cluster_cli.parts.whole import fit
from cluster_cli.report.figures import check_figure_path, write_comparison
from cluster_cli.report.scores import Scores, agreement, score
from cluster_cli.report.summary import summarise
from cluster_cli.report.view import View
from cluster_cli.run.analysis import NO_REDSHIFTS, lacks_redshifts
from cluster_cli.run.labelled import read_groups, view_of_groups
from cluster_cli.run.request import MAX_SEED
from cluster_cli.sky.field import Field, SkyField
from cluster_cli.sky.redshifts import one_per_cluster

# measure makes no search, and kmeans comes after gap, for its K.
METHODS = (*(name for name in methods.METHODS if name not in ("measure", "kmeans")), "kmeans")
_SCORES = ("completeness", "purity", "f1", "s", "ari", "ami")


@dataclass(frozen=True)
class ComparisonRequest:
    """Each of `methods` runs with its defaults; k-means with `gap`'s K."""

    selection: Selection
    seed: int = 0
    methods: tuple[str, ...] = METHODS
    truth: str | None = None  # a column
    field_value: str | None = None
    min_members: int = 1
    no_z: bool = False

    def __post_init__(self) -> None:
        self.selection.check()
        require_between("--seed", self.seed, 0, MAX_SEED)
        for name in self.methods:
            require_choice("--methods", name, METHODS)
        if self.no_z and self.selection.use_z:
            raise UsageError("give --use-z or --no-z, not both")


@dataclass(frozen=True)
class Entry:
    """One method's result, or why there is none."""

    method: str
    clustering: Clustering | None = None
    seconds: float = 0.0
    error: str = ""


@dataclass(frozen=True)
class Comparison:
    field: Field
    truth: Ints | None
    entries: Sequence[Entry]
    scores: Mapping[str, Scores]  # by method, where there is a truth
    agreement: Mapping[tuple[str, str], float]  # the ARI of each pair of methods, where there is none
    notes: tuple[str, ...]
    n_excluded: int

    def facts(self, entry: Entry) -> dict[str, object]:
        """A method's row, as plain values."""
        if entry.clustering is None:
            return {"method": entry.method, "error": entry.error}
        partners = {other: ari for (one, other), ari in self.agreement.items() if one == entry.method}
        return {
            "method": entry.method,
            "n_clusters": entry.clustering.n_clusters,
            "n_field": int(np.count_nonzero(entry.clustering.labels == FIELD_GALAXY)),
            **(asdict(self.scores[entry.method]) if self.scores else {"agreement": partners}),
            "parameters": dict(entry.clustering.parameters),
            "notes": list(entry.clustering.notes),
            "seconds": round(entry.seconds, 3),
        }

    def table(self) -> Columns:
        """A row for each method that ran."""
        rows = [self.facts(entry) for entry in self.entries if entry.clustering]
        keys = ("method", "n_clusters", "n_field", *(_SCORES if self.truth is not None else ()))
        columns = [Column(key.upper(), np.array([row[key] for row in rows])) for key in keys]
        ran = columns[0].values.tolist()
        return columns + [
            Column(f"ARI_{other.upper()}", np.array([self.agreement[one, other] for one in ran]))
            for other in (ran if self.truth is None else ())
        ]

    def views(self) -> dict[str, View]:
        """By their captions, the truth first."""
        views = {}
        if self.truth is not None:
            truth = view_of_groups("", "truth", self.field, self.truth)
            views[f"truth: K = {truth.n_clusters:,}"] = truth
        for entry in self.entries:
            if clustering := entry.clustering:
                caption = f"{entry.method}: K = {clustering.n_clusters:,}"
                if scores := self.scores.get(entry.method):
                    caption += f", F1 {scores.f1:.2f}, ARI {scores.ari:.2f}"
                summary = summarise(self.field, clustering).columns
                views[caption] = View("", entry.method, self.field, clustering.labels, summary, {}, {})
        return views


def compare_file(
    source: Path, request: ComparisonRequest, table: Path, figure: Path, overwrite: bool, title: str | None = None
) -> Comparison:
    """From a file to the table and the figure."""
    format = output_format(table, None)
    check_figure_path(figure)
    check_outputs([table, figure], [source], overwrite)
    with watching(source) as require_unchanged:
        comparison = compare(open_catalog(source, request.selection), request)
        require_unchanged()
    parameters = {**request.selection.options(), "seed": request.seed}
    parameters |= {name: getattr(request, name) for name in ("truth", "field_value", "min_members", "no_z")}
    record = {"version": __version__, "method": "compare", "parameters": parameters}
    with staged(overwrite) as stage:
        write_table(comparison.table(), stage(table), format, record)
        write_comparison(source.name if title is None else title, comparison.views(), stage(figure))
    return comparison


def compare(catalog: Catalog, request: ComparisonRequest) -> Comparison:
    truth = None if request.truth is None else read_groups(catalog, request.truth, request.field_value)
    galaxies, reading = read_galaxies(catalog, request.selection, with_light="find" in request.methods)
    if request.no_z:
        galaxies = replace(
            galaxies, columns={name: values for name, values in galaxies.columns.items() if name not in ("z", "z_err")}
        )
    field = galaxies.placed(request.selection)
    notes, truth = list(reading.notes), None if truth is None else truth[field.present(catalog.n_rows)]
    if lacks_redshifts(field) and not request.no_z:
        notes.append(NO_REDSHIFTS)
    elif field.z is not None and one_per_cluster(field.points, field.z):
        notes.append("The redshifts are one value per cluster, which gives the answer away; see --no-z.")

    done: dict[str, Entry] = {}
    needed = {*request.methods, *(["gap"] if "kmeans" in request.methods else [])}
    for name in progress.track(sorted(needed, key=METHODS.index), "Methods"):
        done[name] = _enter(name, galaxies, field, request, done)
    entries = [done[name] for name in request.methods]
    labels = {entry.method: entry.clustering.labels for entry in entries if entry.clustering}
    failures = [f"{entry.method} did not run: {entry.error}" for entry in entries if entry.error]
    if not labels:
        raise ClusterError(failures[0])

    scores, pairs = {}, {}
    if truth is not None:
        scores = {name: score(truth, found, request.min_members) for name, found in labels.items()}
    else:
        for one, other in combinations_with_replacement(labels, 2):
            pairs[one, other] = pairs[other, one] = agreement(labels[one], labels[other], request.min_members)
    return Comparison(field, truth, entries, scores, pairs, (*notes, *failures), reading.n_excluded)


def _enter(name: str, galaxies: Galaxies, field: Field, request: ComparisonRequest, done: Mapping[str, Entry]) -> Entry:
    started = time.perf_counter()
    try:
        method = _kmeans(done["gap"]) if name == "kmeans" else methods.method_class(name)()
        if method.models_redshifts and request.selection.columns:
            raise ClusterError("it works on sky positions, not --columns")
        mended = Mended.of(galaxies, request.selection, method)
        clustering = fit(mended, request.selection, method, request.seed)
    except Exception as error:
        return Entry(name, error=describe(error))
    # Only what the table and the figure show, since memberships and side tables can outweigh the catalog.
    centres = clustering.centres
    if centres is not None and isinstance(field, SkyField) and method.models_redshifts:
        centres = field.projection.project(mended.field.positions(centres))  # Mending may have turned the plane.
    kept = Clustering(
        mended.with_repeats(clustering.labels), centres, parameters=clustering.parameters, notes=clustering.notes
    )
    return Entry(name, kept, time.perf_counter() - started)


def _kmeans(gap: Entry) -> KMeans:
    if gap.clustering is None:
        raise ClusterError("it takes its K from gap, which did not run")
    return KMeans(gap.clustering.n_clusters)
