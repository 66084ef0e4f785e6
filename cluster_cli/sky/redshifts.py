"""The line-of-sight coordinate: ln(1 + z), scaled so that a cluster is about as long in it as it is wide."""

from dataclasses import replace

import numpy as np

from cluster_cli.arrays import Floats, spread_rows
from cluster_cli.kernels.neighbours import nearest
from cluster_cli.kernels.tree import build_tree
from cluster_cli.sky.cosmology import LIGHT_SPEED
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.patches import in_patches

_SAMPLE = 4000
_PATCH_GALAXIES = 100_000
_NEIGHBOURS = 64
_CLOSEST = 4
_LEAST_DISPERSION = 100.0  # km/s, that of the poorest groups
_WIDEST_CLUSTER = 0.5  # Mpc along one axis; pairs correlated beyond that trace walls and filaments
# The median separation of two points from one Gaussian, in standard deviations.
_MEDIAN_PAIR_1D, _MEDIAN_PAIR_2D = 0.954, 1.665


def with_line_of_sight(field: SkyField, scale: float | None = None) -> SkyField:
    """Add the coordinate `scale` ln(1 + z) to a field whose galaxies all have redshifts."""
    assert field.z is not None
    scale = scale or line_of_sight_scale(field)
    return replace(field, points=np.column_stack([field.points, scale * np.log1p(field.z)]), line_of_sight_scale=scale)


def line_of_sight_scale(field: SkyField) -> float:
    """Degrees per unit of ln(1 + z): a typical cluster's width on the sky over its scatter in redshift.

    Both are read from the pairs of neighbours on the sky that agree in redshift more often than chance
    pairs do, so velocity dispersions and photometric errors are treated alike.
    """
    assert field.z is not None
    separations, near, chance = _pairs(field.points, np.log1p(field.z))
    scatter = max(_scatter(near[:, :_CLOSEST][separations[:, :_CLOSEST] > 0], chance), _LEAST_DISPERSION / LIGHT_SPEED)
    if field.z_err is not None and np.any(field.z_err > 0):
        scatter = max(scatter, float(np.median((field.z_err / (1 + field.z))[field.z_err > 0])))

    widest = _WIDEST_CLUSTER / float(field.cosmology.mpc_per_degree(max(float(np.median(field.z)), 1e-4)))
    order = np.argsort(separations, axis=None)
    excess = np.cumsum((near.ravel()[order] < 3 * scatter) - 0.999 * np.mean(chance < 3 * scatter))
    width = separations.ravel()[order][np.argmax(excess >= excess.max() / 2)] / _MEDIAN_PAIR_2D if len(order) else 0
    return float(min(width or widest, widest) / scatter)


def one_per_cluster(points: Floats, z: Floats) -> bool:
    """Whether most galaxies have exactly their neighbour's redshift, as in redMaPPer's member tables."""
    if not (known := np.isfinite(z)).all():
        points, z = points[known], z[known]
    rows = np.flatnonzero(in_patches(points, _PATCH_GALAXIES))[: 2 * _PATCH_GALAXIES]  # A pile may overfill them.
    points, z = points[rows], z[rows]
    if not 0 < 3 * len(np.unique(z)) <= len(z):
        return False
    tree, sample = build_tree(points), spread_rows(len(z), _SAMPLE)
    separations, found = nearest(tree, points[sample], _CLOSEST + 1)
    is_same = (z[tree.order[found]] == z[sample, None])[separations > 0]
    return bool(2 * np.count_nonzero(is_same) > len(is_same))


def _pairs(points: Floats, log_z: Floats) -> tuple[Floats, Floats, Floats]:
    """For some galaxies: the distances to their neighbours, the differences in `log_z`, and those of chance pairs."""
    tree = build_tree(points)
    sample = spread_rows(len(points), _SAMPLE)
    separations, rows = nearest(tree, points[sample], _NEIGHBOURS + 1)
    near = np.abs(log_z[tree.order[rows[:, 1:]]] - log_z[sample, None])
    first, second = np.random.default_rng(0).integers(len(log_z), size=(2, 4 * _SAMPLE))
    return separations[:, 1:], near, np.sort(np.abs(log_z[first] - log_z[second]))


def _scatter(near: Floats, chance: Floats) -> float:
    """The width of the narrow peak that `near` has on top of the broad distribution of `chance`."""
    near = np.sort(near)
    of_near = np.arange(1, len(near) + 1) / max(len(near), 1)
    of_chance = np.searchsorted(chance, near, side="right") / len(chance)
    lead = of_near - of_chance
    # No significant peak (Kolmogorov-Smirnov): a lone cluster, or some in line. Their own spread is all there is.
    if lead.max(initial=0) * np.sqrt(len(near) / 2) < 2:
        return float(np.quantile(chance, 0.25)) / _MEDIAN_PAIR_1D
    in_peak = lead.max() / (1 - of_chance[lead.argmax()])
    return float(near[np.argmax(of_near - (1 - in_peak) * of_chance >= in_peak / 2)]) / _MEDIAN_PAIR_1D
