"""Which values of K to try."""

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.methods.checks import count_distinct

MAX_K = 5000
_EVERY_K_UP_TO = 30
_K_STEP = 1.15
# The range first ends where clusters would average 20 galaxies, and can grow until they average 6.
_FIRST_END, _LAST_END = 20, 6
_SHORTEST_RANGE = 12


def default_ends(points: Floats, most: int) -> tuple[int, int]:
    """Where the range ends at first, and how far it can grow."""
    distinct = count_distinct(points, len(points))
    # The gap soars as K nears the number of positions, which means something only if most rows are repeats.
    most = min(most, distinct if 4 * distinct <= len(points) else (distinct + 1) // 2)
    first, last = (min(most, max(_SHORTEST_RANGE, len(points) // size)) for size in (_FIRST_END, _LAST_END))
    return first, last


def k_grid(first: int, last: int) -> Ints:
    """Every small K, then steps of a fixed ratio, from `first` to `last`."""
    knee = min(max(first, _EVERY_K_UP_TO), last)
    steps = 1 + int(np.ceil(np.log(last / knee) / np.log(_K_STEP)))
    return np.union1d(np.arange(first, knee), np.geomspace(knee, last, steps).round().astype(int))


def around(ks: Ints, pick: int | None) -> Ints:
    """The values, or some of them, that `k_grid` stepped over on either side of the pick."""
    place = int(np.searchsorted(ks, pick or 1))
    low, high = ks[max(place - 1, 0)], ks[min(place + 1, len(ks) - 1)]
    return np.linspace(low, high, 40 if high <= 140 else 7).round().astype(int)
