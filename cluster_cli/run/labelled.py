"""Reading a result back: a labelled catalog, its record and the tables beside it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints
from cluster_cli.catalog.cells import is_blank, nulls_of, parse_number, parse_numbers
from cluster_cli.catalog.reading import Catalog, open_catalog, read_tables
from cluster_cli.catalog.safe import check_outputs, staged
from cluster_cli.catalog.schema import FIELD_GALAXY, ID_CLUSTER, PMEM, UNUSABLE_ROW, Column, Columns, by_name
from cluster_cli.catalog.selection import Selection
from cluster_cli.catalog.subset import Subset
from cluster_cli.catalog.table import Record
from cluster_cli.errors import ClusterError, UsageError
from cluster_cli.methods.clustering import Clustering
from cluster_cli.report import scores
from cluster_cli.report.figures import check_figure_path
from cluster_cli.report.halo_scores import HaloScores, mass_scores, wrong_roles
from cluster_cli.report.view import View
from cluster_cli.run.outputs import beside
from cluster_cli.sky.cosmology import Cosmology
from cluster_cli.sky.field import Field

if TYPE_CHECKING:
    from cluster_cli.catalog.galaxies import Reading

_TABLES = ("bic", "components", "modes", "coverage", "gap", "runs")
_ROLES = dict.fromkeys(("true", "t", "yes", "y", "1"), 1.0) | dict.fromkeys(("false", "f", "no", "n", "0"), 0.0)
_MAX_LOG_MASS = 20.0


def read_groups(catalog: Catalog, name: str, field_value: str | None = None) -> Ints:
    """Identifiers of any type as labels from 0. Blanks, negative numbers and `field_value` are the field."""
    heading = catalog.heading(name)
    if not heading.is_scalar or heading.dtype.kind not in "iufSU":
        raise ClusterError(f"column {heading.name} does not hold one number or name a row")
    column = catalog.column(name)
    values = np.strings.strip(np.asarray(column)) if heading.is_text else np.asarray(column)
    if heading.dtype.kind == "i" and values.min() > -len(values) and values.max() < len(values):
        ids = np.arange(values.min(), int(values.max()) + 1)  # small numbers need no sorting
        labels = values.astype(np.int64) - ids[0]
    else:
        ids, labels = np.unique(values, return_inverse=True)
    is_field = is_blank(ids) | (parse_numbers(ids) < 0) if heading.is_text else ~(ids >= 0)
    if field_value is not None:
        # As text, since a 64-bit identifier does not survive a float.
        is_field |= ids == parse_number(field_value) if ids.dtype.kind == "f" else ids.astype(str) == field_value
    numbers = np.where(is_field, FIELD_GALAXY, np.cumsum(~is_field) - 1)
    return np.where(nulls_of(column), FIELD_GALAXY, numbers[labels])


def _read_roles(catalog: Catalog, name: str) -> Floats:
    """1 for a central, 0 for a satellite, and NaN for a blank or a negative number."""
    roles = catalog.numbers(name)
    if catalog.heading(name).is_text:
        column = catalog.column(name)
        words, places = np.unique(np.strings.lower(np.strings.strip(np.asarray(column))), return_inverse=True)
        spelled = np.where(is_blank(words), np.nan, [_ROLES.get(word, np.inf) for word in words.tolist()])
        roles = np.where(np.isnan(roles) & ~nulls_of(column), spelled[places], roles)
    roles[roles < 0] = np.nan
    if not np.isin(roles[~np.isnan(roles)], (0, 1)).all():
        raise ClusterError(f"column {name} must be true or 1 for a central, and false or 0 for a satellite")
    return roles


def _read_log_masses(catalog: Catalog, name: str) -> Floats:
    """Of solar masses, or their logarithms."""
    masses = catalog.numbers(name)
    masses[~(masses > 0)] = np.nan
    if np.any(masses > 10**6):
        return np.log10(masses)
    if np.count_nonzero(masses > _MAX_LOG_MASS) > np.count_nonzero(masses <= _MAX_LOG_MASS):
        raise ClusterError(f"column {name} holds neither solar masses nor their logarithms")
    return np.where(masses > _MAX_LOG_MASS, np.nan, masses)


def view_of_groups(title: str, name: str, field: Field, groups: Ints) -> View:
    """Groups that come with no summary, such as a truth."""
    from cluster_cli.report.summary import summarise  # Scoring starts sooner without it.

    clustering = Clustering(groups).ranked()
    return View(title, name, field, clustering.labels, summarise(field, clustering).columns, {}, {})


@dataclass(frozen=True)
class LabelledFile:
    path: Path
    catalog: Catalog
    summary_path: Path | None
    record: Record  # empty if neither the file nor its summary has one

    @classmethod
    def open(cls, path: Path, hdu: str | None = None, summary_path: Path | None = None) -> "LabelledFile":
        catalog = open_catalog(path, Selection(hdu=hdu))
        if summary_path is None and beside(path, "summary").is_file():
            summary_path = beside(path, "summary")
        # CSV and NPY files have nowhere to keep a record.
        record = catalog.record or (summary_path and _open_table(summary_path).record) or {}
        return cls(path, catalog, summary_path, record)

    def column(self, name: str, option: str) -> str:
        """The name as the file spells it."""
        try:
            return self.catalog.heading(name).name
        except ClusterError as error:
            raise ClusterError(f"{error}; name another with {option}") from None

    def label_column(self, name: str | None) -> str:
        """The one that is named, or else the latest run's."""
        ours = [name for name in self.catalog.names if _is_called(ID_CLUSTER.name, name)]
        return self.column(name or self.record.get("label_column") or [ID_CLUSTER.name, *ours][-1], "--labels")

    def score(
        self,
        truth: str | None,
        labels: str | None,
        min_members: int,
        field_value: str | None,
        where: str | None,
        truth_central: str | None = None,
        truth_mass: str | None = None,
    ) -> tuple[scores.Scores, dict[str, Any]]:
        """With the facts of what was scored."""
        truth, labels = self.column(truth or "TRUE_ID", "--truth"), self.label_column(labels)
        catalog, n_rows = Selection(where=where).kept(self._as_cut(labels)), self.catalog.n_rows
        true, found = read_groups(catalog, truth, field_value), read_groups(catalog, labels)
        asked = {"truth": truth, "labels": labels, "min_members": min_members}
        values = asdict(scores.score(true, found, min_members))
        if truth_central or truth_mass:
            asked["truth_central"] = roles = self.column(truth_central or "TRUE_CENTRAL", "--truth-central")
            true_roles = _read_roles(catalog, roles)
        if truth_central:
            values["wrong_roles"] = wrong_roles(
                true_roles, _read_roles(catalog, self._of_run("CENTRAL", labels, roles))
            )
        if truth_mass:
            asked["truth_mass"] = masses = self.column(truth_mass, "--truth-mass")
            estimates = catalog.numbers(self._of_run("LOG_MASS", labels, masses))
            values |= mass_scores(true, true_roles, _read_log_masses(catalog, masses), estimates)
        kind = HaloScores if truth_central or truth_mass else scores.Scores
        return kind(**values), {**asked, "n_rows": n_rows, "n_excluded": n_rows - len(found)}

    def _of_run(self, name: str, labels: str, truth: str) -> str:
        """A run's columns follow its labels, with a suffix if their names were taken. Others' may stand anywhere."""
        names = self.catalog.names
        if _is_called(ID_CLUSTER.name, labels):
            names = tuple(takewhile(lambda own: not _is_called(ID_CLUSTER.name, own), names[names.index(labels) + 1 :]))
        if found := [own for own in names if _is_called(name, own) and own != truth]:
            return found[0]
        raise ClusterError(f"no {name} column goes with {labels}, to compare with {truth}; find and fof write one")

    def view(self, asked: Selection, labels: str | None = None, portraits: bool = False) -> View:
        """The run's own result; or with other columns, or no summary, the groups of the labels alone."""
        # Light has no say in whether the summary holds.
        selection = self._selection(replace(asked, mag=None, no_mag=False, colour=None))
        name, portraits = self.label_column(labels), portraits or self.record.get("method") == "measure"
        parameters = self.record.get("parameters", {})
        scale = parameters.get("scale", "none") if selection.columns else "none"
        placed = replace(selection, scale=scale, cosmology=Cosmology.of(parameters.get("cosmology")))
        if portraits:
            mag = asked.mag or (None if asked.no_mag else selection.mag)
            placed = replace(placed, mag=mag, no_mag=asked.no_mag, colour=asked.colour or self._recorded_colour())
        placed.check()
        catalog = self._as_cut(name)
        field, reading = self._field(catalog, placed, distinct=portraits)
        present = field.present(catalog.n_rows)
        groups, membership = read_groups(catalog, name)[present], None
        if portraits and _is_called(ID_CLUSTER.name, name):
            with suppress(ClusterError):  # Not every method gives probabilities.
                membership = catalog.numbers(self._of_run(PMEM.name, name, ""))[present]
        is_as_run = name == self.record.get("label_column") and selection == self._selection(Selection())
        # A summary whose record names no frame is in that of the columns, and would not lie on converted positions.
        is_as_run &= reading.chosen.get("frame") == parameters.get("frame")
        if not (is_as_run and self.summary_path):
            view = view_of_groups(self.path.name, name, field, groups)
            return replace(view, membership=membership, column_names=reading.chosen)

        summary = _columns(_open_table(self.summary_path))
        if not self._describes(summary, groups):
            raise ClusterError(f"{self.summary_path} does not describe these labels; name another with --summary")
        paths = {table: beside(self.summary_path, table) for table in _TABLES}
        found = {table: _open_table(path) for table, path in paths.items() if path.is_file()}
        # A table may be left from an earlier run under the same name.
        tables = {name: _columns(table) for name, table in found.items() if table.record == self.record}
        method = self.record["method"]
        if "runs" in tables:  # of --group-by; a method's own picture is of one whole field
            method, tables = f"{method} in parts", {}
        return View(self.path.name, method, field, groups, summary, tables, parameters, membership, reading.chosen)

    def _field(self, catalog: Catalog, selection: Selection, distinct: bool) -> "tuple[Field, Reading]":
        """If `distinct`, without the rows that the run took for repeats, as long as those can be found again."""
        from cluster_cli.catalog.galaxies import read_galaxies  # Scoring starts sooner without it.

        galaxies, reading = read_galaxies(catalog, selection, with_light=bool(selection.colour))
        if distinct and not selection.columns and (n_repeats := self.record.get("n_repeats")):
            from cluster_cli.methods.find import Finder
            from cluster_cli.parts.mending import Mended

            mended = Mended.of(galaxies, selection, Finder(no_z=not self.record["parameters"].get("use_z")))
            if mended.repeats.shape[1] == n_repeats:
                return mended.as_listed, reading
        return galaxies.placed(selection), reading

    def _recorded_colour(self) -> str | None:
        """The run's, unless its columns have been dropped since."""
        from cluster_cli.catalog.light_choice import choose_colours

        colour: str | None = self.record.get("columns", {}).get("colour")
        try:
            choose_colours(self.catalog, Selection(colour=colour), [])
        except ClusterError:
            return None
        return colour

    def _as_cut(self, labels: str) -> Catalog:
        """For the run's own labels, the catalog without the rows that the run excluded."""
        catalog, cut = self.catalog, Selection(where=self.record.get("parameters", {}).get("where"))
        if cut.where is None or labels != self.record.get("label_column"):
            return catalog

        def is_kept(rows: slice) -> Bools:
            # A row that the run used stays, even if a text format has since rounded it across the cut.
            is_used = catalog.numbers(labels, rows) != UNUSABLE_ROW
            with suppress(UsageError):  # The columns that were tested may have been dropped since.
                is_used |= ~cut.excludes(catalog, rows)
            return np.asarray(is_used)

        if not (kept := Subset(catalog, is_kept)).n_rows:
            raise ClusterError("the run excluded every one of these rows")
        return kept

    def _describes(self, summary: Columns, groups: Ints) -> bool:
        """A cluster has a row for each of its N galaxies, and one more for each repeat."""
        if (sizes := by_name(summary).get("N")) is None:
            return False
        if len(rows := np.bincount(groups + 1, minlength=len(sizes) + 1)[1:]) != len(sizes):
            return False
        return bool(np.all(rows >= sizes) and np.sum(rows - sizes) <= self.record.get("n_repeats", 0))

    def _selection(self, asked: Selection) -> Selection:
        """What is not asked for is as the run read it."""
        if asked.columns:
            return asked
        if asked == Selection(where=asked.where) and (plain := self.record.get("columns", {}).get("columns")):
            return replace(asked, columns=tuple(plain))
        return asked.following(self.record, self.catalog.names)


def plot_file(
    path: Path,
    asked: Selection,
    figure: Path,
    regions: Path | None,
    summary: Path | None,
    labels: str | None,
    overwrite: bool,
    title: str | None = None,
    clusters: Sequence[range] = (),
) -> None:
    check_figure_path(figure)
    check_outputs(filter(None, [figure, regions]), filter(None, [path, summary]), overwrite)
    view = LabelledFile.open(path, asked.hdu, summary).view(replace(asked, hdu=None), labels, bool(clusters))
    with staged(overwrite) as stage:
        view.draw(stage(figure), regions and stage(regions), title, clusters)


def _is_called(wanted: str, name: str) -> bool:
    return bool(re.fullmatch(rf"(?i){wanted}(_\d+)?", name))


def _open_table(path: Path) -> Catalog:
    try:
        return read_tables(path)[0]
    except ClusterError as error:
        raise ClusterError(f"{path}: {error}") from None


def _columns(table: Catalog) -> Columns:
    def values(name: str, kind: str) -> Any:
        return table.numbers(name) if kind == "f" else np.ma.filled(table.column(name), "" if kind in "SU" else 0)

    return [Column(heading.name, values(heading.name, heading.dtype.kind)) for heading in table.headings]
