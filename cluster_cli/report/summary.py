"""One row a cluster, in one schema for every method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cluster_cli.arrays import Floats
from cluster_cli.catalog.schema import Column, Columns, by_name
from cluster_cli.kernels.threads import map_chunks, thread_map
from cluster_cli.methods.clustering import Clustering, cluster_means
from cluster_cli.report.grouped import Grouped
from cluster_cli.report.measures import BATCH, MEASURES, Clusters
from cluster_cli.sky.field import Field, SkyField
from cluster_cli.sky.outline import Outline
from cluster_cli.sky.rounding import Z_SPREAD
from cluster_cli.sky.sphere import normalised


@dataclass(frozen=True)
class Summary:
    columns: Columns
    separations: Floats  # each galaxy's distance from its cluster's centre; NaN in the field


def summarise(
    field: Field, clustering: Clustering, photometric: bool = False, outline: Outline | None = None
) -> Summary:
    """`photometric` and `outline` are the whole survey's, where `field` is only a part of it."""
    labels, n_clusters, given = clustering.labels, clustering.n_labels, clustering.centres
    members, separations = Grouped.rows_of(labels, n_clusters), np.full(len(labels), np.nan)
    extra = [column for column in clustering.cluster_columns if column.name not in MEASURES]
    if isinstance(field, SkyField):
        centres = _mean_directions(field, members) if given is None else field.positions(given)
        outline = outline or outline_for(clustering, field, len(labels), len(members.values))
    else:
        centres = cluster_means(field.points, labels) if given is None else given
        extra += [
            Column(f"CENTRE_{name}", column, description="The centre, in this column's own unit")
            for name, column in zip(field.names, field.positions(centres).T, strict=True)
        ]

    def measure_batch(batch: slice) -> dict[str, NDArray[Any]]:
        """A few clusters at a time, so that temporaries stay small and threads can share the work."""
        ids, described = np.arange(batch.start, batch.stop), clustering.described_by(batch)
        own = members.of_clusters(batch)
        some = Clusters(field, own, ids, centres[batch], outline, photometric, described, separations)
        if Z_SPREAD in field.columns:  # The median of rounded redshifts would lie on their grid, with no error.
            spread = replace(some, galaxies=field.with_columns(z=field.columns[Z_SPREAD]), _known={})
            some = replace(some, _known={MEASURES[name].of: spread[name] for name in ("Z", "Z_ERR")})
        return {name: some[name] for name, measure in MEASURES.items() if measure.suits(field)}

    batches, columns = thread_map(measure_batch, members.batches(BATCH)), []
    for name, measure in MEASURES.items():
        if measure.suits(field):
            values = np.concatenate([batch.pop(name) for batch in batches])
        else:
            values = np.broadcast_to(measure.blank, n_clusters)
        columns.append(measure.column(name, values, field.is_sky))
    return Summary(_with_carried([*columns, *extra], clustering.carried), separations)


def _mean_directions(field: SkyField, members: Grouped) -> Floats:
    """A batch at a time, since the vectors of all the galaxies would take more memory than their points."""

    def of_batch(batch: slice) -> Floats:
        own = members.of_clusters(batch)

        def add(start: int, stop: int) -> Floats:
            piece = own.between(start, stop)
            vectors = field.positions(field.points.take(piece.values, axis=0))
            owners = piece.spread(np.arange(len(own.counts)))
            return np.array([np.bincount(owners, axis, len(own.counts)) for axis in vectors.T])

        return sum(map_chunks(add, len(own.values), BATCH), np.zeros((3, len(own.counts))))

    sums = np.hstack(thread_map(of_batch, members.batches(BATCH)))
    return normalised(np.column_stack([*sums / np.maximum(members.counts, 1)]))


def _with_carried(ours: Columns, carried: Columns) -> Columns:
    """A name that is in use, in any letter case, gets a suffix: RA_TARGET."""
    columns, taken = [*ours], {column.name.lower() for column in ours}
    for column in carried:
        name = column.name
        while name.lower() in taken:
            name += "_TARGET"
        taken.add(name.lower())
        columns.append(replace(column, name=name))
    return columns


def outline_for(clustering: Clustering, sample: SkyField, n_galaxies: int, n_members: int) -> Outline:
    """Gaps are not sought where nothing would be measured by them."""
    needs_gaps = n_members and "COVERAGE" not in by_name(clustering.cluster_columns)
    return Outline.of(sample, n_galaxies, 1 - n_members / n_galaxies if needs_gaps else 0)


def redshift_notes(photometric: bool) -> tuple[str, ...]:
    note = "The redshifts look photometric, which hides velocities, so SIGMA_V is blank unless members have spectra."
    return (note,) * photometric


def joined_shares(summaries: Sequence[Columns]) -> Columns:
    """The one row of a cluster that was measured in shares. A method's own columns are alike in them all."""
    return [
        first.holding(np.array([MEASURES[first.name].join(np.hstack([one.values for one in (first, *others)]))]))
        if first.name in MEASURES
        else first
        for first, *others in zip(*summaries, strict=True)
    ]
