"""Each cluster's redshift and velocity dispersion."""

from typing import NamedTuple

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.report.grouped import Grouped
from cluster_cli.sky.cosmology import LIGHT_SPEED
from cluster_cli.sky.precision import is_photometric, is_spectroscopic

# A member this far from the cluster's median, in robust sigmas and in km/s both, is a chance projection.
_INTERLOPER_SIGMAS, _INTERLOPER_SPEED = 4.0, 3000.0
_SIGMA_PER_MAD = 1.4826
_ENOUGH_SPECTRA = 3
# No bound cluster is hotter, in km/s. A wider spread is photometric error or projection.
MAX_DISPERSION = 2500.0


class Kinematics(NamedTuple):
    n_z: Ints
    z: Floats
    z_scatter: Floats
    sigma_v: Floats
    sigma_v_err: Floats


def kinematics(z: Floats, z_err: Floats | None, rows: Grouped) -> Kinematics:
    """`rows` are each cluster's, in `z` and `z_err`."""
    if z_err is not None:
        rows = _most_precise(z[rows.values], z_err[rows.values], rows)
    members = _without_interlopers(rows.sorting(z[rows.values]))
    redshift, scatter = members.median(), members.gapper()
    rest_frame = LIGHT_SPEED / (1 + redshift)
    observed = scatter * rest_frame
    error = 0 if z_err is None else np.nan_to_num(rows.sorting(z_err[rows.values]).median()) * rest_frame
    is_measured = (observed > np.sqrt(2) * error) & (observed < MAX_DISPERSION)
    sigma = np.sqrt(np.where(is_measured, observed**2 - error**2, np.nan))
    sigma_err = observed**2 / sigma / np.sqrt(2 * np.maximum(members.counts - 1, 1))
    return Kinematics(members.counts, redshift, scatter, sigma, sigma_err)


def _most_precise(z: Floats, z_err: Floats, rows: Grouped) -> Grouped:
    """Where a cluster has spectra, its photometric redshifts would only blur them."""
    has_spectra = rows.sums(is_spectroscopic(z, z_err)) >= _ENOUGH_SPECTRA
    return rows.where(~(rows.spread(has_spectra) & is_photometric(z, z_err)))


def _without_interlopers(z: Grouped) -> Grouped:
    middle = z.median()
    offsets = np.abs(z.values - z.spread(middle))
    window = np.maximum(
        _INTERLOPER_SIGMAS * _SIGMA_PER_MAD * z.sorting(offsets.copy()).median(),
        _INTERLOPER_SPEED / LIGHT_SPEED * (1 + middle),
    )
    return z.where(offsets <= z.spread(window))
