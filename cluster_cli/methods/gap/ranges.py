"""Which values of K to try."""

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.methods.checks import count_distinct
from cluster_cli.methods.gap.constants import (
    EVERY_K_UP_TO,
    FIRST_END_RICHNESS,
    K_STEP,
    LAST_END_RICHNESS,
    SHORTEST_RANGE,
)

MAX_K = 5000


def default_ends(points: Floats, most: int) -> tuple[int, int]:
    """Where the range ends at first, and how far it can grow."""
    distinct = count_distinct(points, len(points))
    # The gap soars as K nears the number of positions, which means something only if most rows are repeats.
    most = min(most, distinct if 4 * distinct <= len(points) else (distinct + 1) // 2)
    first, last = (
        min(most, max(SHORTEST_RANGE, len(points) // size)) for size in (FIRST_END_RICHNESS, LAST_END_RICHNESS)
    )
    return first, last


def k_grid(first: int, last: int) -> Ints:
    """Every small K, then steps of a fixed ratio, from `first` to `last`."""
    knee = min(max(first, EVERY_K_UP_TO), last)
    steps = 1 + int(np.ceil(np.log(last / knee) / np.log(K_STEP)))
    return np.union1d(np.arange(first, knee), np.geomspace(knee, last, steps).round().astype(int))


def around(ks: Ints, pick: int | None) -> Ints:
    """The values, or some of them, that `k_grid` stepped over on either side of the pick."""
    place = int(np.searchsorted(ks, pick or 1))
    low, high = ks[max(place - 1, 0)], ks[min(place + 1, len(ks) - 1)]
    return np.linspace(low, high, 40 if high <= 140 else 7).round().astype(int)
