"""Whether a catalog's redshifts are photometric, even where it states no errors."""

import numpy as np

from cluster_cli.arrays import Floats, spread_rows
from cluster_cli.sky.cosmology import LIGHT_SPEED
from cluster_cli.sky.field import Field, SkyField
from cluster_cli.sky.precision import is_photometric
from cluster_cli.sky.redshifts import CLOSEST, PATCH_GALAXIES, Pairs, neighbourhoods
from cluster_cli.sky.rounding import dequantised_redshifts
from cluster_cli.sky.sphere import ra_dec

_HOTTEST_CLUSTERS = 1700.0  # km/s: more than even a table of the richest has
_GROUP_SIZE = 1.0  # Mpc
_CLOSE, _LOOSE = 600.0, 3000.0  # km/s
# Of the pairs within _LOOSE, the share that spectra have within _CLOSE: at the least in a survey, and in a cluster.
_CLOSE_IN_SURVEY, _CLOSE_IN_CLUSTER = 0.4, 0.6
_DECISIVE, _BEYOND_DOUBT = 3.0, 15.0  # ln odds


def looks_photometric(field: Field, padded: bool = False) -> bool:
    """Whether most are: by their stated errors, or else because neighbours on the sky agree only loosely.

    `padded` changes no answer. It shares the index in four dimensions that `find` and `fof` compile anyway.
    """
    if not isinstance(field, SkyField) or field.z is None:
        return False
    if field.z_err is not None:
        z, z_err = (column[spread_rows(len(column), PATCH_GALAXIES)] for column in (field.z, field.z_err))
        if 2 * (n_stated := np.count_nonzero(z_err > 0)) > np.count_nonzero(np.isfinite(z)):
            return bool(2 * np.count_nonzero(is_photometric(z, z_err)) > n_stated)
    points, z = neighbourhoods(field.points, field.z)
    if len(z) < 2:
        return False
    z = dequantised_redshifts(*ra_dec(field.positions(points)), z)  # Rounded ones agree too well.
    points = np.pad(points, [(0, 0), (0, 4 - points.shape[1])]) if padded else points
    closest = Pairs.of(points, np.log1p(z), CLOSEST)
    if closest.scatter * LIGHT_SPEED < _HOTTEST_CLUSTERS:
        return False

    # Spectra scatter widely too if few are in clusters, but then those few still agree closely.
    for most in len(closest.near) // 5 + 1, len(closest.near):  # A fifth usually leaves no doubt.
        pairs = Pairs.of(points, np.log1p(z), most=most)
        mpc = pairs.separations * field.cosmology.mpc_per_degree(z[pairs.rows, None])
        speeds = np.where((mpc < _GROUP_SIZE) & (pairs.near > 0), LIGHT_SPEED * pairs.near, np.inf)  # Ties are repeats.
        in_survey = _odds_of_spectra(speeds, _CLOSE_IN_SURVEY).sum() / 2  # Most pairs are met from both ends.
        if closest.peak is not None and in_survey < -_BEYOND_DOUBT:
            break
    if closest.peak is not None:
        return bool(in_survey <= 0)
    in_one_cluster = _odds_of_spectra(speeds, _CLOSE_IN_CLUSTER).max() - np.log(len(speeds))
    return bool(in_survey < -_DECISIVE and in_one_cluster < _DECISIVE)


def _odds_of_spectra(speeds: Floats, close_share: float) -> Floats:
    """Their logarithm from each galaxy's pairs, against redshifts too rough to tell close pairs from loose ones."""
    close, either = (np.count_nonzero(speeds < limit, axis=1) for limit in (_CLOSE, _LOOSE))
    even = _CLOSE / _LOOSE
    return np.asarray(close * np.log(close_share / even) + (either - close) * np.log((1 - close_share) / (1 - even)))
