"""--group-by: each value of a column is a field of its own, and their results become one catalog's."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints, row_type
from cluster_cli.catalog.cells import nulls_of
from cluster_cli.catalog.galaxies import Galaxies, read_galaxies
from cluster_cli.catalog.reading import Catalog
from cluster_cli.catalog.schema import FIELD_GALAXY, Column
from cluster_cli.catalog.selection import Selection
from cluster_cli.errors import ClusterError, UsageError
from cluster_cli.methods.base import Method
from cluster_cli.methods.clustering import PER_CLUSTER, Clustering
from cluster_cli.parts.mending import Mended
from cluster_cli.parts.stitching import side_by_side
from cluster_cli.parts.tables import counted_notes, origins, runs_table
from cluster_cli.parts.whole import Clustered, fit, with_masses
from cluster_cli.parts.workers import MANY_FIELDS, Failure, Workers
from cluster_cli.report.summary import Summary, redshift_notes, summarise
from cluster_cli.sky.photometric import looks_photometric

MAX_GROUPS = 100_000


@dataclass(frozen=True)
class _Result:
    clustering: Clustering  # whose only description of the clusters is their summary
    separations: Floats
    repeats: Ints
    seconds: float


def cluster_groups(
    catalog: Catalog, selection: Selection, method: Method, seed: int, workers: Workers, column: str
) -> Clustered:
    """Clusters are numbered by falling size over the whole file. A group that fails is left unusable."""
    if method.obstacle_to_groups:
        raise UsageError(f"{method.obstacle_to_groups}, so it takes no --group-by")
    catalog.heading(column)  # A wrong name is told before the positions are read.
    galaxies, reading = read_galaxies(catalog, selection, method.needs_redshifts, with_light=method.models_redshifts)
    field = galaxies.placed(selection)
    # One group may be too few to tell.
    photometric = looks_photometric(Mended.of(galaxies, selection, method).field if method.models_redshifts else field)
    reading = replace(reading, notes=reading.notes + redshift_notes(photometric))
    groups, group_of = _read_groups(catalog, column, selection.excludes(catalog))
    n_rows = np.bincount(group_of + 1, minlength=len(groups.values) + 1)
    group_of = group_of[field.present(catalog.n_rows)]
    edges = np.cumsum(np.bincount(group_of + 1, minlength=len(n_rows)))
    members = np.split(np.argsort(group_of, kind="stable").astype(row_type(len(group_of))), edges[:-1])[1:]

    parts = [*map(galaxies.take, members)]
    del galaxies, group_of  # The parts hold a copy.
    fit_group = partial(_fit_group, selection, method, seed, photometric)
    outcomes = [*workers.for_load(len(parts) >= MANY_FIELDS).each(fit_group, parts, "Groups")]
    del parts
    errors = [
        f"{groups.name} {value}: {outcome}"
        for value, outcome in zip(groups.values, outcomes, strict=True)
        if isinstance(outcome, Failure)
    ]
    results = {index: outcome for index, outcome in enumerate(outcomes) if not isinstance(outcome, Failure)}
    if not results:
        raise ClusterError(f"every group failed; {errors[0]}")

    done = [*results]
    repeats = np.hstack([result.repeats for result in results.values()])
    rows = np.concatenate([members[index] for index in done])
    reading = replace(reading, n_used=len(rows))
    if repeats.size:
        rows = rows[~np.isin(field.catalog_rows(rows), repeats[0])]
    clustering, summary = _joined([*results.values()], np.argsort(rows), groups.holding(groups.values[done]))
    runs = runs_table(groups, [_facts(*pair) for pair in zip(outcomes, n_rows[1:].tolist(), strict=True)])
    n_blank = n_rows[0] - reading.n_excluded
    blank = (f"{n_blank:,} of the rows have no {groups.name} and were not used.",) if n_blank else ()
    clustering = replace(
        clustering,
        tables={**clustering.tables, "runs": runs},
        statistics={"n_groups": len(outcomes), "n_failed": len(errors)},
        notes=(*blank, *clustering.notes),
    )
    done_field = field if len(rows) == len(field.points) else field.take(np.sort(rows))
    found = Clustered.of(catalog.n_rows, done_field, clustering, summary, reading, repeats)
    return replace(found, errors=tuple(errors), in_parts=True)


def _read_groups(catalog: Catalog, name: str, excluded: Bools) -> tuple[Column, Ints]:
    """The column's distinct values, and each row's place among them: -1 where it is blank or `excluded`."""
    heading = catalog.heading(name)
    if not heading.is_scalar or heading.dtype.kind not in "biufSU":
        raise ClusterError(f"--group-by needs one number or name a row, which {heading.name} does not hold")
    cells = catalog.column(name)
    values = np.strings.strip(np.asarray(cells)) if heading.is_text else np.asarray(cells)
    is_filled = ~(excluded | nulls_of(cells) | (values == "" if heading.is_text else values != values))
    group_of = np.full(len(values), -1)
    distinct, group_of[is_filled] = np.unique(values[is_filled], return_inverse=True)
    if not 0 < len(distinct) <= MAX_GROUPS:
        raise ClusterError(f"{heading.name} has {len(distinct):,} values; --group-by takes from 1 to {MAX_GROUPS:,}")
    return Column(heading.name, distinct, heading.unit, description="The group, by --group-by"), group_of


def _fit_group(selection: Selection, method: Method, seed: int, photometric: bool, galaxies: Galaxies) -> _Result:
    started = time.perf_counter()
    if not len(galaxies):
        raise ClusterError("no row is usable")
    mended = Mended.of(galaxies, selection, method)
    found = with_masses(mended.as_listed, fit(mended, selection, method, seed), method, photometric, seed)
    summary = summarise(mended.as_listed, found, photometric)
    dropped: dict[str, Any] = dict.fromkeys(PER_CLUSTER)
    found = replace(found, cluster_columns=summary.columns, **dropped)
    return _Result(found, summary.separations, mended.repeats, round(time.perf_counter() - started, 3))


def _facts(outcome: _Result | Failure, n_rows: int) -> Mapping[str, Any]:
    if isinstance(outcome, Failure):
        return {"status": "failed", "n_rows": n_rows, "error": outcome.message}
    labels, n_repeats = outcome.clustering.labels, outcome.repeats.shape[1]
    return {
        "status": "done",
        "n_rows": n_rows,
        "n_skipped": n_rows - len(labels) - n_repeats,
        "n_repeats": n_repeats,
        "n_clusters": outcome.clustering.n_clusters,
        "n_field": int(np.count_nonzero(labels == FIELD_GALAXY)),
        "seconds": outcome.seconds,
        "parameters": outcome.clustering.parameters,
    }


def _joined(results: Sequence[_Result], order: Ints, groups: Column) -> tuple[Clustering, Summary]:
    """`order` takes the groups' galaxies, one group after another, to the catalog's order."""
    parts = [result.clustering for result in results]
    found = side_by_side(parts).of_galaxies(order)
    found = replace(
        found,
        cluster_columns=[*found.cluster_columns, origins([part.cluster_columns for part in parts], groups)],
        tables={
            name: [origins([part.tables[name] for part in parts], groups), *table]
            for name, table in found.tables.items()
        },
        notes=counted_notes([part.notes for part in parts], "groups"),
    ).ranked()
    ids, *columns = found.cluster_columns
    separations = np.concatenate([result.separations for result in results])[order]
    return found, Summary([ids.holding(np.arange(found.n_clusters)), *columns], separations)
