"""One catalog to everything that a run would write, in memory."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from cluster_cli import __version__
from cluster_cli.arrays import Bools, Floats
from cluster_cli.catalog.positions import read_columns, read_positions
from cluster_cli.catalog.reading import Catalog
from cluster_cli.catalog.schema import ID_CLUSTER, PMEM, SEP, UNUSABLE_ROW, Columns
from cluster_cli.catalog.selection import Selection, columns_and_settings
from cluster_cli.catalog.writing import free_names
from cluster_cli.errors import ClusterError, UsageError
from cluster_cli.methods.base import Clustering, Method, on_rows
from cluster_cli.methods.checks import require_between, require_choice
from cluster_cli.methods.line_of_sight import add_line_of_sight, drop_line_of_sight, fit_with_redshifts
from cluster_cli.report.summary import Summary, summarise
from cluster_cli.sky.cosmology import Cosmology
from cluster_cli.sky.field import Field, SkyField, TableField
from cluster_cli.sky.redshifts import one_per_cluster
from cluster_cli.sky.sphere import ra_dec

SCALES = ("none", "range", "std")
NO_REDSHIFTS = "No redshifts were found, so positions alone were used; name their column with --z or --cz."


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How a catalog is read and placed, whatever the method."""

    selection: Selection = Selection()  # noqa: RUF009
    use_z: bool = False
    scale: str = "none"
    cosmology: Cosmology = Cosmology()  # noqa: RUF009
    seed: int = 0

    def __post_init__(self) -> None:
        require_choice("--scale", self.scale, SCALES)
        require_between("--seed", self.seed, 0, 2**32 - 1)
        chosen = self.selection
        if chosen.z and chosen.cz:
            raise UsageError("give --z or --cz, not both")
        if not chosen.columns and self.scale != "none":
            raise UsageError("--scale applies only to --columns")
        if chosen.columns and (self.use_z or chosen.ra or chosen.dec or chosen.z or chosen.cz):
            raise UsageError("--columns clusters plain numbers, so it takes no --ra, --dec, --z, --cz or --use-z")
        if chosen.columns and (chosen.angle_unit or chosen.frame or chosen.z_phot):
            raise UsageError("--columns clusters plain numbers, so it takes no --angle-unit, --frame or --z-phot")
        if self.cosmology != Cosmology():
            self.cosmology.check()

    @property
    def needs_redshifts(self) -> bool:
        return self.use_z

    def job(self, method: Method, options: str = "") -> "Job":
        return Job(method, options, **{field.name: getattr(self, field.name) for field in fields(Settings)})


@dataclass(frozen=True)
class Job(Settings):
    """Everything but the catalog that decides a result."""

    method: Method
    options: str = ""  # the same, as the user typed it

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.selection.columns and self.method.models_redshifts:
            raise UsageError(f"{self.method.name} works on sky positions, so it takes no --columns")

    @property
    def needs_redshifts(self) -> bool:
        return self.use_z or self.method.needs_redshifts

    @property
    def adds_line_of_sight(self) -> bool:
        """Whether redshift is one more coordinate, for a method that sees only points."""
        return self.use_z and not self.method.models_redshifts

    def command(self, name: str) -> str:
        name = f"./{name}" if name.startswith("-") and name != "-" else name  # Or it would be read as an option.
        return f"cluster-cli {self.method.name} {shlex.quote(name)} {self.options}".strip()


@dataclass(frozen=True)
class Galaxies:
    """The usable rows of a catalog."""

    field: Field
    usable: Bools
    chosen: Mapping[str, Any]  # the columns that were read, by role, and any unit, frame and constant error
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Analysis:
    galaxies: Galaxies
    clustering: Clustering
    added: Columns  # the labelled catalog's new columns, the label first
    summary: Columns
    tables: Mapping[str, Columns]
    record: dict[str, Any]  # what the outputs say of how they were made
    notes: tuple[str, ...]
    n_usable: int
    errors: tuple[str, ...] = ()  # of the groups that failed, under --group-by
    in_parts: bool = False  # groups or tiles; for tiles, `galaxies` and its labels are only a sample


def load(catalog: Catalog, settings: Settings) -> Galaxies:
    if names := settings.selection.columns:
        values = read_columns(catalog, names)
        usable = _require_some(np.asarray(np.isfinite(values).all(axis=1)), f"a number in each of {', '.join(names)}")
        table = TableField.of(values if usable.all() else values[usable], names, settings.scale)
        return Galaxies(table, usable, {"columns": list(names)}, ())

    positions = read_positions(catalog, settings.selection, settings.needs_redshifts)
    usable = _require_some(positions.usable, "a usable position")
    rows = slice(None) if usable.all() else usable
    z, z_err = (None if column is None else column[rows] for column in (positions.z, positions.z_err))
    field = SkyField.of(positions.ra[rows], positions.dec[rows], z, z_err, settings.cosmology)
    return Galaxies(field, usable, positions.chosen, positions.notes)


def analyse(catalog: Catalog, job: Job, name: str) -> Analysis:
    """`name` stands for the catalog in the recorded command."""
    galaxies = load(catalog, job)
    if job.adds_line_of_sight:
        # The points with redshifts include the sky's, so memory need not hold both during the fit.
        galaxies = replace(galaxies, field=add_line_of_sight(galaxies.field))
    clustering = fit(galaxies.field, job)
    galaxies = replace(galaxies, field=drop_line_of_sight(galaxies.field))
    return conclude(catalog, job, name, galaxies, clustering, summarise(galaxies.field, clustering))


def conclude(
    catalog: Catalog,
    job: Job,
    name: str,
    galaxies: Galaxies,
    clustering: Clustering,
    summary: Summary,
    wanted: Columns | None = None,
) -> Analysis:
    """`wanted` are the catalog's new columns, where `galaxies` are not all of it."""
    field, usable = galaxies.field, galaxies.usable
    in_catalog = clustering.among(usable, UNUSABLE_ROW)
    wanted = wanted or new_columns(field, in_catalog, on_rows(summary.separations, usable))
    added = free_names(catalog, wanted)
    notes = [*galaxies.notes, *_redshift_notes(field, job), *clustering.notes]
    if taken := [(old.name, free.name) for old, free in zip(wanted, added, strict=True) if old.name != free.name]:
        olds, frees = (", ".join(names) for names in zip(*taken, strict=True))
        notes.append(f"The input already has {olds}; this run's values are in {frees}.")

    tables = {**in_catalog.tables, **in_catalog.galaxy_tables}
    record = run_record(job, name, field, clustering.parameters, galaxies.chosen, added[0].name)
    return Analysis(galaxies, clustering, added, summary.columns, tables, record, tuple(notes), len(field.points))


def new_columns(field: Field, clustering: Clustering, separations: Floats) -> Columns:
    return [
        ID_CLUSTER.holding(clustering.labels),
        *([] if clustering.membership is None else [PMEM.holding(clustering.membership)]),
        replace(SEP, values=separations, unit=field.length_unit),
        *clustering.galaxy_columns,
    ]


def fit(field: Field, job: Job) -> Clustering:
    if job.adds_line_of_sight:
        assert isinstance(field, SkyField)
        return fit_with_redshifts(job.method, field, job.seed)
    return job.method.fit(field, job.seed)


def run_record(
    job: Job,
    name: str,
    field: Field,
    resolved: Mapping[str, Any],
    chosen: Mapping[str, Any],
    label_column: str,
) -> dict[str, Any]:
    """Holds no output path, thread count or time, so that equal runs write equal files."""
    tangent_point = None
    columns, reading = columns_and_settings(chosen)
    if isinstance(field, SkyField):
        # A method that models redshifts uses them unless it says otherwise.
        shared = {
            "use_z": resolved.get("use_z", job.use_z or job.method.models_redshifts),
            "cosmology": job.cosmology.name,
        }
        if field.projection.flat:
            tangent_point = [float(angle) for angle in ra_dec(field.projection.centre)]
    else:
        shared = {"scale": job.scale}
    return {
        "version": __version__,
        "command": job.command(name),
        "method": job.method.name,
        "parameters": {**resolved, **shared, **reading, "seed": job.seed},
        "seed": job.seed,
        "tangent_point": tangent_point,
        "columns": columns,
        "label_column": label_column,
    }


def _require_some(usable: Bools, what: str) -> Bools:
    if not usable.any():
        raise ClusterError(f"no row has {what}")
    return usable


def lacks_redshifts(field: Field) -> bool:
    return isinstance(field, SkyField) and (field.z is None or bool(np.isnan(field.z).all()))


def _redshift_notes(field: Field, job: Job) -> list[str]:
    if job.needs_redshifts and lacks_redshifts(field):
        return [NO_REDSHIFTS]
    if isinstance(field, SkyField) and field.z is not None and one_per_cluster(field.points, field.z):
        return ["The redshifts are one value per cluster, as in a member table, so they give no dispersions."]
    return []
