"""A colour for each cluster, such that neighbours differ."""

import numpy as np

from cluster_cli.arrays import Floats, Ints, spread_rows
from cluster_cli.kernels.neighbours import nearest
from cluster_cli.kernels.tree import build_tree
from cluster_cli.report.view import View, table_positions
from cluster_cli.sky.field import SkyField

PALETTE = (
    *("#1f77c4", "#f28e1c", "#1a9e5c", "#d62f2f", "#8e5bc8"),
    *("#19bfd3", "#ee7ac0", "#8c5a2b", "#b0bb1e", "#232f7e"),
)
# More clusters than this are too small on a page for a clash to show.
_MOST_CLUSTERS = 5000
_MOST_MEMBERS = 20_000


def cluster_colours(view: View) -> Ints:
    """Places in the palette. Each cluster in turn takes the colour that its neighbours have least of."""
    colours = np.arange(view.n_clusters) % len(PALETTE)
    if view.n_clusters <= len(PALETTE):
        return colours
    field, centres = view.field, table_positions(view.field, view.summary)
    members = np.flatnonzero(view.labels >= 0)
    members = members[spread_rows(len(members), _MOST_MEMBERS)]
    if isinstance(field, SkyField):
        places, centres = field.points[members, : field.projection.dimensions], field.projection.project(centres)
    else:
        spread = np.ptp(field.points[members, :2], axis=0) + np.finfo(float).tiny
        places = field.points[members, :2] / spread
        centres = ((centres - field.offset) / field.scale)[:, :2] / spread

    # The richest, and those that a close-up of the richest shows.
    by_distance = np.argsort(np.sum((centres - centres[0]) ** 2, axis=1), kind="stable")
    chosen = np.union1d(np.arange(view.n_clusters)[:_MOST_CLUSTERS], by_distance[:_MOST_CLUSTERS])
    links = [_links(centres[chosen], chosen, 12), _links(places, view.labels[members], 4)]
    one, other, weight = (np.concatenate(parts) for parts in zip(*links, strict=True))
    earlier, later = np.minimum(one, other), np.maximum(one, other)
    order = np.argsort(later, kind="stable")
    bounds = np.searchsorted(later[order], [chosen, chosen + 1])
    for cluster, start, stop in zip(chosen, *bounds, strict=True):
        own = order[start:stop]
        clash = np.bincount(colours[earlier[own]], weight[own], minlength=len(PALETTE))
        if clash[colours[cluster]] > 0:
            colours[cluster] = np.argmin(clash)
    return colours


def _links(places: Floats, labels: Ints, count: int) -> tuple[Ints, Ints, Floats]:
    """Pairs of clusters that have places among each other's `count` nearest; nearer ones weigh more."""
    tree = build_tree(places)
    labels = labels[tree.order]
    others = labels[nearest(tree, tree.points, count + 1)[1]]
    row, rank = np.nonzero(others != labels[:, None])
    return labels[row], others[row, rank], np.exp2(-rank, dtype=float)
