"""The test of Dressler and Shectman (1988): do neighbours on the sky move together more than chance allows?"""

import numpy as np

from cluster_cli.arrays import Floats, spread_rows
from cluster_cli.report.haloes.motions import aperture
from cluster_cli.sky.cylinders import Cylinders
from cluster_cli.sky.precision import is_photometric

FEWEST_GALAXIES, _MOST_GALAXIES = 10, 1000
# Shuffling stops once so many have been as lumpy as the cluster (Besag and Clifford 1991).
_SHUFFLES, _MOST_SHUFFLES, _ENOUGH_AS_LUMPY = 111, 1998, 25


def substructure(
    galaxies: Cylinders | None, centres: Floats, z: Floats, dispersion: Floats, photometric: bool, seed: int
) -> Floats:
    """Each cluster's p-value, from all spectra in its aperture, since half of a merger may be labelled apart."""
    chances, moving = np.full(len(z), np.nan), np.flatnonzero(np.isfinite(dispersion) & (z > 0))
    if galaxies is None:
        return chances
    degrees, half_lengths = aperture(dispersion[moving], z[moving], galaxies.field.cosmology)
    within, counts = galaxies.around(centres[moving], degrees, z[moving], half_lengths)
    for cluster, rows in zip(moving, np.split(within, counts.cumsum())[:-1], strict=True):
        near = galaxies.field.take(rows)
        errors = near.columns.get("z_err", np.full(len(rows), np.nan))
        near = near.take(~is_photometric(near.columns["z"], errors, photometric))
        near = near.take(spread_rows(len(near.points), _MOST_GALAXIES))
        chances[cluster] = dressler_shectman(near.vectors - centres[cluster], near.columns["z"], seed)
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
