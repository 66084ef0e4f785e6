"""A halo's dispersion is that within its R200c, which the dispersion in turn gives."""

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.report.grouped import Grouped
from cluster_cli.report.kinematics import Kinematics, kinematics
from cluster_cli.sky.cosmology import Cosmology
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.haloes import Haloes
from cluster_cli.sky.sphere import separation

# The innermost redshifts always count. With fewer, a dispersion that is low by chance would shrink its own aperture.
_INNERMOST = 10
_STEPS = 3


def virial_degrees(dispersion: Floats, z: Floats, cosmology: Cosmology) -> Floats:
    """R200c on the sky; NaN with no dispersion or no distance."""
    haloes, z = Haloes(cosmology), np.where(z > 0, z, np.nan)
    return haloes.radius(haloes.dynamical_mass(dispersion, z, "200c"), z, "200c") / cosmology.mpc_per_degree(z)


def within_r200(
    galaxies: SkyField, places: Grouped, centres: Floats, whole: Kinematics, photometric: bool
) -> Kinematics:
    """`whole` is of all the members, which are at these `places` among the galaxies. `centres` are unit vectors."""
    is_rich = (whole.n_z > _INNERMOST) & np.isfinite(whole.sigma_v)
    if galaxies.z is None or not is_rich.any():
        return whole
    rich = Grouped(places.values[places.spread(is_rich)], places.counts[is_rich])
    rich = rich.where(np.isfinite(galaxies.z[rich.values]))
    radii = separation(galaxies.positions(galaxies.points[rich.values]), rich.spread(centres[is_rich].T).T)
    least = rich.sorting(radii.copy()).values[rich.bounds[:-1] + _INNERMOST - 1]

    motions = Kinematics._make(values.copy() for values in whole)
    for _ in range(_STEPS):
        r200 = virial_degrees(motions.sigma_v[is_rich], motions.z[is_rich], galaxies.cosmology)
        is_beyond = radii > rich.spread(np.maximum(r200, least))
        inner = kinematics(galaxies.z, galaxies.z_err, rich.where(~is_beyond), photometric)
        for values, own in zip(motions, inner, strict=True):
            values[is_rich] = np.where(np.isfinite(inner.sigma_v), own, values[is_rich])
    return motions
