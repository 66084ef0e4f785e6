"""Telling photometric redshifts from spectroscopic ones by their errors."""

from cluster_cli.arrays import Bools, Floats

PHOTOMETRIC_ERROR = 0.002  # in z / (1 + z): 600 km/s, which hides the motions within all but the richest clusters


def is_photometric(z: Floats, z_err: Floats) -> Bools:
    """False where there is no redshift or no error."""
    return z_err > PHOTOMETRIC_ERROR * (1 + z)


def is_spectroscopic(z: Floats, z_err: Floats) -> Bools:
    """False where there is no redshift or no error."""
    return z_err <= PHOTOMETRIC_ERROR * (1 + z)
