"""In place of a mask: the parts of the sky that are too empty to have been observed.

A gap is any square of cells that holds no galaxy. This needs no index, so the summary compiles nothing for it.
"""

from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints, distinct
from cluster_cli.sky.flat_map import FlatMap

_GAP_GALAXIES = 14.0  # expected in a square, which chance then leaves empty once in a million
_GAP_CELLS = 5  # along its side
_PATCH_GALAXIES, _RESIZINGS = 32, 6  # in the cells that give the density
_LEAST_SIDE = 1e-8  # radians
_STEPS = (1, 1 << 32)  # from a cell's number to its neighbours'
_CORNERS = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]]) / 2


@dataclass(frozen=True)
class Gaps:
    chart: FlatMap
    side: float  # of a cell, in radians
    observed: Ints  # the cells that no gap holds, sorted

    @classmethod
    def among(cls, vectors: Floats, frame: Floats, field_share: float) -> "Gaps":
        """Only field galaxies are bound to be everywhere, so the room between a member table's clusters is no gap."""
        chart = FlatMap.of(vectors, frame)
        places = chart.places(vectors)
        side = max(_spacing(places) * np.sqrt(_GAP_GALAXIES / field_share) / _GAP_CELLS, _LEAST_SIDE)
        return cls(chart, side, _closed(_cells(places, side)))

    def __call__(self, vectors: Floats) -> Floats:
        return self._are_observed(self.chart.places(vectors)).astype(float)

    def are_near(self, centres: Floats, degrees: Floats) -> Bools:
        """False for a circle that is smaller than a cell and clear of them all."""
        places = self.chart.places(centres)
        is_clear = np.all([self._are_observed(places + self.side * corner) for corner in _CORNERS], axis=0)
        return np.asarray(~is_clear | (2 * np.radians(degrees) > self.side))

    def _are_observed(self, places: Floats) -> Bools:
        return _are_among(_cells(places, self.side), self.observed)


def _cells(places: Floats, side: float) -> Ints:
    x, y = np.rint(places / side).astype(np.int64).T
    return np.asarray(x * _STEPS[0] + y * _STEPS[1])


def _spacing(places: Floats) -> float:
    """The root of the area that a galaxy has to itself, in a typical patch that holds any."""
    spacing = float(np.ptp(places)) / np.sqrt(len(places))
    for _ in range(_RESIZINGS):
        side = max(spacing * np.sqrt(_PATCH_GALAXIES), _LEAST_SIDE)
        spacing = side / np.sqrt(np.median(np.unique(_cells(places, side), return_counts=True)[1]))
    return float(spacing)


def _closed(cells: Ints) -> Ints:
    """These, and every cell that no square without them holds: a dilation, and then an erosion."""
    for step in _STEPS:
        cells = distinct(np.sort(cells + step * np.arange(_GAP_CELLS)[:, None], axis=None))
    for step in _STEPS:
        cells = cells[np.all([_are_among(cells + step * ahead, cells) for ahead in range(1, _GAP_CELLS)], axis=0)]
    return cells


def _are_among(cells: Ints, rising: Ints) -> Bools:
    return np.asarray(rising.take(np.searchsorted(rising, cells), mode="clip") == cells)
