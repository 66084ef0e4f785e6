"""The share of a list that is matched, in bins of one of its columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints

_FEWEST_BINS, _MOST_BINS = 4, 12
_WIDE = 20  # Values that span this factor are binned in their logarithm.


@dataclass(frozen=True)
class Bins:
    score: str  # completeness or purity
    column: str
    edges: Floats
    n: Ints
    n_matched: Ints

    @classmethod
    def of(cls, score: str, column: str, values: Floats, is_matched: Bools, edges: Sequence[float] | Floats) -> "Bins":
        counts = (np.histogram(some[np.isfinite(some)], edges)[0] for some in (values, values[is_matched]))
        return cls(score, column, np.asarray(edges, float), *counts)

    @property
    def share(self) -> Floats:
        return self.n_matched / np.where(self.n > 0, self.n, np.nan)

    @property
    def interval(self) -> tuple[Floats, Floats]:
        """Wilson's, of 68%."""
        middle = (self.n_matched + 0.5) / (self.n + 1)
        half = np.sqrt(self.n_matched * (1 - self.share) + 0.25) / (self.n + 1)
        return middle - half, middle + half


def is_wide(values: Floats) -> bool:
    values = values[np.isfinite(values)]
    return bool(len(values) and 0 < _WIDE * values.min() <= values.max())


def round_edges(values: Floats, logarithmic: bool = False) -> Floats:
    """Even steps between round numbers, more of them for more values. At least one value must be finite."""
    values = values[np.isfinite(values)]
    most = np.clip(np.sqrt(len(values)), _FEWEST_BINS, _MOST_BINS)
    low, high = np.log10([values.min(), values.max()]) if logarithmic else (values.min(), values.max())
    least_step = ((high - low) or abs(high) or 1) / most
    if logarithmic:
        multiples = [1, 2, 5] if least_step <= 1 / 3 else [1, 3] if least_step <= 2 / 3 else [1]
        edges = np.outer(10 ** np.arange(np.floor(low) - 1, high + 2), multiples).ravel()
    else:
        steps = 10 ** np.floor(np.log10(least_step)) * np.array([1, 2, 5, 10])
        step = steps[np.argmax(steps >= least_step)]
        edges = step * np.arange(np.floor(low / step) - 1, high / step + 2)
    edges = np.array([float(f"{edge:.15g}") for edge in edges])
    first = np.searchsorted(edges, values.min(), side="right") - 1
    return edges[first : max(np.searchsorted(edges, values.max()), first + 1) + 1]
