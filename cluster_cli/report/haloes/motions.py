"""A halo's dispersion is that within its R200c, which the dispersion in turn gives."""

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.report.grouped import Grouped
from cluster_cli.report.kinematics import Kinematics, kinematics
from cluster_cli.sky.cosmology import LIGHT_SPEED, Cosmology
from cluster_cli.sky.cylinders import Cylinders
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.haloes import Haloes
from cluster_cli.sky.sphere import separation

_FEWEST = 10  # redshifts: with fewer, a dispersion that is low by chance would shrink its own aperture
_WINDOW = 3.5  # dispersions: a cut at 3 would take 1.5% off, and twice that from rounded redshifts
_ROOM_TO_GROW = 1.5
_MARGIN = 1.001  # so that rounding does not lose the farthest member
_STEPS = 4


def aperture(dispersion: Floats, z: Floats, cosmology: Cosmology) -> tuple[Floats, Floats]:
    """R200c in degrees, which is NaN with no distance, and the half-length in redshift."""
    haloes, half_length, z = Haloes(cosmology), _WINDOW * dispersion / LIGHT_SPEED * (1 + z), np.where(z > 0, z, np.nan)
    mpc = haloes.radius(haloes.dynamical_mass(dispersion, z, "200c"), z, "200c")
    return mpc / cosmology.mpc_per_degree(z), half_length


def within_r200(
    galaxies: SkyField,
    members: Grouped,
    centres: Floats,
    whole: Kinematics,
    photometric: bool,
    others: Cylinders | None,
) -> Kinematics:
    """`whole` is of the `members`, which are places among the galaxies. `centres` are unit vectors.

    Given the `others`, all in the aperture count, since a model leaves a cluster's fastest galaxies to other haloes.
    Those beyond the farthest member do not: there is only field there.
    """
    is_rich = (whole.n_z >= _FEWEST) & np.isfinite(whole.sigma_v) & (whole.z > 0)
    if not is_rich.any():
        return whole
    centres, z, cosmology = centres[is_rich], whole.z[is_rich], galaxies.cosmology
    near = Grouped(members.values[members.spread(is_rich)], members.counts[is_rich])
    radii = _radii(galaxies, near, centres)
    if others:
        degrees, half_lengths = aperture(_ROOM_TO_GROW * whole.sigma_v[is_rich], z, cosmology)
        degrees = np.minimum(degrees, _MARGIN * np.maximum.reduceat(radii, near.bounds[:-1]))
        galaxies, near = others.field, Grouped(*others.around(centres, degrees, z, half_lengths))
        radii = _radii(galaxies, near, centres)
    assert galaxies.z is not None
    steps = np.abs(galaxies.z[near.values] - near.spread(z))

    motions = Kinematics._make(values.copy() for values in whole)
    for _ in range(_STEPS):
        degrees, half_lengths = map(near.spread, aperture(motions.sigma_v[is_rich], z, cosmology))
        inner = kinematics(
            galaxies.z, galaxies.z_err, near.where((radii < degrees) & (steps < half_lengths)), photometric
        )
        is_measured = (inner.n_z >= _FEWEST) & np.isfinite(inner.sigma_v)
        for values, own in zip(motions, inner, strict=True):
            values[is_rich] = np.where(is_measured, own, values[is_rich])
    return motions


def _radii(galaxies: SkyField, near: Grouped, centres: Floats) -> Floats:
    return separation(galaxies.positions(galaxies.points.take(near.values, axis=0)), near.spread(centres.T).T)
