"""Climbs from many places, and the peaks where they end. Lengths are in bandwidths."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints, Rows
from cluster_cli.kernels.threads import map_chunks
from cluster_cli.methods.meanshift.kde import KernelDensity
from cluster_cli.methods.meanshift.lattice import occupied_cells

_CHUNK = 1 << 16


@dataclass(frozen=True)
class Ascent:
    """Where climbs ended. One mode may be listed as several peaks."""

    peaks: Floats
    heights: Floats
    converged: Bools
    peak_of: Ints  # per start
    reach: Floats  # per start: how far from it galaxies can have had a say

    @classmethod
    def of(cls, kde: KernelDensity, places: Floats) -> "Ascent":
        # Beyond the kernel's support lie the far sides of the cells that are binned, or climbed from their corners.
        reach = np.full(len(places), kde.kernel.support + 2 * np.sqrt(places.shape[1]))
        peak_of = np.arange(len(places))
        for stage in kde.kernel.stages:
            starts, start_of = occupied_cells(places + stage.merge_cell / 2, stage.merge_cell)
            trajectories = kde.climb(starts, stage)
            places, peak_of = trajectories.positions, start_of[peak_of]
            reach += trajectories.travel[peak_of]
        return cls(places, trajectories.heights, trajectories.arrived, peak_of, reach)

    @classmethod
    def joined(cls, parts: Sequence["Ascent"]) -> "Ascent":
        firsts = np.cumsum([0] + [len(part.peaks) for part in parts[:-1]])
        return cls(
            np.concatenate([part.peaks for part in parts]),
            np.concatenate([part.heights for part in parts]),
            np.concatenate([part.converged for part in parts]),
            np.concatenate([part.peak_of + first for part, first in zip(parts, firsts, strict=True)]),
            np.concatenate([part.reach for part in parts]),
        )

    def only_peaks(self) -> "Ascent":
        return Ascent(self.peaks, self.heights, self.converged, np.empty(0, np.int64), np.empty(0))


class AscentBuilder:
    """An ascent that is put together piece by piece. A later entry for a start replaces an earlier one."""

    def __init__(self, n_starts: int) -> None:
        self._peak_of, self._reach = np.zeros(n_starts, np.int64), np.zeros(n_starts)
        self._parts: list[Ascent] = []
        self._n_peaks = 0

    def enter(self, starts: Ints, ascent: Ascent, climb_of: Rows = slice(None)) -> None:
        """Each of the `starts` follows one of the ascent's climbs."""
        self._peak_of[starts] = (ascent.peak_of + self._n_peaks)[climb_of]
        np.maximum.at(self._reach, starts, ascent.reach[climb_of])
        self._parts.append(ascent.only_peaks())
        self._n_peaks += len(ascent.peaks)

    def ascent(self, rows: Ints, n_wanted: int) -> Ascent:
        """That of the first so many rows, given each start's row, with only the peaks that they reach."""
        every, is_reached = Ascent.joined(self._parts), np.zeros(self._n_peaks, bool)
        peak_of, reach = np.empty(n_wanted, np.int64), np.empty(n_wanted)

        def mark(start: int, stop: int) -> None:
            is_reached[self._peak_of[start:stop][rows[start:stop] < n_wanted]] = True

        def move(start: int, stop: int) -> None:
            starts = start + np.flatnonzero(rows[start:stop] < n_wanted)
            peak_of[rows[starts]], reach[rows[starts]] = numbers[self._peak_of[starts]], self._reach[starts]

        map_chunks(mark, len(rows), _CHUNK)
        numbers, kept = np.cumsum(is_reached) - 1, np.flatnonzero(is_reached)
        map_chunks(move, len(rows), _CHUNK)
        return Ascent(every.peaks[kept], every.heights[kept], every.converged[kept], peak_of, reach)
