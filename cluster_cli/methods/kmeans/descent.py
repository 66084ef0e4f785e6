"""Lloyd's steps with momentum. Plain ones creep the same way hundreds of times, and stop at a higher inertia."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.kernels.jit import inline, kernel
from cluster_cli.methods.kmeans.constants import MAX_ITERATIONS

# A tally has a row a centre: the sum of its points' coordinates, their number, and a part of the whole inertia.
COUNT, INERTIA = -2, -1


class Descent(NamedTuple):
    """It ends when the squared shifts sum to `still`, or a step gains less than a `tolerance` of the inertia."""

    centres: Floats  # at which the next tally is to be taken
    means: Floats  # of the last partition that was kept
    record: Floats  # that partition's inertia, and the number of steps since the momentum was dropped
    still: float
    tolerance: float

    @classmethod
    def starting(cls, centres: Floats, still: float = 0, tolerance: float = 0) -> "Descent":
        return cls(centres.copy(), centres.copy(), np.array([np.inf, 0]), float(still), float(tolerance))


def descend(tally_at: Callable[[Floats], Floats], descent: Descent, steps: int = MAX_ITERATIONS) -> tuple[Floats, bool]:
    """`lloyd.iterate` for points that are spread over threads or machines."""
    tally, has_ended = tally_at(descent.centres), False
    while steps and not has_ended:
        has_ended, steps = _advance(descent, tally), steps - 1
        tally = tally_at(descent.centres)
    return tally, has_ended


@inline
def advance(descent: Descent, tally: Floats) -> bool:
    """Move the centres to the means of their tally and onward, or only to the means if the descent `has_ended`."""
    centres, means, record = descent.centres, descent.means, descent.record
    inertia, shift, has_empty = 0.0, 0.0, False
    for centre in range(len(centres)):
        count = tally[centre, COUNT]
        has_empty |= count == 0
        inertia += tally[centre, INERTIA]
        for axis in range(centres.shape[1] if count else 0):
            mean = tally[centre, axis] / count
            step, centres[centre, axis] = mean - centres[centre, axis], mean
            shift += step * step
            inertia -= count * step * step
    gain, streak = record[0] - inertia, record[1]
    has_overshot = streak > 1 and (has_empty or gain < -1e-12 * inertia)
    has_ended = not has_overshot and (shift <= descent.still or abs(gain) < descent.tolerance * inertia)
    momentum = 0.0 if has_ended else streak / (streak + 1)
    for centre in range(len(centres)):
        for axis in range(centres.shape[1]):
            mean = means[centre, axis] if has_overshot else centres[centre, axis]
            centres[centre, axis], means[centre, axis] = mean + momentum * (mean - means[centre, axis]), mean
    record[0], record[1] = (record[0], 0.0) if has_overshot else (inertia, streak + 1)
    return has_ended


@kernel
def _advance(descent: Descent, tally: Floats) -> bool:
    """Kept apart, since a kernel within a kernel is compiled twice."""
    return advance(descent, tally)
