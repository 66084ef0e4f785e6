"""The galaxies of a dense cell need not climb if all its corners climb to one peak. If not, the cell is halved.

In the smallest cells each galaxy follows its nearest corner. Lengths are in bandwidths.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints
from cluster_cli.kernels.threads import map_chunks
from cluster_cli.methods.meanshift.ascent import Ascent, AscentBuilder
from cluster_cli.methods.meanshift.kde import KernelDensity
from cluster_cli.methods.meanshift.lattice import find_dense_cells

_CELLS, _MEMBERS = 1 << 11, 1 << 16  # that a thread takes at a time


@dataclass
class DenseCells:
    """The cells that have more galaxies than corners."""

    pitch: float
    cells: Floats  # their low corners
    members: Ints
    cell_of: Ints  # per member

    @classmethod
    def among(cls, galaxies: Floats, pitch: float) -> "DenseCells":
        return cls(pitch, *find_dense_cells(galaxies, pitch, 2 ** min(galaxies.shape[1], 62)))

    def climb_corners(
        self, kde: KernelDensity, places_of: Callable[[Ints], Floats], wanted: Bools, builder: AscentBuilder
    ) -> Bools:
        """Record the peaks of the `wanted` galaxies that need not climb, and say which still must."""
        must_climb = wanted.copy()
        self._keep(self._hold_any(wanted))
        while len(self.cells):
            ascents, agreed = zip(*map_chunks(partial(self._climb, kde), len(self.cells), _CELLS), strict=True)
            is_settled = np.concatenate(agreed) | (self.pitch == kde.kernel.finest_cell)
            must_climb[self.members[is_settled[self.cell_of]]] = False
            map_chunks(partial(self._move_to_halves, places_of), len(self.members), _MEMBERS)
            builder.enter(self.members, Ascent.joined(ascents), self.cell_of)
            self._halve(is_settled, wanted)
        return must_climb

    @cached_property
    def _corners(self) -> Floats:
        """Those of a unit cell. A half-size cell has the number of the corner that it touches."""
        return np.array(list(product([0.0, 1.0], repeat=self.cells.shape[1])))

    def _climb(self, kde: KernelDensity, start: int, stop: int) -> tuple[Ascent, Bools]:
        """The climbs from every corner of some cells, and whether each cell's all end together."""
        corners = self.cells[start:stop, None] + self.pitch * self._corners
        ascent = Ascent.of(kde, corners.reshape(-1, corners.shape[2]))
        spread = np.ptp(ascent.peaks[ascent.peak_of].reshape(corners.shape), axis=1).max(axis=1)
        reach = ascent.reach.reshape(len(corners), -1).max(axis=1) + self.pitch * np.sqrt(corners.shape[2])
        return replace(ascent, reach=reach.repeat(corners.shape[1])), spread < kde.kernel.resolution / 2

    def _move_to_halves(self, places_of: Callable[[Ints], Floats], start: int, stop: int) -> None:
        """Give these members the numbers of their half-size cells, which are also those of their nearest corners."""
        cell_of = self.cell_of[start:stop]
        is_upper = places_of(self.members[start:stop]) >= self.cells.take(cell_of, axis=0) + self.pitch / 2
        for along_axis in is_upper.T:
            cell_of *= 2
            cell_of += along_axis

    def _halve(self, is_settled: Bools, wanted: Bools) -> None:
        """Keep the dense halves of the cells that are not settled."""
        n_corners = len(self._corners)
        counts = np.bincount(self.cell_of, minlength=len(self.cells) * n_corners)
        self.pitch /= 2
        self.cells = (self.cells[:, None] + self.pitch * self._corners).reshape(len(counts), -1)
        self._keep((counts > n_corners) & ~is_settled.repeat(n_corners) & self._hold_any(wanted))

    def _hold_any(self, wanted: Bools) -> Bools:
        return np.bincount(self.cell_of[wanted[self.members]], minlength=len(self.cells)) > 0

    def _keep(self, is_kept: Bools) -> None:
        if is_kept.all():
            return
        stays = is_kept[self.cell_of]
        self.members = self.members[stays]
        self.cell_of = self.cell_of[stays]
        self.cell_of = (np.cumsum(is_kept) - 1)[self.cell_of]
        self.cells = self.cells[is_kept]
