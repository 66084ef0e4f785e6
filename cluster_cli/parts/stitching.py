"""The one way in which the parts' answers become a catalog's.

A part speaks only for its own galaxies. A cluster that it sees is tied to what its margin's members belong to at
home: the surest member if there are memberships, or else every one. Clusters of the same identity are one, and have
no other ties. A joined cluster is described by the part that holds most of it. A side table with a column ROW gives
each galaxy's rows from its own part; one with only ID_CLUSTER gives each cluster's from the part that describes it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cluster_cli.arrays import Bools, Ints, best_of_each
from cluster_cli.catalog.schema import FIELD_GALAXY, ID_CLUSTER, ROW, Column, Columns, by_name
from cluster_cli.kernels.components import connected_components
from cluster_cli.methods.clustering import PER_CLUSTER, Clustering
from cluster_cli.parts.tables import stacked
from cluster_cli.sky.field import Field


@dataclass(frozen=True)
class Share:
    """What a part says of its own galaxies."""

    clustering: Clustering  # of those galaxies, and of the clusters that concern them
    kept: Ints  # the labels that those clusters had
    tie_labels: Ints
    tie_galaxies: Ints  # places in the part's field, all of them in the margin

    @classmethod
    def of(cls, found: Clustering, field: Field, n_own: int, min_members: int = 1) -> "Share":
        """The first `n_own` galaxies are the part's own. A cluster with fewer than `min_members` is kept if tied."""
        found = _with_rows(found, ROW, lambda rows: np.isin(rows, field.catalog_rows(np.arange(n_own))))
        sizes = np.bincount(found.labels[:n_own] - FIELD_GALAXY, minlength=found.n_labels + 1)[1:]
        is_concerned = np.append(sizes > 0, False)
        for table in map(by_name, found.tables.values()):
            if ROW.name in table and ID_CLUSTER.name in table:
                is_concerned[table[ID_CLUSTER.name]] = True

        ties = np.arange(n_own, len(found.labels))
        if found.membership is not None:
            ties = best_of_each(found.labels, found.membership)
        ties = ties[(ties >= n_own) & (is_concerned & is_local(found))[found.labels[ties]]]
        is_kept = is_concerned[:-1] & ((sizes >= min_members) | (sizes == 0))
        is_kept[found.labels[ties]] = True
        kept = np.flatnonzero(is_kept)
        own = _describing(found, kept).keeping(kept).of_galaxies(slice(n_own))
        return cls(own, kept, np.searchsorted(kept, found.labels[ties]), ties)


def is_local(found: Clustering) -> Bools:
    """By label, with the field's last: whether it is a cluster that has no identity."""
    return np.append(np.ones(found.n_labels, bool) if found.identities is None else found.identities < 0, False)


def side_by_side(parts: Sequence[Clustering]) -> Clustering:
    """One after another, with labels that run on. The parameters are those on which all agree."""
    counts = [part.n_labels for part in parts]
    parts = [
        part.relabelled(np.append(np.arange(last - count, last), FIELD_GALAXY))
        for part, count, last in zip(parts, counts, np.cumsum(counts).tolist(), strict=True)
    ]

    def arrays(name: str) -> Any:
        every = [getattr(part, name) for part in parts]
        return None if any(values is None for values in every) else np.concatenate(every)

    def tables(kind: str) -> dict[str, Columns]:
        every = [getattr(part, kind) for part in parts]
        return {name: stacked([own[name] for own in every]) for name in every[0] if all(name in own for own in every)}

    return Clustering(
        **{name: arrays(name) for name in ("labels", "membership", *PER_CLUSTER)},
        galaxy_columns=stacked([part.galaxy_columns for part in parts if part.galaxy_columns]),
        cluster_columns=stacked([part.cluster_columns for part in parts if part.cluster_columns]),
        galaxy_tables=tables("galaxy_tables"),
        tables=tables("tables"),
        parameters={
            key: value
            for key, value in parts[0].parameters.items()
            if all(part.parameters.get(key) == value for part in parts)
        },
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
    )


def stitched(found: Clustering, sizes: Ints, ties: Ints) -> Clustering:
    """`found` has the parts' clusters `side_by_side`, with these `sizes`. `ties` are pairs of its labels."""
    if found.identities is not None:
        known = np.flatnonzero(found.identities >= 0)
        _, firsts, same = np.unique(found.identities[known], return_index=True, return_inverse=True)
        ties = np.vstack([ties, np.column_stack([known, known[firsts[same]]])])
        sizes = sizes + (found.identities >= 0) * (sizes.max(initial=0) + 1)  # No piece describes one of these.
    clusters = connected_components(len(sizes), ties)
    if found.descriptions or found.tables:
        largest = best_of_each(clusters, sizes)
        found = _describing(found, largest).described_by(largest)
    return found.relabelled(np.append(clusters, FIELD_GALAXY))


def _describing(found: Clustering, labels: Ints) -> Clustering:
    """Its tables of clusters have only the rows of these."""
    return _with_rows(found, ID_CLUSTER, lambda own: np.isin(own, labels))


def _with_rows(found: Clustering, key: Column, is_kept: Callable[[NDArray[Any]], Bools]) -> Clustering:
    """Filters the side tables that go by this key: ROW where they have it, and else ID_CLUSTER."""
    tables = dict(found.tables)
    for name, table in found.tables.items():
        values = by_name(table)
        if key.name in values and (key is ROW or ROW.name not in values):
            rows = is_kept(values[key.name])
            tables[name] = [column.holding(column.values[rows]) for column in table]
    return replace(found, tables=tables)
