"""Telling photometric redshifts from spectroscopic ones by their errors."""

import numpy as np

from cluster_cli.arrays import Bools, Floats

PHOTOMETRIC_ERROR = 0.002  # in z / (1 + z): 600 km/s, which hides the motions within all but the richest clusters


def is_photometric(z: Floats, z_err: Floats, unstated: bool = False) -> Bools:
    """`unstated` is the answer where there is no error."""
    return np.where(np.isnan(z_err), unstated, z_err > PHOTOMETRIC_ERROR * (1 + z))
