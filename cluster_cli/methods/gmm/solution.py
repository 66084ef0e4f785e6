"""A fitted mixture as clusters: who belongs where, and the tables that describe it."""

from dataclasses import dataclass, replace

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints
from cluster_cli.catalog.schema import FIELD_GALAXY, ID_CLUSTER, Column, Columns
from cluster_cli.kernels.tree import Tree
from cluster_cli.methods.clustering import Clustering, position_columns
from cluster_cli.methods.gmm.constants import POOLED
from cluster_cli.methods.gmm.em import MixtureFit
from cluster_cli.methods.gmm.expectation import Shares, map_shares
from cluster_cli.methods.gmm.mixture import Space
from cluster_cli.methods.gmm.modes import Modes
from cluster_cli.sky.field import Field, SkyField
from cluster_cli.sky.sphere import east_north


@dataclass(frozen=True)
class Solution:
    """Groups are the clusters before they are ranked: the components, or the modes if those are `merged`."""

    space: Space
    fit: MixtureFit
    collapsed: Bools
    modes: Modes
    merged: bool
    groups: Ints  # of each component

    def clustering(self, tree: Tree) -> Clustering:
        """The groups of any of the catalog's galaxies."""
        mixture, groups = self.fit.mixture, np.append(self.groups, FIELD_GALAXY)
        is_joined = np.append(np.bincount(self.groups)[self.groups] > 1, False)
        labels, (membership, uncertainty) = np.empty_like(tree.order), np.empty((2, len(tree.order)))

        def choose(shares: Shares) -> tuple[()]:
            candidates, chances = groups[shares.components], shares.responsibilities
            joined = np.unique(np.nonzero(is_joined[shares.components] & (chances > 0))[0])
            is_same = candidates[joined, :, None] == candidates[joined, None]
            chances[joined] = np.einsum("nab,nb->na", is_same, chances[joined])
            best = np.arange(len(chances)), chances.argmax(axis=1)
            labels[shares.rows], uncertainty[shares.rows] = candidates[best], np.maximum(1 - chances[best], 0)
            chances[candidates == FIELD_GALAXY] = 0
            membership[shares.rows] = np.minimum(chances[best[0], chances.argmax(axis=1)], 1)
            return ()

        exposure = self.space.log_exposure(tree.points)
        map_shares(choose, tree, mixture.gaussians, POOLED if is_joined.any() else 2, exposure=exposure)
        centres = self.modes.points if self.merged else mixture.gaussians.means[: mixture.k]
        weights = np.bincount(self.groups, mixture.weights[: mixture.k], len(centres))
        return Clustering(
            labels,
            centres,
            membership,
            degenerate=np.bincount(self.groups, self.collapsed, len(centres)) > 0,
            unconverged=np.full(len(centres), not self.fit.converged),
            galaxy_columns=[Column("UNCERTAINTY", uncertainty, "", "stat.probability", "Chance of another label")],
            cluster_columns=[_WEIGHT.holding(weights.astype(float))],
        )

    def numbering(self, ranked_groups: Ints) -> tuple[Ints, Ints]:
        """The components by cluster and then by falling weight, and each group's cluster (-1 if it has none)."""
        mixture = self.fit.mixture
        clusters = np.full(max(mixture.k, len(self.modes.points)), FIELD_GALAXY)
        clusters[ranked_groups] = np.arange(len(ranked_groups))
        own = clusters[self.groups]
        return np.lexsort((-mixture.weights[: mixture.k], own, own == FIELD_GALAXY)), clusters

    def tables(self, field: Field, ranked_groups: Ints) -> dict[str, Columns]:
        mixture, modes = self.fit.mixture, self.modes
        order, clusters = self.numbering(ranked_groups)
        means, reached = mixture.gaussians.means[order], modes.of_component[order]
        return {
            "components": [
                Column("COMPONENT", np.arange(mixture.k), "", "meta.id"),
                ID_CLUSTER.holding(clusters[self.groups[order]]),
                _MODE.holding(reached),
                _WEIGHT.holding(mixture.weights[order]),
                *_positions(field, means),
                *_ellipses(field, means, np.asarray(np.linalg.inv(mixture.gaussians.whitening[order]), float)),
            ],
            "modes": [
                _MODE.holding(np.arange(len(modes.points))),
                *_positions(field, modes.points),
                Column("LOG_DENSITY", modes.log_density, "", "stat.likelihood", "Without the background"),
                Column("N_COMPONENTS", np.bincount(reached, minlength=len(modes.points)), "", "meta.number"),
            ],
        }

    def responsibilities(self, tree: Tree) -> Floats:
        """A row for each component, and one for the background."""
        gaussians = self.fit.mixture.gaussians
        dense = np.zeros((len(gaussians.means), len(tree.points)))

        def spread(shares: Shares) -> tuple[()]:
            felt = np.nonzero(shares.responsibilities)
            dense[shares.components[felt], shares.rows[felt[0]]] = shares.responsibilities[felt]
            return ()

        map_shares(spread, tree, gaussians, len(dense), exposure=self.space.log_exposure(tree.points))
        return dense

    def responsibility_columns(self, responsibilities: Floats, ranked_groups: Ints) -> Columns:
        """Numbered as the components are in their table."""
        k = self.fit.mixture.k
        sources = [*self.numbering(ranked_groups)[0], *range(k, len(responsibilities))]
        return [
            Column(f"P_{name}", responsibilities[source], "", "stat.probability")
            for name, source in zip([*range(k), "FIELD"], sources, strict=False)
        ]


_WEIGHT = Column("WEIGHT", np.empty(0), "", "stat.weight", "Share of the mixture")
_MODE = Column("MODE", np.empty(0), "", "meta.id", "Peak of the density, highest first")


def _positions(field: Field, points: Floats) -> Columns:
    """A table's columns are named as in the summary, since one of them may well be PA or WEIGHT."""
    prefix = "" if field.is_sky else "CENTRE_"
    return [replace(column, name=prefix + column.name) for column in position_columns(field, points)]


def _ellipses(field: Field, means: Floats, spans: Floats) -> Columns:
    """The one-sigma ellipses on the sky or in the first two columns. Each covariance is span span'."""
    if isinstance(field, SkyField):
        projection = field.projection
        east, north = east_north(projection.vectors(means))
        compass = np.stack([north, east], axis=1) @ projection.frame[: projection.dimensions].T
        spans, angle_from = compass @ spans[:, : projection.dimensions], "east of north"
    else:
        spans, angle_from = np.eye(2, len(field.scale)) * field.scale @ spans, "from the first column's axis"
    variances, axes = np.linalg.eigh(spans @ spans.transpose(0, 2, 1))
    minor, major = np.sqrt(np.maximum(variances, 0)).T
    angles = np.degrees(np.arctan2(axes[:, 1, 1], axes[:, 0, 1])) % 180 % 180
    return [
        Column("SIGMA_MAJOR", major, field.length_unit, "phys.angSize.smajAxis"),
        Column("SIGMA_MINOR", minor, field.length_unit, "phys.angSize.sminAxis"),
        Column("PA", angles, "deg", "pos.posAng", f"Of the major axis, {angle_from}"),
    ]
