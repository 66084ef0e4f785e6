"""--group-by: each value of a column is a field of its own, and their results become one catalog's."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from cluster_cli.run.analysis import Analysis, Galaxies, Job, conclude, fit, load
from cluster_cli.arrays import Ints
from cluster_cli.catalog.cells import nulls_of
from cluster_cli.catalog.positions import read_columns, read_positions
from cluster_cli.catalog.reading import Catalog
from cluster_cli.catalog.schema import FIELD_GALAXY, ID_CLUSTER, Column, Columns
from cluster_cli.errors import ClusterError, UsageError
from cluster_cli.methods.base import ROW_COLUMNS, Clustering
from cluster_cli.report.summary import Summary, summarise
from cluster_cli.sky.field import Field, SkyField, TableField
from cluster_cli.parts.tables import counted_notes, origins, runs_table, stacked
from cluster_cli.parts.workers import MANY_FIELDS, Failure, Workers

MAX_GROUPS = 100_000


@dataclass(frozen=True)
class _Part:
    count: int
    make_field: Callable[[], Field]


@dataclass(frozen=True)
class _Result:
    clustering: Clustering
    summary: Summary
    seconds: float


def analyse_groups(catalog: Catalog, job: Job, name: str, column: str, workers: Workers) -> Analysis:
    """Clusters are numbered by falling size over the whole file. A group that fails is left unusable."""
    if "responsibilities" in job.method.side_tables:
        raise UsageError("--responsibilities has a column for each component, so it takes no --group-by")
    groups, group_of = _read_groups(catalog, column)
    galaxies = load(catalog, job)
    n_rows = np.bincount(group_of + 1, minlength=len(groups.values) + 1)
    group_of = group_of[galaxies.usable]
    edges = np.cumsum(np.bincount(group_of + 1, minlength=len(n_rows)))
    members = np.split(np.argsort(group_of, kind="stable"), edges[:-1])[1:]

    field = galaxies.field
    parts = [*map(_field_maker(catalog, job, galaxies), members)]
    outcomes = [*workers.for_load(len(parts) >= MANY_FIELDS).each(partial(_fit_group, job), parts, "Groups")]
    errors = [
        f"{groups.name} {value}: {outcome}"
        for value, outcome in zip(groups.values, outcomes, strict=True)
        if isinstance(outcome, Failure)
    ]
    results = {index: outcome for index, outcome in enumerate(outcomes) if not isinstance(outcome, Failure)}
    if not results:
        raise ClusterError(f"every group failed; {errors[0]}")

    done = [*results]
    rows = np.concatenate([members[index] for index in done])
    clustering, summary = _joined([*results.values()], np.argsort(rows), groups.holding(groups.values[done]))
    runs = runs_table(groups, [_facts(*pair) for pair in zip(outcomes, n_rows[1:].tolist(), strict=True)])
    blank = (f"{n_rows[0]:,} of the rows have no {groups.name} and were not used.",) if n_rows[0] else ()
    clustering = replace(
        clustering,
        tables={**clustering.tables, "runs": runs},
        statistics={"n_groups": len(outcomes), "n_failed": len(errors)},
        notes=(*blank, *clustering.notes),
    )
    is_done = np.bincount(rows, minlength=len(group_of)) > 0
    usable = galaxies.usable.copy()
    usable[galaxies.usable] = is_done
    kept = field.take(is_done) if isinstance(field, SkyField) else replace(field, points=field.points[is_done])
    analysis = conclude(catalog, job, name, replace(galaxies, field=kept, usable=usable), clustering, summary)
    return replace(analysis, errors=tuple(errors), in_parts=True)


def _read_groups(catalog: Catalog, name: str) -> tuple[Column, Ints]:
    """The column's distinct values, and each row's place among them: -1 where it is blank."""
    heading = catalog.heading(name)
    if not heading.is_scalar or heading.dtype.kind not in "biufSU":
        raise ClusterError(f"--group-by needs one number or name a row, which {heading.name} does not hold")
    cells = catalog.column(name)
    values = np.strings.strip(np.asarray(cells)) if heading.is_text else np.asarray(cells)
    is_filled = ~(nulls_of(cells) | (values == "" if heading.is_text else values != values))
    group_of = np.full(len(values), -1)
    distinct, group_of[is_filled] = np.unique(values[is_filled], return_inverse=True)
    if not 0 < len(distinct) <= MAX_GROUPS:
        raise ClusterError(f"{heading.name} has {len(distinct):,} values; --group-by takes from 1 to {MAX_GROUPS:,}")
    return Column(heading.name, distinct, heading.unit, description="The group, by --group-by"), group_of


def _field_maker(catalog: Catalog, job: Job, galaxies: Galaxies) -> Callable[[Ints], _Part]:
    """From the catalog's own numbers, so that a group is exactly what it would be as a file of its own."""
    field, usable = galaxies.field, np.flatnonzero(galaxies.usable)
    if isinstance(field, TableField):
        values = read_columns(catalog, field.names)
        return lambda rows: _Part(len(rows), partial(TableField.of, values[usable[rows]], field.names, job.scale))
    positions = read_positions(catalog, job.selection, job.needs_redshifts)

    def part(rows: Ints) -> _Part:
        own, ra, dec = field.take(rows), positions.ra[usable[rows]], positions.dec[usable[rows]]
        return _Part(len(rows), partial(SkyField.of, ra, dec, own.z, own.z_err, own.cosmology))

    return part


def _fit_group(job: Job, part: _Part) -> _Result:
    started = time.perf_counter()
    if not part.count:
        raise ClusterError("no row is usable")
    field = part.make_field()
    clustering = fit(field, job)
    return _Result(clustering, summarise(field, clustering), round(time.perf_counter() - started, 3))


def _facts(outcome: _Result | Failure, n_rows: int) -> Mapping[str, Any]:
    if isinstance(outcome, Failure):
        return {"status": "failed", "n_rows": n_rows, "error": outcome.message}
    labels = outcome.clustering.labels
    return {
        "status": "done",
        "n_rows": n_rows,
        "n_skipped": n_rows - len(labels),
        "n_clusters": outcome.clustering.n_clusters,
        "n_field": int(np.count_nonzero(labels == FIELD_GALAXY)),
        "seconds": outcome.seconds,
        "parameters": outcome.clustering.parameters,
    }


def _joined(results: Sequence[_Result], order: Ints, groups: Column) -> tuple[Clustering, Summary]:
    """`order` takes the groups' galaxies, one group after another, to the catalog's order."""
    parts = [result.clustering for result in results]
    first_labels = np.cumsum([0, *(part.n_clusters for part in parts)])
    rows_of = np.split(np.argsort(order), np.cumsum([len(part.labels) for part in parts]))
    numbers = [np.append(np.arange(first, last), FIELD_GALAXY) for first, last in pairwise(first_labels.tolist())]

    def side_table(name: str) -> Columns:
        tables = [
            [_renumbered(column, labels, rows) for column in part.tables[name]]
            for part, labels, rows in zip(parts, numbers, rows_of, strict=False)
        ]
        return [origins(tables, groups), *stacked(tables)]

    summaries = [result.summary.columns for result in results]
    shares = [part.membership for part in parts if part.membership is not None]
    own_columns = [part.galaxy_columns for part in parts if part.galaxy_columns]
    joined = Clustering(
        np.concatenate([labels[part.labels] for part, labels in zip(parts, numbers, strict=True)])[order],
        membership=np.concatenate(shares)[order] if shares else None,
        galaxy_columns=[column.holding(column.values[order]) for column in stacked(own_columns)],
        cluster_columns=[*stacked(summaries), origins(summaries, groups)],
        tables={name: side_table(name) for name in parts[0].tables if all(name in p.tables for p in parts)},
        parameters={
            key: value
            for key, value in parts[0].parameters.items()
            if all(part.parameters.get(key) == value for part in parts)
        },
        notes=counted_notes([part.notes for part in parts], "groups"),
    ).ranked()
    ids, *columns = joined.cluster_columns
    separations = np.concatenate([result.summary.separations for result in results])[order]
    return joined, Summary([ids.holding(np.arange(joined.n_clusters)), *columns], separations)


def _renumbered(column: Column, labels: Ints, rows: Ints) -> Column:
    if column.name == ID_CLUSTER.name:
        return column.holding(labels[column.values])
    return column.holding(rows[column.values]) if column.name in ROW_COLUMNS else column
