"""The test of Dressler and Shectman (1988): do neighbours on the sky move together more than chance allows?"""

import numpy as np

from cluster_cli.arrays import Floats, spread_rows
from cluster_cli.report.haloes.motions import virial_degrees
from cluster_cli.sky.cosmology import LIGHT_SPEED
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.precision import is_photometric
from cluster_cli.sky.sphere import chord

FEWEST_GALAXIES, _MOST_GALAXIES = 10, 1000
_WINDOW = 3.0  # dispersions
# Shuffling stops once so many have been as lumpy as the cluster (Besag and Clifford 1991).
_SHUFFLES, _MOST_SHUFFLES, _ENOUGH_AS_LUMPY = 111, 1998, 25


def substructure(
    field: SkyField, centres: Floats, z: Floats, dispersion: Floats, photometric: bool, seed: int
) -> Floats:
    """Each cluster's p-value, from all spectra within its R200c, since half of a merger may be labelled apart."""
    chances, radii = np.full(len(z), np.nan), chord(virial_degrees(dispersion, z, field.cosmology))
    if field.z is None or np.isnan(radii).all():
        return chances
    is_rough = is_photometric(field.z, np.full(1, np.nan) if field.z_err is None else field.z_err, photometric)
    rows = np.flatnonzero(np.isfinite(field.z) & ~is_rough)
    rows = rows[np.argsort(field.z[rows], kind="stable")]
    redshifts, vectors = field.z[rows], field.positions(field.points[rows])
    windows = _WINDOW * dispersion / LIGHT_SPEED * (1 + z)
    for cluster in np.flatnonzero(np.isfinite(radii)):
        first, last = np.searchsorted(redshifts, z[cluster] + windows[cluster] * np.array([-1, 1]))
        near = first + np.flatnonzero(vectors[first:last] @ centres[cluster] > 1 - radii[cluster] ** 2 / 2)
        near = near[spread_rows(len(near), _MOST_GALAXIES)]
        chances[cluster] = dressler_shectman(vectors[near] - centres[cluster], redshifts[near], seed)
    return chances


def dressler_shectman(places: Floats, speeds: Floats, seed: int) -> float:
    """Each of N galaxies is taken with its sqrt(N) nearest neighbours (Pinkney et al. 1996)."""
    count = len(speeds)
    if count < FEWEST_GALAXIES or not np.ptp(speeds):
        return np.nan
    size, squares = round(count**0.5) + 1, np.sum(places**2, axis=1)
    neighbours = np.argpartition(squares - 2 * places @ places.T, size - 1, axis=1)[:, :size]
    averaging = np.zeros((count, count))
    np.put_along_axis(averaging, neighbours, 1 / size, axis=1)
    scores = (speeds - speeds.mean()) / speeds.std()

    def lumpiness(trials: Floats) -> Floats:
        """The sum of delta for each row, but for a constant factor."""
        means = trials @ averaging.T
        spreads = np.sqrt(np.maximum(trials**2 @ averaging.T - means**2, 0))
        return np.asarray(np.sqrt(means**2 + (spreads - 1) ** 2).sum(axis=1))

    random, seen, as_lumpy, shuffles = np.random.default_rng(seed), lumpiness(scores[None])[0], 0, 0
    while as_lumpy < _ENOUGH_AS_LUMPY and shuffles < _MOST_SHUFFLES:
        as_lumpy += int(np.sum(lumpiness(random.permuted(np.tile(scores, (_SHUFFLES, 1)), axis=1)) >= seen))
        shuffles += _SHUFFLES
    return (as_lumpy + 1) / (shuffles + 1)
