"""The separate pieces of a survey, such as fields or pointings, told from separate clusters."""

from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.flat_map import ANGLES, FlatMap, Line, Scatter, directions

_FEWEST = 40  # galaxies that can show a piece's outline
_MOST_PIECES = 64  # which bounds the time that a table of countless clusters takes
_STRIP_GALAXIES = 16.0  # An empty strip would hold so many at the density of either bank, which is beyond chance.
_CORNER_COST = 1.5  # the ln likelihood that an outline gains at each corner, merely by being fitted
_CELL_GALAXIES = (4, 1 / 2, 1 / 16, 1 / 128)  # on average
_SMOOTH_SHARE = 0.2
_FILLED_CELL = 6  # galaxies on average, which a field all but never leaves empty
_EMPTY_COST = 3.0  # ln likelihood a galaxy, if all cells are: with no field, an empty strip is no sign of an edge
_CORE_SHARE = np.pi / 12  # of an even rectangle, within one standard deviation of its centre
_DOUBT = 8.0  # ln likelihood. What could be either is taken for a cluster.
_CORE_COST = 2.0
_RINGS, _SECTORS = 4, 8


@dataclass(frozen=True)
class Piece:
    """Some of a sample's rows. If it is in two `parts`, the second is beyond the `line`."""

    rows: Ints
    chart: FlatMap
    scatter: Scatter
    merit: float = -np.inf  # ln likelihood as one or more pieces of survey, less what clusters could explain
    line: Line | None = None
    parts: tuple["Piece", ...] = ()

    @classmethod
    def of(cls, sample: SkyField) -> "Piece":
        return _parted(sample.vectors, np.arange(len(sample.points)), sample.projection.frame)

    @property
    def leaves(self) -> list["Piece"]:
        return [leaf for part in self.parts for leaf in part.leaves] or [self]

    def are_apart(self, first: Floats, second: Floats) -> Bools:
        """Whether each pair of unit vectors lies in two pieces."""
        if self.line is None:
            return np.zeros(len(first), bool)
        is_beyond = self.line.is_beyond(first)
        apart = is_beyond != self.line.is_beyond(second)
        for part, side in zip(self.parts, (~is_beyond, is_beyond), strict=True):
            apart[side] |= part.are_apart(first[side], second[side])
        return np.asarray(apart)


def _parted(vectors: Floats, rows: Ints, frame: Floats) -> Piece:
    """Cut along empty strips, as far as all that is left on both sides is survey."""
    chart = FlatMap.of(vectors[rows], frame)
    scatter = Scatter(chart.places(vectors[rows]))
    if len(rows) < _FEWEST or not scatter.has_area:
        return Piece(rows, chart, scatter)
    count = len(rows)
    uniform = count * np.log(count / scatter.area) - _CORNER_COST * len(scatter.corners)
    if line := _widest_strip(chart, scatter.places, max(_FEWEST, len(vectors) // _MOST_PIECES)):
        is_beyond = line.is_beyond(vectors[rows])
        parts = _parted(vectors, rows[~is_beyond], frame), _parted(vectors, rows[is_beyond], frame)
        if (merit := parts[0].merit + parts[1].merit) > uniform:
            return Piece(rows, chart, scatter, merit, line, parts)
    # A cluster crowds to its centre from all sides alike. A survey is level up to its edge, or lumpy.
    gaussian = count * (np.log(count / (2 * np.pi * np.sqrt(np.linalg.det(scatter.covariance)))) - 1)
    is_survey = _lumpiness(scatter.whitened) >= max(gaussian - uniform + _DOUBT, _crowding(scatter.whitened))
    merit = uniform - _clustering(scatter) - _EMPTY_COST * count * _empty_share(scatter)
    return Piece(rows, chart, scatter, merit if is_survey else -np.inf)


def _widest_strip(chart: FlatMap, places: Floats, fewest: int) -> Line | None:
    """A strip near the middle is preferred, which keeps the cuts few deep."""
    normals = directions(ANGLES)
    along = np.sort(normals @ places.T, axis=1)
    inner, spacings = along[:, fewest - 1 : 1 - fewest], (along[:, fewest - 1 :] - along[:, : 1 - fewest]) / fewest
    widths = np.diff(inner, axis=1)
    widths[widths < _STRIP_GALAXIES * np.maximum(spacings[:, :-fewest], spacings[:, fewest:])] = 0
    if not widths.any():
        return None
    before = fewest + np.arange(widths.shape[1])
    normal, place = np.unravel_index(np.argmax(widths * before * (len(places) - before)), widths.shape)
    return Line(chart, normals[normal], float(inner[normal, place : place + 2].mean()))


def _clustering(scatter: Scatter) -> float:
    """The ln likelihood that is gained if each galaxy is foretold by the others in its cell, of the best size."""
    gains = []
    for mean_count in _CELL_GALAXIES:
        cells = np.floor(scatter.places / np.sqrt(scatter.area * mean_count / len(scatter.places))).astype(np.int64)
        counts = np.unique((cells[:, 0] << 32) + cells[:, 1], return_counts=True)[1]
        gains.append(counts @ np.log((1 - _SMOOTH_SHARE) * (counts - 1) / mean_count + _SMOOTH_SHARE))
    return max(float(max(gains)), 0.0)


def _empty_share(scatter: Scatter) -> float:
    _, counts, is_inside = scatter.cells(scatter.cell_side(_FILLED_CELL))
    return float(np.mean(counts[is_inside] == 0)) if is_inside.any() else 0.0


def _crowding(whitened: Floats) -> float:
    """The ln likelihood that is gained by a denser core, as in a cluster that is cut off at some radius."""
    count, inner = len(whitened), np.count_nonzero(np.sum(whitened**2, axis=1) < 1)
    counts, even = np.array([inner, count - inner]), count * np.array([_CORE_SHARE, 1 - _CORE_SHARE])
    return float(counts @ np.log(np.maximum(counts, 1) / even)) - _CORE_COST if inner > even[0] else 0.0


def _lumpiness(whitened: Floats) -> float:
    """The ln likelihood that is gained, beyond chance, if each ring about the centre may differ from side to side."""
    x, y = whitened.T
    rings = np.empty(len(x), np.int64)
    rings[np.argsort(x * x + y * y)] = np.arange(len(x)) * _RINGS // len(x)
    sectors = np.floor(np.arctan2(y, x) * (_SECTORS / (2 * np.pi))).astype(np.int64) % _SECTORS
    counts = np.unique(rings * _SECTORS + sectors, return_counts=True)[1]
    return max(float(counts @ np.log(counts * _RINGS * _SECTORS / len(x))) - _RINGS * (_SECTORS - 1) / 2, 0.0)
