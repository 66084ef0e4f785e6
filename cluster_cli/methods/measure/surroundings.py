"""The galaxies that have a say in the targets, and the targets at which the survey looked."""

import numpy as np

from cluster_cli.arrays import Bools, Floats
from cluster_cli.kernels.neighbours import nearest
from cluster_cli.kernels.tree import build_tree
from cluster_cli.methods.find.giants import Giants
from cluster_cli.methods.find.population import Population
from cluster_cli.methods.find.records import vectors_of
from cluster_cli.methods.measure.constants import EMPTY_GALAXIES
from cluster_cli.methods.measure.hosts import Places
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.sphere import chord
from cluster_cli.sky.window import padded


def around(vectors: Floats, places: Places, population: Population, giants: Giants | None) -> Bools:
    """Which galaxies lie within the model's margin of a target, or in a giant that reaches one."""
    margin = float(chord(population.margin))
    is_near = _distances(places.vectors, vectors, 2 * margin) < margin
    if giants:
        reaches = giants.population.prior.reach * giants.haloes["radius"] * giants.haloes["stretch"]
        for centre, reach in zip(vectors_of(giants.haloes), reaches, strict=True):
            if np.linalg.norm(places.vectors - centre, axis=1).min() < reach:
                is_near |= vectors @ centre > np.cos(reach)
    return is_near


def observed(field: SkyField, places: Places, population: Population) -> Bools:
    """By any mask, by the galaxies nearby, and by the range of their redshifts."""
    is_seen = population.objects * np.pi * _distances(field.vectors, places.vectors) ** 2 < EMPTY_GALAXIES
    if field.mask is not None:
        is_seen &= field.mask(places.vectors) > 0
    if population.has_redshifts and field.z is not None:
        low, high = np.log1p([np.nanmin(field.z), np.nanmax(field.z)])
        is_seen &= ~((places.log_z < low - places.error) | (places.log_z > high + places.error))
    return is_seen


def _distances(to: Floats, vectors: Floats, within: float = np.inf) -> Floats:
    """From each of the unit `vectors` to the nearest of the others."""
    return nearest(build_tree(padded(to), overwrite=True), padded(vectors), 1, within)[0][:, 0]
