"""Names for the array types that pass between the layers."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
# Hot loops index with unsigned numbers, which spares numba the check for a negative one.
Index = int | np.uint64


def spread_rows(n_rows: int, most: int) -> slice:
    """At most `most` evenly spaced rows: a sample that needs no seed and can be taken piece by piece."""
    return slice(None, None, max(1, -(-n_rows // most)))


def best_of_each(groups: Ints, merit: Floats | Ints) -> Ints:
    """For each distinct group in rising order, the first of its rows that has the greatest merit."""
    best_first = np.argsort(-merit, kind="stable")
    return best_first[np.unique(groups[best_first], return_index=True)[1]]
