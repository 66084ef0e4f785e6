"""--use-z: any method that sees only points, run with redshift as one more coordinate."""

from dataclasses import replace
from typing import cast

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.catalog.schema import FIELD_GALAXY
from cluster_cli.errors import ClusterError
from cluster_cli.kernels.neighbours import nearest
from cluster_cli.kernels.tree import build_tree
from cluster_cli.methods.base import Method
from cluster_cli.methods.clustering import Clustering
from cluster_cli.sky.field import Field, SkyField
from cluster_cli.sky.order import canonical_order
from cluster_cli.sky.redshifts import line_of_sight_scale, with_line_of_sight

_NEIGHBOURHOOD = 6


def add_line_of_sight(field: Field) -> Field:
    """With a line-of-sight coordinate, if it has none yet and every galaxy has a redshift."""
    if field.line_of_sight_scale is None and field.z is not None and np.isfinite(field.z).all():
        return with_line_of_sight(cast(SkyField, field), canonical_scale(cast(SkyField, field)))
    return field


def canonical_scale(field: SkyField) -> float:
    """The line-of-sight scale, whatever the order of the rows."""
    return line_of_sight_scale(field.take(canonical_order(np.column_stack([field.points, cast(Floats, field.z)]))))


def drop_line_of_sight(field: Field) -> Field:
    if field.line_of_sight_scale is None:
        return field
    return replace(field, points=field.points[:, :-1].copy(), line_of_sight_scale=None)


def with_scale(clustering: Clustering, scale: float | None) -> Clustering:
    """Stored records know the line-of-sight scale by this name."""
    return replace(clustering, parameters={**clustering.parameters, "depth_scale": scale}) if scale else clustering


def fit_with_redshifts(method: Method, field: Field, seed: int) -> Clustering:
    """Cluster the galaxies that have redshifts, then place the others by position."""
    if field.z is None or not np.isfinite(field.z).any():
        raise ClusterError("--use-z needs redshifts and there are none; name their column with --z or --cz")
    known = np.isfinite(field.z)
    measured = add_line_of_sight(field if known.all() else field.take(known))
    clustering = with_scale(method.fit(measured, seed), measured.line_of_sight_scale)
    if known.all():
        return clustering

    order = canonical_order(measured.points)  # Of two neighbours that are as near, the first is taken.
    adopted = _neighbours_labels(field.points[known][order], clustering.labels[order], field.points[~known])
    clustering = clustering.among(known, FIELD_GALAXY)
    clustering.labels[~known] = adopted
    note = f"{len(adopted):,} galaxies have no redshift and were placed by position alone."
    return replace(clustering, notes=(*clustering.notes, note)).ranked()


def _neighbours_labels(placed: Floats, labels: Ints, unplaced: Floats) -> Ints:
    """The label of the nearest placed galaxy. Where there is a field, an outlier goes to that instead."""
    tree = build_tree(placed)
    distances, found = nearest(tree, unplaced, 1)
    rows = found[:, 0]
    adopted = labels[tree.order[rows]]
    if np.any(labels == FIELD_GALAXY):
        adopted[distances[:, 0] > nearest(tree, tree.points[rows], _NEIGHBOURHOOD)[0][:, -1]] = FIELD_GALAXY
    return np.asarray(adopted)
