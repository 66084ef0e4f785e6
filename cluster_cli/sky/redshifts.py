"""The scatter in redshift among neighbours, and the line-of-sight coordinate that makes a cluster round."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cluster_cli.arrays import Floats, Ints, spread_rows
from cluster_cli.kernels.neighbours import nearest
from cluster_cli.kernels.tree import build_tree
from cluster_cli.sky.cosmology import LIGHT_SPEED
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.patches import in_patches

PATCH_GALAXIES = 100_000
_SAMPLE = 4000
_NEIGHBOURS = 64
CLOSEST = 4
_LEAST_DISPERSION = 100.0  # km/s, that of the poorest groups
_WIDEST_CLUSTER = 0.5  # Mpc along one axis; pairs correlated beyond that trace walls and filaments
# The median separation of two points from one Gaussian, in standard deviations.
_MEDIAN_PAIR_1D, _MEDIAN_PAIR_2D = 0.954, 1.665


@dataclass(frozen=True)
class Pairs:
    """Some galaxies, a row each, and their neighbours on the sky, nearest first."""

    rows: Ints | slice
    separations: Floats
    near: Floats  # the differences in ln(1 + z)
    chance: Floats  # those of any two galaxies, sorted

    @classmethod
    def of(cls, points: Floats, log_z: Floats, neighbours: int = _NEIGHBOURS, most: int = _SAMPLE) -> "Pairs":
        tree = build_tree(points)
        sample = spread_rows(len(points), most)
        separations, rows = nearest(tree, points[sample], neighbours + 1)
        near = np.abs(log_z[tree.order[rows[:, 1:]]] - log_z[sample, None])
        first, second = np.random.default_rng(0).integers(len(log_z), size=(2, 4 * _SAMPLE))
        return cls(sample, separations[:, 1:], near, np.sort(np.abs(log_z[first] - log_z[second])))

    @cached_property
    def peak(self) -> float | None:
        """The median of the narrow peak that the closest pairs have on top of chance, if it is significant."""
        near = np.sort(self.near[:, :CLOSEST][self.separations[:, :CLOSEST] > 0])
        of_near = np.arange(1, len(near) + 1) / max(len(near), 1)
        of_chance = np.searchsorted(self.chance, near, side="right") / len(self.chance)
        lead = of_near - of_chance
        if lead.max(initial=0) * np.sqrt(len(near) / 2) < 2:  # Kolmogorov-Smirnov
            return None
        in_peak = lead.max() / (1 - of_chance[lead.argmax()])
        return float(near[np.argmax(of_near - (1 - in_peak) * of_chance >= in_peak / 2)])

    @property
    def scatter(self) -> float:
        """With no peak, as in a lone cluster or some in line, the redshifts' own spread is all there is."""
        typical = float(np.quantile(self.chance, 0.25)) if self.peak is None else self.peak
        return max(typical / _MEDIAN_PAIR_1D, _LEAST_DISPERSION / LIGHT_SPEED)


def redshift_scatter(points: Floats, log_z: Floats) -> float:
    """The typical scatter in ln(1 + z) among neighbours. `points` may be unit vectors; blanks are left out."""
    return Pairs.of(*neighbourhoods(points, log_z), CLOSEST).scatter


def neighbourhoods(points: Floats, z: Floats) -> tuple[Floats, Floats]:
    """Some of the galaxies that have redshifts, with all their neighbours."""
    if not (known := np.isfinite(z)).all():
        points, z = points[known], z[known]
    rows = np.flatnonzero(in_patches(points, PATCH_GALAXIES))[: 2 * PATCH_GALAXIES]  # A pile may overfill them.
    return points[rows], z[rows]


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
    pairs = Pairs.of(field.points, np.log1p(field.z))
    separations, scatter = pairs.separations, pairs.scatter
    if field.z_err is not None and np.any(field.z_err > 0):
        scatter = max(scatter, float(np.median((field.z_err / (1 + field.z))[field.z_err > 0])))

    widest = _WIDEST_CLUSTER / float(field.cosmology.mpc_per_degree(max(float(np.median(field.z)), 1e-4)))
    order = np.argsort(separations, axis=None)
    excess = np.cumsum((pairs.near.ravel()[order] < 3 * scatter) - 0.999 * np.mean(pairs.chance < 3 * scatter))
    width = separations.ravel()[order][np.argmax(excess >= excess.max() / 2)] / _MEDIAN_PAIR_2D if len(order) else 0
    return float(min(width or widest, widest) / scatter)


def one_per_cluster(points: Floats, z: Floats) -> bool:
    """Whether most galaxies have exactly their neighbour's redshift, as in redMaPPer's member tables."""
    points, z = neighbourhoods(points, z)
    if not 0 < 3 * len(np.unique(z)) <= len(z):
        return False
    tree, sample = build_tree(points), spread_rows(len(z), _SAMPLE)
    separations, found = nearest(tree, points[sample], CLOSEST + 1)
    is_same = (z[tree.order[found]] == z[sample, None])[separations > 0]
    return bool(2 * np.count_nonzero(is_same) > len(is_same))
