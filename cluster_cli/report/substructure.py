"""The test of Dressler and Shectman (1988): do neighbours on the sky move together more than chance allows?"""

import numpy as np

from cluster_cli.arrays import Floats, Ints, spread_rows
from cluster_cli.kernels.jit import kernel
from cluster_cli.kernels.threads import thread_map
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
    rows = np.split(within, counts.cumsum())

    def chance_of(place: int) -> float:
        near = galaxies.field.take(rows[place])
        errors = near.columns.get("z_err", np.full(counts[place], np.nan))
        near = near.take(~is_photometric(near.columns["z"], errors, photometric))
        near = near.take(spread_rows(len(near.points), _MOST_GALAXIES))
        return dressler_shectman(near.vectors - centres[moving[place]], near.columns["z"], seed)

    chances[moving] = thread_map(chance_of, range(len(moving)))
    return chances


def dressler_shectman(places: Floats, speeds: Floats, seed: int) -> float:
    """Each of N galaxies is taken with its sqrt(N) nearest neighbours (Pinkney et al. 1996)."""
    count = len(speeds)
    if count < FEWEST_GALAXIES or not np.ptp(speeds):
        return np.nan
    size, squares = round(count**0.5) + 1, np.sum(places**2, axis=1)
    neighbours = np.argpartition(squares - 2 * places @ places.T, size - 1, axis=1)[:, :size].copy()
    scores = (speeds - speeds.mean()) / speeds.std()

    def lumpiness(trials: Floats) -> Floats:
        """The sum of delta for each row, but for a constant factor."""
        totals, sums, squares = np.zeros((3, len(trials)))
        _add_deltas(neighbours, trials.T.copy(), totals, sums, squares)
        return np.asarray(totals)

    random, seen, as_lumpy, shuffles = np.random.default_rng(seed), lumpiness(scores[None])[0], 0, 0
    while as_lumpy < _ENOUGH_AS_LUMPY and shuffles < _MOST_SHUFFLES:
        as_lumpy += int(np.sum(lumpiness(random.permuted(np.tile(scores, (_SHUFFLES, 1)), axis=1)) >= seen))
        shuffles += _SHUFFLES
    return (as_lumpy + 1) / (shuffles + 1)


@kernel
def _add_deltas(neighbours: Ints, scores: Floats, totals: Floats, sums: Floats, squares: Floats) -> None:
    """`scores` have a row for each galaxy and a column for each trial, so that the trials are summed side by side."""
    size = neighbours.shape[1]
    for galaxy in range(len(neighbours)):
        for other in neighbours[galaxy]:
            for trial in range(len(totals)):
                sums[trial] += scores[other, trial]
                squares[trial] += scores[other, trial] ** 2
        for trial in range(len(totals)):
            mean = sums[trial] / size
            spread = np.sqrt(max(squares[trial] / size - mean**2, 0.0))
            totals[trial] += np.sqrt(mean**2 + (spread - 1) ** 2)
            sums[trial] = squares[trial] = 0.0
