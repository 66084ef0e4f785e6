"""The galaxies that have a say in the targets, and the targets at which the survey looked."""

import numpy as np

from cluster_cli.arrays import Bools, Floats
from cluster_cli.kernels.neighbours import nearest
from cluster_cli.kernels.tree import build_tree
from cluster_cli.methods.find.constants import NEAREST_REDSHIFT
from cluster_cli.methods.find.giants import Giants
from cluster_cli.methods.find.population import Population
from cluster_cli.methods.find.records import vectors_of
from cluster_cli.methods.measure.constants import DISC_MPC, DISC_OBJECTS, EMPTY_GALAXIES
from cluster_cli.methods.measure.hosts import Places
from cluster_cli.sky.cosmology import Cosmology
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.sphere import chord
from cluster_cli.sky.window import padded


def around(
    vectors: Floats, places: Places, population: Population, giants: Giants | None, cosmology: Cosmology
) -> Bools:
    """Which galaxies lie in a disc around a target, or in a giant that reaches one."""
    z = np.maximum(np.expm1(np.nan_to_num(places.log_z)), NEAREST_REDSHIFT)
    radii = chord(np.minimum(DISC_MPC / cosmology.mpc_per_degree(z), population.margin))
    radii = np.maximum(radii, np.sqrt(DISC_OBJECTS / (np.pi * population.objects)))
    # Each centre is lifted into a fourth dimension, so that a ball of one size cuts the sky in its own disc.
    widest = float(radii.max())
    lifted = build_tree(np.column_stack([places.vectors, np.sqrt(widest**2 - radii**2)]))
    is_near = nearest(lifted, padded(vectors), 1, 1.01 * widest)[0][:, 0] < widest
    if giants:
        reaches = giants.population.prior.reach * giants.haloes["radius"] * giants.haloes["stretch"]
        for centre, reach in zip(vectors_of(giants.haloes), reaches, strict=True):
            if np.linalg.norm(places.vectors - centre, axis=1).min() < reach:
                is_near |= vectors @ centre > np.cos(reach)
    return is_near


def observed(field: SkyField, places: Places, population: Population) -> Bools:
    """By any mask, by the galaxies nearby, and by the range of their redshifts."""
    voids = nearest(build_tree(padded(field.vectors), overwrite=True), padded(places.vectors), 1)[0][:, 0]
    is_seen = population.objects * np.pi * voids**2 < EMPTY_GALAXIES
    if field.mask is not None:
        is_seen &= field.mask(places.vectors) > 0
    if population.has_redshifts and field.z is not None:
        low, high = np.log1p([np.nanmin(field.z), np.nanmax(field.z)])
        is_seen &= ~((places.log_z < low - places.error) | (places.log_z > high + places.error))
    return is_seen
