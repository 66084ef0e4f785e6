"""How deep a survey is from place to place: the density of its field galaxies, level between straight steps.

Galaxies are counted in cells. Most cells hold a Poisson count of the field, and the others, with clusters or holes,
any count that the piece has.
"""

import math
from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.sky.field import Mask
from cluster_cli.sky.flat_map import ANGLES, Line, directions
from cluster_cli.sky.pieces import Piece

_CELL_GALAXIES = 8  # on average
_MOST_COUNT = 8 * _CELL_GALAXIES
_OTHER_CELLS = 0.25  # the share that is not plain field
_LEVELS = np.geomspace(0.1, 5 * _CELL_GALAXIES, 200)
_LEAST_FIELD = 1.0  # galaxies a cell; emptier sky lies between the clusters of a table of members
_STEP_COST = 12.0  # ln likelihood, which the best of all lines and levels does not gain by chance
_BLOCK = 2  # cells a side, among which clusters show as a correlation
_SLABS = 128  # places for a step, along each direction
_BANK = 2.0  # cells on either side of a step, which must show that it is no slope
_PROBES = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]]) / 4


@dataclass(frozen=True)
class Depth:
    """Galaxies a steradian. If it is in two `parts`, the second is beyond the `line`."""

    density: float
    line: Line | None = None
    parts: tuple["Depth", ...] = ()

    @classmethod
    def of(cls, piece: Piece, mask: Mask | None) -> "Depth":
        if piece.parts:
            return cls(np.nan, piece.line, tuple(cls.of(part, mask) for part in piece.parts))
        cells = _Cells.of(piece, mask) if len(piece.rows) > 2 and piece.scatter.has_area else None
        return cells.depth(np.arange(len(cells.counts))) if cells else cls(1.0)

    @property
    def n_steps(self) -> int:
        return sum(part.n_steps for part in self.parts) + bool(self.parts)

    def at(self, vectors: Floats) -> Floats:
        density = np.full(len(vectors), self.density)
        if self.line:
            is_beyond = self.line.is_beyond(vectors)
            for part, side in zip(self.parts, (~is_beyond, is_beyond), strict=True):
                density[side] = part.at(vectors[side])
        return density


@dataclass(frozen=True)
class _Cells:
    piece: Piece
    side: float
    centres: Floats
    counts: Ints
    log_chances: Floats  # of each count at each of the levels

    @classmethod
    def of(cls, piece: Piece, mask: Mask | None) -> "_Cells":
        """Those that lie inside the piece and are mostly observed."""
        side = piece.scatter.cell_side(_CELL_GALAXIES)
        centres, counts, is_inside = piece.scatter.cells(side)
        shares = is_inside.astype(float)
        if mask is not None:
            shares *= np.mean([mask(piece.chart.vectors(centres + side * probe)) for probe in _PROBES], axis=0)
        seen = shares > shares.max() / 2
        counts = np.minimum(np.rint(counts[seen] / shares[seen]), _MOST_COUNT).astype(np.int64)

        values = np.arange(_MOST_COUNT + 1)[:, None]
        poisson = np.exp(values * np.log(_LEVELS) - _LEVELS - np.cumsum(np.log(np.maximum(values, 1)), axis=0))
        others = (np.bincount(counts, minlength=len(values))[:, None] + 0.1) / (len(counts) + 0.1 * len(values))
        return cls(piece, side, centres[seen], counts, np.log((1 - _OTHER_CELLS) * poisson + _OTHER_CELLS * others))

    def depth(self, cells: Ints) -> Depth:
        if len(cells) < 2:
            return Depth(_CELL_GALAXIES / self.side**2)
        whole = self._likelihoods(cells)
        angle = max(ANGLES, key=lambda angle: self._step(cells, angle)[0])
        angle = max(angle + np.linspace(-0.5, 0.5, 9) * ANGLES[1], key=lambda angle: self._step(cells, angle)[0])
        likelihood, offset = self._step(cells, angle)
        normal = directions(np.array([angle]))[0]
        beyond = self.centres[cells] @ normal - offset
        sides = cells[beyond <= 0], cells[beyond > 0]
        levels = [int(self._likelihoods(side).argmax()) for side in sides]

        on_bank = np.abs(beyond) < _BANK * self.side
        banks = self._likelihoods(cells[on_bank & (beyond <= 0)]), self._likelihoods(cells[on_bank & (beyond > 0)])
        is_sharp = banks[0][levels[0]] + banks[1][levels[1]] > np.max(banks[0] + banks[1])
        cost = _STEP_COST * max(map(self._roughness, sides, levels))
        if likelihood > whole.max() + cost and is_sharp and _LEVELS[min(levels)] >= _LEAST_FIELD:
            return Depth(np.nan, Line(self.piece.chart, normal, offset), tuple(map(self.depth, sides)))
        return Depth(max(_LEVELS[whole.argmax()], _LEAST_FIELD) / self.side**2)

    def _likelihoods(self, cells: Ints) -> Floats:
        return np.asarray(np.bincount(self.counts[cells], minlength=_MOST_COUNT + 1) @ self.log_chances)

    def _roughness(self, cells: Ints, level: int) -> float:
        """The variance of blocks of cells over a plain field's, by which clusters and holes inflate any evidence."""
        sigmas = np.clip((self.counts[cells] - _LEVELS[level]) / np.sqrt(_LEVELS[level]), -3, 3)
        blocks = np.unique(np.floor(self.centres[cells] / (_BLOCK * self.side)) @ [1, 1j], return_inverse=True)[1]
        return max(float(np.sum(np.bincount(blocks, sigmas) ** 2)) / max(len(cells), 1), 1.0)

    def _step(self, cells: Ints, angle: float) -> tuple[float, float]:
        """The ln likelihood of the best step across this direction, and where it lies."""
        along = self.centres[cells] @ [math.cos(angle), math.sin(angle)]
        width = (np.ptp(along) + self.side) / _SLABS
        slabs = ((along - along.min()) / width).astype(np.int64)
        tallies = np.bincount(slabs * (_MOST_COUNT + 1) + self.counts[cells], minlength=_SLABS * (_MOST_COUNT + 1))
        before = np.cumsum(tallies.reshape(_SLABS, -1), axis=0).astype(float) @ self.log_chances
        likelihoods = before.max(axis=1) + (before[-1] - before).max(axis=1)
        best = np.flatnonzero(likelihoods >= likelihoods.max() - 1e-6)
        return float(likelihoods.max().round(6)), float(along.min() + (best[len(best) // 2] + 1) * width)
