"""Whether redshifts are too coarse for friends-of-friends."""

import numpy as np

from cluster_cli.arrays import spread_rows
from cluster_cli.kernels.neighbours import nearest
from cluster_cli.kernels.tree import build_tree
from cluster_cli.methods.fof.constants import GROUP_SPEED, PAIR_NEIGHBOURS, PAIR_SAMPLE, WORST_ERROR
from cluster_cli.sky.cosmology import LIGHT_SPEED
from cluster_cli.sky.field import SkyField


def looks_photometric(field: SkyField) -> bool:
    """By the stated errors, or else because neighbours on the sky agree in redshift, but only loosely."""
    assert field.z is not None
    if field.z_err is not None and np.any(stated := field.z_err > 0):
        return bool(np.median(field.z_err[stated] / (1 + field.z[stated])) * LIGHT_SPEED > WORST_ERROR)
    tree = build_tree(field.points)
    speeds = LIGHT_SPEED * np.log1p(field.z)
    sample = spread_rows(len(speeds), PAIR_SAMPLE)
    neighbours = nearest(tree, tree.points[sample], PAIR_NEIGHBOURS + 1)[1][:, 1:]
    chance = np.random.default_rng(0).integers(len(speeds), size=neighbours.shape)
    near, by_chance = (
        np.histogram(np.abs(speeds[tree.order[rows]] - speeds[tree.order[sample], None]), 2, (0, 2 * GROUP_SPEED))[0]
        for rows in (neighbours, chance)
    )
    close, loose = near - by_chance
    return bool(loose > 4 * np.sqrt(near[1] + by_chance[1]) and close < 2 * loose)
